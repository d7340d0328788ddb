#include "sentry/fs/tmp/node_snapshot.h"

#include "sentry/container.h"
#include "sentry/fs/tmp/data_snapshot.h"
#include "sentry/fs/tmp/quota.h"
#include "sentry/fs/tmp/tree_snapshot.h"
#include "sentry/vfs/filesystem_snapshot.h"
#include "sentry/vfs/image_rights.h"
#include "sentry/vfs/inode_snapshot.h"
#include "sentry/vfs/path.h"

enum { ALL_SEALS = 2 * F_SEAL_EXEC - 1 };

void save_node_head(struct saver *saver, const struct attributes *attributes, const char *link_text)
{
	save_attributes(saver, attributes);
	if (S_ISLNK(attributes->mode))
		save_string(saver, link_text ?: "");
}

struct node_head load_node_head(struct loader *loader)
{
	struct node_head head = {.attributes = load_attributes(loader)};
	uint32_t mode = head.attributes.mode;
	if (S_ISLNK(mode))
		head.link_text = load_string(loader, PATH_SIZE - 1);
	else
		load_check(loader, S_ISREG(mode) || S_ISDIR(mode) || S_ISFIFO(mode) || S_ISSOCK(mode) ||
		                           S_ISCHR(mode) || S_ISBLK(mode));
	return head;
}

void tmp_save_node(struct saver *saver, struct tmp_node *node)
{
	struct inode *inode = &node->inode;
	const struct tmp_extension *extension = tmp_fs_of(inode)->extension;
	save_node_head(saver, &inode->attributes, inode_type(inode) == S_IFLNK ? node->link_text : NULL);
	if (extension)
		extension->save_node(saver, node);
	save_xattrs(saver, inode, &tmp_inode_ops, "");
}

static void save_nameless(struct saver *saver, struct tmp_node *node)
{
	tmp_save_node(saver, node);
	if (inode_type(&node->inode) == S_IFREG)
		tmp_save_data(saver, node, false);
}

struct inode *tmp_make_node(struct loader *loader, struct tmp_fs *fs, const struct node_head *head,
                            bool has_name)
{
	struct new_node request = {.mode = head->attributes.mode, .target = head->link_text};
	struct inode *inode = NULL;
	int error = loader->error ?: tmp_node_create(fs, &request, &inode);
	if (error)
		return load_fail(loader, error, "cannot hold all the saved files of one %s: %s",
		                 fs->filesystem.ops->type, strerror(-error));
	inode->attributes.links = has_name ? 1 + inode_is_directory(inode) : 0;
	return inode;
}

bool tmp_fill_node(struct loader *loader, struct tmp_node *node, const struct node_head *head)
{
	struct inode *inode = &node->inode;
	const struct tmp_extension *extension = tmp_fs_of(inode)->extension;
	inode_restore_attributes(inode, &head->attributes);
	image_curb_set_id(loader, &inode->attributes);
	inode->attributes.special_device = head->attributes.special_device;
	bool has_lower = extension && extension->load_node(loader, node, &head->attributes);
	struct timespec changed = inode->attributes.changed;
	load_xattrs(loader, inode, &tmp_inode_ops, "");
	if (has_lower)
		extension->finish_node(loader, node);
	inode->attributes.changed = changed;
	if (has_lower || inode_type(inode) == S_IFREG)
		inode->attributes.size = head->attributes.size;
	return has_lower;
}

struct quota_pause quota_pause(struct tmp_fs *fs)
{
	struct quota_pause pause = {fs->quota, fs->quota->limit};
	fs->quota->limit = 0;
	return pause;
}

void quota_resume(struct loader *loader, struct quota_pause pause)
{
	pause.quota->limit = pause.limit;
	if (pause.limit && pause.quota->used - pause.quota->excused > pause.limit)
		load_fail(loader, -ENOSPC,
		          "the saved files exceed the limit of %ld bytes on what the guest writes",
		          pause.limit);
}

