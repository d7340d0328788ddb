#include "sentry/fs/overlay/lower_snapshot.h"

#include "sentry/container.h"
#include "sentry/vfs/inode_snapshot.h"
#include "sentry/vfs/name_chain.h"
#include "sentry/vfs/path_snapshot.h"

/* An image holds these numbers. */
enum lower_form { LOWER_NONE, LOWER_IF_THERE, LOWER_NEEDED, LOWER_REMOVED };

/* What is not needed is not worth a request now. */
void save_lower(struct saver *saver, struct dentry *lower, bool needed)
{
	bool has_name = lower && (needed ? name_chain_holds(saver->task, lower)
	                                 : !lower->parent || dentry_is_cached(lower));
	if (has_name) {
		auto_buf struct buf chain = buf_growing(NAME_CHAIN_MAX);
		name_chain_put(lower, &chain);
		save_u32(saver, needed ? LOWER_NEEDED : LOWER_IF_THERE);
		save_string(saver, buf_text(&chain));
		if (chain.error)
			save_fail(saver, chain.error, "cannot spell the path of %s", lower->name);
	} else if (lower && needed) {
		save_u32(saver, LOWER_REMOVED);
		save_string(saver, lower->name);
		save_inode(saver, lower->inode);
	} else {
		save_u32(saver, LOWER_NONE);
	}
}

void save_check_lower(struct saver *saver, struct overlay_node *node)
{
	struct inode *inode = &node->upper.inode;
	if (node->data == DATA_UPPER || !inode->attributes.links ||
	    name_chain_holds(saver->task, node->lower))
		return;
	auto_file struct file *file = NULL;
	auto_buf struct buf text = buf_growing(NAME_CHAIN_MAX);
	int error = 0;
	if (inode_type(inode) == S_IFREG)
		error = overlay_open_lower(node, &file);
	else if (inode_type(inode) == S_IFLNK)
		error = inode->ops->read_link(inode, saver->task, &text);
	if (!error)
		return;
	buf_reset(&text);
	name_chain_put(node->lower, &text);
	save_fail(saver, error,
	          "the guest has moved %s or set its attributes, and the host's file cannot be read: %s",
	          buf_text(&text), strerror(-error));
}

/* It has come back in memory. Being deleted keeps it from the Gofer's own operations. */
static struct dentry *load_removed(struct loader *loader, struct dentry *top, uint32_t type)
{
	const char *name = load_string(loader, NAME_LENGTH_MAX);
	struct inode *inode = load_inode(loader);
	if (loader->error || !load_check(loader, inode->filesystem == loader->container->unlinked_files &&
	                                                 inode_type(inode) == type && name_is_valid(name)))
		return NULL;
	struct dentry *lower = dentry_create(top, name, inode);
	if (load_allocated(loader, lower))
		lower->deleted = true;
	return lower;
}

struct dentry *load_lower(struct loader *loader, struct overlay_fs *fs, uint32_t type)
{
	struct dentry *top = fs->root->lower;
	enum lower_form form = load_u32_max(loader, LOWER_REMOVED);
	if (form == LOWER_NONE || form == LOWER_REMOVED)
		return form == LOWER_NONE ? NULL : load_removed(loader, top, type);
	const char *chain = load_string(loader, NAME_CHAIN_MAX);
	if (loader->error)
		return NULL;
	if (form == LOWER_NEEDED)
		return load_reach(loader, top, fs->layer.filesystem.root, chain, type);

	auto_dentry struct dentry *lower = NULL;
	int error = name_chain_follow(loader->task, top, chain, false, &lower);
	load_try(loader, error == -ENOENT || error == -ENOTDIR ? 0 : error);
	return lower && inode_type(lower->inode) == type ? take(lower) : NULL;
}
