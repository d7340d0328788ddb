/* Moving data between descriptors inside the kernel. */
#include "sentry/abi/poll.h"
#include "sentry/ipc/pipe_buffer.h"
#include "sentry/ipc/pipe_splice.h"
#include "sentry/mm/guest.h"
#include "sentry/net/socket.h"
#include "sentry/net/socket_file.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/inode.h"

#define SPLICE_FLAGS (SPLICE_F_MOVE | SPLICE_F_NONBLOCK | SPLICE_F_MORE | SPLICE_F_GIFT)

/* A call as the guest made it: two descriptors, each with the address of an offset or with null. */
struct transfer {
	int from_fd, to_fd;
	struct uaddr from_offset, to_offset;
	size_t size;
	unsigned flags;
};

/* Directories, eventfds and their kin hold no stream of bytes. */
static bool carries_bytes(const struct file *file)
{
	uint32_t type = inode_type(file_inode(file));
	return type == S_IFREG || type == S_IFCHR || type == S_IFIFO || type == S_IFSOCK;
}

static bool is_nonblocking_pipe(const struct file *file)
{
	return pipe_of(file) && (file->flags & O_NONBLOCK);
}

static bool has_access(const struct splice *splice)
{
	return file_is_readable(splice->from.file) && file_is_writable(splice->to.file);
}

static int read_offset(struct task *task, struct uaddr from, struct splice_end *end, int64_t *storage)
{
	if (uaddr_is_null(from))
		return 0;
	end->offset = storage;
	return guest_get(task, from, storage);
}

static int write_offset(struct task *task, struct uaddr to, struct splice_end end)
{
	return end.offset ? guest_put(task, to, end.offset) : 0;
}

/* Finds the files and the offsets, lets `move` check them and do the work, and writes the offsets back. */
static long run(struct task *task, const struct transfer *call, long (*move)(struct splice *splice))
{
	auto_file struct file *from = fd_table_get(task->files, call->from_fd);
	auto_file struct file *to = fd_table_get(task->files, call->to_fd);
	if (!from || !to)
		return -EBADF;

	int64_t offsets[2];
	struct splice splice = {.task = task, .from.file = from, .to.file = to, .size = call->size};
	splice.size -= MIN(task->replay.bytes, splice.size);
	splice.nonblocking =
		(call->flags & SPLICE_F_NONBLOCK) || is_nonblocking_pipe(from) || is_nonblocking_pipe(to);
	if (read_offset(task, call->from_offset, &splice.from, &offsets[0]) ||
	    read_offset(task, call->to_offset, &splice.to, &offsets[1]))
		return -EFAULT;

	long result = move(&splice);
	if (result >= 0 && (write_offset(task, call->from_offset, splice.from) ||
	                    write_offset(task, call->to_offset, splice.to)))
		return -EFAULT;
	/* What a pipe gets is one read, which is whole whenever it has any bytes. */
	return pipe_of(to) ? result : replay_total(task, result);
}

/* It may be one of the host's, such as standard output. */
static bool is_fifo(struct splice_end end)
{
	return inode_type(file_inode(end.file)) == S_IFIFO;
}

static bool has_valid_offset(struct splice_end end)
{
	return !end.offset || (file_has_offsets(end.file) && *end.offset >= 0);
}

/* Of the sources that are no pipe of the sandbox's, these follow the call's flags as well as their own. */
static bool would_wait_for_source(const struct splice *splice)
{
	const struct socket *socket = socket_of(splice->from.file);
	const struct pipe *to = pipe_of(splice->to.file);
	if ((splice->from.file->flags & O_NONBLOCK) || (to && !to->readers))
		return false;
	return (is_fifo(splice->from) || (socket && socket->kind.family == AF_UNIX)) &&
	       !(file_poll(splice->from.file, splice->task) & (POLLIN | POLL_UNMASKABLE));
}

/* What splice and sendfile do once each has made its own checks. */
static long move_bytes(struct splice *splice)
{
	const struct file *from = splice->from.file;
	const struct file *to = splice->to.file;
	if (!has_valid_offset(splice->from) || !has_valid_offset(splice->to) || (long)splice->size < 0)
		return -EINVAL;
	if (!carries_bytes(from) || !carries_bytes(to))
		return -EINVAL;
	if ((to->flags & O_APPEND) && inode_type(file_inode(to)) != S_IFIFO)
		return -EINVAL;
	/* The bound is on the whole call, with what it had moved before a snapshot cut it. */
	splice->size = MIN(splice->size, IO_SIZE_MAX - MIN(splice->task->replay.bytes, IO_SIZE_MAX));
	if (!splice->size)
		return 0;

	if (pipe_of(from) && pipe_of(to))
		return pipe_of(from) == pipe_of(to) ? -EINVAL : splice_between_pipes(splice);
	if (pipe_of(from))
		return splice_from_pipe(splice);
	if (splice->nonblocking && would_wait_for_source(splice))
		return -EAGAIN;
	if (pipe_of(to))
		return splice_to_pipe(splice);
	if (file_has_offsets(from))
		return splice_between_files(splice);
	return is_fifo(splice->from) && file_has_offsets(to) ? splice_from_host_pipe(splice) : -EINVAL;
}

