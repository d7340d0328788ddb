/* A task's fiber: runs guest code, serves each stop, and ends the task. */
#include "sentry/mm/patch.h"
#include "sentry/mm/promise.h"
#include "sentry/signal/deliver.h"
#include "sentry/signal/receive.h"
#include "sentry/syscalls/table.h"
#include "sentry/system/seccomp.h"
#include "sentry/task/call.h"
#include "sentry/task/lifecycle.h"
#include "sentry/task/ptrace.h"

static bool was_cut(const struct task *task, long result)
{
	return task->replay.cut && (result == -EINTR || result_asks_restart(result));
}

long call_replay(struct task *task, const struct stop *stop)
{
	struct replay *replay = &task->replay;
	while (!task->killed) {
		replay->cut = false;
		replay->again = true;
		replay->keeps_deadline = replay->has_deadline;
		long result = syscall_dispatch(task, stop->syscall.number, stop->syscall.args);
		if (!was_cut(task, result))
			return result;
		task_rest_before_replay(task);
	}
	return -EINTR;
}

long call_dispatch(struct task *task, const struct stop *stop)
{
	if (stop->syscall.foreign)
		return -ENOSYS;
	task->replay = (struct replay){0};
	long result = syscall_dispatch(task, stop->syscall.number, stop->syscall.args);
	if (likely(!was_cut(task, result)))
		return result;
	task_rest_before_replay(task);
	return call_replay(task, stop);
}

long call_filter_and_dispatch(struct task *task, struct stop *stop)
{
	long result;
	if (task->system.seccomp_mode) {
		bool was_traced = task->tracee; /* a tracer's changes outlast it */
		if (!seccomp_allows(task, stop, &result))
			return result;
		if (was_traced && !ptrace_reload_syscall(task, stop, &result))
			return result;
	}
	return call_dispatch(task, stop);
}

/* For a task that is traced or filtered. A tracer may change the call at each of its stops, or cancel it. */
static long dispatch_supervised(struct task *task, struct stop *stop)
{
	long result;
	if (task->tracee && !ptrace_enter_syscall(task, stop, &result))
		return result;
	return call_filter_and_dispatch(task, stop);
}

void call_finish(struct task *task, long result)
{
	/* It was killed in vfork, and the child keeps the context. */
	if (unlikely(!task->context))
		return;
	context_set_result(task->context, (uint64_t)result);

	/* The signal that interrupted the call may be gone, and the call must be settled all the same. */
	if (unlikely(result_asks_restart(result)))
		task->attention = true;
	else if (unlikely(task->signals.restore_mask) && !(result == -EINTR && task->attention))
		signal_restore_mask(task);
	if (unlikely(task->tracee))
		ptrace_leave_syscall(task);
}

static void serve_syscall(struct task *task, struct stop *stop)
{
	if (unlikely(stop->syscall.trapped) && !task->tracee)
		patch_note_trap(task);
	mm_cover_locals(task);
	bool is_supervised = task->tracee || task->system.seccomp_mode;
	call_finish(task,
	            unlikely(is_supervised) ? dispatch_supervised(task, stop) : call_dispatch(task, stop));
}

static void run_guest(struct task *task, struct stop *stop)
{
	bool stepping = unlikely(task->tracee) && ptrace_begin_step(task);
	task->in_guest = true;
	context_run(task->context, stop);
	task->in_guest = false;
	if (stepping)
		context_regs(task->context)->rflags &= ~(uint64_t)REGS_TRAP_FLAG;
}

static void serve(struct task *task, struct stop *stop)
{
	switch (stop->reason) {
	case STOP_SYSCALL:
		serve_syscall(task, stop);
		break;
	case STOP_FAULT:
		if (!mm_handle_fault(task, stop))
			signal_fault(task, stop);
		break;
	case STOP_LOST:
		process_kill(task->process, SIGKILL);
		break;
	case STOP_ORDER_FAILED:
		promise_take_back(task, stop->order_error);
		break;
	case STOP_INTERRUPT:
		break;
	}
}

void task_run(void *argument)
{
	auto_task struct task *task = argument;
	if (task->rest.was_restored)
		task_pick_up(task);
	while (task->process->held && !task->killed) {
		context_will_block(task->context);
		task_park(task);
	}

	while (!task->killed) {
		system_task_resume(task, &task->system, &task->process->system);
		if (unlikely(task->attention)) {
			promise_keep(task);
			signal_deliver(task);
			continue;
		}
		if (unlikely(task->mm->data_moves != task->container->data_moves)) {
			promise_keep(task);
			if (mm_follow_moved_data(task) < 0)
				process_kill(task->process, SIGBUS); /* as for a page that cannot be read */
			continue;
		}
		if (unlikely(task->container->freeze.phase != FREEZE_NONE) && task_rest_at_boundary(task))
			continue;
		struct stop stop;
		run_guest(task, &stop);
		if (likely(!task->killed))
			serve(task, &stop);
	}
	promise_keep(task);
	if (task->life == TASK_ALIVE)
		task_exit(task);
	else
		task_finish_exit(task); /* it was restored in its last stop for a tracer */
}
