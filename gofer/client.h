/*
 * The Sentry's side of the protocol. Each request borrows a channel whose Gofer thread is on the caller's
 * CPU, so that it wakes no idle core, and so that a slow request holds up no other.
 */
#pragma once

#include "base/list.h"
#include "gofer/protocol.h"
#include "platform/host_file.h"

struct gofer_client;

/* Takes the Sentry's end of the first channel. Best called before there are threads. NULL without memory. */
must_check struct gofer_client *gofer_client_create(int channel);

/* A read-only description of a memfd, to map where a guest may not write. Can wait. */
must_check int gofer_reopen_read_only(struct gofer_client *client, const struct host_file *memory,
                                      struct host_file **out);

/* Appends the host's /proc/PID/NAME, or /proc/PID/task/TID/NAME unless `host_tid` is 0. Can wait. */
must_check int gofer_read_stub_report(struct gofer_client *client, int host_pid, int host_tid,
                                      enum stub_report report, struct buf *text);

/* The host's /proc/PID/pagemap. -ENOTSUP or -EACCES if the host hides it. Can wait. */
must_check int gofer_open_page_map(struct gofer_client *client, int host_pid, struct host_file **out);

/* How many descriptors a cache may hold: 1,024, or fewer under a low RLIMIT_NOFILE. */
size_t gofer_client_spare_descriptors(const struct gofer_client *client);

/* The handles that are held. Each takes a descriptor of the Gofer's. */
size_t gofer_client_handle_count(const struct gofer_client *client);

/* A slot, NULL at first, for what all the filesystems over this Gofer share. */
struct gofer_files **gofer_client_files(struct gofer_client *client);

/* A file that the Gofer keeps for us. Hold a reference during each request that names it. */
struct gofer_handle {
	struct ref ref;
	struct gofer_client *client;
	uint64_t id;
	struct list_link link; /* among those that wait to be released */
};

/* For an id from a reply. NULL without memory, or if the id is 0. */
must_check struct gofer_handle *gofer_handle_adopt(struct gofer_client *client, uint64_t id);

/* For an id from a reply that will not be adopted, or 0. It needs no memory. */
void gofer_handle_decline(struct gofer_client *client, uint64_t id);

/* Both take NULL. The Gofer hears of the last reference with the next request, or soon without one. */
struct gofer_handle *gofer_handle_get(struct gofer_handle *handle);
void gofer_handle_put(struct gofer_handle *handle);

DEFINE_CLEANUP(gofer_handle, struct gofer_handle, gofer_handle_put)
#define auto_gofer_handle __attribute__((cleanup(gofer_handle_cleanup)))

/* One request, declared as `auto_gofer_call struct gofer_call call = {0}`. Begin no other meanwhile. */
struct gofer_call {
	struct gofer_client *client;
	struct gofer_channel *channel;
	struct buf request; /* takes the arguments */
	struct buf reply;   /* gives the results */
	int sent_fd;        /* stays the caller's */
	int received_fd;    /* closed with the call, unless it is taken */
};

/* Can wait. */
void gofer_call_begin(struct gofer_call *call, struct gofer_client *client, enum gofer_operation operation);

/* Returns the Gofer's result. Can wait. */
must_check int gofer_call_send(struct gofer_call *call);

/* Takes the reply's descriptor. */
must_check int gofer_call_take_file(struct gofer_call *call, struct host_file **out);

/*
 * Returns the reply's descriptor once the Gofer has closed its own copy, for a file whose last close has an
 * effect. The rest of the reply is lost. Can wait.
 */
must_check int gofer_call_take_only_copy(struct gofer_call *call);

/* Does nothing to a call that has ended, or has not begun. */
void gofer_call_end(struct gofer_call *call);
#define auto_gofer_call __attribute__((cleanup(gofer_call_end)))
