#include "sentry/fs/host/host_stream.h"

#include <limits.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "base/alloc.h"
#include "sentry/abi/poll.h"
#include "sentry/fs/dev/dev.h"
#include "sentry/fs/host/host_events.h"
#include "sentry/fs/host/host_io.h"
#include "sentry/fs/host/stream_node.h"
#include "sentry/mm/guest.h"
#include "sentry/vfs/filesystem_snapshot.h"
#include "sentry/vfs/path.h"

enum { KERNEL_TERMIOS_SIZE = 36 };

/* One call on the descriptor. */
struct transfer {
	struct host_stream *stream;
	bool writing;
	bool at_offset;
	int flags;
};

static long call_host(const struct transfer *transfer, struct iovec bytes, int64_t offset, int more_flags)
{
	return host_result((transfer->writing ? pwritev2 : preadv2)(transfer->stream->host->fd, &bytes, 1,
	                                                            transfer->at_offset ? offset : -1,
	                                                            transfer->flags | more_flags));
}

/* A descriptor that polls as writable takes PIPE_BUF bytes without waiting. */
static long write_while_ready(const struct transfer *transfer, uint8_t *bytes, size_t size)
{
	size_t done = 0;
	long count = -EAGAIN;
	while (done < size && host_poll(transfer->stream->host->fd, POLLOUT)) {
		count = call_host(transfer, (struct iovec){bytes + done, MIN(size - done, (size_t)PIPE_BUF)},
		                  -1, 0);
		if (count <= 0)
			break;
		done += (size_t)count;
	}
	return done ? (long)done : count;
}

/* It must not wait for a peer, and O_NONBLOCK would also change the description of whoever started us. */
static long transfer_bytes(void *argument, void *bytes, size_t size, int64_t offset)
{
	const struct transfer *transfer = argument;
	struct host_stream *stream = transfer->stream;
	struct iovec whole = {bytes, size};
	if (!stream->pollable)
		return call_host(transfer, whole, offset, 0);
	if (!stream->must_poll) {
		long count = call_host(transfer, whole, offset, RWF_NOWAIT);
		if (count != -EOPNOTSUPP)
			return count;
		stream->must_poll = true;
	}
	if (transfer->writing)
		return write_while_ready(transfer, bytes, size);
	return host_poll(stream->host->fd, POLLIN) ? call_host(transfer, whole, offset, 0) : -EAGAIN;
}

static long stream_read(struct file *file, struct io *io)
{
	struct host_stream *stream = stream_of(file_inode(file));
	struct transfer transfer = {stream, .at_offset = stream->seekable && io->offset >= 0};
	auto_unlock struct mutex *held = mutex_lock(&stream->read_lock);
	return host_transfer(io, stream->host->fd, POLLIN, transfer_bytes, &transfer);
}

static long stream_write(struct file *file, struct io *io)
{
	struct host_stream *stream = stream_of(file_inode(file));
	struct transfer transfer = {stream, .writing = true, .at_offset = stream->seekable && io->offset >= 0,
	                            .flags = stream->seekable && (io->flags & O_APPEND) ? RWF_APPEND : 0};
	auto_unlock struct mutex *held = mutex_lock(&stream->write_lock);
	return host_transfer(io, stream->host->fd, POLLOUT, transfer_bytes, &transfer);
}

static uint32_t stream_poll(struct file *file, struct task *task)
{
	return host_poll(stream_of(file_inode(file))->host->fd, POLL_READABLE | POLL_WRITABLE);
}

static long stream_ioctl(struct file *file, struct task *task, unsigned request, struct uaddr argument)
{
	struct host_stream *stream = stream_of(file_inode(file));
	if (request != FIONREAD && !stream->is_terminal)
		return -ENOTTY;
	uint8_t value[KERNEL_TERMIOS_SIZE] = {0};
	size_t size;
	switch (request) {
	case FIONREAD:
		size = sizeof(int);
		break;
	case TIOCGWINSZ:
		size = sizeof(struct winsize);
		break;
	case TCGETS:
		size = sizeof(value);
		break;
	default:
		return -ENOTTY;
	}
	if (ioctl(stream->host->fd, request, value) < 0)
		return host_errno();
	return guest_write(task, argument, value, size);
}

