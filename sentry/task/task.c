#include "sentry/task/task.h"

#include "base/alloc.h"
#include "sentry/identity/creds.h"
#include "sentry/mm/mm.h"
#include "sentry/signal/frame.h"
#include "sentry/task/lifecycle.h"
#include "sentry/task/pids.h"
#include "sentry/task/ptrace.h"
#include "sentry/time/clock.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/fs_context.h"

struct task *task_create(struct process *process, struct creds *creds)
{
	struct task *task = alloc_new(struct task);
	if (!task)
		return NULL;
	ref_init(&task->ref);
	task->container = process->container;
	task->process = process_get(process);
	task->creds = creds_get(creds);
	signal_stack_disable(task);
	return task;
}

static int set_up(struct task *task, struct task *parent, uint64_t clone_flags)
{
	int error = system_task_fork(task, parent, clone_flags);
	if (!error && !task->process->group)
		error = process_start_session(task->process);
	if (!error) {
		task->fiber = sched_spawn(task_run, task);
		error = task->fiber ? 0 : -EAGAIN;
	}
	if (error) {
		system_task_exit(task);
		if (!task->process->leader)
			system_process_exit(task->process);
	}
	return error;
}

int task_launch(struct task *task, struct task *parent, uint64_t clone_flags)
{
	struct process *process = task->process;
	struct container *container = task->container;
	if (container->pids->closed)
		return -ENOMEM;
	task->tid = pids_allocate(container, PID_TASK, task);
	if (task->tid < 0)
		return task->tid;
	if (!process->leader)
		process->pid = task->tid;
	int error = set_up(task, parent, clone_flags);
	if (error) {
		pids_assign(container, task->tid, PID_TASK, NULL);
		return error;
	}

	/* The creator's reference passes to the table of pids, and this one is the fiber's. */
	task_get(task);
	task->start_time = clock_read(CLOCK_BOOTTIME);
	if (process->leader) {
		process->had_threads = true;
	} else {
		process->leader = task;
		process->start_time = task->start_time;
		pids_assign(container, process->pid, PID_PROCESS, process);
	}
	list_append(&process->threads, &task->thread_link);
	process->live_threads++;
	container->pids->tasks_created++;
	return 0;
}

void task_discard(struct task *task)
{
	if (!task)
		return;
	/* A signal to the group during the waits below would find a process without a thread. */
	if (task->process && !task->process->leader)
		process_join_group(task->process, NULL);
	task_dismiss(task);
	context_release(task->context);
	mm_put(task->mm);
	fd_table_put(task->files);
	fs_context_put(task->fs);
	task_put(task);
}

struct task *task_get(struct task *task)
{
	ref_get(&task->ref);
	return task;
}

void task_put(struct task *task)
{
	if (!task || !ref_put(&task->ref))
		return;
	creds_put(task->creds);
	process_put(task->process);
	alloc_free(task);
}

bool task_is_interrupted(const struct task *task)
{
	return task->attention;
}

void task_interrupt(struct task *task)
{
	if (task->in_guest)
		context_interrupt(task->context);
	else
		task_wake(task);
}

void task_alert(struct task *task)
{
	if (task->attention) {
		task_wake(task);
		return;
	}
	task->attention = true;
	task_interrupt(task);
}

void task_kill(struct task *task, int status)
{
	if (task->killed || task->life >= TASK_ZOMBIE)
		return;
	if (task->life == TASK_ALIVE)
		task->exit_status = status;
	task->killed = true;
	task->attention = true;
	if (task->context)
		context_evict(task->context);
	task_wake(task);
}

void task_park(struct task *task)
{
	/*
	 * The host may kill a process that sleeps, as it does when memory runs out. One that is ending its
	 * threads for an execve has its next address space already.
	 */
	if (task->context && context_is_lost(task->context) && !task->process->exiting &&
	    !task->process->survivor) {
		process_kill(task->process, SIGKILL);
		return;
	}
	task->process->past_usage.voluntary_switches++;
	task->blocked = true;
	if (unlikely(task->container->freeze.conductor))
		sched_wake(task->container->freeze.conductor);
	if (task->context)
		context_park(task->context);
	else
		sched_park();
	task->blocked = false;
}

char task_state_letter(const struct task *task)
{
	if (task->life >= TASK_ZOMBIE)
		return 'Z';
	if (ptrace_is_stopped(task))
		return 't';
	if (task->stopped)
		return 'T';
	return task->blocked ? 'S' : 'R';
}

bool task_may_inspect(const struct task *task, const struct task *target, bool by_filesystem_ids)
{
	if (task->process == target->process)
		return true;
	if (!creds_may_inspect(task->creds, target->creds, by_filesystem_ids))
		return false;
	return !target->mm || target->mm->dumpable == 1 || creds_capable(task->creds, CAP_SYS_PTRACE);
}
