#include "sentry/fs/overlay/node_snapshot.h"

#include <unistd.h>

#include "base/alloc.h"
#include "sentry/fs/overlay/lower_snapshot.h"
#include "sentry/fs/tmp/directory.h"
#include "sentry/fs/tmp/tree_snapshot.h"
#include "sentry/fs/tmp/xattr.h"
#include "sentry/system/budget.h"
#include "sentry/vfs/acl.h"
#include "sentry/vfs/filesystem_snapshot.h"
#include "sentry/vfs/image_rights.h"
#include "sentry/vfs/inode_snapshot.h"
#include "sentry/vfs/name_chain.h"

enum { LINE_SIZE_MAX = 64 << 20 };

/* A directory that has left the tree shows no names any more. */
static void save_anchored(struct saver *saver, struct tmp_node *upper)
{
	struct overlay_node *node = overlay_node_of(&upper->inode);
	bool is_directory = inode_is_directory(&upper->inode);
	if (!is_directory)
		save_check_lower(saver, node);
	save_i64(saver, node->placed_at);
	save_bool(saver, node->data != DATA_UPPER);
	save_bool(saver, node->has_lower_xattrs);
	save_bool(saver, list_is_linked(&node->linked));
	save_lower(saver, is_directory && !tmp_saved_index(upper) ? NULL : node->lower,
	           !is_directory && node->data != DATA_UPPER);
}

/* An image can give a node any name, so the way to its lower file is what counts. */
static bool check_reach(struct loader *loader, const struct overlay_fs *fs, const struct dentry *lower)
{
	if (!image_may_reach(loader, fs->layer.filesystem.root, lower))
		load_fail(loader, -EACCES, "the bundle's user cannot reach the original of %s", lower->name);
	return !loader->error;
}

static void attach_lower(struct loader *loader, struct overlay_node *node, struct dentry *lower)
{
	if (!load_check(loader, lower->parent) || !check_reach(loader, overlay_fs_of(node), lower))
		return;
	if (overlay_node_set_lower(node, lower) < 0)
		load_fail(loader, -EBUSY, "the guest moved the folder %s, which holds a mount of the bundle",
		          lower->name);
	else
		overlay_fs_of(node)->layer.quota->excused += QUOTA_NODE_BYTES;
}

/* What the guest cannot have set follows the lower file, which may be a copy of the one that was saved. */
static void follow_lower(const struct loader *loader, struct overlay_node *node)
{
	struct attributes *own = &node->upper.inode.attributes;
	const struct inode *lower = node->lower->inode;
	own->born = lower->attributes.born;
	if (node->lower->deleted)
		return;
	if (own->number < FIRST_UPPER_NUMBER)
		own->number = lower->attributes.number;
	if (lower->attributes.device != lower->filesystem->device)
		own->device = lower->attributes.device;
	if (node->data != DATA_UPPER)
		own->blocks = lower->attributes.blocks;
	own->block_size = lower->attributes.block_size;
	if (!image_may_own(loader, lower->attributes.uid)) {
		own->mode = lower->attributes.mode;
		own->uid = lower->attributes.uid;
		own->gid = lower->attributes.gid;
	}
	/* Bytes of the image's must not run with the set-id bits or the capabilities of the host's file. */
	if (node->data == DATA_UPPER) {
		image_curb_set_id(loader, own);
		node->has_lower_xattrs &= image_may_access(loader, node->lower->inode, W_OK);
	}
}

