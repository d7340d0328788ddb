#include "sentry/vfs/mount_snapshot.h"

#include "base/alloc.h"
#include "sentry/container.h"
#include "sentry/fs/gofer/gofer_fs.h"
#include "sentry/snapshot/parts.h"
#include "sentry/vfs/filesystem_snapshot.h"
#include "sentry/vfs/image_rights.h"
#include "sentry/vfs/name_chain.h"
#include "sentry/vfs/notify.h"
#include "sentry/vfs/path_snapshot.h"

_Static_assert(MOUNT_READ_ONLY == 1 && MOUNT_NO_SUID == 2 && MOUNT_NO_DEVICES == 4 && MOUNT_NO_EXEC == 8 &&
                       MOUNT_NO_ATIME == 16 && MOUNT_NO_SYMLINKS == 32 && MOUNT_LOCKED == 64,
               "as in an image");

enum { ALL_FLAGS = 2 * MOUNT_LOCKED - 1, GUEST_FLAGS = MOUNT_LOCKED - 1 };

SNAPSHOT_TYPE(mount_type, "mount", mount_get, mount_put);

/* The runtime binds it when it makes the first process's terminal, which a restore does not. */
static bool shows_terminal(const struct dentry *root)
{
	return inode_type(root->inode) == S_IFCHR && (root->inode->flags & INODE_UNCACHED);
}

bool mount_is_bundles(const struct mount *mount)
{
	return mount->table && (mount->flags & MOUNT_LOCKED) && !shows_terminal(mount->root);
}

/* The bundle's next mount at `place`, after `previous` or from the first. */
static struct mount *next_at(const struct mount_table *table, const char *place, struct mount *previous)
{
	struct mount *mount = previous ? list_next(previous, in_table) : table->root;
	while (mount && !(mount_is_bundles(mount) && strcmp(mount->place, place) == 0))
		mount = list_next(mount, in_table);
	return mount;
}

void save_mount_place(struct saver *saver, struct mount *mount)
{
	uint32_t below = 0;
	for (struct mount *other = NULL; (other = next_at(mount->table, mount->place, other)) != mount;)
		below++;
	save_string(saver, mount->place);
	save_u32(saver, below);
}

struct mount *load_mount_place(struct loader *loader)
{
	const char *place = load_string(loader, PATH_SIZE - 1);
	uint32_t below = load_u32_max(loader, MOUNTS_MAX);
	struct mount *mount = loader->error ? NULL : next_at(loader->container->mounts, place, NULL);
	for (; mount && below; below--)
		mount = next_at(loader->container->mounts, place, mount);
	return mount ?: load_fail(loader, -ENOENT, "the bundle has no mount at %s", place);
}

/* All the flags that the bundle gave it are locked, so any others are the guest's. */
static void save_bundle_mount(struct saver *saver, void *object)
{
	struct mount *mount = object;
	bool reconfigured = mount->root->inode->filesystem->reconfigured;
	save_mount_place(saver, mount);
	save_u32(saver, mount->flags & ~mount->locked_flags);
	save_bool(saver, reconfigured);
	if (reconfigured)
		save_string(saver, mount->options);
}

static void *load_bundle_mount(struct loader *loader)
{
	struct mount *mount = load_mount_place(loader);
	unsigned more_flags = load_flags(loader, GUEST_FLAGS);
	const char *options = load_bool(loader) ? load_string(loader, PATH_SIZE - 1) : NULL;
	if (loader->error)
		return NULL;
	mount->flags |= more_flags;
	if (options && image_may_mount(loader))
		load_try(loader, mount_show_options(mount, options));
	return mount_get(mount);
}

SNAPSHOT_KIND(bundle_mount_kind) = {
	.name = "mount of the bundle",
	.type = &mount_type,
	.save = save_bundle_mount,
	.load = load_bundle_mount,
};

static void save_guest_mount(struct saver *saver, void *object)
{
	struct mount *mount = object;
	save_dentry(saver, mount->root);
	save_i32(saver, mount->id);
	save_u32(saver, mount->flags);
	save_u32(saver, mount->locked_flags);
	save_string(saver, mount->source);
	save_string(saver, mount->options);
}

/* What a bind of `dentry` cannot shed: the flags of the bundle's last mount of its whole filesystem. */
static unsigned inherited_flags(const struct mount_table *table, const struct dentry *dentry)
{
	unsigned flags = 0;
	list_for_each(mount, &table->mounts, struct mount, in_table)
		if (!mount->root->parent && mount_is_bundles(mount) && dentry_is_below(dentry, mount->root))
			flags = mount->locked_flags & GUEST_FLAGS;
	return flags;
}

