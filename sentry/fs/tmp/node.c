#include "sentry/fs/tmp/node.h"

#include "base/alloc.h"
#include "sentry/fs/tmp/data.h"
#include "sentry/fs/tmp/directory.h"
#include "sentry/fs/tmp/file.h"
#include "sentry/fs/tmp/node_snapshot.h"
#include "sentry/fs/tmp/quota.h"
#include "sentry/fs/tmp/xattr.h"
#include "sentry/system/budget.h"

static int tmp_read_link(struct inode *inode, struct task *task, struct buf *target)
{
	buf_put_text(target, tmp_node_of(inode)->link_text);
	return 0;
}

static int tmp_refresh(struct inode *inode)
{
	struct tmp_node *node = tmp_node_of(inode);
	if (inode_type(inode) == S_IFREG && node->data.mappings)
		tmp_data_recount(node);
	return 0;
}

static int64_t node_cost(const char *link_text)
{
	return QUOTA_NODE_BYTES + (link_text ? (int64_t)strlen(link_text) : 0);
}

static void tmp_release(struct inode *inode)
{
	struct tmp_node *node = tmp_node_of(inode);
	quota_count(tmp_fs_of(inode), -node_cost(inode_type(inode) == S_IFLNK ? node->link_text : NULL));
	if (inode_type(inode) == S_IFREG)
		tmp_data_release(node);
	else if (inode_type(inode) == S_IFDIR)
		tmp_directory_clear(node);
	else
		alloc_free(node->link_text);
	tmp_xattrs_clear(node);
	tmp_fs_of(inode)->inodes--;
	alloc_free(node);
}

const struct inode_ops tmp_inode_ops = {
	.snapshot = &tmp_node_kind,
	.lookup = tmp_lookup,
	.create = tmp_create,
	.link = tmp_link,
	.remove = tmp_remove,
	.rename = tmp_rename,
	.read_link = tmp_read_link,
	.open = tmp_open,
	.refresh = tmp_refresh,
	.change = tmp_change,
	.get_xattr = tmp_get_xattr,
	.set_xattr = tmp_set_xattr,
	.list_xattrs = tmp_list_xattrs,
	.remove_xattr = tmp_remove_xattr,
	.get_acl = tmp_get_xattr,
	.release = tmp_release,
};

void tmp_node_count(struct tmp_node *node)
{
	struct tmp_fs *fs = tmp_fs_of(&node->inode);
	fs->inodes += inode_is_directory(&node->inode) ? 1 : MAX(node->inode.attributes.links, 1);
	quota_count(fs, node_cost(NULL));
}

int tmp_node_create(struct tmp_fs *fs, const struct new_node *request, struct inode **out)
{
	int64_t cost = node_cost(S_ISLNK(request->mode) ? request->target : NULL);
	if (fs->inodes >= fs->inode_limit || !quota_admits(fs, cost) ||
	    !budget_has_memory(request->name ? BUDGET_LASTING : BUDGET_ORDINARY, 0))
		return -ENOSPC;
	auto_free char *link_text = S_ISLNK(request->mode) ? alloc_string(request->target) : NULL;
	struct tmp_node *node = link_text || !S_ISLNK(request->mode) ? alloc_zeroed(1, fs->node_size) : NULL;
	if (!node)
		return -ENOMEM;
	fs->inodes++;
	quota_count(fs, cost);
	inode_init(&node->inode, fs->inode_ops, &fs->filesystem, request->mode);
	struct attributes *attributes = &node->inode.attributes;
	attributes->number = filesystem_next_number(&fs->filesystem);
	attributes->uid = request->uid;
	attributes->gid = request->gid;
	attributes->special_device = request->special_device;
	attributes->born = attributes->changed;
	attributes->links = request->name != NULL;
	if (S_ISDIR(request->mode)) {
		attributes->links = 2;
		attributes->size = 2 * (int64_t)TMP_ENTRY_SIZE;
	} else if (S_ISREG(request->mode)) {
		node->data.seals = F_SEAL_SEAL;
	} else if (link_text) {
		attributes->size = (int64_t)strlen(link_text);
		node->link_text = take(link_text);
	}
	auto_inode struct inode *made = &node->inode;
	int result = tmp_inherit_acl(made, request->default_acl);
	if (result == 0)
		*out = take(made);
	return result;
}
