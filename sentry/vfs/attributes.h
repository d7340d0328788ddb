/* Reading and changing a file's attributes, with Linux's checks. Each function can wait. */
#pragma once

#include "sentry/vfs/path.h"

must_check int vfs_stat(const struct path *path, struct attributes *out);

/* chmod, chown, utimensat and truncate, by which fields are set. */
must_check int vfs_change(struct task *task, const struct path *path, const struct attribute_change *change);

/* Clears the set-id bits, as a write does unless the writer has CAP_FSETID. */
must_check int vfs_drop_set_id(struct task *task, struct file *file);

/* -EFBIG, with SIGXFSZ, if `size` is beyond RLIMIT_FSIZE. Never waits. */
must_check int vfs_check_size_limit(struct task *task, int64_t size);
