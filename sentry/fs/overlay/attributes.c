#include "sentry/fs/overlay/attributes.h"

#include "sentry/fs/overlay/copy_up.h"
#include "sentry/fs/overlay/file.h"
#include "sentry/fs/tmp/file.h"
#include "sentry/fs/tmp/xattr.h"
#include "sentry/time/clock.h"
#include "sentry/vfs/acl_format.h"
#include "sentry/vfs/attributes.h"

int overlay_refresh(struct inode *inode)
{
	struct overlay_node *node = overlay_node_of(inode);
	if (node->data == DATA_UPPER)
		return tmp_inode_ops.refresh(inode);
	if (!overlay_node_is_loose(node) && inode_type(inode) != S_IFREG)
		return 0;
	struct inode *lower = node->lower->inode;
	int result = inode_refresh(lower);
	if (overlay_node_is_loose(node)) {
		overlay_node_follow(node, node->parent, node->lower);
	} else if (node->data == DATA_LOWER) {
		inode->attributes.size = lower->attributes.size;
		inode->attributes.blocks = lower->attributes.blocks;
	}
	return result;
}

void overlay_vouch(struct inode *inode)
{
	struct overlay_node *node = overlay_node_of(inode);
	/* A restore brings back a lower file that the host had removed as one of tmpfs. */
	if (!overlay_node_is_loose(node) || !node->lower->inode->ops->vouch)
		return;
	auto_inode struct inode *lower = inode_get(node->lower->inode);
	lower->ops->vouch(lower);
	if (overlay_node_is_loose(node))
		overlay_node_follow(node, node->parent, node->lower);
}

/* Brings to the upper layer what the change touches. */
static int copy_up_for(struct overlay_node *node, const struct attribute_change *change)
{
	if (change->fields & CHANGE_SIZE)
		return overlay_copy_data(node, NULL, change->size);
	bool drops = inode_type(&node->upper.inode) == S_IFREG &&
	             (change->fields & CHANGES_THAT_DROP_CAPABILITIES);
	bool needs_xattrs = drops || (change->fields & CHANGE_MODE);
	return (needs_xattrs ? overlay_copy_xattrs(node) : 0) ?: overlay_node_prepare_change(node);
}

int overlay_change(struct inode *inode, const struct attribute_change *change)
{
	struct overlay_node *node = overlay_node_of(inode);
	int result = copy_up_for(node, change);
	if (result == 0 && change->file)
		result = overlay_file_adopt_name(change->file);
	if (result < 0)
		return result;
	if (change->fields & (CHANGE_MODE | CHANGE_UID | CHANGE_GID))
		node->placed_at = clock_realtime();
	return tmp_change(inode, change);
}

int overlay_read_link(struct inode *inode, struct task *task, struct buf *target)
{
	const struct overlay_node *node = overlay_node_of(inode);
	if (node->data == DATA_UPPER)
		return tmp_inode_ops.read_link(inode, task, target);
	struct inode *lower = node->lower->inode;
	return overlay_lower_result(node, lower->ops->read_link(lower, task, target));
}

int overlay_get_xattr(struct inode *inode, const char *name, struct buf *value)
{
	const struct overlay_node *node = overlay_node_of(inode);
	if (!node->has_lower_xattrs)
		return tmp_get_xattr(inode, name, value);
	struct inode *lower = node->lower->inode;
	size_t start = value->size;
	int result = overlay_lower_result(node, lower->ops->get_xattr(lower, name, value));
	if (!overlay_node_is_loose(node) && !strcmp(name, XATTR_ACCESS_ACL))
		acl_show_mode(value, start, inode->attributes.mode);
	return result == -ENOENT ? -ENODATA : result;
}

int overlay_get_acl(struct inode *inode, const char *name, struct buf *list)
{
	const struct overlay_node *node = overlay_node_of(inode);
	if (node->has_lower_xattrs) {
		auto_inode struct inode *lower = inode_get(node->lower->inode);
		int result = lower->ops->get_acl(lower, name, list);
		bool is_gone = overlay_lower_result(node, result) == -ENOENT && !overlay_node_is_loose(node);
		if (node->has_lower_xattrs)
			return is_gone ? -ENODATA : result;
		buf_reset(list); /* the layer got lists of its own during the wait */
	}
	return tmp_get_xattr(inode, name, list);
}

int overlay_list_xattrs(struct inode *inode, struct buf *names)
{
	const struct overlay_node *node = overlay_node_of(inode);
	if (!node->has_lower_xattrs)
		return tmp_list_xattrs(inode, names);
	struct inode *lower = node->lower->inode;
	int result = overlay_lower_result(node, lower->ops->list_xattrs(lower, names));
	return result == -ENOENT ? 0 : result;
}

int overlay_set_xattr(struct inode *inode, const char *name, const void *value, size_t size, int flags)
{
	struct overlay_node *node = overlay_node_of(inode);
	int result = overlay_copy_xattrs(node) ?: tmp_set_xattr(inode, name, value, size, flags);
	if (result == 0 && !strcmp(name, XATTR_ACCESS_ACL))
		node->placed_at = clock_realtime(); /* as for chmod */
	return result;
}

int overlay_remove_xattr(struct inode *inode, const char *name)
{
	return overlay_copy_xattrs(overlay_node_of(inode)) ?: tmp_remove_xattr(inode, name);
}
