/* What the rest of the kernel sees of System V IPC. */
#pragma once

#include "base/buf.h"

struct container;
struct task;

/* For CLONE_SYSVSEM: what either task does with SEM_UNDO is undone when the last of them leaves. */
must_check int sysv_share_undo_list(struct task *child, struct task *parent);
void sysv_leave_undo_list(struct task *task);

/* These append the files of /proc/sysvipc. */
void sysv_show_segments(const struct container *container, struct buf *out);
void sysv_show_semaphores(const struct container *container, struct buf *out);
void sysv_show_queues(const struct container *container, struct buf *out);
