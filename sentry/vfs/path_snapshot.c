/* A path is a mount and a dentry. Loading checks that a process of the restoring bundle could get there. */
#include "sentry/vfs/path_snapshot.h"

#include <unistd.h>

#include "sentry/container.h"
#include "sentry/snapshot/snapshot.h"
#include "sentry/vfs/image_rights.h"
#include "sentry/vfs/lookup.h"
#include "sentry/vfs/mount_snapshot.h"
#include "sentry/vfs/name_chain.h"

static const char *describe(const struct container *container, const struct path *path, struct buf *out)
{
	struct path root = mount_table_root(container->mounts);
	path_describe(path, &root, out);
	return buf_text(out);
}

void save_fail_at(struct saver *saver, int error, const char *before, const struct path *path)
{
	auto_buf struct buf text = buf_growing(PATH_SIZE);
	save_fail(saver, error, "%s %s: %s", before, describe(saver->container, path, &text),
	          strerror(-error));
}

void *load_fail_at(struct loader *loader, int error, const char *before, const struct path *path)
{
	auto_buf struct buf text = buf_growing(PATH_SIZE);
	return load_fail(loader, error, "%s %s: %s", before, describe(loader->container, path, &text),
	                 strerror(-error));
}

struct dentry *save_best_name(struct saver *saver, const struct path *path)
{
	struct inode *inode = path_inode(path);
	if (!path_is_anonymous(path) && inode->ops->find_name && !(inode->flags & INODE_UNCACHED) &&
	    !name_chain_holds(saver->task, path->dentry)) {
		auto_dentry struct dentry *other = inode->ops->find_name(inode, saver->task);
		if (other && dentry_is_below(other, path->mount->root))
			return take(other);
	}
	return dentry_get(path->dentry);
}

void save_path(struct saver *saver, const struct path *path)
{
	save_mount(saver, path_is_anonymous(path) ? NULL : path->mount);
	auto_dentry struct dentry *dentry =
		path->dentry == path->mount->root ? NULL : save_best_name(saver, path);
	save_dentry(saver, dentry);
}

/* Moves one name up, or from a mount's root to what it covers. False at the top. */
static bool step_up(struct path *at)
{
	if (at->dentry == at->mount->root) {
		if (!at->mount->covered.mount)
			return false;
		*at = at->mount->covered;
		return true;
	}
	if (!at->dentry->parent)
		return false;
	at->dentry = at->dentry->parent;
	return true;
}

/* Whether a mount of the bundle lies over the way there, as a mask does. */
static bool is_hidden(struct path at)
{
	const struct mount *left = NULL;
	do {
		const struct mount *above = mount_covering(&at);
		bool is_first_root = at.dentry == at.mount->root && !at.mount->covered.mount;
		if (above && above != left && !is_first_root && mount_is_bundles(above))
			return true;
		left = at.mount;
	} while (step_up(&at));
	return false;
}

/* The first process is put in its directory whether or not it could get there. Can wait. */
static bool is_searchable(struct loader *loader, const struct path *path)
{
	struct path at = *path;
	bool is_covered;
	do {
		is_covered = at.dentry == at.mount->root;
		if (!step_up(&at))
			return true;
	} while (is_covered || image_may_access(loader, path_inode(&at), X_OK));

	/* A link on the way there could be the image's own, and lead anywhere. */
	auto_path struct path start = {0};
	if (vfs_lookup(loader->task, AT_FDCWD, loader->request->spec->process.directory,
	               LOOKUP_DIRECTORY | LOOKUP_NO_SYMLINKS, &start))
		return false;
	struct path below = *path;
	while (!path_equals(&below, &start) && !path_equals(&below, &at))
		step_up(&below);
	return path_equals(&below, &start);
}

/* A guest can move a file out from under a bind of its own, but not out of the filesystem. */
static bool belongs_to_mount(const struct path *path)
{
	const struct dentry *top = path->mount->root;
	while (top->parent && !mount_is_bundles(path->mount))
		top = top->parent;
	return dentry_is_below(path->dentry, top);
}

struct path load_path(struct loader *loader)
{
	struct mount *mount = load_optional_mount(loader);
	struct dentry *dentry = load_optional_dentry(loader);
	if (!mount) {
		bool is_detached = dentry && !dentry->parent && dentry != dentry->inode->filesystem->root;
		return load_check(loader, is_detached) ? path_of_detached(dentry) : (struct path){0};
	}
	struct path path = {mount, dentry ?: mount->root};
	if (!load_check(loader, belongs_to_mount(&path)))
		return (struct path){0};
	if (is_hidden(path))
		load_fail_at(loader, -EACCES, "a mount of the bundle hides", &path);
	else if (!is_searchable(loader, &path))
		load_fail_at(loader, -EACCES, "the bundle's user cannot reach", &path);
	return loader->error ? (struct path){0} : path;
}
