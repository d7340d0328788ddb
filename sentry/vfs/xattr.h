/* Extended attributes, with the rules of each namespace. Each function can wait. */
#pragma once

#include "sentry/vfs/path.h"

/* Appends the value. */
must_check int vfs_get_xattr(struct task *task, const struct path *path, const char *name, struct buf *value);

/* Appends each name that the task may see, with its NUL. */
must_check int vfs_list_xattrs(struct task *task, const struct path *path, struct buf *names);

must_check int vfs_set_xattr(struct task *task, const struct path *path, const char *name, const void *value,
                             size_t size, int flags);
must_check int vfs_remove_xattr(struct task *task, const struct path *path, const char *name);
