/* Reading and setting a file's access control lists, with Linux's checks. Each function can wait. */
#pragma once

#include "sentry/vfs/acl_format.h"
#include "sentry/vfs/path.h"

/*
 * Fills a buffer that is all zeroes, and that the caller frees. It stays empty if the file has no such list.
 * -ESTALE if the file's name must be looked up again.
 */
must_check int acl_fetch(struct inode *inode, const char *name, struct buf *list);

/* Not for a symbolic link. An empty `list` removes the file's. An access list also sets the mode. */
must_check int acl_set(struct task *task, const struct path *path, const char *name, struct buf list);
