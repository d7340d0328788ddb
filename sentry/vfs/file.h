/* An open file: what a descriptor refers to. Each kind embeds `struct file` in its own struct. */
#pragma once

#include "platform/host_file.h"
#include "sentry/mm/io.h"
#include "sentry/task/wait_queue.h"

struct file;

/* A place in the tree of mounts. Pipes, sockets and their kin have one too, which no name leads to. */
struct path {
	struct mount *mount;
	struct dentry *dentry;
};

struct map_intent {
	bool shared;
	bool may_write; /* shared, and the file is open for writing. A file may clear it, as a seal does */
	int protection;
	uint64_t offset;
	uint64_t length;
};

/* Any of these may be NULL, which gives Linux's errno for a file that lacks the operation. */
struct file_ops {
	const char *kind;

	/*
	 * These return the count moved, or an errno if none was. They never wait for a peer: they return
	 * -EAGAIN, and one shared loop waits on `events`, restarts, and finishes a blocking write that was
	 * short.
	 */
	long (*read)(struct file *file, struct io *io);
	long (*write)(struct file *file, struct io *io);

	/* The poll bits that hold now. Never waits. */
	uint32_t (*poll)(struct file *file, struct task *task);

	long (*ioctl)(struct file *file, struct task *task, unsigned request, struct uaddr argument);

	/*
	 * Gives a reference to the host file to map, which is read-only unless intent->may_write,
	 * or NULL for anonymous memory. Can wait.
	 */
	int (*map)(struct file *file, struct map_intent *intent, struct host_file **backing);

	/* A region that maps the file came (+1) or went (-1). Never waits. */
	void (*mapped)(struct file *file, int change, bool may_write_shared);

	/* Frees the object that embeds the file, after its last reference. Can wait. */
	void (*release)(struct file *file);
};

struct file {
	struct ref ref;
	const struct file_ops *ops;
	struct path path;
	int flags; /* the access mode and status flags, as F_GETFL gives them */
	int64_t offset;
	struct wait_queue *events; /* notified with poll bits; NULL for a file that is always ready */
};

struct file *file_get(struct file *file);

/* Takes NULL. Can wait. */
void file_put(struct file *file);

DEFINE_CLEANUP(file, struct file, file_put)
#define auto_file __attribute__((cleanup(file_cleanup)))
