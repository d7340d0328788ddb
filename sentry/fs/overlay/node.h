/*
 * The insides of the overlay. The layer is a tmpfs, whose nodes may each stand for a lower file as well.
 *
 * A node that nothing has changed is loose: it is a cache of its lower file, and lives while a dentry holds
 * it. Before its first change it is anchored. That gives it, and each directory above it, an entry in the
 * layer and a whiteout for its lower name. From then on tmpfs's own code makes, moves and removes its names,
 * and it is the same inode throughout. Its bytes and extended attributes follow only when a change needs
 * them.
 *
 * Nothing here waits unless it says so.
 */
#pragma once

#include "sentry/fs/overlay/overlay.h"
#include "sentry/fs/tmp/quota.h"

/* Above the numbers of host filesystems, and low enough for a language whose numbers are doubles. */
#define FIRST_UPPER_NUMBER (UINT64_C(1) << 52)

struct overlay_fs {
	struct tmp_fs layer;
	struct quota own_quota;
	struct filesystem *lower;
	struct overlay_node *root;
	struct hash nodes;  /* those with a lower file, without references */
	struct list linked; /* references to the anchored files that further lower names may lead to */
	int64_t settled_at;
};

/* Hides a lower name, whether or not the layer has an entry of that name. */
struct whiteout {
	struct hash_link by_name;
	uint64_t serial; /* of the entry that came with it */
	int64_t removed_at;
	char name[];
};

struct overlay_node {
	struct tmp_node upper;
	struct dentry *lower;        /* NULL if it was made in the layer */
	struct overlay_node *parent; /* of a loose node: a reference to where it was last seen */
	struct hash_link by_lower;
	struct list_link linked;
	struct hash whiteouts;
	int64_t placed_at; /* for overlay_changed_at: a change that its times may not show */
	enum { DATA_UPPER, DATA_LOWER, DATA_COPYING } data;
	bool has_lower_xattrs;
	bool is_mapped_shared; /* its lower file has been */
};

extern const struct inode_ops overlay_inode_ops;

static inline struct overlay_node *overlay_node_of(struct inode *inode)
{
	return container_of(inode, struct overlay_node, upper.inode);
}

static inline struct overlay_fs *overlay_fs_of(const struct overlay_node *node)
{
	return container_of(tmp_fs_of(&node->upper.inode), struct overlay_fs, layer);
}

static inline bool overlay_node_is_loose(const struct overlay_node *node)
{
	return node->parent != NULL;
}

/* A reference to the node for a lower name in `parent`, or for the lower root without one. Or NULL. */
must_check struct overlay_node *overlay_node_obtain(struct overlay_fs *fs, struct overlay_node *parent,
                                                    struct dentry *lower);
void overlay_node_release(struct inode *inode);

/* Whether `lower` leads to the file that the node stands for. */
bool overlay_node_stands_for(const struct overlay_node *node, const struct dentry *lower);

/* Records where a loose node was seen, and takes its lower file's attributes. */
void overlay_node_follow(struct overlay_node *node, struct overlay_node *parent, struct dentry *lower);

/* The same within the quota, for a change that is no removal. */
must_check int overlay_node_prepare_change(struct overlay_node *node);

/* Anchors both nodes, and gives the name an entry in the layer if it has none. */
must_check int overlay_adopt(const struct entry *entry);

/* For a node that has lost a name. */
void overlay_node_note_unlinked(struct overlay_node *node);

struct whiteout *overlay_find_whiteout(const struct overlay_node *directory, const char *name);

/* For a name that has none. NULL without memory. */
must_check struct whiteout *overlay_add_whiteout(struct overlay_node *directory, const char *name);
void overlay_remove_whiteout(struct overlay_node *directory, struct whiteout *whiteout);

/* For a restore: has a node of the layer stand for `lower`. -EBUSY for a directory that has a node. */
must_check int overlay_node_set_lower(struct overlay_node *node, struct dentry *lower);

/* The lower name as a path, without references, and its file opened for reading. The second can wait. */
struct path overlay_lower_path(const struct overlay_node *node);
must_check int overlay_open_lower(struct overlay_node *node, struct file **out);

/* -ESTALE has the VFS look a name up again, which cannot help once the layer holds that name. */
int overlay_lower_result(const struct overlay_node *node, int result);
