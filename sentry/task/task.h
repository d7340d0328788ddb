/* A task: one guest thread, and the fiber that is its kernel side. */
#pragma once

#include "platform/platform.h"
#include "sentry/abi/restart.h"
#include "sentry/container.h"
#include "sentry/signal/signal.h"
#include "sentry/system/hooks.h"
#include "sentry/task/replay.h"
#include "sentry/task/rest.h"

enum { TASK_NAME_SIZE = 16 };

/* How restart_syscall resumes a wait. A handler fills it in before it returns -ERESTART_RESTARTBLOCK. */
struct restart {
	/* An image holds these numbers. */
	enum restart_kind { RESTART_NONE = 0, RESTART_SLEEP = 1, RESTART_POLL = 2, RESTART_FUTEX = 3 } kind;
	int64_t deadline; /* of a sleep, on its own clock */
	uint64_t args[SYSCALL_ARGS];
};

enum task_life {
	TASK_ALIVE,
	TASK_EXITING,  /* it runs no more guest code, and takes no signal */
	TASK_ZOMBIE,   /* it has a tid still, for a wait to find */
	TASK_RELEASED, /* only references keep it */
};

/*
 * Only the task itself replaces its pointers, so they stay valid in its own syscalls, across waits too.
 * Once it is exiting, `files`, `fs`, `mm` and `context` may be NULL. The rest last as long as the task.
 */
struct task {
	struct ref ref;
	int tid;
	char name[TASK_NAME_SIZE];
	struct container *container;
	struct process *process;
	struct creds *creds;
	struct fd_table *files;
	struct fs_context *fs;
	struct mm *mm;
	struct context *context;
	struct fiber *fiber;
	bool blocked; /* in task_park */
	struct restart restart;
	struct replay replay;
	struct rest rest;
	struct task_signals signals;
	struct task_system system;

	enum task_life life;
	int64_t start_time;              /* on CLOCK_BOOTTIME */
	struct list_link thread_link;    /* in process->threads */
	struct uaddr clear_child_tid;    /* zeroed and woken when it leaves its address space */
	int parent_death_signal;         /* PR_SET_PDEATHSIG */
	struct tracee *tracee;           /* NULL unless ptrace is attached to it */
	struct traced_call *traced_call; /* --strace's record of the call in progress */

	/* The rest is private to sentry/task/ and sentry/signal/. */
	bool attention; /* it must look for signals, stops and its end before it runs guest code again */
	bool in_guest;
	bool in_exec;
	bool killed;    /* it must exit */
	bool must_stop; /* its process is stopping, and it has not yet */
	bool stopped;   /* by job control */
	int exit_status;
	bool context_borrowed;    /* see ptrace_borrow_context */
	bool joined_full_user;    /* its last change of uid took that user past RLIMIT_NPROC */
	struct user *user;        /* whose RLIMIT_NPROC it counts against */
	struct cpu_time past_cpu; /* before its last execve */
	struct vfork *vfork;      /* a parent that sleeps until this task execs or exits */
	struct list children;     /* the processes that it forked or adopted, by process.forker_link */
	/* Notified when it ends (POLLIN), is released (POLLHUP) and leaves execve (POLLPRI). */
	struct wait_queue changes;
};

struct task *task_get(struct task *task);

/* Takes NULL. Never waits. */
void task_put(struct task *task);

DEFINE_CLEANUP(task, struct task, task_put)
#define auto_task __attribute__((cleanup(task_cleanup)))

/* Whether a signal, a stop or the task's end is waiting, so that it must not start to wait. */
bool task_is_interrupted(const struct task *task);

/* Brings the task round its loop soon, whether it is blocked or runs guest code. Its syscall goes on. */
void task_interrupt(struct task *task);

/* As task_interrupt, and makes task_is_interrupted true until the task has looked for the reason. */
void task_alert(struct task *task);

/* Blocks the calling task until a task_wake, even if it is interrupted. Check the condition again. */
void task_park(struct task *task);

/* R, S, T, t or Z, as /proc shows it. */
char task_state_letter(const struct task *task);

/* The tid of its tracer, or 0. */
int task_tracer_tid(const struct task *task);

/* The CPU time of this thread alone. Can wait. */
struct cpu_time task_cpu_time(struct task *task);

/*
 * Linux's ptrace_may_access: whether `task` may look into `target`. /proc judges by the caller's filesystem
 * ids, and syscalls by its real ones.
 */
bool task_may_inspect(const struct task *task, const struct task *target, bool by_filesystem_ids);

/* Counts the task against its real uid's RLIMIT_NPROC. Call it after that uid has changed. */
void task_recount_user(struct task *task);

/* For execve: -EAGAIN if that change took its user past the limit, and the user is still past it. */
must_check int task_check_new_user(struct task *task);
