/* A file's size and its storage: truncate, fallocate, the sync calls and advice. */
#include <linux/falloc.h>
#include <unistd.h>

#include "base/checked.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/syscalls/path_argument.h"
#include "sentry/task/task.h"
#include "sentry/vfs/attributes.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/notify.h"

static int truncate_once(struct task *task, struct uaddr text, int64_t size)
{
	auto_path struct path path = {0};
	int error = path_argument_lookup(task, AT_FDCWD, text, LOOKUP_FOLLOW, &path);
	if (error)
		return error;
	struct inode *inode = path_inode(&path);
	if (inode_type(inode) != S_IFREG)
		return inode_is_directory(inode) ? -EISDIR : -EINVAL;
	error = path_has_flag(&path, MOUNT_READ_ONLY) ? -EROFS : inode_permit(inode, task->creds, W_OK);
	return error ? error : vfs_truncate(task, &path, NULL, size);
}

long sys_truncate(struct task *task, struct uaddr text, int64_t size)
{
	if (size < 0)
		return -EINVAL;
	int error, attempts = 0;
	do
		error = truncate_once(task, text, size);
	while (lookup_should_retry(&error, &attempts));
	return error;
}

long sys_ftruncate(struct task *task, int fd, int64_t size)
{
	if (size < 0)
		return -EINVAL;
	auto_file struct file *file = fd_table_get(task->files, fd);
	if (!file)
		return -EBADF;
	if (inode_type(file_inode(file)) != S_IFREG || !file_is_writable(file))
		return -EINVAL;
	return vfs_truncate(task, &file->path, file, size);
}

static bool allocation_mode_is_valid(int mode)
{
	bool keeps_size = mode & FALLOC_FL_KEEP_SIZE;
	switch (mode & ~FALLOC_FL_KEEP_SIZE) {
	case 0:
	case FALLOC_FL_UNSHARE_RANGE:
	case FALLOC_FL_ZERO_RANGE:
		return true;
	case FALLOC_FL_PUNCH_HOLE:
		return keeps_size;
	case FALLOC_FL_COLLAPSE_RANGE:
	case FALLOC_FL_INSERT_RANGE:
		return !keeps_size;
	default:
		return false;
	}
}

static int allocate(struct task *task, struct file *file, int mode, int64_t offset, int64_t length)
{
	int64_t end;
	if (!checked_add(offset, length, &end))
		return -EFBIG;
	if (!file->ops->allocate)
		return -EOPNOTSUPP;
	bool grows = !(mode & FALLOC_FL_KEEP_SIZE) && end > file_inode(file)->attributes.size;
	int error = grows ? vfs_check_size_limit(task, end) : 0;
	if (!error)
		error = vfs_drop_set_id(task, file);
	if (!error)
		error = file->ops->allocate(file, mode, offset, length);
	if (!error)
		notify_dentry(file->path.dentry, IN_MODIFY);
	return error;
}

long sys_fallocate(struct task *task, int fd, int mode, int64_t offset, int64_t length)
{
	auto_file struct file *file = fd_table_get(task->files, fd);
	if (!file)
		return -EBADF;
	if (offset < 0 || length <= 0)
		return -EINVAL;
	if (!allocation_mode_is_valid(mode))
		return -EOPNOTSUPP;
	if (!file_is_writable(file))
		return -EBADF;
	uint32_t type = inode_type(file_inode(file));
	if (type != S_IFREG)
		return type == S_IFIFO ? -ESPIPE : -ENODEV;
	return allocate(task, file, mode, offset, length);
}

long sys_fsync(struct task *task, int fd)
{
	auto_file struct file *file = fd_table_get(task->files, fd);
	return file ? file_sync(file, false) : -EBADF;
}

long sys_fdatasync(struct task *task, int fd)
{
	auto_file struct file *file = fd_table_get(task->files, fd);
	return file ? file_sync(file, true) : -EBADF;
}

long sys_sync_file_range(struct task *task, int fd, int64_t offset, int64_t length, unsigned flags)
{
	enum { KNOWN = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER };
	auto_file struct file *file = fd_table_get(task->files, fd);
	if (!file)
		return -EBADF;
	int64_t end;
	if ((flags & ~(unsigned)KNOWN) || offset < 0 || length < 0 || !checked_add(offset, length, &end))
		return -EINVAL;
	if (inode_type(file_inode(file)) != S_IFREG && !inode_is_directory(file_inode(file)))
		return -ESPIPE;
	/* Only to start writing is advice, and the host does that in its own time. */
	return (flags & SYNC_FILE_RANGE_WAIT_AFTER) && file->ops->sync ? file_sync(file, true) : 0;
}

static int sync_filesystem(const struct path *place)
{
	auto_path struct path held = path_get(place);
	struct filesystem *filesystem = path_inode(&held)->filesystem;
	return filesystem->ops->sync ? filesystem->ops->sync(filesystem) : 0;
}

long sys_syncfs(struct task *task, int fd)
{
	auto_file struct file *file = fd_table_get(task->files, fd);
	return file ? sync_filesystem(&file->path) : -EBADF;
}

long sys_sync(struct task *task)
{
	int done = 0;
	for (struct mount *mount; (mount = mount_table_next(task->container->mounts, done));) {
		done = mount->id;
		if (!(mount->flags & MOUNT_READ_ONLY))
			sync_filesystem(&(struct path){mount, mount->root});
	}
	return 0;
}

long sys_fadvise64(struct task *task, int fd, int64_t offset, int64_t length, int advice)
{
	auto_file struct file *file = fd_table_get(task->files, fd);
	if (!file)
		return -EBADF;
	if (inode_type(file_inode(file)) == S_IFIFO)
		return -ESPIPE;
	return length < 0 || advice < POSIX_FADV_NORMAL || advice > POSIX_FADV_NOREUSE ? -EINVAL : 0;
}

long sys_readahead(struct task *task, int fd, int64_t offset, size_t size)
{
	auto_file struct file *file = fd_table_get(task->files, fd);
	if (!file || !file_is_readable(file))
		return -EBADF;
	return inode_type(file_inode(file)) == S_IFREG ? 0 : -EINVAL;
}
