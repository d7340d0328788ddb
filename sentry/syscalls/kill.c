/* The syscalls that send signals. Signal 0 goes through every check, and is then not sent. */
#include "sentry/fs/proc/procfs.h"
#include "sentry/mm/guest.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/task/pidfd.h"
#include "sentry/task/pids.h"
#include "sentry/task/process.h"
#include "sentry/vfs/fd_table.h"

enum scope { SCOPE_THREAD, SCOPE_PROCESS, SCOPE_MEMBER };

static int send_checked(struct task *sender, struct task *target, enum scope scope,
                        const struct signal_info *info)
{
	if (!target)
		return -ESRCH;
	if (info->signal && !signal_is_valid(info->signal))
		return -EINVAL;
	if (!signal_is_permitted(sender, target, info->signal))
		return -EPERM;
	if (!info->signal)
		return 0;
	if (scope == SCOPE_THREAD)
		return signal_send_to_task(target, info);
	if (scope == SCOPE_PROCESS)
		return signal_send_to_process(target->process, info);
	return signal_send_to_member(target->process, info);
}

/* Succeeds if any member could be signalled. */
static int send_to_group(struct task *sender, struct process_group *group, const struct signal_info *info)
{
	if (!group)
		return -ESRCH;
	int result = -ESRCH;
	list_for_each(process, &group->processes, struct process, group_link) {
		int error = send_checked(sender, process->leader, SCOPE_MEMBER, info);
		if (result)
			result = error;
	}
	return result;
}

/* Spares init and the sender. Those that refuse the sender do not make it fail. */
static int send_to_all(struct task *sender, const struct signal_info *info)
{
	int result = -ESRCH;
	for (struct process *process = pids_next_process(sender->container, 1); process;
	     process = pids_next_process(sender->container, process->pid)) {
		if (process == sender->process)
			continue;
		int error = send_checked(sender, process->leader, SCOPE_MEMBER, info);
		if (error != -EPERM)
			result = error;
		else if (result == -ESRCH)
			result = 0;
	}
	return result;
}

/* A `pid` of 0 stands for any process. */
static int send_to_thread(struct task *sender, int pid, int tid, const struct signal_info *info)
{
	struct task *target = pids_find_task(sender->container, tid);
	if (target && pid && target->process->pid != pid)
		return -ESRCH;
	return send_checked(sender, target, SCOPE_THREAD, info);
}

/* Only to itself may a task send a signal that claims to come from the kernel, from kill or from tkill. */
static bool is_forged(const struct signal_info *info, bool to_itself)
{
	return !to_itself && (info->code >= 0 || info->code == SI_TKILL);
}

long sys_kill(struct task *task, int pid, int signal)
{
	struct signal_info info = signal_info_from_task(task, signal, SI_USER);
	if (pid > 0)
		return send_checked(task, pids_find_task(task->container, pid), SCOPE_PROCESS, &info);
	if (pid == -1)
		return send_to_all(task, &info);
	if (pid == INT32_MIN)
		return -ESRCH;
	return send_to_group(task, pid ? pids_find_group(task->container, -pid) : task->process->group,
	                     &info);
}

long sys_tkill(struct task *task, int tid, int signal)
{
	struct signal_info info = signal_info_from_task(task, signal, SI_TKILL);
	return tid <= 0 ? -EINVAL : send_to_thread(task, 0, tid, &info);
}

long sys_tgkill(struct task *task, int pid, int tid, int signal)
{
	struct signal_info info = signal_info_from_task(task, signal, SI_TKILL);
	return pid <= 0 || tid <= 0 ? -EINVAL : send_to_thread(task, pid, tid, &info);
}

long sys_rt_sigqueueinfo(struct task *task, int pid, int signal, struct uaddr details)
{
	struct signal_info info;
	if (guest_get(task, details, &info))
		return -EFAULT;
	if (is_forged(&info, pid == task->tid))
		return -EPERM;
	info.signal = signal;
	return send_checked(task, pids_find_task(task->container, pid), SCOPE_PROCESS, &info);
}

long sys_rt_tgsigqueueinfo(struct task *task, int pid, int tid, int signal, struct uaddr details)
{
	struct signal_info info;
	if (guest_get(task, details, &info))
		return -EFAULT;
	if (pid <= 0 || tid <= 0)
		return -EINVAL;
	if (is_forged(&info, tid == task->tid))
		return -EPERM;
	info.signal = signal;
	return send_to_thread(task, pid, tid, &info);
}

/* For this call alone, a folder of /proc does as well as a pidfd. */
static int resolve_target(struct task *task, int fd, struct pidfd_target *target)
{
	struct file *file = fd_table_peek(task->files, fd);
	struct process *process = file ? procfs_process_of(file) : NULL;
	if (!process)
		return pidfd_resolve(task, fd, target);
	*target = (struct pidfd_target){.task = process->leader};
	return 0;
}

long sys_pidfd_send_signal(struct task *task, int fd, int signal, struct uaddr details, unsigned flags)
{
	if ((flags & ~(unsigned)(PIDFD_TO_THREAD | PIDFD_TO_PROCESS | PIDFD_TO_GROUP)) ||
	    (flags & (flags - 1)))
		return -EINVAL;
	struct pidfd_target target;
	int error = resolve_target(task, fd, &target);
	if (error)
		return error;
	if (!flags)
		flags = target.is_thread ? PIDFD_TO_THREAD : PIDFD_TO_PROCESS;

	struct signal_info info =
		signal_info_from_task(task, signal, flags == PIDFD_TO_THREAD ? SI_TKILL : SI_USER);
	if (!uaddr_is_null(details)) {
		if (guest_get(task, details, &info))
			return -EFAULT;
		if (info.signal != signal)
			return -EINVAL;
		if (is_forged(&info, target.task == task && flags != PIDFD_TO_GROUP))
			return -EPERM;
	}
	if (flags != PIDFD_TO_GROUP)
		return send_checked(task, target.task,
		                    flags == PIDFD_TO_THREAD ? SCOPE_THREAD : SCOPE_PROCESS, &info);
	return send_to_group(task, target.task ? pids_find_group(task->container, target.task->tid) : NULL,
	                     &info);
}
