/* A guest's own seccomp filters, which the Sentry interprets. They never reach the host. */
#pragma once

#include "platform/platform.h"

struct task;

/*
 * Call this before each syscall of a task whose system.seccomp_mode is not 0. It returns true if the call may
 * run. Otherwise *result is the call's result, and any signal that the verdict calls for is pending. Can
 * wait.
 */
bool seccomp_allows(struct task *task, const struct stop *stop, long *result);

/* How many filters the task has, for /proc. */
unsigned seccomp_filter_count(const struct task *task);
