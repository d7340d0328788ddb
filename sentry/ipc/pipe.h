/* Pipes, and the FIFOs that give one a name. A pipe lives as long as one of its ends is open. */
#pragma once

#include "sentry/vfs/file.h"

/* Makes a read end and a write end. `flags` may hold O_NONBLOCK and O_DIRECT. */
must_check int pipe_create(struct task *task, int flags, struct file *ends[2]);

/*
 * Opens the FIFO or the pipe at `path`, whose permissions were checked. The inode's `pipe` is set while an
 * end is open, and is this module's alone. Can wait.
 */
must_check int pipe_open(struct task *task, const struct path *path, int flags, struct file **file);

/* F_GETPIPE_SZ and F_SETPIPE_SZ. Each returns the size, or -EBADF if the file is no pipe. */
long pipe_get_size(struct file *file);
long pipe_set_size(struct file *file, struct task *task, unsigned size);