static long stream_fcntl(struct file *file, struct task *task, int command, uint64_t argument)
{
	return host_io_pipe_size(stream_of(file_inode(file))->host->fd, command, argument);
}

static int64_t stream_seek(struct file *file, int64_t offset, int whence)
{
	return host_io_seek(stream_of(file_inode(file))->host->fd, offset, whence);
}

static int stream_sync(struct file *file, bool data_only)
{
	return host_io_sync(stream_of(file_inode(file))->host->fd, data_only);
}

static int stream_map(struct file *file, struct map_intent *intent, struct host_file **backing)
{
	if (inode_type(file_inode(file)) != S_IFREG)
		return -ENODEV;
	*backing = host_file_get(stream_of(file_inode(file))->host);
	return 0;
}

#define STREAM_OPERATIONS                                                              \
	.kind = "host descriptor", .snapshot = &host_stream_kind, .read = stream_read, \
	.write = stream_write, .poll = stream_poll, .ioctl = stream_ioctl, .release = file_free_bare

static const struct file_ops sequential_ops = {STREAM_OPERATIONS, .fcntl = stream_fcntl};

/* The description's offset is shared with the caller, and with a second stream after `>log 2>&1`. */
static const struct file_ops shared_offset_ops = {
	STREAM_OPERATIONS, .own_offset = true, .seek = stream_seek, .sync = stream_sync, .map = stream_map,
};

/* Opening it again through /proc gives an offset of its own, as on Linux. */
static const struct file_ops reopened_ops = {
	STREAM_OPERATIONS,
	.seek = file_seek_by_size,
	.sync = stream_sync,
	.map = stream_map,
};

static int create_file(struct host_stream *stream, const struct path *path,
                       const struct file_ops *seekable_ops, int flags, struct file **out)
{
	int error = file_create_bare(stream->seekable ? seekable_ops : &sequential_ops, path, flags, out);
	if (!error)
		(*out)->events = stream->pollable ? &stream->events : NULL;
	return error;
}

static int stream_open(const struct open_request *request, struct file **out)
{
	struct host_stream *stream = stream_of(request->inode);
	int granted = stream->host_flags & O_ACCMODE, wanted = request->flags & O_ACCMODE;
	if (granted == O_RDWR)
		granted = wanted;
	/* Programs open their output for both, as Go's os.Create does, and then only write. */
	bool uses_one_way = wanted == O_RDWR && (granted == O_WRONLY || !stream->seekable);
	if (wanted != granted && !uses_one_way)
		return -EACCES;
	int flags = (request->flags & ~O_ACCMODE) | granted;
	return create_file(stream, &request->path, &reopened_ops, flags, out);
}

/* The permissions are the sandbox's own. Only a regular file has anything else that changes. */
static int stream_refresh(struct inode *inode)
{
	uint32_t mode = inode->attributes.mode;
	int result = S_ISREG(mode) ? host_io_attributes(stream_of(inode)->host->fd, &inode->attributes) : 0;
	inode->attributes.mode = mode;
	return result;
}

static int stream_change(struct inode *inode, const struct attribute_change *change)
{
	int result =
		change->fields & CHANGE_SIZE ? host_io_truncate(stream_of(inode)->host->fd, change->size) : 0;
	return result < 0 ? result : inode_apply_change(inode, change);
}

static void stream_release(struct inode *inode)
{
	struct host_stream *stream = stream_of(inode);
	host_watch_stop(&stream->watch);
	host_file_put(stream->host);
	alloc_free(stream);
}

static const struct inode_ops stream_inode_ops = {
	.snapshot = &host_stream_inode_kind,
	.open = stream_open,
	.refresh = stream_refresh,
	.change = stream_change,
	.release = stream_release,
};

