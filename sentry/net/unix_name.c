/* The names of Unix sockets. A path is known by its inode, and an abstract name by its bytes and the type. */
#include <unistd.h>

#include "sentry/net/unix.h"
#include "sentry/task/task.h"
#include "sentry/vfs/names.h"

enum { AUTOMATIC_NAME_DIGITS = 5, AUTOMATIC_NAMES = 1 << (4 * AUTOMATIC_NAME_DIGITS) };

#define PATH_OFFSET offsetof(struct abi_sockaddr_un, path)

static bool is_valid(const struct socket_address *address)
{
	return address->size > PATH_OFFSET && address->size <= sizeof(address->un) &&
	       address->family == AF_UNIX;
}

/* A path that fills its field ends at the zeroes beyond it. */
static const char *path_text(const struct socket_address *address)
{
	return (const char *)address->bytes + PATH_OFFSET;
}

static uint64_t hash_abstract(const struct socket_address *name, int type)
{
	return hash_bytes(name->bytes, name->size, (uint64_t)type);
}

static uint64_t hash_inode(const struct inode *inode)
{
	return hash_number((uintptr_t)inode, 0);
}

static struct unix_socket *find_abstract(const struct net_namespace *net, const struct socket_address *name,
                                         int type)
{
	hash_for_each(bound, &net->unix_names, hash_abstract(name, type), struct unix_socket, name_link)
		if (bound->base.kind.type == type && bound->name.size == name->size &&
		    memcmp(bound->name.bytes, name->bytes, name->size) == 0)
			return bound;
	return NULL;
}

static struct unix_socket *find_by_inode(const struct net_namespace *net, const struct inode *inode)
{
	hash_for_each(bound, &net->unix_names, hash_inode(inode), struct unix_socket, name_link)
		if (bound->path.dentry && path_inode(&bound->path) == inode)
			return bound;
	return NULL;
}

static void take_name(struct socket *socket, const struct socket_address *name, uint64_t hash)
{
	struct unix_socket *self = unix_of(socket);
	self->name = *name;
	self->owns_name = true;
	hash_insert(&socket->container->net->unix_names, &self->name_link, hash);
}

static int bind_abstract(struct socket *socket, const struct socket_address *name)
{
	if (unix_has_name(socket))
		return -EINVAL;
	if (find_abstract(socket->container->net, name, socket->kind.type))
		return -EADDRINUSE;
	take_name(socket, name, hash_abstract(name, socket->kind.type));
	return 0;
}

static int bind_automatically(struct socket *socket)
{
	if (unix_has_name(socket))
		return 0;
	struct socket_address name = {.size = PATH_OFFSET + 1 + AUTOMATIC_NAME_DIGITS, .family = AF_UNIX};
	uint64_t first = hash_number(socket->cookie, 0) % AUTOMATIC_NAMES;
	for (uint64_t i = 0; i < AUTOMATIC_NAMES; i++) {
		struct buf digits = buf_over(name.un.path + 1, sizeof(name.un.path) - 1);
		buf_printf(&digits, "%0*x", AUTOMATIC_NAME_DIGITS, (unsigned)((first + i) % AUTOMATIC_NAMES));
		if (!bind_abstract(socket, &name))
			return 0;
	}
	return -ENOSPC;
}

struct socket_address unix_path_name(const struct socket_address *address)
{
	struct socket_address name = {.size = (uint32_t)(PATH_OFFSET + strlen(path_text(address)) + 1)};
	memcpy(name.bytes, address->bytes, name.size);
	return name;
}

static int bind_path(struct socket *socket, struct task *task, const struct socket_address *address)
{
	struct path_at at = {AT_FDCWD, path_text(address)};
	uint32_t mode = file_inode(socket->file)->attributes.mode & ACCESSPERMS;
	struct socket_binding binding = {.type = socket->kind.type};
	auto_path struct path path = {0};
	int error = vfs_make_socket(task, at, mode, &binding, &path);
	auto_gofer_socket struct gofer_socket *host = binding.made;
	if (error)
		return error == -EEXIST ? -EADDRINUSE : error;
	if (unix_has_name(socket)) {
		ignore_result(vfs_unlink(task, at)); /* the call fails either way */
		return -EINVAL;
	}

	struct socket_address name = unix_path_name(address);
	take_name(socket, &name, hash_inode(path_inode(&path)));
	unix_of(socket)->path = path_take(&path);
	if (host)
		bridge_bind(socket, take(host));
	return 0;
}

int unix_take_path(struct socket *socket, const struct path *path)
{
	struct unix_socket *self = unix_of(socket);
	const struct inode *node = path_inode(path);
	if (inode_type(node) != S_IFSOCK || find_by_inode(socket->container->net, node))
		return -EADDRINUSE;
	take_name(socket, &self->name, hash_inode(node));
	self->path = path_get(path);
	return 0;
}

int unix_bind(struct socket *socket, struct task *task, const struct socket_address *address)
{
	if (address->size == PATH_OFFSET && address->family == AF_UNIX)
		return bind_automatically(socket);
	if (!is_valid(address))
		return -EINVAL;
	return address->un.path[0] ? bind_path(socket, task, address) : bind_abstract(socket, address);
}

int unix_bind_if_passing_credentials(struct socket *socket)
{
	return socket_option(socket, SO_PASSCRED) ? bind_automatically(socket) : 0;
}

void unix_unbind(struct socket *socket)
{
	struct unix_socket *self = unix_of(socket);
	if (self->owns_name)
		hash_remove(&socket->container->net->unix_names, &self->name_link);
	self->owns_name = false;
	path_put(&self->path);
}

int unix_look_up(struct task *task, const struct socket_address *address, struct path *out)
{
	return vfs_lookup_permitted(task, (struct path_at){AT_FDCWD, path_text(address)}, LOOKUP_FOLLOW, W_OK,
	                            out);
}

int unix_find(struct task *task, const struct socket_address *address, int type, struct socket **out)
{
	if (!is_valid(address))
		return -EINVAL;
	struct unix_socket *found = NULL;
	if (address->un.path[0]) {
		auto_path struct path path = {0};
		int error = unix_look_up(task, address, &path);
		if (error)
			return error;
		found = find_by_inode(task->container->net, path_inode(&path));
	} else {
		found = find_abstract(task->container->net, address, type);
	}

	if (!found)
		return -ECONNREFUSED;
	if (found->base.kind.type != type)
		return -EPROTOTYPE;
	*out = socket_get(&found->base);
	return 0;
}
