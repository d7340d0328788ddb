/* The host calls that the filesystems make on a file's descriptor, beside reading and writing. */
#pragma once

#include "sentry/vfs/inode.h"

/*
 * Updates permissions, links, sizes and times. The owner stays as it is, because the Sentry's user namespace
 * cannot name it. Never waits.
 */
must_check int host_io_attributes(int fd, struct attributes *attributes);

/* Returns the new offset. Never waits. */
must_check int64_t host_io_seek(int fd, int64_t offset, int whence);

/* As fcntl in file_ops, for a pipe. Never waits. */
must_check long host_io_pipe_size(int fd, int command, uint64_t argument);

/* A run of data between holes. */
struct host_extent {
	int64_t start, end;
};

/* Moves on to the next run, or from {0} to the first. -ENXIO after the last. Never waits. */
must_check int host_io_next_extent(int fd, struct host_extent *extent);

/* Turns the pages of zeroes in a memfd that nobody writes to into holes, as far as it can. Never waits. */
void host_io_punch_zeroes(int fd);

/* As mirror_lock in file_ops. Never waits. */
must_check int host_io_lock(int fd, struct host_lock *lock, bool test);

/* Seals a memfd against writes. -EBUSY if a process keeps it mapped for them. Can wait. */
must_check int host_io_forbid_writes(struct task *task, int fd);

/* These can wait. */
must_check int host_io_truncate(int fd, int64_t size);
must_check int host_io_allocate(int fd, int mode, int64_t offset, int64_t length);
must_check int host_io_sync(int fd, bool data_only);

/* Copies the data of the first `size` bytes to the same offsets, and leaves holes alone. Can wait. */
must_check int host_io_copy(int from, int to, int64_t size);
