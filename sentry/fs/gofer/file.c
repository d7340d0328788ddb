#include "sentry/fs/gofer/file.h"

#include <sys/uio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "sentry/fs/gofer/attributes.h"
#include "sentry/fs/gofer/call.h"
#include "sentry/fs/gofer/directory.h"
#include "sentry/fs/gofer/fifo.h"
#include "sentry/fs/gofer/locks.h"
#include "sentry/fs/gofer/roster.h"
#include "sentry/fs/host/host_io.h"
#include "sentry/vfs/file_snapshot.h"
#include "sentry/vfs/path.h"

uint32_t host_access_for(int flags)
{
	return (flags & O_ACCMODE) == O_ACCMODE ? O_RDONLY : (uint32_t)flags & O_ACCMODE;
}

int node_request_descriptor(struct gofer_node *node, uint32_t access, struct host_file **out)
{
	auto_node_call struct node_call call = {0};
	int result = node_call_on_target(&call, node, GOFER_OPEN);
	if (result < 0)
		return result;
	buf_put_u32(&call.wire.request, access);
	result = node_call_send_and_update(&call);
	if (result < 0)
		return result;
	node_adopt_handle(node, buf_get_u64(&call.wire.reply));
	return node_call_take_file(&call, out);
}

/* Readers share a descriptor. A writer's is its own and is never kept, or the host could not run the file. */
int node_obtain_descriptor(struct gofer_node *node, uint32_t access, struct host_file **out)
{
	if (access == O_RDONLY && node->reader) {
		*out = host_file_get(node->reader);
		return 0;
	}
	int result = node_request_descriptor(node, access, out);
	if (result < 0)
		return result;
	/* On overlayfs a write moves the file up a layer, and an older reader still maps the lower. */
	host_file_put(node->reader);
	node->reader = access == O_RDONLY ? host_file_get(*out) : NULL;
	return 0;
}

struct host_file *node_any_descriptor(const struct gofer_node *node)
{
	const struct gofer_file *opened = list_first(&node->open_files, struct gofer_file, in_node);
	return opened ? opened->host : node->reader;
}

/*
 * The host clears set-id bits whenever the Sentry changes a file's data. The VFS has done so beforehand if
 * the guest must lose them, so any that are still known are set again. Can wait.
 */
static void note_new_data(struct gofer_node *node, uint32_t mode_before)
{
	node->touched = true;
	if (mode_before & (S_ISUID | S_ISGID))
		gofer_change(&node->inode, &(struct attribute_change){.fields = CHANGE_MODE,
		                                                      .mode = mode_before & ALLPERMS});
}

/* The same without the inode's lock. A call that has taken the bits meanwhile has the last word. */
static void note_write(struct gofer_node *node, uint32_t mode_before, unsigned set_id_losses)
{
	auto_unlock struct mutex *held =
		mode_before & (S_ISUID | S_ISGID) ? mutex_lock(&node->inode.lock) : NULL;
	note_new_data(node, node->inode.set_id_losses == set_id_losses ? mode_before : 0);
}

int node_truncate(struct gofer_node *node, struct file *file, int64_t size)
{
	auto_host_file struct host_file *writer = NULL;
	int result = 0;
	if (file && file_is_writable(file))
		writer = host_file_get(gofer_file_of(file)->host);
	else
		result = node_obtain_descriptor(node, O_WRONLY, &writer);
	if (result < 0)
		return result;
	uint32_t mode = node->inode.attributes.mode;
	result = host_io_truncate(writer->fd, size);
	if (result < 0)
		return result;
	note_new_data(node, mode);
	node_reread_attributes(node, writer);
	return 0;
}

static long regular_read(struct file *file, struct io *io)
{
	struct gofer_file *opened = gofer_file_of(file);
	long count = io_pread(io, opened->host->fd);
	/* Under relatime, the host moves the time of access at the first read after a change. */
	const struct attributes *attributes = &opened->node->inode.attributes;
	if (attributes->accessed.tv_sec <= attributes->changed.tv_sec &&
	    !path_has_flag(&file->path, MOUNT_READ_ONLY))
		opened->node->touched = true;
	return count;
}

/* The host finds the end itself, so that an outsider's appends are not overwritten. */
static long append_bytes(void *argument, void *bytes, size_t size, int64_t offset)
{
	const struct host_file *host = argument;
	return host_result(pwritev2(host->fd, &(struct iovec){bytes, size}, 1, -1, RWF_APPEND));
}

