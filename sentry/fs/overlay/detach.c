/* Makes the layer independent of lower files that the host is about to replace. */
#include "base/alloc.h"
#include "base/path_text.h"
#include "sentry/fs/overlay/copy_up.h"
#include "sentry/vfs/name_chain.h"

/* Can wait. */
static int copy_target(struct overlay_node *node)
{
	struct inode *inode = &node->upper.inode;
	auto_buf struct buf target = buf_growing(PATH_SIZE);
	int error = inode->ops->read_link(inode, NULL, &target) ?: overlay_node_prepare_change(node);
	char *text = error ? NULL : alloc_string(buf_text(&target));
	if (!text)
		return error ?: -ENOMEM;
	auto_free char *old = node->upper.link_text;
	quota_count(tmp_fs_of(inode), (int64_t)strlen(text) - (int64_t)strlen(old ?: ""));
	node->upper.link_text = text;
	node->data = DATA_UPPER;
	return 0;
}

int overlay_detach(struct inode *inode, const char *place)
{
	struct overlay_node *node = overlay_node_of(inode);
	if (node->data == DATA_UPPER)
		return 0;
	auto_buf struct buf text = buf_growing(NAME_CHAIN_MAX);
	name_chain_put(node->lower, &text);
	if ((*place && !path_is_within(buf_text(&text), place)) || text.error)
		return text.error;
	int error = 0;
	if (inode_type(inode) == S_IFREG)
		error = overlay_copy_data(node, NULL, INT64_MAX);
	else if (inode_type(inode) == S_IFLNK)
		error = copy_target(node);
	return error == -ENOENT || error == -ESTALE ? 0 : error;
}
