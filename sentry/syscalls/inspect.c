/* The syscalls with which one process looks into another, or takes hold of it. */
#include <linux/kcmp.h>

#include "base/hash.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/task/pidfd.h"
#include "sentry/task/pids.h"
#include "sentry/task/process.h"
#include "sentry/task/remote_memory.h"
#include "sentry/task/tracee.h"
#include "sentry/vfs/fd_table.h"

long sys_ptrace(struct task *task, int64_t request, int tid, uint64_t address, uint64_t data)
{
	if (request == PTRACE_TRACEME)
		return tracee_trace_me(task);
	struct task *found = pids_find_task(task->container, tid);
	if (!found)
		return -ESRCH;
	auto_task struct task *target = task_get(found);
	if (request == PTRACE_ATTACH)
		return tracee_attach(task, target, false, 0);
	if (request != PTRACE_SEIZE)
		return tracee_serve_request(task, target, request, address, data);
	int error = tracee_check_options(data);
	if (address || error == -EINVAL)
		return -EIO;
	return error ?: tracee_attach(task, target, true, data);
}

long sys_pidfd_open(struct task *task, int pid, unsigned flags)
{
	if ((flags & ~(unsigned)(O_NONBLOCK | PIDFD_OF_THREAD)) || pid <= 0)
		return -EINVAL;
	struct task *target = pids_find_task(task->container, pid);
	if (!target)
		return -ESRCH;
	if (target != target->process->leader && !(flags & PIDFD_OF_THREAD))
		return -EINVAL;
	auto_file struct file *file = NULL;
	return pidfd_create(task, target, (int)flags, &file) ?: fd_install(task, file, true);
}

long sys_pidfd_getfd(struct task *task, int pidfd, int fd, unsigned flags)
{
	if (flags)
		return -EINVAL;
	struct pidfd_target target;
	int error = pidfd_resolve(task, pidfd, &target);
	if (error || !target.task)
		return error ?: -ESRCH;
	if (!task_may_inspect(task, target.task, false))
		return -EPERM;
	if (!target.task->files)
		return -ESRCH;
	struct file *file = fd_table_peek(target.task->files, fd);
	return file ? fd_install(task, file, true) : -EBADF;
}

static int find_resource(const struct task *task, int type, uint64_t index, const void **resource)
{
	switch (type) {
	case KCMP_FILE:
		*resource = task->files ? fd_table_peek(task->files, (int)index) : NULL;
		return *resource ? 0 : -EBADF;
	case KCMP_VM:
		*resource = task->mm;
		return 0;
	case KCMP_FILES:
		*resource = task->files;
		return 0;
	case KCMP_FS:
		*resource = task->fs;
		return 0;
	case KCMP_SIGHAND:
		*resource = task->process->signals.actions;
		return 0;
	case KCMP_IO:
		/* No task has an I/O context, as on Linux none has until a block device needs it. */
		*resource = NULL;
		return 0;
	case KCMP_SYSVSEM:
		*resource = task->system.sem_undo;
		return 0;
	default:
		return type == KCMP_EPOLL_TFD ? -EOPNOTSUPP : -EINVAL;
	}
}

long sys_kcmp(struct task *task, int first_pid, int second_pid, int type, uint64_t first_index,
              uint64_t second_index)
{
	const struct task *first = pids_find_task(task->container, first_pid);
	const struct task *second = pids_find_task(task->container, second_pid);
	if (!first || !second)
		return -ESRCH;
	if (!task_may_inspect(task, first, false) || !task_may_inspect(task, second, false))
		return -EPERM;
	const void *ours = NULL, *theirs = NULL;
	int error = find_resource(first, type, first_index, &ours)
	                    ?: find_resource(second, type, second_index, &theirs);
	if (error || ours == theirs)
		return error;
	/* The order must be steady, and must tell nothing about the Sentry's addresses. */
	return hash_bytes(&ours, sizeof(ours), 0) < hash_bytes(&theirs, sizeof(theirs), 0) ? 1 : 2;
}

long sys_process_vm_readv(struct task *task, int pid, struct uaddr local, uint64_t local_count,
                          struct uaddr remote, uint64_t remote_count, uint64_t flags)
{
	return flags ? -EINVAL
	             : remote_memory_copy(task, &(struct remote_copy){pid, local, local_count, remote,
	                                                              remote_count, .writing = false});
}

long sys_process_vm_writev(struct task *task, int pid, struct uaddr local, uint64_t local_count,
                           struct uaddr remote, uint64_t remote_count, uint64_t flags)
{
	return flags ? -EINVAL
	             : remote_memory_copy(task, &(struct remote_copy){pid, local, local_count, remote,
	                                                              remote_count, .writing = true});
}