static void *load_guest_mount(struct loader *loader)
{
	struct dentry *root = load_dentry(loader);
	int id = load_i32_in(loader, 1, MOUNT_ID_MAX);
	struct mount_spec spec = {.flags = load_flags(loader, ALL_FLAGS)};
	unsigned locked_flags = load_flags(loader, spec.flags);
	spec.source = load_string(loader, PATH_SIZE - 1);
	spec.options = load_string(loader, PATH_SIZE - 1);
	if (loader->error || !load_check(loader, root->parent || root == root->inode->filesystem->root) ||
	    !load_check(loader, shows_terminal(root) || !(spec.flags & MOUNT_LOCKED)))
		return NULL;
	if (!(spec.flags & MOUNT_LOCKED) && !image_may_mount(loader))
		return load_fail(loader, -EPERM,
		                 "the guest mounted %s, and the bundle gives no CAP_SYS_ADMIN", spec.source);

	locked_flags |= inherited_flags(loader->container->mounts, root);
	spec.flags |= locked_flags;
	struct mount *mount = mount_create(root, &spec);
	if (mount) {
		mount->id = id;
		mount->locked_flags = locked_flags;
	}
	return mount;
}

SNAPSHOT_KIND(guest_mount_kind) = {
	.name = "mount",
	.type = &mount_type,
	.save = save_guest_mount,
	.load = load_guest_mount,
};

void save_mount(struct saver *saver, struct mount *mount)
{
	save_ref(saver, mount && mount_is_bundles(mount) ? &bundle_mount_kind : &guest_mount_kind, mount);
}

struct mount *load_optional_mount(struct loader *loader)
{
	return load_optional_any(loader, &mount_type);
}

/* Each mount comes after the one that it covers. */
static struct mount *next_in_tree(struct mount *mount)
{
	struct mount *next = list_first(&mount->children, struct mount, sibling);
	for (; !next && mount->covered.mount; mount = mount->covered.mount)
		next = list_next(mount, sibling);
	return next;
}

/* A mount that nothing refers to, and that holds nothing of the guest's, need not be in the restoring bundle.
 */
static void include_what_changed(struct saver *saver, struct mount *mount)
{
	struct filesystem *filesystem = mount->root->inode->filesystem;
	if (mount->flags != mount->locked_flags || filesystem->reconfigured)
		save_include(saver, &bundle_mount_kind, mount);
	bool may_differ = !(mount->locked_flags & MOUNT_READ_ONLY) || filesystem->restored;
	if (may_differ && filesystem->ops->snapshot != &plain_filesystem_kind)
		save_include(saver, filesystem->ops->snapshot, filesystem->root);
}

/* The bundle would put it back where it was, so no clone could be as the guest is. */
static void refuse_if_moved(struct saver *saver, struct mount *mount)
{
	auto_free char *place = mount_name_place(&(struct path){mount, mount->root});
	if (!place)
		save_fail(saver, -ENOMEM, "cannot tell where the mount at %s is now", mount->place);
	else if (strcmp(place, mount->place) != 0)
		save_fail(saver, -EBUSY, "the guest has moved the mount at %s to %s", mount->place, place);
}

static void save_mounts(struct saver *saver, void *object)
{
	gofer_fs_doubt_caches(saver->container->gofer);
	save_u32(saver, filesystem_last_minor());
	save_u32(saver, notify_last_cookie);
}

static void *load_mounts(struct loader *loader)
{
	filesystem_set_last_minor(load_u32_max(loader, FILESYSTEM_MINOR_MAX));
	notify_last_cookie = load_u32(loader);
	return loader->container;
}

static void save_tree(struct saver *saver, void *object)
{
	const struct mount_table *table = saver->container->mounts;
	for (struct mount *mount = table->root; mount; mount = next_in_tree(mount)) {
		if (mount_is_bundles(mount)) {
			refuse_if_moved(saver, mount);
			include_what_changed(saver, mount);
		} else {
			save_mount(saver, mount);
			save_path(saver, &mount->covered);
		}
	}
	save_mount(saver, NULL);
	save_i32(saver, table->last_id);
}

static void load_tree(struct loader *loader, void *object)
{
	struct mount_table *table = loader->container->mounts;
	for (struct mount *mount; (mount = load_optional_ref(loader, &guest_mount_kind));) {
		struct path place = load_path(loader);
		int error = load_check(loader, !mount->table) ? mount_put_back(&place, mount) : 0;
		/* Only the console's is locked, which spared it the check for CAP_SYS_ADMIN. */
		if (!error && !loader->error && (mount->flags & MOUNT_LOCKED) && !image_may_mount(loader) &&
		    strcmp(mount->place, CONSOLE_PATH) != 0)
			error = -EPERM;
		if (error)
			load_fail_at(loader, error, "cannot mount again on", &place);
	}
	int last_id = load_i32_in(loader, 1, MOUNT_ID_MAX);
	table->last_id = MAX(table->last_id, last_id);
}

SNAPSHOT_KIND(mounts_part) = {
	.name = "mounts",
	.save = save_mounts,
	.load = load_mounts,
	.save_links = save_tree,
	.load_links = load_tree,
};
