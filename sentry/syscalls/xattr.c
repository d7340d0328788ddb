/* Extended attributes: four operations, each by a path, by a link itself and by a descriptor. */
#include "sentry/vfs/xattr.h"

#include <sys/xattr.h>

#include "base/alloc.h"
#include "sentry/mm/guest.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/syscalls/path_argument.h"

struct subject {
	enum { BY_PATH, BY_LINK, BY_DESCRIPTOR } how;
	struct uaddr path;
	int fd;
};

static int resolve(struct task *task, struct subject subject, struct path *out)
{
	if (subject.how == BY_DESCRIPTOR)
		return path_argument_of_file(task, subject.fd, out);
	return path_argument_lookup(task, AT_FDCWD, subject.path, subject.how == BY_PATH ? LOOKUP_FOLLOW : 0,
	                            out);
}

static int resolve_named(struct task *task, struct subject subject, struct uaddr address,
                         char name[NAME_LENGTH_MAX + 1], struct path *out)
{
	long length = guest_read_string(task, address, name, NAME_LENGTH_MAX + 1);
	if (length <= 0)
		return length == -EFAULT ? -EFAULT : -ERANGE;
	return resolve(task, subject, out);
}

/* A size of 0 asks how much there is. */
static long write_answer(struct task *task, const struct buf *answer, struct uaddr buffer, size_t size)
{
	if (answer->error)
		return answer->error == -ENOMEM ? -ENOMEM : -E2BIG;
	if (size == 0)
		return (long)answer->size;
	if (answer->size > size)
		return -ERANGE;
	return answer->size && guest_write(task, buffer, answer->data, answer->size) ? -EFAULT
	                                                                             : (long)answer->size;
}

static long get_value(struct task *task, struct subject subject, struct uaddr address, struct uaddr buffer,
                      size_t size)
{
	char name[NAME_LENGTH_MAX + 1];
	auto_buf struct buf value = buf_growing(XATTR_VALUE_MAX);
	int error, attempts = 0;
	do {
		auto_path struct path path = {0};
		error = resolve_named(task, subject, address, name, &path)
		                ?: vfs_get_xattr(task, &path, name, &value);
	} while (lookup_should_retry(&error, &attempts));
	return error ? error : write_answer(task, &value, buffer, size);
}

static long list_names(struct task *task, struct subject subject, struct uaddr buffer, size_t size)
{
	auto_buf struct buf names = buf_growing(XATTR_VALUE_MAX);
	int error, attempts = 0;
	do {
		auto_path struct path path = {0};
		error = resolve(task, subject, &path) ?: vfs_list_xattrs(task, &path, &names);
	} while (lookup_should_retry(&error, &attempts));
	return error ? error : write_answer(task, &names, buffer, size);
}

static int store_value(struct task *task, const struct path *path, const char *name, struct uaddr buffer,
                       size_t size, int flags)
{
	if (size > XATTR_VALUE_MAX)
		return -E2BIG;
	auto_free void *value = alloc_bytes(MAX(size, 1));
	if (!value)
		return -ENOMEM;
	if (size && guest_read(task, buffer, value, size))
		return -EFAULT;
	return vfs_set_xattr(task, path, name, value, size, flags);
}

static long set_value(struct task *task, struct subject subject, struct uaddr address, struct uaddr buffer,
                      size_t size, int flags)
{
	if (flags & ~(XATTR_CREATE | XATTR_REPLACE))
		return -EINVAL;
	char name[NAME_LENGTH_MAX + 1];
	int error, attempts = 0;
	do {
		auto_path struct path path = {0};
		error = resolve_named(task, subject, address, name, &path)
		                ?: store_value(task, &path, name, buffer, size, flags);
	} while (lookup_should_retry(&error, &attempts));
	return error;
}

static long remove_value(struct task *task, struct subject subject, struct uaddr address)
{
	char name[NAME_LENGTH_MAX + 1];
	int error, attempts = 0;
	do {
		auto_path struct path path = {0};
		error = resolve_named(task, subject, address, name, &path)
		                ?: vfs_remove_xattr(task, &path, name);
	} while (lookup_should_retry(&error, &attempts));
	return error;
}

long sys_getxattr(struct task *task, struct uaddr path, struct uaddr name, struct uaddr value, size_t size)
{
	return get_value(task, (struct subject){BY_PATH, .path = path}, name, value, size);
}

long sys_lgetxattr(struct task *task, struct uaddr path, struct uaddr name, struct uaddr value, size_t size)
{
	return get_value(task, (struct subject){BY_LINK, .path = path}, name, value, size);
}

long sys_fgetxattr(struct task *task, int fd, struct uaddr name, struct uaddr value, size_t size)
{
	return get_value(task, (struct subject){BY_DESCRIPTOR, .fd = fd}, name, value, size);
}

long sys_listxattr(struct task *task, struct uaddr path, struct uaddr names, size_t size)
{
	return list_names(task, (struct subject){BY_PATH, .path = path}, names, size);
}

long sys_llistxattr(struct task *task, struct uaddr path, struct uaddr names, size_t size)
{
	return list_names(task, (struct subject){BY_LINK, .path = path}, names, size);
}

long sys_flistxattr(struct task *task, int fd, struct uaddr names, size_t size)
{
	return list_names(task, (struct subject){BY_DESCRIPTOR, .fd = fd}, names, size);
}

long sys_setxattr(struct task *task, struct uaddr path, struct uaddr name, struct uaddr value, size_t size,
                  int flags)
{
	return set_value(task, (struct subject){BY_PATH, .path = path}, name, value, size, flags);
}

long sys_lsetxattr(struct task *task, struct uaddr path, struct uaddr name, struct uaddr value, size_t size,
                   int flags)
{
	return set_value(task, (struct subject){BY_LINK, .path = path}, name, value, size, flags);
}

long sys_fsetxattr(struct task *task, int fd, struct uaddr name, struct uaddr value, size_t size, int flags)
{
	return set_value(task, (struct subject){BY_DESCRIPTOR, .fd = fd}, name, value, size, flags);
}

long sys_removexattr(struct task *task, struct uaddr path, struct uaddr name)
{
	return remove_value(task, (struct subject){BY_PATH, .path = path}, name);
}

long sys_lremovexattr(struct task *task, struct uaddr path, struct uaddr name)
{
	return remove_value(task, (struct subject){BY_LINK, .path = path}, name);
}

long sys_fremovexattr(struct task *task, int fd, struct uaddr name)
{
	return remove_value(task, (struct subject){BY_DESCRIPTOR, .fd = fd}, name);
}