static long regular_write(struct file *file, struct io *io)
{
	struct gofer_file *opened = gofer_file_of(file);
	struct attributes *attributes = &opened->node->inode.attributes;
	uint32_t mode = attributes->mode;
	unsigned set_id_losses = opened->node->inode.set_id_losses;
	bool append = io->flags & O_APPEND;
	struct mutex *held = append ? mutex_lock(&opened->node->appending) : NULL;
	long count =
		append ? io_drain_to_host(io, append_bytes, opened->host) : io_pwrite(io, opened->host->fd);
	if (held)
		mutex_unlock(held);
	if (count <= 0)
		return count;
	if (append)
		io->offset = host_io_seek(opened->host->fd, 0, SEEK_CUR);
	attributes->size = MAX(attributes->size, io->offset);
	note_write(opened->node, mode, set_id_losses);
	int result = io->flags & O_DSYNC ? host_io_sync(opened->host->fd, (io->flags & O_SYNC) != O_SYNC) : 0;
	return result < 0 ? result : count;
}

static int64_t regular_seek(struct file *file, int64_t offset, int whence)
{
	if (whence == SEEK_SET || whence == SEEK_CUR)
		return file_seek_by_size(file, offset, whence);
	return host_io_seek(gofer_file_of(file)->host->fd, offset, whence);
}

static int regular_sync(struct file *file, bool data_only)
{
	return host_io_sync(gofer_file_of(file)->host->fd, data_only);
}

static int regular_allocate(struct file *file, int mode, int64_t offset, int64_t length)
{
	struct gofer_file *opened = gofer_file_of(file);
	uint32_t file_mode = opened->node->inode.attributes.mode;
	unsigned set_id_losses = opened->node->inode.set_id_losses;
	int result = host_io_allocate(opened->host->fd, mode, offset, length);
	note_write(opened->node, file_mode, set_id_losses);
	return result;
}

static int regular_map(struct file *file, struct map_intent *intent, struct host_file **backing)
{
	struct gofer_file *opened = gofer_file_of(file);
	if (file_is_writable(file) && !intent->may_write)
		return node_obtain_descriptor(opened->node, O_RDONLY, backing);
	*backing = host_file_get(opened->host);
	return 0;
}

static void regular_mapped(struct file *file, int change, bool may_write_shared)
{
	struct gofer_node *node = gofer_file_of(file)->node;
	if (!may_write_shared)
		return;
	node->writable_mappings += change;
	node->touched = true;
}

void gofer_file_release(struct file *file)
{
	struct gofer_file *opened = gofer_file_of(file);
	struct gofer_node *node = opened->node;
	if (node->touched)
		node_reread_attributes(node, opened->host);
	list_remove(&opened->in_node);
	if (list_is_empty(&node->open_files))
		host_file_put(take(node->locker));
	/* A kept descriptor would hold a removed file's space. On a volume, anyone may remove it. */
	if (!node->inode.attributes.links || (opened->host && node_fs(node)->shared))
		node_close_unused(node);
	node_keep(node);
	host_file_put(opened->host);
	roster_put(opened->roster);
	node_put(node);
	alloc_free(opened);
}

static const struct file_ops regular_ops = {
	.kind = "host file",
	.snapshot = &reopened_file_kind,
	.read = regular_read,
	.write = regular_write,
	.seek = regular_seek,
	.sync = regular_sync,
	.allocate = regular_allocate,
	.prepare_locks = gofer_prepare_locks,
	.mirror_lock = gofer_mirror_lock,
	.map = regular_map,
	.mapped = regular_mapped,
	.release = gofer_file_release,
};

const struct host_file *gofer_file_host(struct file *file)
{
	return file->ops == &regular_ops ? gofer_file_of(file)->host : NULL;
}

const struct host_file *gofer_file_shared(struct file *file)
{
	if (file->ops != &regular_ops || !node_fs(gofer_file_of(file)->node)->shared)
		return NULL;
	return gofer_file_of(file)->host;
}

int gofer_open(const struct open_request *request, struct file **out)
{
	if (inode_type(request->inode) == S_IFIFO)
		return gofer_open_fifo(request, out);
	struct gofer_node *node = node_of(request->inode);
	bool is_directory = inode_is_directory(request->inode);
	auto_host_file struct host_file *host = request->created ? take(node->created) : NULL;
	auto_gofer_handle struct gofer_handle *handle = NULL;
	int result = 0;
	if (!host && !is_directory)
		result = node_obtain_descriptor(node, host_access_for(request->flags), &host);
	/* A handle follows an outsider's rename. In the root, it is not worth a request of its own. */
	if (is_directory && node_fs(node)->shared)
		result = node_hold(node, &handle);
	if (result < 0 && !(is_directory && result == -ENOENT)) /* one that was removed lists as empty */
		return result;
	struct gofer_file *opened = alloc_new(struct gofer_file);
	if (!opened)
		return -ENOMEM;
	file_init(&opened->file, is_directory ? &gofer_directory_ops : &regular_ops, &request->path,
	          request->flags);
	opened->node = node_get(node);
	opened->host = take(host);
	list_append(&node->open_files, &opened->in_node);
	node_keep(node);
	*out = &opened->file;
	return 0;
}
