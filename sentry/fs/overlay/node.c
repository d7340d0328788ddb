#include "sentry/fs/overlay/node.h"

#include "base/alloc.h"
#include "sentry/fs/tmp/directory.h"
#include "sentry/system/budget.h"
#include "sentry/vfs/open.h"

/* What every lower path is in. It holds nothing of any container's, and its first reference stays. */
static struct mount beneath = {.ref = {1}, .flags = MOUNT_READ_ONLY};

/* A directory is known by its place, so that a move on the host cannot put one below itself. */
static const void *identity_of(const struct dentry *lower)
{
	return inode_is_directory(lower->inode) ? (const void *)lower : lower->inode;
}

/* The host gives a removed file's number to a new one, which then has the same lower inode. */
static bool is_born_with(const struct overlay_node *node, const struct inode *lower)
{
	struct timespec own = node->upper.inode.attributes.born, its = lower->attributes.born;
	return own.tv_sec == its.tv_sec && own.tv_nsec == its.tv_nsec;
}

bool overlay_node_stands_for(const struct overlay_node *node, const struct dentry *lower)
{
	if (!node->lower || identity_of(node->lower) != identity_of(lower))
		return false;
	return overlay_node_is_loose(node) ||
	       (list_is_linked(&node->linked) && is_born_with(node, lower->inode));
}

static void take_attributes(struct overlay_node *node)
{
	const struct inode *lower = node->lower->inode;
	struct inode *inode = &node->upper.inode;
	uint64_t number = inode->attributes.number;
	inode->attributes = lower->attributes;
	inode->attributes.number = number;
	/* What is mounted below the lower root keeps its device, since its numbers are its own. */
	if (lower->attributes.device == lower->filesystem->device)
		inode->attributes.device = inode->filesystem->device;
}

void overlay_node_follow(struct overlay_node *node, struct overlay_node *parent, struct dentry *lower)
{
	if (node->lower != lower || node->parent != parent) {
		auto_dentry struct dentry *old_lower = node->lower;
		auto_inode struct inode *old_parent = &node->parent->upper.inode;
		node->lower = dentry_get(lower);
		node->parent = overlay_node_of(inode_get(&parent->upper.inode));
	}
	take_attributes(node);
}

static struct overlay_node *create(struct overlay_fs *fs, struct overlay_node *parent, struct dentry *lower,
                                   uint64_t number)
{
	struct overlay_node *node = alloc_new(struct overlay_node);
	if (!node)
		return NULL;
	struct inode *inode = &node->upper.inode;
	inode_init(inode, &overlay_inode_ops, &fs->layer.filesystem, lower->inode->attributes.mode);
	inode->flags = INODE_CACHES_MISSING | INODE_NEEDS_PIN;
	inode->attributes.number = number;
	node->lower = dentry_get(lower);
	node->data = DATA_LOWER;
	node->has_lower_xattrs = true;
	take_attributes(node);
	if (parent)
		node->parent = overlay_node_of(inode_get(&parent->upper.inode));
	else
		tmp_node_count(&node->upper);
	return node;
}

struct overlay_node *overlay_node_obtain(struct overlay_fs *fs, struct overlay_node *parent,
                                         struct dentry *lower)
{
	uint64_t hash = hash_number((uintptr_t)identity_of(lower), 0);
	uint64_t number = lower->inode->attributes.number;
	hash_for_each(known, &fs->nodes, hash, struct overlay_node, by_lower) {
		if (overlay_node_stands_for(known, lower)) {
			if (overlay_node_is_loose(known))
				overlay_node_follow(known, parent, lower);
			return overlay_node_of(inode_get(&known->upper.inode));
		}
		if (known->upper.inode.attributes.number == number)
			number = filesystem_next_number(&fs->layer.filesystem);
	}
	struct overlay_node *node = create(fs, parent, lower, number);
	if (node)
		hash_insert(&fs->nodes, &node->by_lower, hash);
	return node;
}

int overlay_node_set_lower(struct overlay_node *node, struct dentry *lower)
{
	struct overlay_fs *fs = overlay_fs_of(node);
	uint64_t hash = hash_number((uintptr_t)identity_of(lower), 0);
	hash_for_each(known, &fs->nodes, hash, struct overlay_node, by_lower)
		if (inode_is_directory(lower->inode) && known->lower == lower)
			return -EBUSY;
	node->lower = dentry_get(lower);
	hash_insert(&fs->nodes, &node->by_lower, hash);
	return 0;
}

static uint64_t name_hash(const char *name)
{
	return hash_bytes(name, strlen(name), 0);
}

struct whiteout *overlay_find_whiteout(const struct overlay_node *directory, const char *name)
{
	if (!directory->whiteouts.count)
		return NULL;
	hash_for_each(whiteout, &directory->whiteouts, name_hash(name), struct whiteout, by_name)
		if (!strcmp(whiteout->name, name))
			return whiteout;
	return NULL;
}

static void clear_whiteouts(struct overlay_node *node)
{
	for (struct hash_link *link = hash_walk(&node->whiteouts, NULL), *next; link; link = next) {
		struct whiteout *whiteout = hash_item(link, struct whiteout, by_name);
		next = hash_walk(&node->whiteouts, link);
		quota_count(&overlay_fs_of(node)->layer, -quota_cost_of_name(whiteout->name));
		alloc_free(whiteout);
	}
	hash_clear(&node->whiteouts);
}

static bool is_covered(struct overlay_node *directory, const char *name)
{
	return tmp_directory_find(&directory->upper.inode, name) || overlay_find_whiteout(directory, name);
}

