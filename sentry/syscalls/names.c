/* Making, removing and moving names. */
#include "sentry/vfs/names.h"

#include "base/alloc.h"
#include "sentry/identity/creds.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/syscalls/path_argument.h"
#include "sentry/task/task.h"

static int make_node(struct task *task, int dirfd, struct uaddr address, uint32_t mode, uint64_t device)
{
	PATH_BUFFER(text);
	int error = path_argument_read(task, address, text);
	return error ? error : vfs_make_node(task, (struct path_at){dirfd, text}, mode, device, NULL);
}

long sys_mkdirat(struct task *task, int dirfd, struct uaddr path, unsigned mode)
{
	return make_node(task, dirfd, path, S_IFDIR | (mode & (ACCESSPERMS | S_ISVTX)), 0);
}

long sys_mkdir(struct task *task, struct uaddr path, unsigned mode)
{
	return sys_mkdirat(task, AT_FDCWD, path, mode);
}

/* What is wrong with the path comes before the missing capability. */
static int refuse_device(struct task *task, int dirfd, struct uaddr address)
{
	PATH_BUFFER(text);
	int error = path_argument_read(task, address, text);
	if (!error)
		error = vfs_may_create(task, (struct path_at){dirfd, text});
	return error ? error : -EPERM;
}

long sys_mknodat(struct task *task, int dirfd, struct uaddr path, unsigned mode, unsigned device)
{
	uint32_t type = mode & S_IFMT ? mode & S_IFMT : S_IFREG;
	if (type == S_IFDIR)
		return -EPERM;
	bool is_device = type == S_IFCHR || type == S_IFBLK;
	if (!is_device && type != S_IFREG && type != S_IFIFO && type != S_IFSOCK)
		return -EINVAL;
	bool is_whiteout = type == S_IFCHR && device == 0;
	if (is_device && !is_whiteout && !creds_capable(task->creds, CAP_MKNOD))
		return refuse_device(task, dirfd, path);
	return make_node(task, dirfd, path, type | (mode & ALLPERMS), is_device ? device : 0);
}

long sys_mknod(struct task *task, struct uaddr path, unsigned mode, unsigned device)
{
	return sys_mknodat(task, AT_FDCWD, path, mode, device);
}

/* Two paths are too much for a stack frame. */
struct path_pair {
	char first[PATH_SIZE];
	char second[PATH_SIZE];
};

static int read_pair(struct task *task, struct uaddr first, struct uaddr second, struct path_pair *pair)
{
	if (!pair)
		return -ENOMEM;
	int error = path_argument_read(task, first, pair->first);
	return error ? error : path_argument_read(task, second, pair->second);
}

long sys_symlinkat(struct task *task, struct uaddr target, int dirfd, struct uaddr path)
{
	auto_free struct path_pair *pair = alloc_bytes(sizeof(*pair));
	int error = read_pair(task, target, path, pair);
	return error ? error : vfs_make_symlink(task, (struct path_at){dirfd, pair->second}, pair->first);
}

long sys_symlink(struct task *task, struct uaddr target, struct uaddr path)
{
	return sys_symlinkat(task, target, AT_FDCWD, path);
}

long sys_linkat(struct task *task, int old_dirfd, struct uaddr old_path, int dirfd, struct uaddr path,
                int flags)
{
	if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
		return -EINVAL;
	PATH_BUFFER(text);
	int error, attempts = 0;
	do {
		auto_path struct path existing = {0};
		error = path_argument_lookup(task, old_dirfd, old_path, lookup_flags_from_follow(flags),
		                             &existing);
		if (!error)
			error = path_argument_read(task, path, text);
		if (!error)
			error = vfs_link(task, &existing, (struct path_at){dirfd, text});
	} while (lookup_should_retry(&error, &attempts));
	return error;
}

long sys_link(struct task *task, struct uaddr old_path, struct uaddr path)
{
	return sys_linkat(task, AT_FDCWD, old_path, AT_FDCWD, path, 0);
}

long sys_unlinkat(struct task *task, int dirfd, struct uaddr path, int flags)
{
	if (flags & ~AT_REMOVEDIR)
		return -EINVAL;
	PATH_BUFFER(text);
	int error = path_argument_read(task, path, text);
	if (error)
		return error;
	struct path_at at = {dirfd, text};
	return flags ? vfs_remove_directory(task, at) : vfs_unlink(task, at);
}

long sys_unlink(struct task *task, struct uaddr path)
{
	return sys_unlinkat(task, AT_FDCWD, path, 0);
}

long sys_rmdir(struct task *task, struct uaddr path)
{
	return sys_unlinkat(task, AT_FDCWD, path, AT_REMOVEDIR);
}

long sys_renameat2(struct task *task, int old_dirfd, struct uaddr old_path, int dirfd, struct uaddr path,
                   unsigned flags)
{
	if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE)
		return -EINVAL;
	auto_free struct path_pair *pair = alloc_bytes(sizeof(*pair));
	int error = read_pair(task, old_path, path, pair);
	if (error)
		return error;
	return vfs_rename(task, (struct path_at){old_dirfd, pair->first},
	                  (struct path_at){dirfd, pair->second}, flags);
}

long sys_renameat(struct task *task, int old_dirfd, struct uaddr old_path, int dirfd, struct uaddr path)
{
	return sys_renameat2(task, old_dirfd, old_path, dirfd, path, 0);
}

long sys_rename(struct task *task, struct uaddr old_path, struct uaddr path)
{
	return sys_renameat2(task, AT_FDCWD, old_path, AT_FDCWD, path, 0);
}
