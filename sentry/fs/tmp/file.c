#include "sentry/fs/tmp/file.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/checked.h"
#include "gofer/client.h"
#include "sentry/container.h"
#include "sentry/fs/host/host_io.h"
#include "sentry/fs/tmp/data.h"
#include "sentry/fs/tmp/directory.h"
#include "sentry/fs/tmp/xattr.h"
#include "sentry/vfs/attributes.h"
#include "sentry/vfs/file_snapshot.h"
#include "sentry/vfs/path.h"

enum {
	WRITE_SEALS = F_SEAL_WRITE | F_SEAL_FUTURE_WRITE,
	SIZE_SEALS = F_SEAL_SHRINK | F_SEAL_GROW,
	ALL_SEALS = WRITE_SEALS | SIZE_SEALS | F_SEAL_SEAL | F_SEAL_EXEC,
	EXECUTE_BITS = S_IXUSR | S_IXGRP | S_IXOTH,
};

static struct tmp_node *node_of_file(struct file *file)
{
	return tmp_node_of(file_inode(file));
}

static void note_access(struct file *file)
{
	if (!(file->flags & O_NOATIME) && !path_has_flag(&file->path, MOUNT_NO_ATIME | MOUNT_READ_ONLY))
		inode_touch_accessed(file_inode(file));
}

static long regular_read(struct file *file, struct io *io)
{
	note_access(file);
	return tmp_data_read(node_of_file(file), io);
}

static bool seals_allow_size(const struct tmp_node *node, int64_t size)
{
	int64_t present = node->inode.attributes.size;
	return size == present || !(node->data.seals & (size < present ? F_SEAL_SHRINK : F_SEAL_GROW));
}

static bool seals_allow_reaching(const struct tmp_node *node, int64_t offset, int64_t length)
{
	return seals_allow_size(node, MAX(saturating_add(offset, length), node->inode.attributes.size));
}

/* As on Linux, whoever makes the change. */
static void drop_capabilities(struct tmp_node *node)
{
	if (node->xattr_bytes)
		ignore_result(tmp_remove_xattr(&node->inode, XATTR_CAPABILITIES)); /* it may have none */
}

static long regular_write(struct file *file, struct io *io)
{
	struct tmp_node *node = node_of_file(file);
	auto_unlock struct mutex *held = mutex_lock(&node->data.lock);
	if (io->flags & O_APPEND)
		io->offset = node->inode.attributes.size;
	if (!io->left)
		return 0;
	if ((node->data.seals & WRITE_SEALS) || !seals_allow_reaching(node, io->offset, (int64_t)io->left))
		return -EPERM;
	inode_touch_modified(&node->inode);
	drop_capabilities(node);
	return tmp_data_write(node, io);
}

static int64_t regular_seek(struct file *file, int64_t offset, int whence)
{
	const struct tmp_node *node = node_of_file(file);
	if (whence != SEEK_DATA && whence != SEEK_HOLE)
		return file_seek_by_size(file, offset, whence);
	if (node->data.memory)
		return host_io_seek(node->data.memory->fd, offset, whence);
	int64_t size = node->inode.attributes.size;
	int64_t hole = MIN((int64_t)align_up(node->data.stored, TMP_PAGE), size);
	if (offset < 0 || offset >= (whence == SEEK_DATA ? hole : size))
		return -ENXIO;
	return whence == SEEK_DATA ? offset : MAX(offset, hole);
}

static int regular_allocate(struct file *file, int mode, int64_t offset, int64_t length)
{
	struct tmp_node *node = node_of_file(file);
	if (mode & ~(FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE))
		return -EOPNOTSUPP;
	auto_unlock struct mutex *held = mutex_lock(&node->data.lock);
	if (mode & FALLOC_FL_PUNCH_HOLE ? node->data.seals & WRITE_SEALS
	                                : !seals_allow_reaching(node, offset, length))
		return -EPERM;
	drop_capabilities(node);
	int result = tmp_data_allocate(node, mode, offset, length);
	if (result == 0)
		inode_touch_modified(&node->inode);
	return result;
}

/* A guest can keep a mapping that it claims to have given up, so the host has the last word. Can wait. */
static int forbid_writes(struct task *task, const struct tmp_data *data)
{
	if (data->writable_mappings)
		return -EBUSY;
	return data->memory && !data->borrowed ? host_io_forbid_writes(task, data->memory->fd) : 0;
}

