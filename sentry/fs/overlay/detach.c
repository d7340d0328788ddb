/* Makes the layer independent of lower files that the host is about to replace. */
#include "sentry/fs/overlay/copy_up.h"
#include "sentry/vfs/name_chain.h"

static bool chain_is_within(const char *chain, const char *place)
{
	size_t length = strlen(place);
	return !length || (!strncmp(chain, place, length) && (!chain[length] || chain[length] == '/'));
}

int overlay_detach(struct inode *inode, const char *place)
{
	struct overlay_node *node = overlay_node_of(inode);
	if (node->data == DATA_UPPER)
		return 0;
	auto_buf struct buf text = buf_growing(NAME_CHAIN_MAX);
	name_chain_put(node->lower, &text);
	if (!chain_is_within(buf_text(&text), place) || text.error)
		return text.error;
	int error = 0;
	if (inode_type(inode) == S_IFREG)
		error = overlay_copy_data(node, NULL, INT64_MAX);
	else if (inode_type(inode) == S_IFLNK) /* the lower inode keeps a target that has been read */
		error = overlay_node_prepare_change(node) ?: inode->ops->read_link(inode, NULL, &text);
	return error == -ENOENT || error == -ESTALE ? 0 : error;
}