static struct inode *load_nameless(struct loader *loader, struct tmp_fs *fs, const struct node_head *head)
{
	struct quota_pause pause = quota_pause(fs);
	struct inode *inode = tmp_make_node(loader, fs, head, false);
	if (inode)
		tmp_fill_node(loader, tmp_node_of(inode), head);
	if (inode && inode_type(inode) == S_IFREG)
		tmp_load_data(loader, tmp_node_of(inode), NULL);
	quota_resume(loader, pause);
	return inode;
}

struct inode *tmp_load_unlinked(struct loader *loader, const struct node_head *head)
{
	struct tmp_fs *fs = tmp_fs_of_unlinked(loader->container);
	struct inode *inode = load_allocated(loader, fs) ? load_nameless(loader, fs, head) : NULL;
	if (inode)
		inode->attributes.device = head->attributes.device;
	return inode;
}

static void save_never_named(struct saver *saver, struct tmp_node *node)
{
	const struct filesystem *filesystem = node->inode.filesystem;
	save_u64(saver, filesystem->device);
	save_u64(saver, filesystem->last_number);
	save_nameless(saver, node);
	if (inode_type(&node->inode) == S_IFREG) {
		save_u32(saver, node->data.seals);
		save_bool(saver, node->data.is_segment);
	}
}

static struct inode *load_never_named(struct loader *loader)
{
	uint64_t device = load_u64(loader), last_number = load_u64_max(loader, INT64_MAX);
	struct node_head head = load_node_head(loader);
	struct inode *inode = tmp_load_unlinked(loader, &head);
	if (!inode)
		return NULL;
	filesystem_restore_device(inode->filesystem, device);
	inode->filesystem->last_number = last_number;
	if (inode_type(inode) == S_IFREG) {
		struct tmp_data *data = &tmp_node_of(inode)->data;
		unsigned seals = load_flags(loader, ALL_SEALS);
		data->seals = seals & ~(unsigned)F_SEAL_FUTURE_WRITE;
		data->seals_future_writes = seals & F_SEAL_FUTURE_WRITE;
		data->is_segment = load_bool(loader);
	}
	return inode;
}

void tmp_save_inode(struct saver *saver, void *inode)
{
	struct tmp_node *node = tmp_node_of(inode);
	struct dentry *root = node->inode.filesystem->root;
	save_filesystem(saver, root);
	if (!root) {
		save_never_named(saver, node);
		return;
	}
	uint64_t index = tmp_saved_index(node);
	save_u64(saver, index);
	if (!index) {
		save_bool(saver, node->inode.linkable);
		save_nameless(saver, node);
	}
}

void *tmp_load_inode(struct loader *loader)
{
	struct dentry *root = load_optional_filesystem(loader);
	if (!root)
		return load_never_named(loader);
	if (!load_check(loader, root->inode->filesystem->ops->usage == tmp_usage))
		return NULL;
	struct tmp_fs *fs = tmp_fs_of(root->inode);
	uint64_t index = load_u64(loader);
	if (index) {
		struct inode *inode = tmp_loaded_inode(fs, index);
		return load_check(loader, inode) ? inode_get(inode) : NULL;
	}
	bool linkable = load_bool(loader);
	struct node_head head = load_node_head(loader);
	struct inode *inode = load_nameless(loader, fs, &head);
	if (inode)
		inode->linkable = linkable && inode_type(inode) == S_IFREG;
	return inode;
}

static void finish_sealing(struct loader *loader, void *inode)
{
	if (inode_type(inode) == S_IFREG && tmp_node_of(inode)->data.seals_future_writes)
		tmp_node_of(inode)->data.seals |= F_SEAL_FUTURE_WRITE;
}

SNAPSHOT_KIND(tmp_node_kind) = {
	.name = "tmpfs node",
	.type = &inode_snapshot_type,
	.save = tmp_save_inode,
	.load = tmp_load_inode,
	.start = finish_sealing,
};
