/* inotify: a file that queues the events of the inodes that it watches. */
#pragma once

#include "sentry/vfs/file.h"

struct inode;

must_check int inotify_create(struct task *task, int flags, struct file **out);
bool inotify_is_instance(const struct file *file);

/* Both take an instance. The first returns the watch descriptor, and can wait. */
must_check int inotify_watch(struct file *file, struct inode *inode, uint32_t mask);
must_check int inotify_unwatch(struct file *file, int descriptor);
