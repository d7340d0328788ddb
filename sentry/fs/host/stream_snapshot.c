/*
 * A stream of the first process comes back as the restoring command's of the same number. Any other has
 * ended: it reads as empty, and discards what is written.
 */
#include <poll.h>
#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "sentry/fs/dev/dev.h"
#include "sentry/fs/host/stream_node.h"
#include "sentry/snapshot/snapshot.h"
#include "sentry/vfs/anonymous.h"
#include "sentry/vfs/inode_snapshot.h"
#include "sentry/vfs/path.h"

/* Unlike /dev/null, it can stay in an epoll set. */
struct ended_stream {
	struct file file;
	struct wait_queue events;
};

static long read_nothing(struct file *file, struct io *io)
{
	return 0;
}

static long write_discarding(struct file *file, struct io *io)
{
	size_t size = io->left;
	io_skip(io, size);
	return (long)size;
}

static uint32_t poll_ready(struct file *file, struct task *task)
{
	return POLLIN | POLLOUT | POLLRDNORM | POLLWRNORM;
}

static void release_ended(struct file *file)
{
	alloc_free(file);
}

static const struct file_ops ended_ops = {
	.kind = "ended stream",
	.snapshot = &host_stream_kind,
	.read = read_nothing,
	.write = write_discarding,
	.poll = poll_ready,
	.release = release_ended,
};

static struct inode *null_device_create(void)
{
	struct inode *inode = anonymous_inode_create(S_IFCHR);
	if (inode) {
		inode->attributes.mode |= DEFFILEMODE;
		inode->attributes.special_device = makedev(MAJOR_MEMORY, MINOR_NULL);
	}
	return inode;
}

static struct file *ended_stream_create(int access)
{
	auto_inode struct inode *inode = null_device_create();
	auto_path struct path path = {0};
	struct ended_stream *ended = inode && path_create_detached(inode, "/dev/null", &path) == 0
	                                     ? alloc_new(struct ended_stream)
	                                     : NULL;
	if (!ended)
		return NULL;
	file_init(&ended->file, &ended_ops, &path, access);
	ended->file.events = &ended->events;
	return &ended->file;
}

/* Reads a stream's number, and gives the file that takes its place, or NULL. */
static struct file *load_successor(struct loader *loader)
{
	const struct restore_request *request = loader->request;
	int number = load_i32_in(loader, -1, INT32_MAX);
	struct file *file =
		number >= 0 && (size_t)number < request->stream_count ? request->streams[number] : NULL;
	return file && file_inode(file)->ops->snapshot == &host_stream_inode_kind ? file : NULL;
}

static void save_stream(struct saver *saver, void *object)
{
	struct file *file = object;
	save_i32(saver, file->ops == &ended_ops ? -1 : stream_of(file_inode(file))->number);
	save_u32(saver, (uint32_t)file->flags & O_ACCMODE);
	save_bool(saver, file->events);
	save_bool(saver, file->opened_by_name);
}

/* The offset of one that was opened again through /proc means nothing in the new stream, so it shares that
 * one's. */
static void *load_stream(struct loader *loader)
{
	struct file *successor = load_successor(loader);
	int access = (int)load_flags(loader, O_ACCMODE);
	bool had_events = load_bool(loader), was_reopened = load_bool(loader);
	if (loader->error)
		return NULL;
	if (!successor)
		return ended_stream_create(access);

	struct file *file = NULL;
	if (was_reopened)
		load_try(loader, host_stream_share(successor, access, &file));
	else
		file = file_get(successor);
	if (file && had_events)
		file->events = &stream_of(file_inode(file))->events;
	return file;
}

SNAPSHOT_KIND(host_stream_kind) = {
	.name = "host stream",
	.type = &file_type,
	.save = save_stream,
	.load = load_stream,
};

static void save_stream_inode(struct saver *saver, void *inode)
{
	save_i32(saver, stream_of(inode)->number);
}

static void *load_stream_inode(struct loader *loader)
{
	struct file *successor = load_successor(loader);
	return successor ? inode_get(file_inode(successor)) : null_device_create();
}

SNAPSHOT_KIND(host_stream_inode_kind) = {
	.name = "host stream's inode",
	.type = &inode_snapshot_type,
	.save = save_stream_inode,
	.load = load_stream_inode,
};
