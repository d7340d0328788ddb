/* What the rest of the kernel sees of System V IPC. */
#pragma once

#include "base/buf.h"

struct container;

/* These append the files of /proc/sysvipc. */
void sysv_show_segments(const struct container *container, struct buf *out);
void sysv_show_semaphores(const struct container *container, struct buf *out);
void sysv_show_queues(const struct container *container, struct buf *out);
