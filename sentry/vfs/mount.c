#include "sentry/vfs/mount.h"

#include "base/alloc.h"
#include "sentry/vfs/notify.h"
#include "sentry/vfs/path.h"

enum { PLACE_SIZE_MAX = 1 << 20 };

DEFINE_CLEANUP(mount, struct mount, mount_put)
#define auto_mount __attribute__((cleanup(mount_cleanup)))

static uint64_t place_hash(const struct path *place)
{
	return hash_number((uintptr_t)place->dentry, (uintptr_t)place->mount);
}

struct mount *mount_create(struct dentry *root, const struct mount_spec *spec)
{
	auto_mount struct mount *mount = root ? alloc_new(struct mount) : NULL;
	if (!mount)
		return NULL;
	struct filesystem *filesystem = root->inode->filesystem;
	ref_init(&mount->ref);
	mount->root = dentry_get(root);
	filesystem->mounts++;
	mount->flags = spec->flags;
	mount->locked_flags = spec->flags & MOUNT_LOCKED ? spec->flags : 0;
	mount->source = alloc_string(spec->source ? spec->source : filesystem->ops->type);
	mount->options = alloc_string(spec->options ? spec->options : "");
	return mount->source && mount->options ? take(mount) : NULL;
}

void mount_put(struct mount *mount)
{
	if (!mount || !ref_put(&mount->ref))
		return;
	/* Cached names hold the filesystem that holds them, so its last mount has to drop them. */
	struct filesystem *filesystem = mount->root->inode->filesystem;
	if (--filesystem->mounts == 0) {
		notify_unmount(filesystem);
		dentry_cache_clear(filesystem);
	}
	dentry_put(mount->root);
	alloc_free(mount->source);
	alloc_free(mount->options);
	alloc_free(mount->place);
	alloc_free(mount);
}

/* One that comes from a snapshot may bring its id. */
static void table_add(struct mount_table *table, struct mount *mount)
{
	struct mount *later = mount->id ? mount_table_next(table, mount->id) : NULL;
	mount->table = table;
	mount->id = mount->id ?: table->last_id + 1;
	table->last_id = MAX(table->last_id, mount->id);
	list_insert(&table->mounts, later ? &later->in_table : NULL, &mount_get(mount)->in_table);
}

static void cover(struct mount *mount, const struct path *place)
{
	mount->covered = path_get(place);
	place->dentry->mounts++;
	hash_insert(&place->mount->table->by_place, &mount->by_place, place_hash(place));
	list_append(&place->mount->children, &mount->sibling);
}

static void uncover(struct mount *mount)
{
	hash_remove(&mount->table->by_place, &mount->by_place);
	list_remove(&mount->sibling);
	mount->covered.dentry->mounts--;
	path_put(&mount->covered);
}

static void table_remove(struct mount *mount)
{
	if (mount->covered.mount)
		uncover(mount);
	mount->table = NULL;
	list_remove(&mount->in_table);
	mount_put(mount);
}

static void table_remove_tree(struct mount *top)
{
	for (struct mount *at = top, *next; at; at = next) {
		next = list_first(&at->children, struct mount, sibling);
		if (next)
			continue;
		next = at == top ? NULL : at->covered.mount;
		table_remove(at);
	}
}

int mount_table_create(struct inode *root, const struct mount_spec *spec, struct mount_table **out)
{
	auto_dentry struct dentry *dentry = dentry_for_root(root);
	auto_mount struct mount *mount = mount_create(dentry, spec);
	struct mount_table *table =
		mount && (mount->place = alloc_string("/")) ? alloc_new(struct mount_table) : NULL;
	if (!table)
		return -ENOMEM;
	table->root = mount;
	table_add(table, mount);
	*out = table;
	return 0;
}

struct path mount_table_root(const struct mount_table *table)
{
	return (struct path){table->root, table->root->root};
}

struct mount *mount_table_next(const struct mount_table *table, int after)
{
	list_for_each(mount, &table->mounts, struct mount, in_table)
		if (mount->id > after)
			return mount;
	return NULL;
}

struct mount *mount_covering(const struct path *place)
{
	if (!place->dentry->mounts || !place->mount->table)
		return NULL;
	hash_for_each(mount, &place->mount->table->by_place, place_hash(place), struct mount, by_place)
		if (path_equals(&mount->covered, place))
			return mount;
	return NULL;
}

void mount_cross(struct path *place)
{
	for (struct mount *above; (above = mount_covering(place));)
		*place = (struct path){above, above->root};
}

/* Moves *place to the top of what is mounted there, and checks that `mount` can cover it. */
static int find_place(struct path *place, const struct mount *mount)
{
	if (!place->mount->table)
		return -EINVAL;
	mount_cross(place);
	if (place->dentry->deleted)
		return -ENOENT;
	return inode_is_directory(path_inode(place)) == inode_is_directory(mount->root->inode) ? 0 : -ENOTDIR;
}

char *mount_name_place(const struct path *place)
{
	struct path root = mount_table_root(place->mount->table);
	auto_buf struct buf name = buf_growing(PLACE_SIZE_MAX);
	path_put_name(place, &root, &name);
	const char *text = buf_text(&name);
	return name.error ? NULL : alloc_string(text);
}