/* One that boot has made keeps the lower file that it has. */
static bool load_anchored(struct loader *loader, struct tmp_node *upper, const struct attributes *saved)
{
	struct inode *inode = &upper->inode;
	struct overlay_node *node = overlay_node_of(inode);
	node->placed_at = load_i64(loader);
	bool shows_lower = load_bool(loader), has_lower_xattrs = load_bool(loader),
	     linked = load_bool(loader);
	auto_dentry struct dentry *lower = load_lower(loader, overlay_fs_of(node), inode_type(inode));
	if (lower && !node->lower)
		attach_lower(loader, node, lower);
	if (!node->lower)
		return false;
	bool has_bytes = inode_type(inode) == S_IFREG || inode_type(inode) == S_IFLNK;
	node->data = shows_lower || !has_bytes ? DATA_LOWER : DATA_UPPER;
	node->has_lower_xattrs = has_lower_xattrs;
	follow_lower(loader, node);
	if (linked && !list_is_linked(&node->linked) && !inode_is_directory(inode) &&
	    node != overlay_fs_of(node)->root)
		list_append(&overlay_fs_of(node)->linked, &overlay_node_of(inode_get(inode))->linked);
	return true;
}

/* Like its mode, the lists of another's file follow the lower one. Can wait. */
static void follow_lower_acls(struct loader *loader, struct tmp_node *upper)
{
	static const char *const names[] = {XATTR_ACCESS_ACL, XATTR_DEFAULT_ACL};
	const struct overlay_node *node = overlay_node_of(&upper->inode);
	struct inode *lower = node->lower->inode;
	if (node->lower->deleted || image_may_own(loader, lower->attributes.uid))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		auto_buf struct buf list = {0};
		int error = node->has_lower_xattrs ? 0 : acl_fetch(lower, names[i], &list);
		load_try(loader, error ?: tmp_set_xattr(&upper->inode, names[i], list.data, list.size, 0));
	}
}

static void save_whiteouts(struct saver *saver, struct tmp_node *directory)
{
	const struct hash *whiteouts = &overlay_node_of(&directory->inode)->whiteouts;
	save_count(saver, whiteouts->count);
	for (struct hash_link *link = hash_walk(whiteouts, NULL); link; link = hash_walk(whiteouts, link)) {
		const struct whiteout *whiteout = hash_item(link, struct whiteout, by_name);
		save_string(saver, whiteout->name);
		save_u64(saver, whiteout->serial);
		save_i64(saver, whiteout->removed_at);
	}
}

/* The guest may have removed a name on which the restoring bundle mounts. */
static void load_whiteouts(struct loader *loader, struct tmp_node *upper, struct dentry *place)
{
	struct overlay_node *directory = overlay_node_of(&upper->inode);
	load_each(loader, SIZE_MAX) {
		const char *name = load_string(loader, NAME_LENGTH_MAX);
		struct dentry *kept = place ? dentry_find(place, name) : NULL;
		if (!load_check(loader, name_is_valid(name)) ||
		    !load_try(loader, budget_has_memory(BUDGET_LASTING, 0) ? 0 : -ENOMEM) ||
		    (kept &&
		     !load_try(loader, overlay_adopt(&(struct entry){&upper->inode, name, kept->inode}))))
			return;
		struct whiteout *whiteout =
			overlay_find_whiteout(directory, name) ?: overlay_add_whiteout(directory, name);
		if (!load_allocated(loader, whiteout))
			return;
		overlay_fs_of(directory)->layer.quota->excused += quota_cost_of_name(name);
		whiteout->serial = load_u64(loader);
		whiteout->removed_at = load_i64(loader);
	}
}

static void drop_name(const struct entry *entry)
{
	struct overlay_node *directory = overlay_node_of(entry->directory);
	struct whiteout *whiteout = overlay_find_whiteout(directory, entry->name);
	if (whiteout)
		overlay_remove_whiteout(directory, whiteout);
}

const struct tmp_extension overlay_extension = {
	.numbers_from = FIRST_UPPER_NUMBER,
	.save_node = save_anchored,
	.load_node = load_anchored,
	.finish_node = follow_lower_acls,
	.save_directory = save_whiteouts,
	.load_directory = load_whiteouts,
	.keep_name = overlay_adopt,
	.drop_name = drop_name,
};

