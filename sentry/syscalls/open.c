/* Making, copying and closing descriptors. */
#include "sentry/vfs/open.h"

#include <linux/close_range.h>
#include <linux/openat2.h>

#include "sentry/abi/file.h"
#include "sentry/mm/guest.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/syscalls/path_argument.h"
#include "sentry/system/rlimits.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"

/* The descriptor comes first, so that a call which fails with EMFILE has created nothing. */
static long open_descriptor(struct task *task, int dirfd, struct uaddr address,
                            const struct open_options *how)
{
	PATH_BUFFER(text);
	int error = path_argument_read(task, address, text);
	if (error)
		return error;
	int fd = fd_reserve(task, 0);
	if (fd < 0)
		return fd;
	auto_file struct file *file = NULL;
	error = vfs_open_with(task, dirfd, text, how, &file);
	if (error) {
		fd_cancel(task, fd);
		return error;
	}
	fd_publish(task, fd, file, how->flags & O_CLOEXEC);
	return fd;
}

long sys_openat(struct task *task, int dirfd, struct uaddr path, int flags, unsigned mode)
{
	struct open_options how = open_options_from_flags(flags, mode);
	return open_descriptor(task, dirfd, path, &how);
}

long sys_open(struct task *task, struct uaddr path, int flags, unsigned mode)
{
	return sys_openat(task, AT_FDCWD, path, flags, mode);
}

long sys_creat(struct task *task, struct uaddr path, unsigned mode)
{
	return sys_openat(task, AT_FDCWD, path, O_CREAT | O_WRONLY | O_TRUNC, mode);
}

static int decode_resolve(uint64_t resolve, unsigned *lookup_flags)
{
	static const struct {
		uint64_t resolve;
		unsigned lookup;
	} meanings[] = {
		{RESOLVE_NO_XDEV, LOOKUP_NO_XDEV},         {RESOLVE_NO_MAGICLINKS, LOOKUP_NO_MAGIC_LINKS},
		{RESOLVE_NO_SYMLINKS, LOOKUP_NO_SYMLINKS}, {RESOLVE_BENEATH, LOOKUP_BENEATH},
		{RESOLVE_IN_ROOT, LOOKUP_IN_ROOT},         {RESOLVE_CACHED, LOOKUP_CACHED},
	};
	if ((resolve & RESOLVE_BENEATH) && (resolve & RESOLVE_IN_ROOT))
		return -EINVAL;
	for (size_t i = 0; i < ARRAY_SIZE(meanings); i++) {
		if (resolve & meanings[i].resolve)
			*lookup_flags |= meanings[i].lookup;
		resolve &= ~meanings[i].resolve;
	}
	return resolve ? -EINVAL : 0;
}

long sys_openat2(struct task *task, int dirfd, struct uaddr path, struct uaddr address, size_t size)
{
	struct abi_open_how given;
	if (size < sizeof(given))
		return -EINVAL;
	int error = guest_read_extensible(task, address, size, &given, sizeof(given));
	if (error)
		return error;

	/* What openat would ignore, this refuses. */
	struct open_options how = open_options_from_flags((int)given.flags, (unsigned)given.mode);
	if ((uint64_t)how.flags != given.flags || how.mode != given.mode)
		return -EINVAL;
	error = decode_resolve(given.resolve, &how.lookup_flags);
	if (error)
		return error;
	if ((how.lookup_flags & LOOKUP_CACHED) && (how.flags & (O_CREAT | O_TRUNC | ABI_O_UNNAMED)))
		return -EAGAIN;
	return open_descriptor(task, dirfd, path, &how);
}

long sys_close(struct task *task, int fd)
{
	return fd_table_close(task->files, fd);
}

long sys_close_range(struct task *task, unsigned first, unsigned last, unsigned flags)
{
	if ((flags & ~(CLOSE_RANGE_UNSHARE | CLOSE_RANGE_CLOEXEC)) || first > last)
		return -EINVAL;
	int error = flags & CLOSE_RANGE_UNSHARE ? fd_table_unshare(task) : 0;
	if (error)
		return error;
	struct fd_table *table = task->files;
	int from = (int)MIN(first, FD_TABLE_MAX), to = (int)MIN(last, FD_TABLE_MAX);
	if (!(flags & CLOSE_RANGE_CLOEXEC))
		fd_table_close_range(table, from, to);
	else
		for (int fd = fd_table_next(table, from); fd >= 0 && fd <= to;
		     fd = fd_table_next(table, fd + 1))
			table->slots[fd].close_on_exec = true;
	return 0;
}

long sys_dup(struct task *task, int fd)
{
	struct file *file = fd_table_peek(task->files, fd);
	return file ? fd_install(task, file, false) : -EBADF;
}

long sys_dup3(struct task *task, int fd, int copy, int flags)
{
	if ((flags & ~O_CLOEXEC) || fd == copy)
		return -EINVAL;
	auto_file struct file *file = fd_table_get_any(task->files, fd);
	if (!file || (unsigned)copy >= task_rlimit(task, RLIMIT_NOFILE))
		return -EBADF;
	int error = fd_table_set(task->files, copy, file, flags & O_CLOEXEC);
	return error ? error : copy;
}

long sys_dup2(struct task *task, int fd, int copy)
{
	if (fd == copy)
		return fd_table_peek(task->files, fd) ? fd : -EBADF;
	return sys_dup3(task, fd, copy, 0);
}
