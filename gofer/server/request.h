/* One request as its handler sees it: checked arguments in, a reply out. */
#pragma once

#include "gofer/server.h"
#include "gofer/server/handles.h"

struct server {
	struct gofer_config config;
	struct handle_table handles;
	atomic_int subscriptions; /* the inotify instance for a guest's own watches, or negative */
	atomic_uint channel_count;
	atomic_uint opening_count; /* of FIFOs, which wait for the other end */
	uint32_t own_uid, own_gid;
};

/* Each channel's thread reuses one. */
struct request {
	struct server *server;
	struct buf arguments;
	struct buf reply;
	int received_fd; /* both are closed after the reply */
	int reply_fd;
	uint32_t file_uid, file_gid; /* what this thread last asked to create files as */
};

/*
 * These read one argument each. A bad one leaves its errno in `arguments` and yields NULL or "", so a handler
 * reads them all and checks once. A handle is a new reference.
 */
const char *request_name(struct request *request);
const char *request_name_or_empty(struct request *request);
struct handle *request_handle(struct request *request);
struct handle *request_directory(struct request *request);
struct handle *request_socket(struct request *request); /* an open one, which the others refuse */

/* A target that was named gives a handle that is not published. */
struct handle *request_target(struct request *request);

/* Appends a file's present attributes to the reply. */
must_check int request_reply_attributes(struct request *request, const struct handle *file);

/* Takes the result of a host call that wrote at the end of the reply: a count, or -1. */
must_check int request_reply_filled(struct request *request, long size);

/* A change of ids clears the signal for the parent's death, and can make the process dumpable. */
void server_undo_side_effects_of_ids(void);

/* A thread that nobody joins. */
must_check int server_start_thread(void *(*body)(void *argument), void *argument);

/* A handler returns zero or a negative errno, which discards what it wrote. */
typedef int request_handler(struct request *request);

request_handler serve_attach, serve_walk, serve_list, serve_hold, serve_stat, serve_statfs, serve_read_link,
	serve_open;
request_handler serve_sync, serve_create, serve_link, serve_remove, serve_rename, serve_change;
request_handler serve_get_xattr, serve_list_xattrs, serve_set_xattr, serve_remove_xattr;
request_handler serve_subscribe, serve_unsubscribe;
request_handler serve_watcher, serve_watch, serve_reopen_read_only, serve_stub_report, serve_open_page_map;
request_handler serve_open_fifo, serve_bind, serve_connect, serve_listen, serve_accept;
request_handler serve_send, serve_receive, serve_shutdown, serve_close;
