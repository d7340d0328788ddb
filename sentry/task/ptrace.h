/*
 * ptrace, as the rest of the kernel sees it: the points at which a traced task stops for its tracer. Each
 * function that reports is for the calling task, which must be traced, and waits until the tracer resumes it.
 */
#pragma once

#include "sentry/task/task.h"

struct clone_request;

/* These two take any task. */
bool ptrace_is_stopped(const struct task *task);
bool ptrace_trap_is_due(const struct task *task);

/* The task's process has been told to stop or to continue. It takes any task, and never waits. */
void ptrace_note_job_change(struct task *task);

/* Reports a stop by job control, or one that the tracer asked for. */
void ptrace_report_trap(struct task *task);

/* Reports a signal that is about to be delivered, which the tracer may change. False if none is to be. */
bool ptrace_report_signal(struct task *task, struct signal_info *info);

/* Reports that a handler was entered, if the task is being stepped. */
void ptrace_report_handler(struct task *task);

/* Sets the trap flag if the tracer wants one step. True if it did: the caller then clears it afterwards. */
bool ptrace_begin_step(struct task *task);

/*
 * Reports the start of a syscall if the tracer asked for that, and then does as ptrace_reload_syscall, which
 * takes the call from the registers again. False, with the result, if the call is not to be made.
 */
bool ptrace_enter_syscall(struct task *task, struct stop *stop, long *result);
bool ptrace_reload_syscall(struct task *task, struct stop *stop, long *result);
void ptrace_leave_syscall(struct task *task);

/*
 * For SECCOMP_RET_TRACE, and for any task. False if no tracer asked for such events. Otherwise the task has
 * stopped and been resumed, and the syscall that is to run is the one that its registers now name.
 */
bool ptrace_report_seccomp(struct task *task, uint16_t data);

/* Also attaches the tracer to the child, if it asked for that. */
void ptrace_report_clone(struct task *parent, struct task *child, const struct clone_request *request);
void ptrace_report_vfork_done(struct task *parent, int child_tid);
void ptrace_report_exec(struct task *task, int old_tid);
void ptrace_report_exit(struct task *task);

/* The rest never wait. This one tells the tracer that a traced task can be reaped. */
void ptrace_report_zombie(struct task *task);

/* Lets go of all that an exiting task traces. */
void ptrace_release_tracees(struct task *tracer);

/* Ends the task's tie to its tracer, if it has one. */
void ptrace_forget(struct task *task);

/*
 * Borrows the context of a task that is stopped for its tracer, for mm_peek and its kin, or returns NULL.
 * The task does not move, even if it is killed, until the context is returned.
 */
struct context *ptrace_borrow_context(struct task *task);
void ptrace_return_context(struct task *task);
