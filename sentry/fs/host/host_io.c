#include "sentry/fs/host/host_io.h"

#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/bytes.h"
#include "platform/uaddr.h"
#include "sentry/abi/restart.h"
#include "sentry/task/wait_queue.h"
#include "sentry/time/clock.h"

/* The host process of a guest that has ended takes a while to lose its mappings. */
#define SEAL_PATIENCE (2 * NS_PER_SECOND)
#define SEAL_PAUSE (2 * NS_PER_MS)

enum { COPY_CHUNK = 256 << 10 };

int host_io_attributes(int fd, struct attributes *attributes)
{
	/* libc's fstat is newfstatat, which also takes a path. */
	struct stat host;
	if (syscall(SYS_fstat, fd, &host) < 0)
		return host_errno();
	attributes->mode = host.st_mode;
	attributes->links = (uint32_t)host.st_nlink;
	attributes->special_device = host.st_rdev;
	attributes->size = host.st_size;
	attributes->blocks = host.st_blocks;
	attributes->block_size = (uint32_t)host.st_blksize;
	attributes->accessed = host.st_atim;
	attributes->modified = host.st_mtim;
	attributes->changed = host.st_ctim;
	return 0;
}

int64_t host_io_seek(int fd, int64_t offset, int whence)
{
	return host_result(lseek(fd, offset, whence));
}

int host_io_lock(int fd, struct host_lock *lock, bool test)
{
	if (lock->whole_file) {
		int operation = lock->type == F_UNLCK ? LOCK_UN : lock->type == F_RDLCK ? LOCK_SH : LOCK_EX;
		return (int)host_result(flock(fd, operation | LOCK_NB));
	}
	struct flock range = {.l_type = (short)lock->type, .l_start = lock->start, .l_len = lock->length};
	if (fcntl(fd, test ? F_OFD_GETLK : F_OFD_SETLK, &range) < 0)
		return host_errno();
	*lock = (struct host_lock){.type = range.l_type, .start = range.l_start, .length = range.l_len};
	return 0;
}

int host_io_forbid_writes(struct task *task, int fd)
{
	for (int64_t pauses = SEAL_PATIENCE / SEAL_PAUSE;; pauses--) {
		int error = (int)host_result(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE));
		if (error != -EBUSY || !pauses)
			return error;
		if (task_block(task, deadline_after(SEAL_PAUSE)) == -EINTR)
			return -ERESTARTNOINTR;
	}
}

static int relock_after(int host_status)
{
	int result = (int)host_result(host_status);
	sched_relock();
	return result;
}

int host_io_truncate(int fd, int64_t size)
{
	sched_unlock();
	return relock_after(ftruncate(fd, size));
}

int host_io_allocate(int fd, int mode, int64_t offset, int64_t length)
{
	sched_unlock();
	return relock_after(fallocate(fd, mode, offset, length));
}

int host_io_sync(int fd, bool data_only)
{
	sched_unlock();
	return relock_after(data_only ? fdatasync(fd) : fsync(fd));
}

static int copy_range(int from, int to, int64_t offset, int64_t end, void *chunk)
{
	while (offset < end) {
		sched_unlock();
		long count = host_result(pread(from, chunk, (size_t)MIN(end - offset, COPY_CHUNK), offset));
		if (count > 0)
			count = host_result(pwrite(to, chunk, (size_t)count, offset));
		sched_relock();
		if (count <= 0 && count != -EINTR)
			return count ? (int)count : -EIO;
		offset += MAX(count, 0);
	}
	return 0;
}

long host_io_pipe_size(int fd, int command, uint64_t argument)
{
	if (command != F_GETPIPE_SZ && command != F_SETPIPE_SZ)
		return -EINVAL;
	return host_result(fcntl(fd, command, argument));
}

int host_io_next_extent(int fd, struct host_extent *extent)
{
	int64_t start = host_io_seek(fd, extent->end, SEEK_DATA);
	int64_t end = start < 0 ? start : host_io_seek(fd, start, SEEK_HOLE);
	if (end <= start)
		return end < 0 ? (int)end : -EIO;
	*extent = (struct host_extent){start, end};
	return 0;
}

int host_io_copy(int from, int to, int64_t size)
{
	auto_free void *chunk = alloc_bytes(COPY_CHUNK);
	int result = chunk ? 0 : -ENOMEM;
	for (struct host_extent data = {0}; result == 0 && data.end < size;) {
		result = host_io_next_extent(from, &data);
		if (result == -ENXIO)
			return 0;
		result = result ?: copy_range(from, to, data.start, MIN(data.end, size), chunk);
	}
	return result;
}

/* The buffer is on the stack, since the host may have no page to spare. */
static int64_t end_of_zeroes(int fd, int64_t offset, int64_t end)
{
	uint8_t page[PAGE_BYTES];
	while (offset < end && pread(fd, page, sizeof(page), offset) == sizeof(page) &&
	       bytes_are_zero(page, sizeof(page)))
		offset += (int64_t)sizeof(page);
	return offset;
}

void host_io_punch_zeroes(int fd)
{
	const int64_t page = PAGE_BYTES;
	for (struct host_extent data = {0}; host_io_next_extent(fd, &data) == 0;) {
		for (int64_t at = data.start; data.end - at >= page;) {
			int64_t size = end_of_zeroes(fd, at, data.end) - at;
			if (size && fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, at, size) < 0)
				return;
			at += MAX(size, page);
		}
	}
}
