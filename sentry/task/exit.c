/* The end of a task: giving up what it holds, becoming a zombie, and being released. */
#include <poll.h>

#include "sentry/ipc/futex.h"
#include "sentry/mm/mm.h"
#include "sentry/signal/core_dump.h"
#include "sentry/signal/queue.h"
#include "sentry/signal/receive.h"
#include "sentry/system/budget.h"
#include "sentry/task/family.h"
#include "sentry/task/job.h"
#include "sentry/task/lifecycle.h"
#include "sentry/task/pids.h"
#include "sentry/task/ptrace.h"
#include "sentry/task/usage.h"
#include "sentry/task/vfork.h"
#include "sentry/tty/tty.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/fs_context.h"

struct mm *task_leave_mm(struct task *task)
{
	system_task_leave_mm(task);
	if (!uaddr_is_null(task->clear_child_tid) && task->mm->ref.count > 1)
		futex_clear_and_wake(task, task->clear_child_tid);
	task->clear_child_tid = uaddr_at(0);
	vfork_finish(task);
	context_release(take(task->context));
	return take(task->mm);
}

static void end_container(struct container *container)
{
	container->pids->init = NULL;
	container->pids->closed = true;
	for (struct process *process = pids_next_process(container, 0); process;
	     process = pids_next_process(container, process->pid))
		process_kill(process, SIGKILL);
}

static void end_process(struct process *process, const struct task *last)
{
	process_kill(process, last->exit_status);
	usage_settle(process);
	struct pid_table *pids = process->container->pids;
	pids->ended_cpu = cpu_time_sum(pids->ended_cpu, process->past_usage.cpu);
	job_note_end(process);
	if (process->exited)
		process->exited(process, process->exit_status, process->exited_argument);
	system_process_exit(process);
	if (process == pids->init)
		end_container(process->container);
	if (process_leads_session(process))
		tty_session_leader_exits(process->group->session);
	if (process_anchors_group(process, process->parent))
		process_group_hang_up_if_orphaned(process->group);
	wait_queue_notify(&process->changes, POLLIN | POLLRDNORM);
}

static void become_zombie(struct task *task)
{
	struct process *process = task->process;
	task->life = TASK_ZOMBIE;
	process->live_threads--;
	system_task_exit(task);
	ptrace_release_tracees(task);
	if (process_has_ended(process))
		end_process(process, task);
	family_hand_over_children(task);
	wait_queue_notify(&task->changes, POLLIN | POLLRDNORM);
	if (process->survivor && process->live_threads == 1)
		task_wake(process->survivor);

	if (task->tracee)
		ptrace_report_zombie(task);
	else
		task_report_zombie(task);
}

void task_exit(struct task *task)
{
	task->life = TASK_EXITING;
	/* It may have come by this context after it was killed, from execve or a vfork child. */
	if (task->context)
		context_evict(task->context);
	if (!task->process->exiting)
		signal_pass_on(task, UINT64_MAX);
	job_control_acknowledge(task);
	core_dump_add_thread(task);
	if (task == task->process->leader)
		usage_sample_memory_if_worthwhile(task);
	if (task->tracee)
		ptrace_report_exit(task);
	task_finish_exit(task);
}

void task_finish_exit(struct task *task)
{
	struct mm *mm = task_leave_mm(task);
	fd_table_put(take(task->files));
	fs_context_put(take(task->fs));
	/* Once the parent is told, the program must be writable, and its segments detached. */
	if (!process_live_thread(task->process))
		usage_settle(task->process);
	mm_put(mm);
	become_zombie(task);
	budget_trim();
}

void task_report_zombie(struct task *task)
{
	struct process *process = task->process;
	if (task != process->leader)
		task_release(task);
	else if (process->threads.count == 1)
		family_report_end(process);
}

static void release_process(struct process *process)
{
	signal_queue_discard(&process->signals.pending, process->container, UINT64_MAX);
	family_set_parent(process, NULL);
	process_join_group(process, NULL);
	pids_assign(process->container, process->pid, PID_PROCESS, NULL);
	process->leader = NULL;
	wait_queue_notify(&process->changes, POLLIN | POLLRDNORM | POLLHUP);
}

void task_release(struct task *task)
{
	auto_task struct task *released = task;
	struct process *process = task->process;
	INVARIANT(task->life == TASK_ZOMBIE);
	task->life = TASK_RELEASED;
	ptrace_forget(task);
	signal_queue_discard(&task->signals.pending, task->container, UINT64_MAX);
	list_remove(&task->thread_link);
	task_dismiss(task);
	pids_assign(task->container, task->tid, PID_TASK, NULL);
	wait_queue_notify(&task->changes, POLLIN | POLLRDNORM | POLLHUP);

	if (task == process->leader) {
		release_process(process);
		return;
	}
	/* A leader that ended before its threads has been waiting for this one. */
	if (process->threads.count > 1 || !process_has_ended(process))
		return;
	if (process->leader->tracee)
		ptrace_report_zombie(process->leader);
	else
		family_report_end(process);
}
