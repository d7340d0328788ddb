/*
 * The name of a Unix socket in a snapshot. A node in the Sentry's memory is part of the image. One on the
 * host may be gone by the restore, or be what the saved sandbox left behind, so it is made again as needed.
 */
#include <unistd.h>

#include "sentry/fs/gofer/node.h"
#include "sentry/net/socket_snapshot.h"
#include "sentry/net/unix.h"
#include "sentry/task/task.h"
#include "sentry/vfs/attributes.h"
#include "sentry/vfs/fs_context.h"
#include "sentry/vfs/image_rights.h"
#include "sentry/vfs/names.h"
#include "sentry/vfs/path_snapshot.h"

/* Images hold these numbers. */
enum binding { BOUND_TO_NOTHING, BOUND_ABSTRACTLY, BOUND_IN_MEMORY, BOUND_ON_HOST };

struct host_node {
	struct path directory;
	const char *name;
	uint32_t mode, uid, gid;
};

static enum binding binding_of(const struct unix_socket *socket, const struct dentry *dentry)
{
	if (!dentry)
		return socket->owns_name ? BOUND_ABSTRACTLY : BOUND_TO_NOTHING;
	if (dentry->inode->ops != &gofer_inode_ops)
		return BOUND_IN_MEMORY;
	return dentry->deleted ? BOUND_TO_NOTHING : BOUND_ON_HOST;
}

static void save_host_node(struct saver *saver, const struct path *path)
{
	const struct attributes *attributes = &path_inode(path)->attributes;
	save_path(saver, &(struct path){path->mount, path->dentry->parent});
	save_string(saver, path->dentry->name);
	save_u32(saver, attributes->mode & ALLPERMS);
	save_u32(saver, attributes->uid);
	save_u32(saver, attributes->gid);
}

void save_unix_name(struct saver *saver, const struct socket *socket)
{
	const struct unix_socket *self = unix_of(socket);
	auto_dentry struct dentry *dentry = self->path.dentry ? save_best_name(saver, &self->path) : NULL;
	enum binding binding = binding_of(self, dentry);
	save_address(saver, &self->name);
	save_u32(saver, binding);
	if (binding == BOUND_IN_MEMORY)
		save_path(saver, &self->path);
	else if (binding == BOUND_ON_HOST)
		save_host_node(saver, &(struct path){self->path.mount, dentry});
}

/* The next three work in the task's directory, which is the node's. They can wait. */
static int make_node(struct loader *loader, struct socket *socket, const struct host_node *node)
{
	if (!image_may_own(loader, node->uid) ||
	    !image_may_access(loader, path_inode(&node->directory), W_OK | X_OK))
		return -EACCES;
	struct socket_binding binding = {.type = socket->kind.type};
	auto_path struct path path = {0};
	int error = vfs_make_socket(loader->task, (struct path_at){AT_FDCWD, node->name}, 0, &binding, &path);
	auto_gofer_socket struct gofer_socket *host = binding.made;
	if (error)
		return error == -EEXIST ? -EADDRINUSE : error;
	struct attribute_change change = {.fields = CHANGE_MODE | CHANGE_UID | CHANGE_GID,
	                                  .mode = node->mode,
	                                  .uid = node->uid,
	                                  .gid = node->gid};
	error = vfs_change(loader->task, &path, &change) ?: unix_take_path(socket, &path);
	if (!error && host)
		bridge_bind(socket, take(host));
	return error;
}

/* The host binds no socket to a node that exists, so one that outsiders share has to make way. */
static int take_over_node(struct loader *loader, struct socket *socket, const struct host_node *node,
                          const struct path *found)
{
	struct inode *inode = path_inode(found);
	if (inode_type(inode) != S_IFSOCK)
		return -EADDRINUSE;
	int error =
		gofer_socket_probe(inode, (struct gofer_ids){inode->attributes.uid, inode->attributes.gid});
	if (error)
		return error == -EOPNOTSUPP ? unix_take_path(socket, found) : error;
	if (!image_may_own(loader, inode->attributes.uid) ||
	    !image_may_access(loader, path_inode(&node->directory), W_OK | X_OK))
		return -EACCES;
	return vfs_unlink(loader->task, (struct path_at){AT_FDCWD, node->name})
	               ?: make_node(loader, socket, node);
}

static int bind_here(struct loader *loader, struct socket *socket, const struct host_node *node)
{
	auto_path struct path found = {0};
	int error = vfs_lookup(loader->task, AT_FDCWD, node->name, LOOKUP_NO_XDEV, &found);
	if (error)
		return error == -ENOENT ? make_node(loader, socket, node) : error;
	return take_over_node(loader, socket, node, &found);
}

static int bind_on_host(struct loader *loader, struct socket *socket, const struct host_node *node)
{
	struct task *task = loader->task;
	struct path root = mount_table_root(loader->container->mounts);
	int error = fs_context_set_cwd(task->fs, task->creds, &node->directory)
	                    ?: bind_here(loader, socket, node);
	return fs_context_set_cwd(task->fs, task->creds, &root) ?: error;
}

static void load_host_node(struct loader *loader, struct socket *socket)
{
	struct host_node node = {.directory = load_path(loader)};
	node.name = load_string(loader, NAME_LENGTH_MAX);
	node.mode = load_flags(loader, ALLPERMS);
	node.uid = load_u32(loader);
	node.gid = load_u32(loader);
	if (!load_check(loader, !strchr(node.name, '/')))
		return;
	int error = bind_on_host(loader, socket, &node);
	if (!error)
		return;
	auto_buf struct buf directory = buf_growing(PATH_SIZE);
	struct path root = mount_table_root(loader->container->mounts);
	if (!path_equals(&node.directory, &root))
		path_put_name(&node.directory, &root, &directory);
	load_fail(loader, error, "cannot bind the socket %s/%s: %s", buf_text(&directory), node.name,
	          strerror(-error));
}

static void load_node_in_memory(struct loader *loader, struct socket *socket)
{
	struct path path = load_path(loader);
	if (!loader->error)
		load_check(loader, unix_take_path(socket, &path) == 0);
}

/* A path that fills its field is one byte longer than the struct. */
static bool is_valid_name(const struct socket_address *name, enum binding binding)
{
	if (name->family != AF_UNIX || name->size < sizeof(name->family) || name->size > sizeof(name->un) + 1)
		return false;
	bool is_abstract = name->size > sizeof(name->family) && !name->un.path[0];
	return binding == BOUND_TO_NOTHING || (binding == BOUND_ABSTRACTLY ? is_abstract : name->un.path[0]);
}

void load_unix_name(struct loader *loader, struct socket *socket)
{
	struct socket_address name = load_address(loader);
	enum binding binding = (enum binding)load_u32_max(loader, BOUND_ON_HOST);
	if (!load_check(loader, is_valid_name(&name, binding)))
		return;
	if (binding == BOUND_ABSTRACTLY) {
		load_check(loader, unix_bind(socket, loader->task, &name) == 0);
		return;
	}
	unix_of(socket)->name = name;
	if (binding == BOUND_IN_MEMORY)
		load_node_in_memory(loader, socket);
	else if (binding == BOUND_ON_HOST)
		load_host_node(loader, socket);
}
