/* The descriptor table, which CLONE_FILES shares. It owns POSIX locks, as Linux's does. */
#pragma once

#include "sentry/vfs/file.h"

enum { FD_TABLE_MAX = 1 << 20 };

struct fd_slot {
	struct file *file; /* NULL while it is free, or only reserved */
	bool close_on_exec;
};

struct fd_table {
	struct ref ref;
	struct fd_slot *slots;
	int capacity;    /* every descriptor is below it */
	uint64_t *taken; /* a bit for each slot that is in use or reserved */
	int count;       /* of the slots in use */
	int lowest_free; /* no slot below it is free */
};

/* Both return NULL without memory. */
must_check struct fd_table *fd_table_create(void);
must_check struct fd_table *fd_table_copy(const struct fd_table *table);
struct fd_table *fd_table_share(struct fd_table *table);

/* Whether the Sentry may keep more bytes behind one of its files. Those of very many add up. Takes NULL. */
bool fd_table_may_buffer(const struct fd_table *table, size_t size);

/* Takes NULL. Can wait, since it closes files. */
void fd_table_put(struct fd_table *table);

DEFINE_CLEANUP(fd_table, struct fd_table, fd_table_put)
#define auto_fd_table __attribute__((cleanup(fd_table_cleanup)))

/* Gives the task a table of its own, if it shares one. */
must_check int fd_table_unshare(struct task *task);

/* The file, O_PATH or not, without a reference: valid until a wait. NULL if there is none. */
static inline struct file *fd_table_peek(const struct fd_table *table, int fd)
{
	return fd >= 0 && fd < table->capacity ? table->slots[fd].file : NULL;
}

/* A reference to the file, or NULL, which means EBADF. Only the second gives a file opened with O_PATH. */
must_check struct file *fd_table_get(const struct fd_table *table, int fd);
must_check struct file *fd_table_get_any(const struct fd_table *table, int fd);

/* The lowest open descriptor that is at least `from`, or -1. */
int fd_table_next(const struct fd_table *table, int from);

/* Puts a new reference to `file` at `fd`, whatever the limit, and closes what was there. Can wait. */
must_check int fd_table_set(struct fd_table *table, int fd, struct file *file, bool close_on_exec);

/* These can wait. */
must_check int fd_table_close(struct fd_table *table, int fd);
void fd_table_close_range(struct fd_table *table, int first, int last);
void fd_table_close_on_exec(struct fd_table *table);

/* Puts a new reference to `file` at the lowest free descriptor, and returns that, or -EMFILE. Never waits. */
must_check int fd_install(struct task *task, struct file *file, bool close_on_exec);

/* The same in two steps, for a call that can fail in between. Publish or cancel each reserved descriptor. */
must_check int fd_reserve(struct task *task, int lowest);
void fd_publish(struct task *task, int fd, struct file *file, bool close_on_exec);
void fd_cancel(struct task *task, int fd);
