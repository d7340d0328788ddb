/* fcntl and flock. */
#include <sys/file.h>
#include <unistd.h>

#include "base/checked.h"
#include "sentry/abi/file.h"
#include "sentry/ipc/pipe.h"
#include "sentry/mm/guest.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/task/process.h"
#include "sentry/vfs/dnotify.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/locks.h"
#include "sentry/vfs/owner.h"

static long duplicate(struct task *task, struct file *file, unsigned lowest, bool close_on_exec)
{
	if (lowest >= MIN(task_rlimit(task, RLIMIT_NOFILE), FD_TABLE_MAX))
		return -EINVAL;
	int fd = fd_reserve(task, (int)lowest);
	if (fd >= 0)
		fd_publish(task, fd, file, close_on_exec);
	return fd;
}

static int set_status_flags(struct task *task, struct file *file, int fd, int flags)
{
	enum { SETTABLE = O_APPEND | O_NONBLOCK | O_DIRECT | O_NOATIME };
	const struct inode *inode = file_inode(file);
	if ((flags & ~file->flags & O_NOATIME) && !inode_is_owned_by(inode, task->creds))
		return -EPERM;
	if ((flags & O_DIRECT) && inode_type(inode) != S_IFIFO && inode_type(inode) != S_IFREG)
		return -EINVAL;
	int error = file_switch_async(file, task, fd, flags & O_ASYNC);
	if (error && error != -ENOTTY)
		return error;
	file->flags = (file->flags & ~SETTABLE) | (flags & SETTABLE);
	return 0;
}

static int decode_range(struct file *file, const struct abi_flock *given, struct lock *lock)
{
	if (given->whence != SEEK_SET && given->whence != SEEK_CUR && given->whence != SEEK_END)
		return -EINVAL;
	struct inode *inode = file_inode(file);
	int error = given->whence == SEEK_END ? inode_refresh(inode) : 0;
	if (error)
		return error;
	int64_t base = given->whence == SEEK_END   ? inode->attributes.size
	               : given->whence == SEEK_CUR ? file->offset
	                                           : 0;
	if (!checked_add(base, given->start, &lock->first))
		return -EOVERFLOW;
	if (lock->first < 0)
		return -EINVAL;
	lock->last = LOCK_TO_END;
	if (given->length > 0 && !checked_add(lock->first, given->length - 1, &lock->last))
		return -EOVERFLOW;
	if (given->length < 0) {
		lock->last = lock->first - 1;
		lock->first += given->length;
	}
	return lock->first < 0 ? -EINVAL : 0;
}

static int decode_lock(struct task *task, struct file *file, const struct abi_flock *given, struct lock *lock)
{
	int error = decode_range(file, given, lock);
	if (error)
		return error;
	bool by_file = lock->kind == LOCK_OFD;
	if ((given->type != F_RDLCK && given->type != F_WRLCK && given->type != F_UNLCK) ||
	    (by_file && given->pid))
		return -EINVAL;
	lock->type = given->type;
	lock->owner = by_file ? (const void *)file : task->files;
	lock->pid = by_file ? -1 : task->process->pid;
	return 0;
}

static int get_lock(struct task *task, struct file *file, enum lock_kind kind, struct uaddr address)
{
	struct abi_flock given;
	if (guest_get(task, address, &given))
		return -EFAULT;
	struct lock lock = {.kind = kind};
	int error = given.type == F_UNLCK ? -EINVAL : decode_lock(task, file, &given, &lock);
	if (!error)
		error = locks_test(file, &lock);
	if (error)
		return error;
	given.type = (int16_t)lock.type;
	if (lock.type != F_UNLCK) {
		given.whence = SEEK_SET;
		given.start = lock.first;
		given.length = lock.last == LOCK_TO_END ? 0 : lock.last - lock.first + 1;
		given.pid = lock.pid;
	}
	return guest_put(task, address, &given);
}

static int set_lock(struct task *task, struct file *file, int fd, int command, struct uaddr address)
{
	struct abi_flock given;
	if (guest_get(task, address, &given))
		return -EFAULT;
	struct lock lock = {.kind = command == F_SETLK || command == F_SETLKW ? LOCK_POSIX : LOCK_OFD};
	int error = decode_lock(task, file, &given, &lock);
	if (error)
		return error;
	if ((lock.type == F_RDLCK && !file_is_readable(file)) ||
	    (lock.type == F_WRLCK && !file_is_writable(file)))
		return -EBADF;
	error = locks_set(task, file, &lock, command == F_SETLKW || command == F_OFD_SETLKW);
	if (error || lock.kind != LOCK_POSIX || fd_table_peek(task->files, fd) == file)
		return error;

	/* Another thread closed the descriptor meanwhile, so no close is left to drop the lock. */
	locks_release_table(file, task->files);
	return -EBADF;
}

