/* The traced task's side of ptrace: where it stops, and what it makes of the tracer's answer. */
#include "sentry/abi/syscall_numbers.h"
#include "sentry/mm/patch.h"
#include "sentry/signal/receive.h"
#include "sentry/task/clone.h"
#include "sentry/task/family.h"
#include "sentry/task/ptrace_registers.h"
#include "sentry/task/tracee.h"

int ptrace_stay_stopped(struct task *task, struct trace_stop *stop)
{
	task->rest.stop = stop;
	while ((ptrace_is_stopped(task) && !task->killed) || task->context_borrowed)
		task_park_at(task, stop->point);
	task->rest.stop = NULL;
	if (task->tracee)
		task->tracee->stop = NULL;
	signal_review(task);
	if (stop->point == REST_CALL_EXIT)
		task->attention = true; /* an interrupted call is still to be restarted */
	return stop->code;
}

/* Returns the signal that the tracer resumed it with. The tracer may be gone by then. Can wait. */
static int stop_for_tracer(struct task *task, struct trace_stop *stop, bool by_job_control)
{
	if (task->context && !task->killed) {
		context_finish_fpu_work(task->context);
		patch_hide_trampoline(task);
		patch_disable(task->mm, task->context);
	}
	struct tracee *tracee = task->tracee;
	if (!tracee || !task->context || task->killed)
		return stop->code;

	context_will_block(task->context);
	/* Any stop answers PTRACE_INTERRUPT. */
	tracee->trap_due = false;
	tracee->stop = stop;
	stop->foreign_call = tracee->foreign_call;
	if (by_job_control)
		job_control_acknowledge(task);
	family_signal_stop(tracee->tracer->process, task, by_job_control ? CLD_STOPPED : CLD_TRAPPED,
	                   stop->code & 0x7f);
	return ptrace_stay_stopped(task, stop);
}

/* A stop that no signal caused, though it is shown as one. */
static int notify_tracer(struct task *task, enum rest_point point, int code, uint64_t message,
                         bool by_job_control)
{
	struct signal_info info = signal_info_from_task(task, code & 0x7f, code);
	info.sender.pid = task->tid;
	struct trace_stop stop = {.code = code, .info = &info, .message = message, .point = point};
	return stop_for_tracer(task, &stop, by_job_control);
}

static bool wants_event(const struct task *task, int event)
{
	return task->tracee && (task->tracee->options & (1U << event));
}

static void report_event(struct task *task, int event, uint64_t message)
{
	enum rest_point point = event == PTRACE_EVENT_SECCOMP ? REST_SECCOMP
	                        : event == PTRACE_EVENT_EXEC  ? REST_EXECED
	                        : event == PTRACE_EVENT_EXIT  ? REST_EXITING
	                                                      : REST_CLONED;
	if (wants_event(task, event))
		notify_tracer(task, point, SIGTRAP | event << 8, message, false);
}

void ptrace_report_trap(struct task *task)
{
	int signal = task->process->stop.signal;
	if (task->tracee->seized) {
		notify_tracer(task, REST_TRAP, (signal ?: SIGTRAP) | PTRACE_EVENT_STOP << 8, 0, true);
	} else if (signal) {
		stop_for_tracer(task, &(struct trace_stop){.code = signal, .point = REST_TRAP}, true);
	} else {
		task->tracee->trap_due = false;
	}
}

bool ptrace_accept_signal(struct task *task, struct signal_info *info, int signal)
{
	if (!signal || task->killed)
		return false;
	if (signal != info->signal)
		*info = signal_info_from_task(task->tracee ? task->tracee->tracer : task, signal, SI_USER);
	if (!signal_is_blocked(task, signal))
		return true;
	signal_send_to_task(task, info);
	return false;
}

bool ptrace_report_signal(struct task *task, struct signal_info *info)
{
	struct trace_stop stop = {.code = info->signal, .info = info, .point = REST_SIGNAL};
	return ptrace_accept_signal(task, info, stop_for_tracer(task, &stop, false));
}

void ptrace_report_handler(struct task *task)
{
	if (task->tracee->mode == RESUME_ONE_STEP)
		notify_tracer(task, REST_TRAP, SIGTRAP, 0, false);
}

bool ptrace_begin_step(struct task *task)
{
	if (task->tracee->mode != RESUME_ONE_STEP)
		return false;
	struct regs *regs = context_regs(task->context);
	bool set_by_program = regs->rflags & REGS_TRAP_FLAG;
	regs->rflags |= REGS_TRAP_FLAG;
	return !set_by_program;
}

