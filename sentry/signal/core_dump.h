/* Core dumps: the file `core` that a process leaves in its working directory, for a debugger to read. */
#pragma once

#include "sentry/task/task.h"

/* Whatever RLIMIT_CORE allows: writing a core cannot be interrupted, so it must not take long. */
#define CORE_BYTES_MAX (UINT64_C(4) << 30)

/* Ends the calling task's process by the signal, and dumps its core if it may. Can wait. */
void core_dump_and_kill(struct task *task, const struct signal_info *info);

/* Records the registers of the calling task, which is exiting, if its process is being dumped. Can wait. */
void core_dump_add_thread(struct task *task);
