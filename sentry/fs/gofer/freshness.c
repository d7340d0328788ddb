#include "sentry/fs/gofer/freshness.h"

#include "sentry/fs/gofer/watch.h"

#define CACHED_LIFETIME NS_PER_SECOND

/* On a volume, attributes serve only the call whose walk fetched or confirmed them. */
#define SHARED_LIFETIME (20 * NS_PER_US)

bool freshness_is_recent(const struct gofer_fs *fs, int64_t time, int64_t now)
{
	return now - time < CACHED_LIFETIME && time >= fs->gofer->doubted_at;
}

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

void freshness_note_placed(struct gofer_node *node, struct gofer_node *directory, int64_t asked_at,
                           uint64_t reports)
{
	struct gofer_fs *fs = node_fs(node);
	if (!fs->shared) {
		node->placed_at = asked_at;
	} else if (watch_is_running_since(directory, asked_at)) {
		watch_read_reports(fs->gofer);
		node->placed_at = watch_name_reports(directory) == reports ? sched_now() : 0;
	}
}

static bool confirm_by_watch(struct gofer_node *directory, struct dentry *dentry, const struct lookup *lookup)
{
	struct gofer_node *node = node_of(dentry->inode);
	int64_t stamp = (int64_t)dentry->stamp;
	if (!watch_name_is_unchanged(directory, dentry->name, stamp))
		return false;
	if (!node)
		return true;
	bool is_directory = inode_is_directory(&node->inode);
	/* A change to a file is reported only in the directory through which it was made. */
	if (!is_directory && node->inode.attributes.links != 1)
		return lookup->open_flags < 0;
	bool unchanged = watch_data_is_unchanged(directory, dentry->name, node->asked_at) &&
	                 (!is_directory || watch_entries_are_unchanged(node, node->asked_at));
	if (unchanged && node->checked_at)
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
	if (node && node->placed_at > (int64_t)dentry->stamp && node_is_at(node, directory, dentry->name))
		dentry->stamp = (uint64_t)node->placed_at;
	enter_walk(fs, lookup);
	int64_t stamp = (int64_t)dentry->stamp;
	if (stamp >= fs->walk_time)
		return true;
	return freshness_is_recent(fs, stamp, fs->walk_time) &&
	       (!fs->shared || confirm_by_watch(directory, dentry, lookup));
}

bool freshness_holds_now(struct dentry *dentry, const struct lookup *lookup)
{
	node_fs(node_of(dentry->parent->inode))->walk = 0;
	return gofer_is_fresh(dentry, lookup);
}

bool freshness_vouches_missing(struct gofer_node *directory, const char *name)
{
	int64_t census = watch_name_missing_by(directory, name);
	return census && freshness_is_recent(node_fs(directory), census, sched_now());
}

bool node_attributes_are_fresh(const struct gofer_node *node)
{
	if (node->touched || node->writable_mappings || !node->checked_at)
		return false;
	struct gofer_fs *fs = node_fs(node);
	int64_t now = sched_now();
	if (fs->shared ? now - node->checked_at < SHARED_LIFETIME
	               : freshness_is_recent(fs, node->checked_at, now))
		return true;
	if (!node->watch || !freshness_is_recent(fs, node->asked_at, now))
		return false;
	watch_read_reports(fs->gofer);
	return watch_entries_are_unchanged(node, node->asked_at);
}

bool node_rights_are_fresh(const struct gofer_node *node)
{
	struct gofer_fs *fs = node_fs(node);
	if (!freshness_is_recent(fs, node->asked_at, sched_now()))
		return false;
	if (node->watch)
		watch_read_reports(fs->gofer);
	return !fs->shared || watch_is_running_since(node, node->asked_at);
}
