/* The mqueue filesystem: one folder, which holds a container's POSIX message queues, mounted or not. */
#pragma once

#include "sentry/vfs/filesystem.h"

struct abi_mq_attr;
struct file;
struct task;

/* Each mount shows the same queues. */
filesystem_constructor mqueue_fs_create;

/* mq_open and mq_unlink. `limits` may be NULL. The first can wait. */
must_check int mqueue_fs_open(struct task *task, const char *name, int flags, unsigned mode,
                              const struct abi_mq_attr *limits, struct file **out);
must_check int mqueue_fs_unlink(struct task *task, const char *name);