static int add_seals(struct file *file, struct task *task, unsigned seals)
{
	struct tmp_node *node = node_of_file(file);
	if (!file_is_writable(file))
		return -EPERM;
	if (seals & ~(unsigned)ALL_SEALS)
		return -EINVAL;
	auto_unlock struct mutex *held = mutex_lock(&node->data.lock);
	if (node->data.seals & F_SEAL_SEAL)
		return -EPERM;
	int error = seals & ~node->data.seals & F_SEAL_WRITE ? forbid_writes(task, &node->data) : 0;
	if (error)
		return error;
	/* What is sealed as executable can no longer be written. */
	if ((seals & F_SEAL_EXEC) && (node->inode.attributes.mode & EXECUTE_BITS))
		seals |= WRITE_SEALS | SIZE_SEALS;
	node->data.seals |= seals;
	return 0;
}

static long regular_fcntl(struct file *file, struct task *task, int command, uint64_t argument)
{
	if (command == F_GET_SEALS)
		return node_of_file(file)->data.seals;
	return command == F_ADD_SEALS ? add_seals(file, task, (unsigned)argument) : -EINVAL;
}

static int regular_map(struct file *file, struct map_intent *intent, struct host_file **backing)
{
	struct tmp_node *node = node_of_file(file);
	struct tmp_data *data = &node->data;
	auto_unlock struct mutex *held = mutex_lock(&data->lock);
	if (intent->shared && (data->seals & WRITE_SEALS)) {
		if (intent->protection & PROT_WRITE)
			return -EPERM;
		intent->may_write = false;
	}
	int result = tmp_data_prepare_mapping(node, intent);
	bool needs_twin = !intent->may_write && !data->borrowed;
	if (result == 0 && needs_twin && !data->read_only_memory)
		result = gofer_reopen_read_only(tmp_fs_of(&node->inode)->container->gofer, data->memory,
		                                &data->read_only_memory);
	if (result < 0)
		return result;
	note_access(file);
	*backing = host_file_get(needs_twin ? data->read_only_memory : data->memory);
	return 0;
}

static void regular_mapped(struct file *file, int change, bool may_write_shared)
{
	struct tmp_node *node = node_of_file(file);
	node->data.mappings += change;
	if (may_write_shared)
		node->data.writable_mappings += change;
	if (node->data.mappings)
		return;
	tmp_data_recount(node);
	tmp_data_note_unmapped(node);
}

static int directory_list(struct file *file, struct listing *listing)
{
	note_access(file);
	return tmp_list(file, listing);
}

/* Memory is all the storage that there is. */
static int sync_nothing(struct file *file, bool data_only)
{
	return 0;
}

const struct file_ops tmp_regular_ops = {
	.kind = "tmpfs file",
	.snapshot = &reopened_file_kind,
	.read = regular_read,
	.write = regular_write,
	.seek = regular_seek,
	.sync = sync_nothing,
	.allocate = regular_allocate,
	.fcntl = regular_fcntl,
	.map = regular_map,
	.mapped = regular_mapped,
	.release = file_free_bare,
};

const struct file_ops tmp_directory_ops = {
	.kind = "tmpfs directory",
	.snapshot = &reopened_file_kind,
	.seek = file_seek_by_size,
	.list = directory_list,
	.sync = sync_nothing,
	.release = file_free_bare,
};

int tmp_open(const struct open_request *request, struct file **out)
{
	return file_create_bare(inode_is_directory(request->inode) ? &tmp_directory_ops : &tmp_regular_ops,
	                        &request->path, request->flags, out);
}

int tmp_change(struct inode *inode, const struct attribute_change *change)
{
	struct tmp_node *node = tmp_node_of(inode);
	if (inode_type(inode) != S_IFREG)
		return inode_apply_change(inode, change);
	auto_unlock struct mutex *held = mutex_lock(&node->data.lock);
	if ((change->fields & CHANGE_MODE) && (node->data.seals & F_SEAL_EXEC) &&
	    ((change->mode ^ inode->attributes.mode) & EXECUTE_BITS))
		return -EPERM;
	if (change->fields & CHANGE_SIZE) {
		int result =
			seals_allow_size(node, change->size) ? tmp_data_resize(node, change->size) : -EPERM;
		if (result < 0)
			return result;
	}
	if (change->fields & CHANGES_THAT_DROP_CAPABILITIES)
		drop_capabilities(node);
	return inode_apply_change(inode, change);
}
