#include "sentry/syscalls/path_argument.h"

#include "sentry/mm/guest.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"

int path_argument_read(struct task *task, struct uaddr address, char text[PATH_SIZE])
{
	long length = guest_read_string(task, address, text, PATH_SIZE);
	return length < 0 ? (int)length : 0;
}

int path_argument_lookup(struct task *task, int dirfd, struct uaddr address, unsigned flags, struct path *out)
{
	PATH_BUFFER(text);
	int error = path_argument_read(task, address, text);
	if (error)
		return error;
	/* This is how libc spells fstat. */
	if (!text[0] && (flags & LOOKUP_EMPTY) && dirfd != AT_FDCWD)
		return path_argument_of_any_file(task, dirfd, out);
	return vfs_lookup(task, dirfd, text, flags, out);
}

int path_argument_permitted(struct task *task, int dirfd, struct uaddr address, unsigned flags, int access,
                            struct path *out)
{
	PATH_BUFFER(text);
	return path_argument_read(task, address, text)
	               ?: vfs_lookup_permitted(task, (struct path_at){dirfd, text}, flags, access, out);
}

int path_argument_lookup_at(struct task *task, int dirfd, struct uaddr address, int at_flags,
                            struct path *out)
{
	if (at_flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
		return -EINVAL;
	return path_argument_lookup(task, dirfd, address, lookup_flags_from_at(at_flags), out);
}

int path_argument_of_any_file(struct task *task, int fd, struct path *out)
{
	const struct file *file = fd_table_peek(task->files, fd);
	if (!file)
		return -EBADF;
	*out = path_get(&file->path);
	return 0;
}

int path_argument_of_file(struct task *task, int fd, struct path *out)
{
	const struct file *file = fd_table_peek(task->files, fd);
	return file && (file->flags & O_PATH) ? -EBADF : path_argument_of_any_file(task, fd, out);
}