static int graft(const struct path *target, struct mount *mount)
{
	struct path place = *target;
	int error = mount ? find_place(&place, mount) : -ENOMEM;
	if (error)
		return error;
	struct mount_table *table = place.mount->table;
	if (table->mounts.count >= MOUNTS_MAX || (!mount->id && table->last_id == MOUNT_ID_MAX))
		return -ENOSPC;
	if ((mount->flags & MOUNT_LOCKED) && !(mount->place = mount_name_place(&place)))
		return -ENOMEM;
	cover(mount, &place);
	table_add(table, mount);
	return 0;
}

int mount_attach(const struct path *target, struct inode *root, const struct mount_spec *spec)
{
	auto_dentry struct dentry *dentry = dentry_for_root(root);
	auto_mount struct mount *mount = mount_create(dentry, spec);
	return graft(target, mount);
}

int mount_put_back(const struct path *target, struct mount *mount)
{
	const struct mount_table *table = target->mount->table;
	const struct mount *rival = table ? mount_table_next(table, mount->id - 1) : NULL;
	if (rival && rival->id == mount->id)
		mount->id = 0;
	return graft(target, mount);
}

/* A copy can be unmounted, but must not be a way round the flags that the runtime set. */
static struct mount *mount_copy(const struct mount *original, struct dentry *root, unsigned more_flags)
{
	struct mount_spec spec = {original->source, original->options,
	                          (original->flags & ~(unsigned)MOUNT_LOCKED) | more_flags};
	struct mount *copy = mount_create(root, &spec);
	if (copy)
		copy->locked_flags |= original->locked_flags & ~(unsigned)MOUNT_LOCKED;
	return copy;
}

/*
 * Mirrors the mounts below `original` under `top`, its copy, depth first. They are all older than `top`,
 * which tells them from the copies when a tree is bound inside itself.
 */
static int copy_mounts_below(struct mount *original, struct mount *top, unsigned more_flags)
{
	struct mount *copy = top;
	struct mount *child = list_first(&original->children, struct mount, sibling);
	while (child || copy != top) {
		if (!child) {
			child = list_next(original, sibling);
			original = original->covered.mount;
			copy = copy->covered.mount;
		} else if (child->id >= top->id || !dentry_is_below(child->covered.dentry, copy->root)) {
			child = list_next(child, sibling);
		} else {
			auto_mount struct mount *made = mount_copy(child, child->root, more_flags);
			int error = graft(&(struct path){copy, child->covered.dentry}, made);
			if (error)
				return error;
			original = child;
			copy = made;
			child = list_first(&original->children, struct mount, sibling);
		}
	}
	return 0;
}

int mount_bind(const struct path *target, const struct path *source, unsigned more_flags, bool recursive)
{
	if (!source->mount->table)
		return -EINVAL;
	auto_mount struct mount *mount = mount_copy(source->mount, source->dentry, more_flags);
	int error = graft(target, mount);
	if (error || !recursive)
		return error;
	error = copy_mounts_below(source->mount, mount, more_flags);
	if (error)
		table_remove_tree(mount);
	return error;
}

static bool may_leave_place(const struct mount *mount)
{
	return mount->covered.mount && !(mount->flags & MOUNT_LOCKED);
}

int mount_move(const struct path *target, struct mount *mount)
{
	struct path place = *target;
	int error = may_leave_place(mount) ? find_place(&place, mount) : -EINVAL;
	if (error)
		return error == -ENOTDIR ? -EINVAL : error;
	for (const struct mount *above = place.mount; above; above = above->covered.mount)
		if (above == mount)
			return -ELOOP;
	uncover(mount);
	cover(mount, &place);
	return 0;
}

int mount_set_flags(struct mount *mount, unsigned flags)
{
	flags |= mount->flags & MOUNT_LOCKED;
	if (!mount->table)
		return -EINVAL;
	if (mount->locked_flags & ~flags)
		return -EPERM;
	if ((flags & MOUNT_READ_ONLY) && mount->writers)
		return -EBUSY;
	mount->flags = flags;
	return 0;
}

int mount_set_options(struct mount *mount, const char *options)
{
	struct filesystem *filesystem = mount->root->inode->filesystem;
	if (strcmp(options, mount->options) == 0)
		return 0;
	if (!filesystem->ops->reconfigure)
		return -EINVAL;
	int error = filesystem->ops->reconfigure(filesystem, options);
	if (error)
		return error;
	filesystem->reconfigured = true;
	return mount_show_options(mount, options);
}

int mount_show_options(struct mount *mount, const char *options)
{
	char *copy = alloc_string(options);
	if (!copy)
		return -ENOMEM;
	alloc_free(mount->options);
	mount->options = copy;
	return 0;
}

int mount_detach(struct mount *mount, bool lazy)
{
	enum { HELD_BY_TABLE_AND_CALLER = 2 };
	if (!may_leave_place(mount))
		return -EINVAL;
	if (!lazy && mount->ref.count > HELD_BY_TABLE_AND_CALLER)
		return -EBUSY;
	table_remove_tree(mount);
	return 0;
}
