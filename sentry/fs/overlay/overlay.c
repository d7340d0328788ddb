#include "sentry/fs/overlay/overlay.h"

#include <linux/magic.h>

#include "base/alloc.h"
#include "sentry/fs/overlay/attributes.h"
#include "sentry/fs/overlay/file.h"
#include "sentry/fs/overlay/names.h"
#include "sentry/fs/overlay/node_snapshot.h"
#include "sentry/fs/tmp/tree_snapshot.h"
#include "sentry/time/clock.h"

const struct inode_ops overlay_inode_ops = {
	.snapshot = &overlay_node_kind,
	.lookup = overlay_lookup,
	.is_fresh = overlay_is_fresh,
	.create = overlay_make,
	.link = overlay_link,
	.remove = overlay_remove,
	.rename = overlay_rename,
	.read_link = overlay_read_link,
	.open = overlay_open,
	.refresh = overlay_refresh,
	.change = overlay_change,
	.vouch = overlay_vouch,
	.get_xattr = overlay_get_xattr,
	.set_xattr = overlay_set_xattr,
	.list_xattrs = overlay_list_xattrs,
	.remove_xattr = overlay_remove_xattr,
	.get_acl = overlay_get_acl,
	.release = overlay_node_release,
};

static void overlay_fs_release(struct filesystem *filesystem)
{
	struct overlay_fs *fs = container_of(filesystem, struct overlay_fs, layer.filesystem);
	dentry_cache_clear(fs->lower);
	filesystem_put(fs->lower);
	hash_clear(&fs->nodes);
	alloc_free(fs);
}

static const struct filesystem_ops overlay_fs_ops = {
	.type = "overlay",
	.magic = OVERLAYFS_SUPER_MAGIC,
	.snapshot = &overlay_kind,
	.usage = tmp_usage,
	.end_load = tmp_end_load,
	.release = overlay_fs_release,
};

int overlay_create(struct container *container, struct inode *lower, struct inode **root)
{
	auto_dentry struct dentry *top = dentry_for_root(lower);
	struct overlay_fs *fs = top ? alloc_new(struct overlay_fs) : NULL;
	if (!fs)
		return -ENOMEM;
	tmp_fs_init(&fs->layer, container, &overlay_fs_ops);
	fs->layer.inode_ops = &overlay_inode_ops;
	fs->layer.extension = &overlay_extension;
	fs->layer.node_size = sizeof(struct overlay_node);
	fs->layer.filesystem.last_number = FIRST_UPPER_NUMBER;
	fs->lower = filesystem_get(lower->filesystem);
	struct overlay_node *node = fs->root = overlay_node_obtain(fs, NULL, top);
	filesystem_put(&fs->layer.filesystem);
	if (!node)
		return -ENOMEM;
	*root = &node->upper.inode;
	return 0;
}

bool overlay_owns(const struct inode *inode)
{
	return inode->ops == &overlay_inode_ops;
}

void overlay_settle(struct inode *root, int64_t bytes)
{
	struct overlay_fs *fs = overlay_fs_of(overlay_node_of(root));
	fs->settled_at = clock_realtime();
	if (!bytes)
		return;
	fs->own_quota.limit = bytes;
	fs->layer.quota = &fs->own_quota;
}
