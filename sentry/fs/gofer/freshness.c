#include "sentry/fs/gofer/freshness.h"

#include "sentry/fs/gofer/watch.h"

/* On a volume, attributes serve only the call whose walk fetched or confirmed them. */
#define SHARED_LIFETIME (20 * NS_PER_US)

static void enter_walk(struct gofer_fs *fs, const struct lookup *lookup)
{
	if (fs->walk == lookup->walk)
		return;
	fs->walk = lookup->walk;
	fs->walk_time = sched_now();
	if (fs->shared)
		watch_read_reports(fs->gofer);
}

void freshness_note_walk(struct gofer_fs *fs, const struct lookup *lookup, int64_t asked_at)
{
	enter_walk(fs, lookup);
	fs->walk_time = asked_at;
}

bool freshness_outlasts_walk(const struct gofer_node *directory)
{
	return !node_fs(directory)->shared || directory->watch;
}

/* A change to a file is reported only in the directory through which it was made. */
static bool confirm_by_watch(struct gofer_node *directory, struct dentry *dentry)
{
	struct gofer_node *node = node_of(dentry->inode);
	int64_t stamp = (int64_t)dentry->stamp;
	if (!watch_saw_no_change(directory, dentry->name, stamp))
		return false;
	if (!node)
		return true;
	bool is_directory = inode_is_directory(&node->inode);
	if (!is_directory && node->inode.attributes.links != 1)
		return false;
	if (node->checked_at && (!is_directory || watch_saw_no_change(node, NULL, stamp)))
		node->checked_at = node_fs(node)->walk_time;
	return true;
}

bool gofer_is_fresh(struct dentry *dentry, const struct lookup *lookup)
{
	struct gofer_node *node = node_of(dentry->inode), *directory = node_of(dentry->parent->inode);
	struct gofer_fs *fs = node_fs(directory);
	if (node && node->misplaced)
		return false;
	/* It was last seen under another of its names, which is gone. */
	if (node && !node->parent)
		node_place(node, directory, dentry->name);
	enter_walk(fs, lookup);
	int64_t age = fs->walk_time - (int64_t)dentry->stamp;
	if (age <= 0)
		return true;
	return age < CACHED_LIFETIME && (!fs->shared || confirm_by_watch(directory, dentry));
}

bool node_attributes_are_fresh(const struct gofer_node *node)
{
	int64_t lifetime = node_fs(node)->shared ? SHARED_LIFETIME : CACHED_LIFETIME;
	return !node->written && node->checked_at && sched_now() - node->checked_at < lifetime;
}
