/* read and write: the checks, the offset, and the one loop that waits for a file that is not ready. */
#include <poll.h>
#include <sys/uio.h>

#include "base/checked.h"
#include "sentry/abi/file.h"
#include "sentry/task/process.h"
#include "sentry/vfs/attributes.h"
#include "sentry/vfs/notify.h"

/* In io->flags, above every O_ flag: this call does not append, though the file does. */
enum { IO_NO_APPEND = 1 << 30 };

static void add_status_flags(const struct file *file, struct io *io)
{
	io->flags |=
		file->flags & (O_NONBLOCK | O_DSYNC | O_SYNC | (io->flags & IO_NO_APPEND ? 0 : O_APPEND));
}

/* For /proc/PID/io, and inotify. */
static long note_transfer(const struct file *file, const struct io *io, uint32_t event, long result)
{
	struct process *process = io->task->process;
	if (process) {
		__auto_type counts = event == IN_MODIFY ? &process->writes : &process->reads;
		counts->calls++;
		counts->bytes += (uint64_t)MAX(result, 0);
	}
	if (result > 0)
		notify_dentry(file->path.dentry, event);
	return result;
}

/* Tells whether to try again after -EAGAIN. If a signal came, it changes *result to say so. */
static bool wait_until_ready(struct file *file, struct io *io, uint32_t events, long *result)
{
	if (*result != -EAGAIN || !file->events || (io->flags & O_NONBLOCK))
		return false;
	if (wait_queue_block(file->events, io->task, events | POLLHUP | POLLERR, DEADLINE_NEVER) == 0)
		return true;
	*result = -ERESTARTSYS;
	return false;
}

static long read_blocking(struct file *file, struct io *io)
{
	long result;
	do
		result = file->ops->read(file, io);
	while (!file->ops->waits_itself && wait_until_ready(file, io, POLLIN, &result));
	return result;
}

static long write_blocking(struct file *file, struct io *io)
{
	if (file->ops->waits_itself)
		return file->ops->write(file, io);
	long total = 0, result;
	do {
		result = file->ops->write(file, io);
		total += MAX(result, 0);
	} while (result > 0 ? io->left && file->events : wait_until_ready(file, io, POLLOUT, &result));
	if (result == -EPIPE)
		signal_raise(io->task, SIGPIPE);
	return total ? total : result;
}

static bool range_fits(const struct io *io)
{
	int64_t end;
	return checked_add(io->offset, io->left, &end);
}

static long read_checked(struct file *file, struct io *io)
{
	if (!file_is_readable(file))
		return -EBADF;
	if (!range_fits(io))
		return -EINVAL;
	if (!file->ops->read)
		return inode_is_directory(file_inode(file)) ? -EISDIR : -EINVAL;
	add_status_flags(file, io);
	return note_transfer(file, io, IN_ACCESS, read_blocking(file, io));
}

/* Cuts a write short at RLIMIT_FSIZE, and refuses one that starts there. */
static int limit_write(struct file *file, struct io *io)
{
	uint64_t limit = io->task->process ? task_rlimit(io->task, RLIMIT_FSIZE) : RLIMIT_UNLIMITED;
	if (likely(limit >= INT64_MAX))
		return 0;
	int64_t start = io->offset;
	if ((io->flags & O_APPEND) || start < 0) {
		int error = inode_refresh(file_inode(file));
		if (error)
			return error;
		start = file_inode(file)->attributes.size;
	}
	int error = vfs_check_size_limit(io->task, saturating_add(start, 1));
	if (!error)
		io->left = MIN(io->left, limit - (uint64_t)start);
	return error;
}

static long write_checked(struct file *file, struct io *io)
{
	if (!file_is_writable(file))
		return -EBADF;
	if (!file->ops->write || !range_fits(io))
		return -EINVAL;
	add_status_flags(file, io);
	if (inode_type(file_inode(file)) == S_IFREG) {
		if (io->left == 0)
			return 0;
		int error = limit_write(file, io);
		if (!error)
			error = vfs_drop_set_id(io->task, file);
		if (error)
			return error;
	}
	return note_transfer(file, io, IN_MODIFY, write_blocking(file, io));
}

static long at_own_offset(struct file *file, struct io *io,
                          long (*transfer)(struct file *file, struct io *io))
{
	if (file->ops->own_offset || !file_has_offsets(file)) {
		io->offset = file->ops->own_offset ? -1 : 0;
		return transfer(file, io);
	}
	auto_unlock struct mutex *position = file_lock_offset(file);
	io->offset = file->offset;
	long result = transfer(file, io);
	if (result > 0)
		file->offset = io->offset;
	return result;
}

static int place_at(const struct file *file, struct io *io, int64_t offset)
{
	if (offset < 0)
		return -EINVAL;
	io->offset = offset;
	return file_has_offsets(file) || file->ops->list ? 0 : -ESPIPE;
}

long file_read(struct file *file, struct io *io)
{
	return at_own_offset(file, io, read_checked);
}

long file_write(struct file *file, struct io *io)
{
	return at_own_offset(file, io, write_checked);
}

long file_read_at(struct file *file, struct io *io, int64_t offset)
{
	int error = place_at(file, io, offset);
	return error ? error : read_checked(file, io);
}

long file_write_at(struct file *file, struct io *io, int64_t offset)
{
	int error = place_at(file, io, offset);
	return error ? error : write_checked(file, io);
}

int file_apply_call_flags(struct io *io, int flags)
{
	if (flags & ~(RWF_HIPRI | RWF_DSYNC | RWF_SYNC | RWF_NOWAIT | RWF_APPEND | ABI_RWF_NOAPPEND))
		return -EOPNOTSUPP;
	if ((flags & RWF_APPEND) && (flags & ABI_RWF_NOAPPEND))
		return -EINVAL;
	io->flags |= (flags & RWF_DSYNC ? O_DSYNC : 0) | (flags & RWF_SYNC ? O_SYNC : 0) |
	             (flags & RWF_NOWAIT ? O_NONBLOCK : 0) | (flags & RWF_APPEND ? O_APPEND : 0) |
	             (flags & ABI_RWF_NOAPPEND ? IO_NO_APPEND : 0);
	return 0;
}

int file_sync(struct file *file, bool data_only)
{
	return file->ops->sync ? file->ops->sync(file, data_only) : -EINVAL;
}

long file_read_kernel(struct file *file, struct task *task, void *to, size_t size, int64_t offset)
{
	struct io io = {0};
	io_init_kernel(&io, task, to, size);
	return file_read_at(file, &io, offset);
}
