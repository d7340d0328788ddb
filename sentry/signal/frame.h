/* How the calling task enters and leaves a signal handler, and the alternate stack that one may run on. */
#pragma once

#include "sentry/task/task.h"

/* Saves the task's state on its stack, and points its registers at the handler. Can wait. */
must_check int signal_frame_push(struct task *task, const struct signal_info *info,
                                 const struct signal_action *action);

/* rt_sigreturn: brings back the state in the frame that the stack pointer is in. Can wait. */
must_check int signal_frame_pop(struct task *task);

/* The two halves of sigaltstack. */
struct signal_stack signal_stack_get(struct task *task);
must_check int signal_stack_set(struct task *task, const struct signal_stack *stack);

void signal_stack_disable(struct task *task);
