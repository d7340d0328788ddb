/* Reading and changing a file's attributes, with Linux's checks. Each function can wait. */
#pragma once

#include "sentry/vfs/path.h"

#define XATTR_CAPABILITIES "security.capability"
#define CHANGES_THAT_DROP_CAPABILITIES (CHANGE_SIZE | CHANGE_UID | CHANGE_GID)

must_check int vfs_stat(const struct path *path, struct attributes *out);

/* chmod, chown or utimensat, by which fields are set. With none, it is a chown that names no id. */
must_check int vfs_change(struct task *task, const struct path *path, const struct attribute_change *change);

/* truncate and, with `file`, ftruncate, once the caller has checked the right to write. */
must_check int vfs_truncate(struct task *task, const struct path *path, struct file *file, int64_t size);

/* Clears the set-id bits, as a write does unless the writer has CAP_FSETID. */
must_check int vfs_drop_set_id(struct task *task, struct file *file);

/* Clears S_ISGID if a chmod by the task would. The caller holds the inode's lock. */
must_check int vfs_drop_foreign_set_gid(struct task *task, const struct path *path);

/* -EFBIG, with SIGXFSZ, if `size` is beyond RLIMIT_FSIZE. Never waits. */
must_check int vfs_check_size_limit(struct task *task, int64_t size);