struct whiteout *overlay_add_whiteout(struct overlay_node *directory, const char *name)
{
	size_t size = strlen(name) + 1;
	struct whiteout *whiteout = alloc_zeroed(1, sizeof(*whiteout) + size);
	if (!whiteout)
		return NULL;
	memcpy(whiteout->name, name, size);
	quota_count(&overlay_fs_of(directory)->layer, quota_cost_of_name(name));
	hash_insert(&directory->whiteouts, &whiteout->by_name, name_hash(name));
	return whiteout;
}

void overlay_remove_whiteout(struct overlay_node *directory, struct whiteout *whiteout)
{
	hash_remove(&directory->whiteouts, &whiteout->by_name);
	quota_count(&overlay_fs_of(directory)->layer, -quota_cost_of_name(whiteout->name));
	alloc_free(whiteout);
}

/* Moves a lower name into the layer. */
static int cover(struct overlay_node *directory, const char *name, struct overlay_node *node)
{
	if (!budget_has_memory(BUDGET_LASTING, 0))
		return -ENOSPC;
	struct whiteout *whiteout = overlay_add_whiteout(directory, name);
	if (!whiteout)
		return -ENOMEM;
	int result = tmp_directory_adopt(&(struct entry){&directory->upper.inode, name, &node->upper.inode});
	if (result < 0) {
		overlay_remove_whiteout(directory, whiteout);
		return result;
	}
	whiteout->serial = directory->upper.directory.last_serial;
	return 0;
}

/* Its parent is anchored. If the host has given its name to another file, it lives on like a removed one. */
static int anchor_one(struct overlay_node *node)
{
	struct inode *inode = &node->upper.inode;
	bool has_more_names = !inode_is_directory(inode) && inode->attributes.links > 1;
	bool has_name = !node->lower->deleted && !is_covered(node->parent, node->lower->name);
	int result = has_name ? cover(node->parent, node->lower->name, node) : 0;
	if (result < 0)
		return result;
	if (has_more_names)
		list_append(&overlay_fs_of(node)->linked, &overlay_node_of(inode_get(inode))->linked);
	else if (!has_name)
		inode->attributes.links = 0;
	tmp_node_count(&node->upper);
	inode_put(&take(node->parent)->upper.inode);
	return 0;
}

/* Does nothing to a node that is anchored. It may overdraw the quota, so that a full layer can be emptied. */
static int overlay_node_anchor(struct overlay_node *node)
{
	int result = 0;
	while (result == 0 && overlay_node_is_loose(node)) {
		struct overlay_node *highest = node;
		while (overlay_node_is_loose(highest->parent))
			highest = highest->parent;
		result = anchor_one(highest);
	}
	return result;
}

int overlay_node_prepare_change(struct overlay_node *node)
{
	if (overlay_node_is_loose(node) && !quota_admits(&overlay_fs_of(node)->layer, QUOTA_NODE_BYTES))
		return -ENOSPC;
	return overlay_node_anchor(node);
}

int overlay_adopt(const struct entry *entry)
{
	struct overlay_node *directory = overlay_node_of(entry->directory);
	int result = overlay_node_anchor(directory);
	if (result < 0 || !entry->inode)
		return result;
	struct overlay_node *node = overlay_node_of(entry->inode);
	result = overlay_node_anchor(node);
	if (result < 0 || is_covered(directory, entry->name))
		return result;
	return cover(directory, entry->name, node);
}

static void unlist(struct overlay_node *node)
{
	list_remove(&node->linked);
	inode_put(&node->upper.inode);
}

void overlay_node_note_unlinked(struct overlay_node *node)
{
	if (list_is_linked(&node->linked) && !node->upper.inode.attributes.links)
		unlist(node);
}

/* A chain of loose parents is as long as the lower tree is deep, so it is given up in a loop. */
static void put_parents(struct overlay_node *node)
{
	while (node) {
		struct inode *inode = &node->upper.inode;
		struct overlay_node *next = NULL;
		if (inode->ref.count == 1 && overlay_node_is_loose(node)) {
			next = take(node->parent);
			tmp_node_count(&node->upper); /* as it will be released like an anchored one */
		}
		inode_put(inode);
		node = next;
	}
}

void overlay_node_release(struct inode *inode)
{
	struct overlay_node *node = overlay_node_of(inode);
	struct overlay_fs *fs = overlay_fs_of(node);
	if (node == fs->root) {
		fs->root = NULL;
		list_for_each(file, &fs->linked, struct overlay_node, linked)
			unlist(file);
	}
	if (node->lower)
		hash_remove(&fs->nodes, &node->by_lower);
	dentry_put(node->lower);
	clear_whiteouts(node);
	struct overlay_node *parent = node->parent;
	if (parent)
		alloc_free(node);
	else
		tmp_inode_ops.release(inode);
	put_parents(parent);
}

struct path overlay_lower_path(const struct overlay_node *node)
{
	return (struct path){&beneath, node->lower};
}

int overlay_open_lower(struct overlay_node *node, struct file **out)
{
	struct path place = overlay_lower_path(node);
	auto_path struct path path = path_get(&place);
	auto_file struct file *file = NULL;
	int result = vfs_open_path(NULL, &path, O_RDONLY, &file);
	if (result < 0)
		return overlay_lower_result(node, result);
	if (!overlay_node_is_loose(node) && !is_born_with(node, file_inode(file)))
		return -ENOENT;
	*out = take(file);
	return 0;
}

int overlay_lower_result(const struct overlay_node *node, int result)
{
	return result == -ESTALE && !overlay_node_is_loose(node) ? -ENOENT : result;
}
