/* Starting a process that has no parent in the guest: the container's first, and each `glacis exec`. */
#pragma once

#include "sentry/task/process.h"

/* Everything is borrowed: the process takes references and copies of its own. */
struct spawn_request {
	struct container *container;
	const char *const
		*arguments; /* ends with NULL; the first is looked for in PATH unless it has a slash */
	const char *const *environment; /* ends with NULL */
	struct creds *creds;
	struct fd_table *files;
	struct fs_context *fs;
	const struct rlimits *rlimits;

	/* Optional. Runs on the caller's fiber once the program is loaded and before it starts. It can wait.
	 */
	void (*prepare)(struct task *task, void *argument);

	/* Called once, with a status as wait4 gives it. It must not wait. For init, all others are gone by
	 * then. */
	void (*exited)(struct process *process, int status, void *argument);
	void *argument;
};

/*
 * The process leads a new session, and the first in a container is its init. Fails as execve does. If `out`
 * is not NULL it gets a reference to the process. Call it on a fiber. Can wait.
 */
must_check int process_spawn(const struct spawn_request *request, struct process **out);
