/*
 * --strace: one line for each syscall, written to container->trace_fd. Call these only when that is not -1.
 * A call is shown when it returns, and also earlier, as unfinished, if it takes long. None of these waits.
 */
#pragma once

#include "platform/platform.h"

struct signal_info;
struct task;

void strace_enter(struct task *task, uint32_t number, const uint64_t args[SYSCALL_ARGS]);

/* Must follow each strace_enter, except that of exit and exit_group. */
void strace_exit(struct task *task, uint32_t number, const uint64_t args[SYSCALL_ARGS], long result);

/* The task is about to act on a signal: to run a handler, to stop or to die. */
void strace_signal(const struct task *task, const struct signal_info *info);
