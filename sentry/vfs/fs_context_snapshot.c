#include "sentry/snapshot/references.h"
#include "sentry/vfs/fs_context.h"
#include "sentry/vfs/open.h"

SNAPSHOT_TYPE(fs_context_type, "fs context", fs_context_get, fs_context_put);

static void save_fs_context(struct saver *saver, void *object)
{
	const struct fs_context *fs = object;
	save_path(saver, &fs->root);
	save_path(saver, &fs->cwd);
	save_u32(saver, fs->umask);
}

static struct path load_directory(struct loader *loader)
{
	struct path path = load_path(loader);
	load_check(loader, path.dentry && inode_is_directory(path_inode(&path)));
	return path;
}

static void *load_fs_context(struct loader *loader)
{
	struct fs_context saved = {.root = load_directory(loader)};
	saved.cwd = load_directory(loader);
	saved.umask = load_flags(loader, ALLPERMS);
	struct fs_context *fs = loader->error ? NULL : fs_context_copy(&saved);
	if (fs) /* without a pin, each is still reached by its name */
		ignore_result(vfs_pin(&fs->root, &fs->root_pin) ?: vfs_pin(&fs->cwd, &fs->cwd_pin));
	return fs;
}

SNAPSHOT_KIND(fs_context_kind) = {
	.name = "fs context",
	.type = &fs_context_type,
	.save = save_fs_context,
	.load = load_fs_context,
};
