/* A task's root, working directory and umask, which CLONE_FS shares. */
#pragma once

#include "sentry/vfs/path.h"

struct fs_context {
	struct ref ref;
	struct path root;
	struct path cwd;
	struct file *root_pin, *cwd_pin; /* from vfs_pin, or NULL */
	unsigned umask;
};

/* Both return NULL without memory. A new one works in `root`, with a umask of 022. */
must_check struct fs_context *fs_context_create(const struct path *root);
must_check struct fs_context *fs_context_copy(const struct fs_context *fs);
struct fs_context *fs_context_get(struct fs_context *fs);

/* Takes NULL. */
void fs_context_put(struct fs_context *fs);

DEFINE_CLEANUP(fs_context, struct fs_context, fs_context_put)
#define auto_fs_context __attribute__((cleanup(fs_context_cleanup)))

/* They check that `creds` may search `path` and, in the second, have CAP_SYS_CHROOT. Both can wait. */
must_check int fs_context_set_cwd(struct fs_context *fs, const struct creds *creds, const struct path *path);
must_check int fs_context_set_root(struct fs_context *fs, const struct creds *creds, const struct path *path);
