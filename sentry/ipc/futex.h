/* Futexes: queues of tasks that wait on words of guest memory. */
#pragma once

#include "base/compiler.h"
#include "platform/uaddr.h"

struct task;

/* For CLONE_CHILD_CLEARTID: zeroes the word in the calling task's memory, and wakes one waiter. */
void futex_clear_and_wake(struct task *task, struct uaddr word);
