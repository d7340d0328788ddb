/* The files that the Sentry may name: O_PATH descriptors that the Gofer's threads share, and count. */
#pragma once

#include <pthread.h>

#include "base/hash.h"
#include "base/ref.h"
#include "gofer/protocol.h"

enum { HANDLES_MAX = 1 << 20, PROC_NAME_SIZE = 12 };

/* The type of a handle whose descriptor is a socket itself, and not a place. No file has it. */
enum { HANDLE_OPEN_SOCKET = 1 };

struct handle_table {
	pthread_mutex_t lock; /* also guards each handle's count */
	struct hash published;
	uint64_t last_id;
	atomic_int watcher; /* an inotify instance, or negative */
};

/* Only its count and its watch change once it is published. */
struct handle {
	struct ref ref;
	struct handle_table *table;
	struct hash_link link;
	uint64_t id;
	int fd;
	char proc_name[PROC_NAME_SIZE]; /* from the working directory to the file itself, even a link */
	uint32_t type;                  /* S_IFDIR and so on */
	struct gofer_identity identity;
	bool shares_ipc;  /* the FIFOs and sockets at or below it may be used */
	bool public_only; /* at or below it, the Gofer reads only what every user of the host may */
	atomic_int watch; /* in the table's watcher, or 0 */
};

/* Opens the very file that `fd` is open on, whatever its names are now. Returns a descriptor or an errno. */
must_check int descriptor_reopen(int fd, int flags);

/* The attributes of `name` in the directory `fd`, or of `fd` itself for "". It follows no link. */
must_check int attributes_read(int fd, const char *name, struct gofer_attributes *attributes);

/* Makes a handle that the Sentry does not know of yet. Takes `fd`, which may be a negative errno instead. */
must_check int handle_adopt(struct handle_table *table, int fd, struct gofer_attributes *attributes,
                            struct handle **out);

/* `access` is S_IROTH or S_IXOTH. Gives -EACCES if the handle is `public_only`, and its file is not. */
must_check int handle_check_public(const struct handle *handle, uint32_t access);

/* As handle_adopt, for a checked name in a directory. */
must_check int handle_open_child(const struct handle *directory, const char *name,
                                 struct gofer_attributes *attributes, struct handle **out);

/* Gives the Sentry a reference, and writes its id; or writes 0 if the Sentry knows the handle already. */
must_check int handle_publish(struct handle *handle, struct buf *reply);

/* A new reference, or NULL. */
struct handle *handle_find(struct handle_table *table, uint64_t id);

/* Drops the Sentry's reference. Does nothing for an id that is not published. */
void handle_release(struct handle_table *table, uint64_t id);

/* Takes NULL. */
void handle_put(struct handle *handle);

DEFINE_CLEANUP(handle, struct handle, handle_put)
#define auto_handle __attribute__((cleanup(handle_cleanup)))
