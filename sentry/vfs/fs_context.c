#include "sentry/vfs/fs_context.h"

#include <unistd.h>

#include "base/alloc.h"
#include "sentry/identity/creds.h"
#include "sentry/vfs/open.h"

struct fs_context *fs_context_copy(const struct fs_context *fs)
{
	struct fs_context *copy = alloc_new(struct fs_context);
	if (!copy)
		return NULL;
	ref_init(&copy->ref);
	copy->root = path_get(&fs->root);
	copy->cwd = path_get(&fs->cwd);
	copy->root_pin = fs->root_pin ? file_get(fs->root_pin) : NULL;
	copy->cwd_pin = fs->cwd_pin ? file_get(fs->cwd_pin) : NULL;
	copy->umask = fs->umask;
	return copy;
}

struct fs_context *fs_context_create(const struct path *root)
{
	return fs_context_copy(&(struct fs_context){.root = *root, .cwd = *root, .umask = S_IWGRP | S_IWOTH});
}

struct fs_context *fs_context_get(struct fs_context *fs)
{
	ref_get(&fs->ref);
	return fs;
}

void fs_context_put(struct fs_context *fs)
{
	if (!fs || !ref_put(&fs->ref))
		return;
	file_put(fs->root_pin);
	file_put(fs->cwd_pin);
	path_put(&fs->root);
	path_put(&fs->cwd);
	alloc_free(fs);
}

static int may_enter(const struct creds *creds, const struct path *path)
{
	return inode_is_directory(path_inode(path)) ? inode_permit(path_inode(path), creds, X_OK) : -ENOTDIR;
}

static int move_to(struct path *place, struct file **pin, const struct path *path)
{
	struct file *next = NULL;
	int error = vfs_pin(path, &next);
	if (error)
		return error;
	/* Closing can wait, and another thread may move meanwhile. */
	auto_file struct file *last = *pin;
	path_set(place, path);
	*pin = next;
	return 0;
}

int fs_context_set_cwd(struct fs_context *fs, const struct creds *creds, const struct path *path)
{
	return may_enter(creds, path) ?: move_to(&fs->cwd, &fs->cwd_pin, path);
}

int fs_context_set_root(struct fs_context *fs, const struct creds *creds, const struct path *path)
{
	int error = may_enter(creds, path);
	if (error)
		return error;
	return creds_capable(creds, CAP_SYS_CHROOT) ? move_to(&fs->root, &fs->root_pin, path) : -EPERM;
}
