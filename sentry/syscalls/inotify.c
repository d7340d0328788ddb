/* inotify's three calls. */
#include "sentry/vfs/inotify.h"

#include <sys/inotify.h>
#include <unistd.h>

#include "sentry/syscalls/handlers.h"
#include "sentry/syscalls/path_argument.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"

#define WATCH_FLAGS (IN_ONLYDIR | IN_DONT_FOLLOW | IN_EXCL_UNLINK | IN_MASK_ADD | IN_MASK_CREATE | IN_ONESHOT)
#define KNOWN_BITS (IN_ALL_EVENTS | IN_UNMOUNT | IN_Q_OVERFLOW | IN_IGNORED | IN_ISDIR | WATCH_FLAGS)

long sys_inotify_init1(struct task *task, int flags)
{
	if (flags & ~(IN_CLOEXEC | IN_NONBLOCK))
		return -EINVAL;
	auto_file struct file *file = NULL;
	int error = inotify_create(task, flags & IN_NONBLOCK, &file);
	return error ? error : fd_install(task, file, flags & IN_CLOEXEC);
}

long sys_inotify_init(struct task *task)
{
	return sys_inotify_init1(task, 0);
}

long sys_inotify_add_watch(struct task *task, int fd, struct uaddr text, unsigned mask)
{
	if (!mask || (mask & ~KNOWN_BITS))
		return -EINVAL;
	auto_file struct file *file = fd_table_get(task->files, fd);
	if (!file)
		return -EBADF;
	if (!inotify_is_instance(file) || ((mask & IN_MASK_ADD) && (mask & IN_MASK_CREATE)))
		return -EINVAL;
	unsigned flags =
		(mask & IN_DONT_FOLLOW ? 0 : LOOKUP_FOLLOW) | (mask & IN_ONLYDIR ? LOOKUP_DIRECTORY : 0);
	auto_path struct path path = {0};
	int error = path_argument_permitted(task, AT_FDCWD, text, flags, R_OK, &path);
	return error ? error : inotify_watch(file, path_inode(&path), mask);
}

long sys_inotify_rm_watch(struct task *task, int fd, int descriptor)
{
	auto_file struct file *file = fd_table_get(task->files, fd);
	if (!file)
		return -EBADF;
	return inotify_is_instance(file) ? inotify_unwatch(file, descriptor) : -EINVAL;
}