/* A changed file may have no entry left, while further lower names still lead to it. */
static void save_overlay(struct saver *saver, void *root)
{
	struct overlay_fs *fs = overlay_fs_of(overlay_node_of(((struct dentry *)root)->inode));
	auto_free struct tmp_node **linked = alloc_array(struct tmp_node *, fs->linked.count + 1);
	if (!linked) {
		save_fail(saver, -ENOMEM, "cannot list the links of an overlay");
		return;
	}
	size_t count = 0;
	list_for_each(node, &fs->linked, struct overlay_node, linked)
		linked[count++] = &node->upper;
	save_filesystem_origin(saver, root);
	save_i64(saver, fs->settled_at);
	tmp_save_tree(saver, root, linked);
}

static void *load_overlay(struct loader *loader)
{
	struct dentry *root = load_filesystem_origin(loader, "overlay");
	int64_t settled_at = load_i64(loader);
	if (loader->error)
		return root;
	struct overlay_fs *fs = overlay_fs_of(overlay_node_of(root->inode));

	/* The mount points that this boot made are no more a change than those of the first. */
	list_for_each(place, &fs->layer.filesystem.names_by_age, struct dentry, by_age)
		if (place->inode && overlay_node_of(place->inode)->placed_at)
			overlay_node_of(place->inode)->placed_at = settled_at;
	fs->settled_at = settled_at;
	tmp_load_tree(loader, root);
	return root;
}

SNAPSHOT_KIND(overlay_kind) = {
	.name = "overlay",
	.type = &filesystem_type,
	.save = save_overlay,
	.load = load_overlay,
};

/* The host decides how many loose directories lie above it. */
static void include_parents(struct saver *saver, const struct overlay_node *node)
{
	auto_buf struct buf line = buf_growing(LINE_SIZE_MAX);
	for (struct overlay_node *at = node->parent;
	     at && !save_has(saver, &overlay_node_kind, &at->upper.inode); at = at->parent)
		buf_put(&line, &at, sizeof(struct overlay_node *));
	if (line.error)
		save_fail(saver, line.error, "cannot trace the path of %s", node->lower->name);
	struct overlay_node **parents = (void *)line.data;
	for (size_t i = line.size / sizeof(struct overlay_node *); i > 0; i--)
		save_include(saver, &overlay_node_kind, &parents[i - 1]->upper.inode);
}

static void save_node(struct saver *saver, void *inode)
{
	struct overlay_node *node = overlay_node_of(inode);
	save_bool(saver, overlay_node_is_loose(node));
	if (!overlay_node_is_loose(node)) {
		tmp_save_inode(saver, inode);
		return;
	}
	include_parents(saver, node);
	save_inode(saver, &node->parent->upper.inode);
	save_u32(saver, inode_type(inode));
	auto_dentry struct dentry *lower = dentry_get(node->lower);
	save_lower(saver, lower, true);
}

static void *load_node(struct loader *loader)
{
	if (!load_bool(loader))
		return tmp_load_inode(loader);
	struct inode *above = load_inode(loader);
	uint32_t type = load_flags(loader, S_IFMT);
	if (loader->error || !load_check(loader, overlay_owns(above) && inode_is_directory(above)))
		return NULL;
	struct overlay_node *parent = overlay_node_of(above);
	auto_dentry struct dentry *lower = load_lower(loader, overlay_fs_of(parent), type);
	bool is_its_child = lower && (lower->deleted || (lower->parent && lower->parent == parent->lower));
	if (!load_check(loader, is_its_child) || !lower || !check_reach(loader, overlay_fs_of(parent), lower))
		return NULL;
	struct overlay_node *node = overlay_node_obtain(overlay_fs_of(parent), parent, lower);
	return node ? &node->upper.inode : NULL;
}

SNAPSHOT_KIND(overlay_node_kind) = {
	.name = "overlay node",
	.type = &inode_snapshot_type,
	.save = save_node,
	.load = load_node,
};