static int get_owner(struct task *task, const struct file *file, struct uaddr address)
{
	struct abi_file_owner owner;
	owner.id = file_owner_get(file, &owner.type);
	return guest_put(task, address, &owner);
}

static int set_owner(struct task *task, struct file *file, struct uaddr address)
{
	struct abi_file_owner owner;
	int error = guest_get(task, address, &owner);
	return error ? error : file_owner_set(file, task, owner.type, owner.id);
}

/* A FIFO of the host's answers for itself. */
static long control_pipe_size(struct file *file, struct task *task, int command, unsigned size)
{
	if (inode_type(file_inode(file)) == S_IFIFO && file->ops->fcntl)
		return file->ops->fcntl(file, task, command, size);
	return command == F_GETPIPE_SZ ? pipe_get_size(file) : pipe_set_size(file, task, size);
}

/* The commands that need more than O_PATH gives. */
static long control_file(struct task *task, struct file *file, int fd, int command, uint64_t argument)
{
	switch (command) {
	case F_SETFL:
		return set_status_flags(task, file, fd, (int)argument);
	case F_GETLK:
	case F_OFD_GETLK:
		return get_lock(task, file, command == F_GETLK ? LOCK_POSIX : LOCK_OFD, uaddr_at(argument));
	case F_SETLK:
	case F_SETLKW:
	case F_OFD_SETLK:
	case F_OFD_SETLKW:
		return set_lock(task, file, fd, command, uaddr_at(argument));
	case F_GETOWN:
		return file_get_owner(file);
	case F_SETOWN:
		return file_set_owner(file, task, (int)argument);
	case F_GETOWN_EX:
		return get_owner(task, file, uaddr_at(argument));
	case F_SETOWN_EX:
		return set_owner(task, file, uaddr_at(argument));
	case F_GETSIG:
		return file_owner_get_signal(file);
	case F_SETSIG:
		return file_owner_set_signal(file, (int)argument);
	case F_GETLEASE:
		return lease_get(file);
	case F_SETLEASE:
		return lease_set(task, file, fd, (int)argument);
	case F_NOTIFY:
		return dnotify_set(task, file, fd, (uint32_t)argument);
	case F_GETPIPE_SZ:
	case F_SETPIPE_SZ:
		return control_pipe_size(file, task, command, (unsigned)argument);
	default:
		return file->ops->fcntl ? file->ops->fcntl(file, task, command, argument) : -EINVAL;
	}
}

long sys_fcntl(struct task *task, int fd, int command, uint64_t argument)
{
	auto_file struct file *file = fd_table_get_any(task->files, fd);
	if (!file)
		return -EBADF;
	switch (command) {
	case F_DUPFD:
	case F_DUPFD_CLOEXEC:
		return duplicate(task, file, (unsigned)argument, command == F_DUPFD_CLOEXEC);
	case ABI_F_DUPFD_QUERY: {
		const struct file *other = fd_table_peek(task->files, (int)argument);
		return other ? other == file : -EBADF;
	}
	case ABI_F_CREATED_QUERY:
		return file->created;
	case F_GETFD:
		return task->files->slots[fd].close_on_exec ? FD_CLOEXEC : 0;
	case F_SETFD:
		task->files->slots[fd].close_on_exec = argument & FD_CLOEXEC;
		return 0;
	case F_GETFL:
		return file->flags;
	default:
		return file->flags & O_PATH ? -EBADF : control_file(task, file, fd, command, argument);
	}
}

long sys_flock(struct task *task, int fd, int operation)
{
	int command = operation & ~LOCK_NB;
	if (command != LOCK_SH && command != LOCK_EX && command != LOCK_UN)
		return -EINVAL;
	auto_file struct file *file = fd_table_get(task->files, fd);
	if (!file || (command != LOCK_UN && !file_is_readable(file) && !file_is_writable(file)))
		return -EBADF;
	int type = command == LOCK_UN ? F_UNLCK : command == LOCK_SH ? F_RDLCK : F_WRLCK;
	struct lock lock = {.kind = LOCK_FLOCK,
	                    .type = type,
	                    .last = LOCK_TO_END,
	                    .owner = file,
	                    .pid = task->process->pid};
	return locks_set(task, file, &lock, !(operation & LOCK_NB));
}
