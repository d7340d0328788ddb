/* Changing a file's mode, owner and times. */
#include "sentry/vfs/attributes.h"

#include "sentry/identity/creds.h"
#include "sentry/mm/guest.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/syscalls/path_argument.h"
#include "sentry/task/task.h"
#include "sentry/time/clock.h"
#include "sentry/vfs/fd_table.h"

static int change_at(struct task *task, int dirfd, struct uaddr text, int flags,
                     struct attribute_change change)
{
	int error, attempts = 0;
	do {
		auto_path struct path path = {0};
		error = path_argument_lookup_at(task, dirfd, text, flags, &path);
		if (!error)
			error = vfs_change(task, &path, &change);
	} while (lookup_should_retry(&error, &attempts));
	return error;
}

static int change_file(struct task *task, int fd, struct attribute_change change)
{
	auto_file struct file *file = fd_table_get(task->files, fd);
	change.file = file;
	return file ? vfs_change(task, &file->path, &change) : -EBADF;
}

static struct attribute_change mode_change(unsigned mode)
{
	return (struct attribute_change){.fields = CHANGE_MODE, .mode = mode & ALLPERMS};
}

long sys_fchmodat2(struct task *task, int dirfd, struct uaddr path, unsigned mode, int flags)
{
	return change_at(task, dirfd, path, flags, mode_change(mode));
}

long sys_fchmodat(struct task *task, int dirfd, struct uaddr path, unsigned mode)
{
	return change_at(task, dirfd, path, 0, mode_change(mode));
}

long sys_chmod(struct task *task, struct uaddr path, unsigned mode)
{
	return change_at(task, AT_FDCWD, path, 0, mode_change(mode));
}

long sys_fchmod(struct task *task, int fd, unsigned mode)
{
	return change_file(task, fd, mode_change(mode));
}

static struct attribute_change owner_change(unsigned uid, unsigned gid)
{
	return (struct attribute_change){.fields = (uid == CREDS_NO_ID ? 0 : CHANGE_UID) |
	                                           (gid == CREDS_NO_ID ? 0 : CHANGE_GID),
	                                 .uid = uid,
	                                 .gid = gid};
}

long sys_fchownat(struct task *task, int dirfd, struct uaddr path, unsigned uid, unsigned gid, int flags)
{
	return change_at(task, dirfd, path, flags, owner_change(uid, gid));
}

long sys_chown(struct task *task, struct uaddr path, unsigned uid, unsigned gid)
{
	return change_at(task, AT_FDCWD, path, 0, owner_change(uid, gid));
}

long sys_lchown(struct task *task, struct uaddr path, unsigned uid, unsigned gid)
{
	return change_at(task, AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, owner_change(uid, gid));
}

long sys_fchown(struct task *task, int fd, unsigned uid, unsigned gid)
{
	return change_file(task, fd, owner_change(uid, gid));
}

static bool time_is_valid(struct abi_timespec time)
{
	return time.nanoseconds == UTIME_NOW || time.nanoseconds == UTIME_OMIT ||
	       (time.nanoseconds >= 0 && time.nanoseconds < NS_PER_SECOND);
}

/* `times` are those of access and modification; NULL means now. A null path means `dirfd` itself. */
static int set_times(struct task *task, int dirfd, struct uaddr path, const struct abi_timespec *times,
                     int flags)
{
	static const struct abi_timespec now[2] = {{0, UTIME_NOW}, {0, UTIME_NOW}};
	times = times ? times : now;
	if (!time_is_valid(times[0]) || !time_is_valid(times[1]))
		return -EINVAL;
	struct attribute_change change = {
		.fields = (times[0].nanoseconds == UTIME_OMIT ? 0 : CHANGE_ACCESSED) |
	                  (times[1].nanoseconds == UTIME_OMIT ? 0 : CHANGE_MODIFIED),
		.accessed = {times[0].seconds, times[0].nanoseconds},
		.modified = {times[1].seconds, times[1].nanoseconds},
	};
	if (!change.fields)
		return 0;
	if (uaddr_is_null(path) && dirfd != AT_FDCWD)
		return flags ? -EINVAL : change_file(task, dirfd, change);
	return change_at(task, dirfd, path, flags, change);
}

long sys_utimensat(struct task *task, int dirfd, struct uaddr path, struct uaddr address, int flags)
{
	if (uaddr_is_null(address))
		return set_times(task, dirfd, path, NULL, flags);
	struct abi_timespec times[2];
	return guest_get(task, address, &times) ? -EFAULT : set_times(task, dirfd, path, times, flags);
}

long sys_futimesat(struct task *task, int dirfd, struct uaddr path, struct uaddr address)
{
	if (uaddr_is_null(address))
		return set_times(task, dirfd, path, NULL, 0);
	struct abi_timeval given[2];
	struct abi_timespec times[2];
	if (guest_get(task, address, &given))
		return -EFAULT;
	for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
		if (given[i].microseconds < 0 || given[i].microseconds >= NS_PER_SECOND / NS_PER_US)
			return -EINVAL;
		times[i] = (struct abi_timespec){given[i].seconds, given[i].microseconds * NS_PER_US};
	}
	return set_times(task, dirfd, path, times, 0);
}

long sys_utimes(struct task *task, struct uaddr path, struct uaddr address)
{
	return sys_futimesat(task, AT_FDCWD, path, address);
}

long sys_utime(struct task *task, struct uaddr path, struct uaddr address)
{
	if (uaddr_is_null(address))
		return set_times(task, AT_FDCWD, path, NULL, 0);
	int64_t seconds[2];
	if (guest_get(task, address, &seconds))
		return -EFAULT;
	return set_times(task, AT_FDCWD, path, (struct abi_timespec[]){{seconds[0], 0}, {seconds[1], 0}}, 0);
}
