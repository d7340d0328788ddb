/* What the layer knows of how it differs from the lower filesystem. */
#include "sentry/fs/overlay/node.h"
#include "sentry/fs/tmp/directory.h"
#include "sentry/time/clock.h"

struct path overlay_lower_root(struct inode *root)
{
	return overlay_lower_path(overlay_node_of(root));
}

int64_t overlay_settled_at(struct inode *root)
{
	return overlay_fs_of(overlay_node_of(root))->settled_at;
}

bool overlay_shows(struct inode *inode, const struct inode *lower)
{
	const struct overlay_node *node = overlay_node_of(inode);
	return node->data != DATA_UPPER && node->lower->inode == lower;
}

void overlay_put_touched_names(struct inode *directory, struct buf *names)
{
	const struct hash *whiteouts = &overlay_node_of(directory)->whiteouts;
	tmp_directory_put_names(directory, names);
	for (struct hash_link *link = hash_walk(whiteouts, NULL); link; link = hash_walk(whiteouts, link)) {
		const char *name = hash_item(link, struct whiteout, by_name)->name;
		if (!tmp_directory_find(directory, name))
			buf_put_string(names, name);
	}
}

int64_t overlay_changed_at(struct inode *inode)
{
	const struct overlay_node *node = overlay_node_of(inode);
	if (inode_is_directory(inode) || overlay_node_is_loose(node))
		return node->placed_at;
	if (inode_type(inode) == S_IFREG && node->upper.data.writable_mappings)
		return clock_realtime();
	struct timespec changed = inode->attributes.changed;
	int64_t changed_at = timespec_to_ns((struct abi_timespec){changed.tv_sec, changed.tv_nsec});
	return MAX(changed_at, node->placed_at);
}

int64_t overlay_removed_at(struct inode *directory, const char *name)
{
	const struct whiteout *whiteout = overlay_find_whiteout(overlay_node_of(directory), name);
	return whiteout ? whiteout->removed_at : 0;
}
