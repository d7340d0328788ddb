/* ptrace, as the rest of the kernel sees it: the points at which a traced task stops for its tracer. */
#pragma once

#include "sentry/task/task.h"

/*
 * For SECCOMP_RET_TRACE. False if no tracer asked for such events. Otherwise the task has stopped and been
 * resumed, and the syscall that is to run is the one that its registers now name. Can wait.
 */
bool ptrace_report_seccomp(struct task *task, uint16_t data);
