/* Waiting for children and tracees to end, stop or continue. */
#pragma once

#include <sys/wait.h>

#include "sentry/task/process.h"

struct wait_request {
	enum { WAIT_FOR_ANY, WAIT_FOR_PID, WAIT_FOR_GROUP } selects;
	int id;
	unsigned options; /* waitid's */
};

struct wait_result {
	int status;              /* as wait4 gives it */
	struct signal_info info; /* as waitid does; zeroed if WNOHANG found nothing */
	struct usage usage;
};

/* 0, -ECHILD or -ERESTARTSYS. Can wait. */
must_check int task_wait_for_child(struct task *task, const struct wait_request *request,
                                   struct wait_result *result);
