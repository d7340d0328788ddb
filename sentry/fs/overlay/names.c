#include "sentry/fs/overlay/names.h"

#include "sentry/fs/overlay/directory.h"
#include "sentry/fs/tmp/directory.h"
#include "sentry/time/clock.h"
#include "sentry/vfs/walk.h"

static bool shows_lower_name(const struct overlay_node *directory, const char *name)
{
	return directory->lower && !overlay_find_whiteout(directory, name);
}

/* A lookup below it has refreshed its lower directory, and no name may lead to it that would. */
static void follow_lower_directory(struct overlay_node *directory)
{
	if (overlay_node_is_loose(directory))
		overlay_node_follow(directory, directory->parent, directory->lower);
}

/* The rest of the path goes along, so that one request to the Gofer can find all of it. Can wait. */
static int find_lower(const struct overlay_node *directory, struct lookup lookup, struct dentry **out)
{
	if (!shows_lower_name(directory, lookup.name))
		return -ENOENT;
	lookup.parent = directory->lower;
	auto_dentry struct dentry *lower = NULL;
	int result = overlay_lower_result(directory, lookup_child_locked(&lookup, &lower));
	if (result < 0 || !lower->inode)
		return result ?: -ENOENT;
	*out = take(lower);
	return 0;
}

int overlay_lookup(struct inode *inode, const struct lookup *lookup, struct inode **out)
{
	struct overlay_node *directory = overlay_node_of(inode);
	if (tmp_lookup(inode, lookup, out) == 0)
		return 0;
	auto_dentry struct dentry *lower = NULL;
	int result = find_lower(directory, *lookup, &lower);
	follow_lower_directory(directory);
	/* A write through a descriptor may have anchored the file meanwhile. */
	if (tmp_lookup(inode, lookup, out) == 0)
		return 0;
	if (result < 0)
		return result;
	struct overlay_node *node = overlay_node_obtain(overlay_fs_of(directory), directory, lower);
	if (!node)
		return -ENOMEM;
	*out = &node->upper.inode;
	/* Another name of a changed file. Without an entry it works, but is not listed as a change. */
	if (!overlay_node_is_loose(node))
		ignore_result(overlay_adopt(&(struct entry){inode, lookup->name, *out}));
	return 0;
}

/* Most names of a walk are such, and need no search in the layer or below it. */
static bool is_where_last_seen(const struct overlay_node *node, const struct overlay_node *directory,
                               const char *name)
{
	return node->parent == directory && node->lower->parent == directory->lower &&
	       !node->lower->deleted && !strcmp(node->lower->name, name);
}

bool overlay_is_fresh(struct dentry *dentry, const struct lookup *lookup)
{
	struct overlay_node *directory = overlay_node_of(dentry->parent->inode);
	struct overlay_node *node = dentry->inode ? overlay_node_of(dentry->inode) : NULL;
	if (!directory->lower)
		return true;
	follow_lower_directory(directory);
	struct lookup below = *lookup;
	below.parent = directory->lower;
	if (node && is_where_last_seen(node, directory, dentry->name)) {
		bool is_fresh = below.parent->inode->ops->is_fresh(node->lower, &below);
		overlay_node_follow(node, directory, node->lower);
		return is_fresh;
	}

	struct inode *upper = tmp_directory_find(&directory->upper.inode, dentry->name);
	if (upper || !shows_lower_name(directory, dentry->name))
		return upper == dentry->inode;
	struct dentry *lower = lookup_cached_child(&below);
	if (!lower || !lower->inode || !node)
		return lower && !lower->inode && !node;
	if (!overlay_node_is_loose(node) || !overlay_node_stands_for(node, lower))
		return false;
	overlay_node_follow(node, directory, lower);
	return true;
}

/* tmpfs has adjusted the size and the links as if it had counted them, which the lower filesystem did. */
static void mend_counts(struct inode *inode)
{
	const struct overlay_node *directory = overlay_node_of(inode);
	if (!directory->lower)
		return;
	const struct attributes *lower = &directory->lower->inode->attributes;
	inode->attributes.size = lower->size;
	/* Some filesystems count no subdirectories, and say so with a single link. */
	inode->attributes.links = lower->links == 1 ? 1 : MAX(inode->attributes.links, 2);
}

static int check_free(struct overlay_node *directory, const struct new_node *request)
{
	if (tmp_directory_find(&directory->upper.inode, request->name))
		return -EEXIST;
	struct lookup lookup = {.task = request->task,
	                        .name = request->name,
	                        .rest = "",
	                        .walk = lookup_new_walk(),
	                        .open_flags = -1};
	auto_dentry struct dentry *lower = NULL;
	int result = find_lower(directory, lookup, &lower);
	if (result != -ENOENT)
		return result ?: -EEXIST;
	return directory->upper.inode.attributes.links ? 0 : -ENOENT; /* it was removed during the wait */
}

int overlay_make(struct inode *inode, const struct new_node *request, struct inode **out)
{
	struct overlay_node *directory = overlay_node_of(inode);
	if (!request->name)
		return tmp_create(inode, request, out);
	int result = check_free(directory, request)
	             ?: overlay_node_prepare_change(directory) ?: tmp_create(inode, request, out);
	if (result < 0)
		return result;
	overlay_node_of(*out)->placed_at = clock_realtime();
	mend_counts(inode);
	return 0;
}

int overlay_link(const struct entry *entry)
{
	int result = overlay_node_prepare_change(overlay_node_of(entry->directory))
	             ?: overlay_node_prepare_change(overlay_node_of(entry->inode)) ?: tmp_link(entry);
	if (result == 0)
		mend_counts(entry->directory);
	return result;
}

/* For a name that no longer leads to entry->inode. */
static void note_departure(const struct entry *entry)
{
	int64_t now = clock_realtime();
	struct whiteout *whiteout = overlay_find_whiteout(overlay_node_of(entry->directory), entry->name);
	if (whiteout)
		whiteout->removed_at = now;
	mend_counts(entry->directory);
	if (!entry->inode)
		return;
	overlay_node_of(entry->inode)->placed_at = now;
	overlay_node_note_unlinked(overlay_node_of(entry->inode));
}

int overlay_remove(const struct entry *entry)
{
	int result = overlay_check_no_lower_names(entry->inode) ?: overlay_adopt(entry) ?: tmp_remove(entry);
	if (result == 0)
		note_departure(entry);
	return result;
}

int overlay_rename(const struct entry *from, const struct entry *to, unsigned flags)
{
	int result = to->inode && !(flags & RENAME_EXCHANGE) ? overlay_check_no_lower_names(to->inode) : 0;
	result = result ?: overlay_adopt(from) ?: overlay_adopt(to) ?: tmp_rename(from, to, flags);
	if (result < 0)
		return result;
	note_departure(from);
	note_departure(to);
	return 0;
}
