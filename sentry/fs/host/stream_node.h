/* The insides of a host stream. */
#pragma once

#include "platform/host_file.h"
#include "sentry/vfs/inode.h"

/* The inode, which each file that is open on the descriptor shares. */
struct host_stream {
	struct inode inode;
	struct host_file *host;
	int number;
	int host_flags;
	bool seekable;
	bool is_terminal;
	bool pollable;
	struct host_watch watch;
	struct wait_queue events;
	struct mutex read_lock, write_lock; /* no other guest may use up what a poll has just promised */
	atomic_bool must_poll;              /* the host cannot do one call without waiting */
};

static inline struct host_stream *stream_of(struct inode *inode)
{
	return container_of(inode, struct host_stream, inode);
}

extern const struct snapshot_kind host_stream_kind, host_stream_inode_kind;

/* A further file on the same description as `file`, with the same offset. `access` can only narrow. */
must_check int host_stream_share(const struct file *file, int access, struct file **out);
