/* Listing a directory, and a task's working directory, root and umask. */
#include "base/alloc.h"
#include "sentry/mm/guest.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/syscalls/path_argument.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/fs_context.h"

enum { LISTING_SIZE_MAX = 1 << 20 };

static long list(struct task *task, int fd, struct uaddr buffer, unsigned size, bool old_format)
{
	auto_file struct file *file = fd_table_get(task->files, fd);
	if (!file)
		return -EBADF;
	size_t capacity = MIN(size, LISTING_SIZE_MAX);
	auto_free void *storage = alloc_bytes(MAX(capacity, 1));
	if (!storage)
		return -ENOMEM;
	struct buf records = buf_over(storage, capacity);
	auto_unlock struct mutex *position = file_lock_offset(file);
	int64_t start = file->offset;
	int error = file_list(file, task, &records, old_format);
	if (error)
		return error;
	if (guest_write(task, buffer, storage, records.size) == 0)
		return (long)records.size;
	file->offset = start;
	return -EFAULT;
}

long sys_getdents64(struct task *task, int fd, struct uaddr buffer, unsigned size)
{
	return list(task, fd, buffer, size, false);
}

long sys_getdents(struct task *task, int fd, struct uaddr buffer, unsigned size)
{
	return list(task, fd, buffer, size, true);
}

long sys_getcwd(struct task *task, struct uaddr buffer, size_t size)
{
	const struct fs_context *fs = task->fs;
	if (fs->cwd.dentry->deleted)
		return -ENOENT;
	PATH_BUFFER(storage);
	struct buf text = buf_over(storage, sizeof(storage));
	if (!path_put_name(&fs->cwd, &fs->root, &text)) {
		buf_reset(&text);
		buf_put_text(&text, "(unreachable)");
		path_put_name(&fs->cwd, &fs->root, &text);
	}
	buf_put_u8(&text, '\0');
	if (text.error)
		return -ENAMETOOLONG;
	if (text.size > size)
		return -ERANGE;
	return guest_write(task, buffer, storage, text.size) ? -EFAULT : (long)text.size;
}

static int enter(struct task *task, struct uaddr text,
                 int (*set)(struct fs_context *fs, const struct creds *creds, const struct path *path))
{
	int error, attempts = 0;
	do {
		auto_path struct path path = {0};
		error = path_argument_lookup(task, AT_FDCWD, text, LOOKUP_FOLLOW, &path)
		                ?: set(task->fs, task->creds, &path);
	} while (lookup_should_retry(&error, &attempts));
	return error;
}

long sys_chdir(struct task *task, struct uaddr text)
{
	return enter(task, text, fs_context_set_cwd);
}

long sys_fchdir(struct task *task, int fd)
{
	auto_file struct file *directory = fd_table_get_any(task->files, fd);
	return directory ? fs_context_set_cwd(task->fs, task->creds, &directory->path) : -EBADF;
}

long sys_chroot(struct task *task, struct uaddr text)
{
	return enter(task, text, fs_context_set_root);
}

long sys_umask(struct task *task, unsigned mask)
{
	unsigned old = task->fs->umask;
	task->fs->umask = mask & ACCESSPERMS;
	return old;
}
