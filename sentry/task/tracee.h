/* The tie between a traced task and its tracer, and the stops in which the tracer can work on it. */
#pragma once

#include <linux/ptrace.h>

#include "sentry/task/ptrace.h"

/* Marks a stop at a syscall, for a tracer that set PTRACE_O_TRACESYSGOOD. */
enum { SYSCALL_STOP_SIGNAL = SIGTRAP | 0x80 };

/* It lives on the stopped task's stack. */
struct trace_stop {
	int code; /* what a wait reports, until one has; then the signal that the task is resumed with */
	struct signal_info *info; /* NULL in a stop by job control, unless the task was seized */
	uint64_t message;
	bool listening; /* the tracer has left it stopped until something happens to it */
	enum rest_point point;
	bool foreign_call; /* as the tracee's, which a detach would lose */
};

struct tracee {
	struct task *task;
	struct task *tracer;
	struct list_link link;   /* in tracer->process->tracees */
	struct trace_stop *stop; /* NULL while it runs */
	unsigned options;
	enum resume_mode { RESUME_FREELY, RESUME_TO_SYSCALL, RESUME_ONE_STEP } mode;
	bool seized;
	bool is_privileged; /* whoever made the tie had CAP_SYS_PTRACE. A restore forgets it */
	bool trap_due;
	bool foreign_call; /* its present syscall came by the 32-bit entry */
};

/* PTRACE_TRACEME, and PTRACE_ATTACH and PTRACE_SEIZE, with their checks. The second can wait. */
must_check int tracee_trace_me(struct task *task);
must_check int tracee_attach(struct task *tracer, struct task *task, bool seize, uint64_t options);

/* Ties the two together, with no check. */
must_check int tracee_link(struct task *tracer, struct task *task, bool seized, unsigned options);

must_check int tracee_check_options(uint64_t options);

/* The calling task waits in a stop that it has reported. Returns the signal that it is resumed with. */
int ptrace_stay_stopped(struct task *task, struct trace_stop *stop);

/* What that signal means after a stop for a signal, as ptrace_report_signal says, and after one at a call. */
bool ptrace_accept_signal(struct task *task, struct signal_info *info, int signal);
void ptrace_pass_signal(struct task *task, int signal);

/* Ends the present stop. */
void tracee_resume(struct tracee *tracee, enum resume_mode mode, int signal);

/* Has it stop soon. */
void tracee_request_trap(struct tracee *tracee);

/* One request of ptrace(2) on a task that the caller traces. Can wait. */
must_check long tracee_serve_request(struct task *tracer, struct task *task, long request, uint64_t address,
                                     uint64_t data);