void ptrace_pass_signal(struct task *task, int signal)
{
	if (signal_is_valid(signal)) {
		struct signal_info info = signal_info_from_kernel(signal);
		signal_send_to_task(task, &info);
	}
}

static void report_syscall(struct task *task, uint64_t message)
{
	int code = task->tracee->options & PTRACE_O_TRACESYSGOOD ? SYSCALL_STOP_SIGNAL : SIGTRAP;
	enum rest_point point = message == PTRACE_EVENTMSG_SYSCALL_ENTRY ? REST_CALL_ENTRY : REST_CALL_EXIT;
	ptrace_pass_signal(task, notify_tracer(task, point, code, message, false));
}

bool ptrace_reload_syscall(struct task *task, struct stop *stop, long *result)
{
	const struct regs *regs = context_regs(task->context);
	*result = (long)regs->rax;
	stop->syscall.number = (uint32_t)regs->orig_rax;
	ptrace_syscall_arguments(regs, stop->syscall.args);
	return !task->killed && stop->syscall.number != UINT32_MAX;
}

bool ptrace_enter_syscall(struct task *task, struct stop *stop, long *result)
{
	context_set_result(task->context, (uint64_t)-ENOSYS);
	task->tracee->foreign_call = stop->syscall.foreign;
	if (task->tracee->mode == RESUME_TO_SYSCALL)
		report_syscall(task, PTRACE_EVENTMSG_SYSCALL_ENTRY);
	return ptrace_reload_syscall(task, stop, result);
}

void ptrace_leave_syscall(struct task *task)
{
	if (task->tracee->mode == RESUME_TO_SYSCALL) {
		report_syscall(task, PTRACE_EVENTMSG_SYSCALL_EXIT);
	} else if (task->tracee->mode == RESUME_ONE_STEP && !task->killed) {
		/* The processor would trap only after the next instruction. */
		struct signal_info info = {
			.signal = SIGTRAP, .code = TRAP_BRKPT, .fault.address = context_ip(task->context)};
		signal_force(task, &info);
	}
}

bool ptrace_report_seccomp(struct task *task, uint16_t data)
{
	bool wanted = wants_event(task, PTRACE_EVENT_SECCOMP);
	report_event(task, PTRACE_EVENT_SECCOMP, data);
	return wanted;
}

static void attach_to_child(const struct tracee *model, struct task *child)
{
	/* A child that cannot be traced must not run unseen. */
	if (tracee_link(model->tracer, child, model->seized, model->options)) {
		process_kill(child->process, SIGKILL);
		return;
	}
	child->tracee->is_privileged = model->is_privileged;
	if (model->seized) {
		tracee_request_trap(child->tracee);
	} else {
		signal_send_to_task(child, &(struct signal_info){.signal = SIGSTOP, .code = SI_USER});
	}
}

void ptrace_report_clone(struct task *parent, struct task *child, const struct clone_request *request)
{
	int event = request->flags & CLONE_VFORK      ? PTRACE_EVENT_VFORK
	            : request->exit_signal == SIGCHLD ? PTRACE_EVENT_FORK
	                                              : PTRACE_EVENT_CLONE;
	bool reported = wants_event(parent, event) && !(request->flags & CLONE_UNTRACED);
	if (reported || (request->flags & CLONE_PTRACE))
		attach_to_child(parent->tracee, child);
	if (reported)
		report_event(parent, event, (uint64_t)child->tid);
}

void ptrace_report_vfork_done(struct task *parent, int child_tid)
{
	report_event(parent, PTRACE_EVENT_VFORK_DONE, (uint64_t)child_tid);
}

void ptrace_report_exec(struct task *task, int old_tid)
{
	/* The new context has made no syscall, but the tracer expects to see this one return. */
	context_regs(task->context)->orig_rax = NR_execve;
	if (wants_event(task, PTRACE_EVENT_EXEC))
		report_event(task, PTRACE_EVENT_EXEC, (uint64_t)old_tid);
	else if (!task->tracee->seized)
		signal_raise(task, SIGTRAP);
}

void ptrace_report_exit(struct task *task)
{
	/* Two that trace each other, and are both killed, would each wait for the other. */
	if (task->tracee->tracer->process->exiting)
		return;
	/* Only a further kill cuts this stop short. */
	task->killed = false;
	report_event(task, PTRACE_EVENT_EXIT, (uint64_t)task->exit_status);
	task->killed = true;
	task->attention = true;
}
