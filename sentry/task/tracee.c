/* Attaching and detaching. */
#include "sentry/task/tracee.h"

#include "base/alloc.h"
#include "sentry/identity/creds.h"
#include "sentry/task/family.h"
#include "sentry/task/lifecycle.h"

int tracee_check_options(uint64_t options)
{
	if (options & ~(uint64_t)PTRACE_O_MASK)
		return -EINVAL;
	return options & PTRACE_O_SUSPEND_SECCOMP ? -EPERM : 0;
}

int tracee_link(struct task *tracer, struct task *task, bool seized, unsigned options)
{
	struct tracee *tracee = alloc_new(struct tracee);
	if (!tracee)
		return -ENOMEM;
	*tracee = (struct tracee){.task = task, .tracer = tracer, .seized = seized, .options = options};
	list_append(&tracer->process->tracees, &tracee->link);
	task->tracee = tracee;
	return 0;
}

int tracee_trace_me(struct task *task)
{
	struct task *parent = task->process->forker;
	if (task->tracee || !parent)
		return -EPERM;
	if ((task->creds->caps.permitted & ~parent->creds->caps.permitted) &&
	    !(parent->creds->caps.permitted & CAPABILITY_BIT(CAP_SYS_PTRACE)))
		return -EPERM;
	int error = tracee_link(parent, task, false, 0);
	/* The parent has not asked for this, so its privileges must not count. */
	if (!error)
		task->tracee->is_privileged = creds_capable(task->creds, CAP_SYS_PTRACE);
	return error;
}

int tracee_attach(struct task *tracer, struct task *task, bool seize, uint64_t options)
{
	if (task->process == tracer->process)
		return -EPERM;
	/* A set-id program gains privilege only without an ordinary tracer, so none may attach midway. */
	while (task->in_exec)
		if (wait_queue_block(&task->changes, tracer, WAIT_ANY_EVENT, DEADLINE_NEVER))
			return -ERESTARTNOINTR;
	if (!task_may_inspect(tracer, task, false) || task->life >= TASK_ZOMBIE || task->tracee)
		return -EPERM;
	int error = tracee_link(tracer, task, seize, (unsigned)options);
	if (error)
		return error;
	task->tracee->is_privileged = creds_capable(tracer->creds, CAP_SYS_PTRACE);
	if (!seize) {
		struct signal_info stop = signal_info_from_kernel(SIGSTOP);
		signal_send_to_task(task, &stop);
	}
	if (!task->stopped)
		return 0;

	/* A stopped task passes to the tracer now, since its very next request may count on that. */
	task->stopped = false;
	tracee_request_trap(task->tracee);
	while (ptrace_trap_is_due(task) && !task->killed && !tracer->killed)
		sched_pause();
	return 0;
}

void tracee_request_trap(struct tracee *tracee)
{
	tracee->trap_due = true;
	if (tracee->stop && tracee->stop->listening)
		tracee->stop = NULL;
	task_alert(tracee->task);
}

void tracee_resume(struct tracee *tracee, enum resume_mode mode, int signal)
{
	tracee->mode = mode;
	take(tracee->stop)->code = signal;
	task_wake(tracee->task);
}

void ptrace_forget(struct task *task)
{
	auto_free struct tracee *tracee = take(task->tracee);
	if (!tracee)
		return;
	list_remove(&tracee->link);
	/* Another thread of the tracer may be waiting for a tracee that is no more. */
	wait_queue_notify(&tracee->tracer->process->child_events, WAIT_ANY_EVENT);
	job_control_include(task);
	task_wake(task);
}

void ptrace_release_tracees(struct task *tracer)
{
	struct list released = {0};
	list_for_each(tracee, &tracer->process->tracees, struct tracee, link) {
		if (tracee->tracer == tracer) {
			list_remove(&tracee->link);
			list_append(&released, &tracee->link);
		}
	}
	while (!list_is_empty(&released)) {
		const struct tracee *tracee = list_first(&released, struct tracee, link);
		struct task *task = tracee->task;
		if (tracee->options & PTRACE_O_EXITKILL)
			process_kill(task->process, SIGKILL);
		ptrace_forget(task);
		if (task->life == TASK_ZOMBIE)
			task_report_zombie(task);
	}
}

void ptrace_report_zombie(struct task *task)
{
	struct process *tracer = task->tracee->tracer->process;
	struct signal_info info = family_describe_end(task);
	signal_send_to_process(tracer, &info);
	wait_queue_notify(&tracer->child_events, WAIT_ANY_EVENT);
}

void ptrace_note_job_change(struct task *task)
{
	if (task->tracee && task->tracee->seized)
		tracee_request_trap(task->tracee);
}

bool ptrace_is_stopped(const struct task *task)
{
	return task->tracee && task->tracee->stop;
}

bool ptrace_trap_is_due(const struct task *task)
{
	return task->tracee && task->tracee->trap_due;
}

int task_tracer_tid(const struct task *task)
{
	return task->tracee ? task->tracee->tracer->tid : 0;
}

struct context *ptrace_borrow_context(struct task *task)
{
	if (!ptrace_is_stopped(task) || task->killed || task->context_borrowed)
		return NULL;
	task->context_borrowed = true;
	return task->context;
}

void ptrace_return_context(struct task *task)
{
	task->context_borrowed = false;
	context_will_block(task->context);
	if (!ptrace_is_stopped(task) || task->killed)
		task_wake(task);
}