static void stream_filesystem_release(struct filesystem *filesystem)
{
	alloc_free(filesystem);
}

static const struct filesystem_ops stream_filesystem_ops = {
	.type = "host",
	.magic = PIPEFS_MAGIC,
	.snapshot = &rootless_filesystem_kind,
	.release = stream_filesystem_release,
};

static void stream_ready(struct host_watch *watch, uint32_t events)
{
	if (events & POLLIN)
		events |= POLLRDNORM;
	if (events & POLLOUT)
		events |= POLLWRNORM;
	wait_queue_notify(&container_of(watch, struct host_stream, watch)->events, events);
}

/* Learns what the descriptor is, and starts to watch it. */
static int stream_examine(struct host_stream *stream)
{
	int fd = stream->host->fd;
	struct attributes *attributes = &stream->inode.attributes;
	stream->host_flags = (int)host_result(fcntl(fd, F_GETFL));
	int result = stream->host_flags < 0 ? stream->host_flags : host_io_attributes(fd, attributes);
	if (result < 0)
		return result;
	if (S_ISDIR(attributes->mode))
		return -EISDIR;
	/* Socket calls do not work on it, and libuv discards output to a socket that it cannot query. */
	if (S_ISSOCK(attributes->mode))
		attributes->mode = S_IFIFO;
	attributes->mode |= S_IRUSR | S_IWUSR;

	uint8_t termios[KERNEL_TERMIOS_SIZE];
	stream->is_terminal = S_ISCHR(attributes->mode) && ioctl(fd, TCGETS, termios) == 0;
	stream->seekable = host_io_seek(fd, 0, SEEK_CUR) >= 0;
	stream->watch.ready = stream_ready;
	result = host_watch_start(&stream->watch, fd, POLLIN | POLLOUT);
	stream->pollable = result == 0;
	return result == -EPERM ? 0 : result;
}

static const char *stream_name(const struct host_stream *stream, struct buf *name)
{
	const struct attributes *attributes = &stream->inode.attributes;
	if (S_ISCHR(attributes->mode) && attributes->special_device == makedev(MAJOR_MEMORY, MINOR_NULL))
		return "/dev/null";
	buf_printf(name, "%s:[%lu]", S_ISFIFO(attributes->mode) ? "pipe" : "host", attributes->number);
	return buf_text(name);
}

int host_stream_adopt(int fd, int number, uint32_t uid, uint32_t gid, struct file **out)
{
	auto_host_file struct host_file *host = host_file_adopt(fd);
	auto_free struct filesystem *filesystem = host ? alloc_new(struct filesystem) : NULL;
	struct host_stream *stream = filesystem ? alloc_new(struct host_stream) : NULL;
	if (!stream)
		return -ENOMEM;
	filesystem_init(filesystem, &stream_filesystem_ops);
	inode_init(&stream->inode, &stream_inode_ops, filesystem, 0);
	filesystem_put(take(filesystem));
	auto_inode struct inode *inode = &stream->inode;
	inode->flags = INODE_OPENS_ITSELF;
	inode->attributes.uid = uid;
	inode->attributes.gid = gid;
	inode->attributes.number = host->serial;
	stream->host = take(host);
	stream->number = number;

	char storage[32];
	struct buf name = buf_over(storage, sizeof(storage));
	auto_path struct path path = {0};
	int result = stream_examine(stream);
	if (result == 0)
		result = path_create_detached(inode, stream_name(stream, &name), &path);
	if (result < 0)
		return result;
	return create_file(stream, &path, &shared_offset_ops,
	                   stream->host_flags & (O_ACCMODE | O_APPEND | O_NONBLOCK), out);
}

int host_stream_share(const struct file *file, int access, struct file **out)
{
	int flags = (file->flags & O_ACCMODE) == O_RDWR ? (file->flags & ~O_ACCMODE) | access : file->flags;
	return create_file(stream_of(file_inode(file)), &file->path, &shared_offset_ops, flags, out);
}
