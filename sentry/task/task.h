/* A task: one guest thread, and the fiber that is its kernel side. */
#pragma once

#include "platform/platform.h"
#include "sentry/abi/restart.h"
#include "sentry/container.h"

enum { TASK_NAME_SIZE = 16 };

/* How restart_syscall resumes a wait. A handler fills it in before it returns -ERESTART_RESTARTBLOCK. */
struct restart {
	long (*resume)(struct task *task, const struct restart *restart);
	int64_t deadline;
	uint64_t args[SYSCALL_ARGS];
};

/* Only the task itself replaces its pointers, so they stay valid in its own syscalls, across waits too. */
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
	bool blocked; /* in task_block */
	struct restart restart;
};

/* Whether a signal, a stop or the task's end is waiting, so that it must not start to wait. */
bool task_is_interrupted(const struct task *task);
