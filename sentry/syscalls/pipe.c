/* Making pipes and eventfds. */
#include "sentry/ipc/pipe.h"

#include <sys/eventfd.h>

#include "sentry/ipc/eventfd.h"
#include "sentry/syscalls/fd_pair.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"

long sys_pipe2(struct task *task, struct uaddr descriptors, int flags)
{
	if (flags & ~(O_CLOEXEC | O_NONBLOCK | O_DIRECT))
		return -EINVAL;
	struct file *ends[2];
	int error = pipe_create(task, flags & ~O_CLOEXEC, ends);
	return error ? error : fd_pair_install(task, ends, flags & O_CLOEXEC, descriptors);
}

long sys_pipe(struct task *task, struct uaddr descriptors)
{
	return sys_pipe2(task, descriptors, 0);
}

long sys_eventfd2(struct task *task, unsigned count, int flags)
{
	if (flags & ~(EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE))
		return -EINVAL;
	auto_file struct file *file = NULL;
	int error = eventfd_create(task->creds, count, flags, &file);
	return error ? error : fd_install(task, file, flags & EFD_CLOEXEC);
}

long sys_eventfd(struct task *task, unsigned count)
{
	return sys_eventfd2(task, count, 0);
}
