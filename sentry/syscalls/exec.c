/* execve and execveat. */
#include "sentry/task/exec.h"

#include <limits.h>

#include "base/alloc.h"
#include "sentry/mm/guest.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/task/exec_strings.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/open.h"

long sys_execveat(struct task *task, int dirfd, struct uaddr path_from, struct uaddr arguments,
                  struct uaddr environment, int flags)
{
	char path[PATH_MAX];
	long length = guest_read_string(task, path_from, path, sizeof(path));
	if (length < 0)
		return length;
	if (flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW))
		return -EINVAL;

	auto_file struct file *file = NULL;
	auto_exec_strings struct exec_strings strings = exec_strings_empty();
	int error = task_check_new_user(task) ?: vfs_open_executable(task, dirfd, path, flags, &file)
	                    ?: exec_strings_from_guest(&strings, task, arguments, environment);
	if (error)
		return error;

	struct load_request request = {
		.file = file,
		.name = path,
		.arguments = &strings.arguments,
		.environment = &strings.environment,
	};
	if (dirfd == AT_FDCWD || path[0] == '/')
		return task_exec(task, &request);

	/* A script's interpreter can reach the file only through the descriptor. */
	auto_free char *name = alloc_printf("/dev/fd/%d%s%s", dirfd, length ? "/" : "", path);
	if (!name)
		return -ENOMEM;
	request.name = name;
	request.name_closes_on_exec =
		fd_table_peek(task->files, dirfd) && task->files->slots[dirfd].close_on_exec;
	return task_exec(task, &request);
}

long sys_execve(struct task *task, struct uaddr path, struct uaddr arguments, struct uaddr environment)
{
	return sys_execveat(task, AT_FDCWD, path, arguments, environment, 0);
}
