/* The notes of a core file, which describe the calling task and its process. */
#pragma once

#include "base/buf.h"
#include "sentry/task/task.h"

/* Can wait. */
void core_notes_put_thread(struct buf *notes, struct task *task, int signal);

void core_notes_put_process(struct buf *notes, struct task *task, const struct signal_info *info);
