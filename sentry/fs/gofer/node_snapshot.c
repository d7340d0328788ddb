#include "sentry/fs/gofer/node_snapshot.h"

#include <unistd.h>

#include "base/host.h"
#include "sentry/fs/gofer/attributes.h"
#include "sentry/fs/gofer/file.h"
#include "sentry/fs/host/host_io.h"
#include "sentry/fs/tmp/data_snapshot.h"
#include "sentry/fs/tmp/node_snapshot.h"
#include "sentry/vfs/image_rights.h"
#include "sentry/vfs/inode_snapshot.h"
#include "sentry/vfs/name_chain.h"
#include "sentry/vfs/path_snapshot.h"

/* The others say who may do what on the host, which is not an image's to say. */
#define KEPT_XATTRS "user."

/* A reference to a descriptor that can read the node, or NULL. Can wait. */
static struct host_file *reader_of(struct gofer_node *node)
{
	list_for_each(opened, &node->open_files, struct gofer_file, in_node)
		if (host_access_for(opened->file.flags) != O_WRONLY)
			return host_file_get(opened->host);
	struct host_file *reader;
	return node_obtain_descriptor(node, O_RDONLY, &reader) == 0 ? reader : NULL;
}

/* The nearest directory above it that still has a name. Can wait. */
static struct dentry *home_of(struct saver *saver, const struct file *file)
{
	struct dentry *directory = file->path.dentry->parent;
	while (directory && !name_chain_holds(saver->task, directory))
		directory = directory->parent;
	return directory;
}

static void save_removed(struct saver *saver, void *object)
{
	struct inode *inode = object;
	struct gofer_node *node = node_of(inode);
	const struct gofer_file *opened = list_first(&node->open_files, struct gofer_file, in_node);
	bool is_regular = inode_type(inode) == S_IFREG;
	auto_host_file struct host_file *reader = is_regular ? reader_of(node) : NULL;
	ignore_result(inode_refresh(inode)); /* what was last known will do */
	if (reader)
		node_reread_attributes(node, reader);
	if (opened && is_regular && !reader)
		save_fail_at(saver, -EACCES, "cannot read", &opened->file.path);
	if (opened && inode->writers > 0 && inode->attributes.links)
		save_fail_at(saver, -ENOENT, "cannot find the present name of", &opened->file.path);

	auto_buf struct buf link_text = buf_growing(PATH_SIZE);
	if (inode_type(inode) == S_IFLNK)
		gofer_read_link(inode, saver->task, &link_text);
	struct attributes attributes = inode->attributes;
	if (is_regular && !reader) /* a watch or an O_PATH descriptor holds it, and its bytes are gone */
		attributes.size = 0;
	bool stays_on_host = opened && is_regular && (inode->writers > 0 || inode->linkable);
	save_dentry(saver, stays_on_host ? home_of(saver, &opened->file) : NULL);
	save_bool(saver, inode->linkable);
	save_node_head(saver, &attributes, buf_text(&link_text));
	save_xattrs(saver, inode, inode->ops, KEPT_XATTRS);
	if (is_regular)
		save_host_data(saver, reader, attributes.size);
}

/* NULL if the host will not have it. Can wait. */
static struct inode *create_on_host(struct loader *loader, struct inode *directory,
                                    const struct attributes *saved)
{
	if (directory->ops != &gofer_inode_ops || !inode_is_directory(directory) || !S_ISREG(saved->mode) ||
	    !image_may_create(loader, saved) || !image_may_access(loader, directory, W_OK | X_OK))
		return NULL;
	struct new_node request = {.task = loader->task,
	                           .mode = S_IFREG | S_IRUSR | S_IWUSR,
	                           .uid = saved->uid,
	                           .gid = saved->gid,
	                           .open_flags = O_RDWR};
	auto_inode struct inode *inode = NULL;
	return directory->ops->create(directory, &request, &inode) == 0 && node_of(inode)->created
	               ? take(inode)
	               : NULL;
}

static void fill_on_host(struct loader *loader, struct inode *inode, const struct attributes *saved)
{
	auto_host_file struct host_file *writer = take(node_of(inode)->created);
	load_xattrs(loader, inode, inode->ops, KEPT_XATTRS);
	auto_saved_data struct saved_data data = load_data(loader, saved->size, writer);
	if (loader->error)
		return;
	struct attribute_change change = {.fields = CHANGE_MODE | CHANGE_ACCESSED | CHANGE_MODIFIED,
	                                  .mode = saved->mode & ALLPERMS,
	                                  .accessed = saved->accessed,
	                                  .modified = saved->modified};
	int error = data.file ? host_io_copy(data.file->fd, writer->fd, saved->size)
	                      : host_write_all(writer->fd, data.bytes, data.stored);
	error = error ?: host_io_truncate(writer->fd, saved->size) ?: gofer_change(inode, &change);
	if (error)
		load_fail(loader, error, "cannot write a removed file of %ld bytes again: %s", saved->size,
		          strerror(-error));
	inode->attributes.number = saved->number;
}

static void *load_removed(struct loader *loader)
{
	struct dentry *home = load_optional_dentry(loader);
	bool linkable = load_bool(loader);
	struct node_head head = load_node_head(loader);
	if (loader->error)
		return NULL;
	bool has_home = home && image_may_reach(loader, home->inode->filesystem->root, home);
	struct inode *inode = has_home ? create_on_host(loader, home->inode, &head.attributes) : NULL;
	if (!inode)
		return tmp_load_unlinked(loader, &head);
	inode->linkable = linkable;
	fill_on_host(loader, inode, &head.attributes);
	return inode;
}

SNAPSHOT_KIND(removed_host_file_kind) = {
	.name = "removed host file",
	.type = &inode_snapshot_type,
	.save = save_removed,
	.load = load_removed,
};