static long move_for_splice(struct splice *splice)
{
	if ((is_fifo(splice->from) && splice->from.offset) || (is_fifo(splice->to) && splice->to.offset))
		return -ESPIPE;
	if (!has_access(splice))
		return -EBADF;
	return is_fifo(splice->from) || is_fifo(splice->to) ? move_bytes(splice) : -EINVAL;
}

long sys_splice(struct task *task, int from_fd, struct uaddr from_offset, int to_fd, struct uaddr to_offset,
                size_t size, unsigned flags)
{
	if (!size)
		return 0;
	if (flags & ~(unsigned)SPLICE_FLAGS)
		return -EINVAL;
	struct transfer call = {from_fd, to_fd, from_offset, to_offset, MIN(size, IO_SIZE_MAX), flags};
	return run(task, &call, move_for_splice);
}

static long move_for_tee(struct splice *splice)
{
	if (!has_access(splice))
		return -EBADF;
	const struct pipe *from = pipe_of(splice->from.file);
	const struct pipe *to = pipe_of(splice->to.file);
	return from && to && from != to ? splice_duplicate(splice) : -EINVAL;
}

long sys_tee(struct task *task, int from_fd, int to_fd, size_t size, unsigned flags)
{
	if (flags & ~(unsigned)SPLICE_FLAGS)
		return -EINVAL;
	if (!size)
		return 0;
	struct transfer call = {.from_fd = from_fd, .to_fd = to_fd, .size = size, .flags = flags};
	return run(task, &call, move_for_tee);
}

static long move_for_sendfile(struct splice *splice)
{
	if (!has_access(splice))
		return -EBADF;
	if (splice->from.offset && !file_has_offsets(splice->from.file))
		return -ESPIPE;
	return is_fifo(splice->from) ? -EINVAL : move_bytes(splice);
}

long sys_sendfile(struct task *task, int to_fd, int from_fd, struct uaddr offset, size_t size)
{
	struct transfer call = {.from_fd = from_fd, .to_fd = to_fd, .from_offset = offset, .size = size};
	return run(task, &call, move_for_sendfile);
}

static int check_copy_types(const struct splice *splice)
{
	uint32_t from = inode_type(file_inode(splice->from.file));
	uint32_t to = inode_type(file_inode(splice->to.file));
	if (from == S_IFDIR || to == S_IFDIR)
		return -EISDIR;
	if (from != S_IFREG || to != S_IFREG)
		return -EINVAL;
	return has_access(splice) && !(splice->to.file->flags & O_APPEND) ? 0 : -EBADF;
}

static long move_for_copy(struct splice *splice)
{
	int error = check_copy_types(splice);
	struct inode *source = file_inode(splice->from.file);
	if (!error)
		error = inode_refresh(source);
	if (error)
		return error;

	int64_t from = splice_end_offset(splice->from);
	int64_t to = splice_end_offset(splice->to);
	if (splice->size > UINT64_MAX - (uint64_t)from || splice->size > UINT64_MAX - (uint64_t)to)
		return -EOVERFLOW;
	if (from < 0 || to < 0)
		return -EINVAL;
	if (to == INT64_MAX)
		return -EFBIG;

	/* A file of /proc has no size. Linux refuses it too, and the caller falls back to read. */
	if (!source->attributes.size && source->filesystem != file_inode(splice->to.file)->filesystem)
		return -EXDEV;
	size_t held = source->attributes.size > from ? (size_t)(source->attributes.size - from) : 0;
	splice->size = MIN(splice->size, held);
	if (source == file_inode(splice->to.file) && (uint64_t)llabs(from - to) < splice->size)
		return -EINVAL;
	return move_bytes(splice);
}

long sys_copy_file_range(struct task *task, int from_fd, struct uaddr from_offset, int to_fd,
                         struct uaddr to_offset, size_t size, unsigned flags)
{
	if (flags)
		return -EINVAL;
	struct transfer call = {from_fd, to_fd, from_offset, to_offset, size, 0};
	return run(task, &call, move_for_copy);
}

long sys_vmsplice(struct task *task, int fd, struct uaddr vector, uint64_t count, unsigned flags)
{
	if (flags & ~(unsigned)SPLICE_FLAGS)
		return -EINVAL;
	auto_file struct file *end = fd_table_get(task->files, fd);
	if (!end)
		return -EBADF;
	auto_io struct io io = {0};
	int error = io_init_vector(&io, task, vector, count);
	if (error || !io.left)
		return error;
	if (inode_type(file_inode(end)) != S_IFIFO)
		return -EBADF;
	return (pipe_of(end) ? splice_with_memory : splice_host_pipe_with_memory)(end, &io,
	                                                                          flags & SPLICE_F_NONBLOCK);
}
