/* The epoll calls. */
#include "sentry/ipc/epoll.h"

#include <limits.h>

#include "sentry/ipc/poll.h"
#include "sentry/mm/guest.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/task/task.h"
#include "sentry/time/clock.h"
#include "sentry/vfs/fd_table.h"

#define EXCLUSIVE_EVENTS (EPOLLIN | EPOLLOUT | EPOLLERR | EPOLLHUP | EPOLLWAKEUP | EPOLLET | EPOLLEXCLUSIVE)

long sys_epoll_create1(struct task *task, int flags)
{
	if (flags & ~EPOLL_CLOEXEC)
		return -EINVAL;
	auto_file struct file *file = NULL;
	int error = epoll_open(task, &file);
	return error ? error : fd_install(task, file, flags & EPOLL_CLOEXEC);
}

long sys_epoll_create(struct task *task, int size)
{
	return size > 0 ? sys_epoll_create1(task, 0) : -EINVAL;
}

long sys_epoll_ctl(struct task *task, int epoll_fd, int operation, int fd, struct uaddr event_address)
{
	struct abi_epoll_event event = {0};
	if (operation != EPOLL_CTL_DEL && guest_get(task, event_address, &event))
		return -EFAULT;
	auto_file struct file *set = fd_table_get(task->files, epoll_fd);
	auto_file struct file *file = fd_table_get(task->files, fd);
	if (!set || !file)
		return -EBADF;
	if (!file->ops->poll)
		return -EPERM;
	struct epoll *epoll = epoll_of(set);
	if (!epoll || set == file)
		return -EINVAL;
	if ((event.events & EPOLLEXCLUSIVE) &&
	    (operation == EPOLL_CTL_MOD || epoll_of(file) || (event.events & ~EXCLUSIVE_EVENTS)))
		return -EINVAL;

	struct epoll_key key = {file, fd};
	switch (operation) {
	case EPOLL_CTL_ADD:
		return epoll_add(epoll, task, key, event);
	case EPOLL_CTL_MOD:
		return epoll_modify(epoll, task, key, event);
	case EPOLL_CTL_DEL:
		return epoll_delete(epoll, key);
	default:
		return -EINVAL;
	}
}

static long wait_until(struct task *task, int fd, struct uaddr events, int most, int64_t deadline)
{
	if (most <= 0 || (size_t)most > INT_MAX / sizeof(struct abi_epoll_event))
		return -EINVAL;
	if (!guest_range_is_valid(events, (size_t)most * sizeof(struct abi_epoll_event)))
		return -EFAULT;
	auto_file struct file *set = fd_table_get(task->files, fd);
	if (!set)
		return -EBADF;
	struct epoll *epoll = epoll_of(set);
	return epoll ? epoll_collect(epoll, task, events, (size_t)most, replay_deadline(task, deadline))
	             : -EINVAL;
}

long sys_epoll_wait(struct task *task, int fd, struct uaddr events, int most, int timeout)
{
	return wait_until(task, fd, events, most, poll_deadline(timeout));
}

long sys_epoll_pwait(struct task *task, int fd, struct uaddr events, int most, int timeout, struct uaddr mask,
                     size_t mask_size)
{
	int error = signal_use_temporary_mask(task, mask, mask_size);
	return error ? error : wait_until(task, fd, events, most, poll_deadline(timeout));
}

long sys_epoll_pwait2(struct task *task, int fd, struct uaddr events, int most, struct uaddr timeout,
                      struct uaddr mask, size_t mask_size)
{
	int64_t duration = INT64_MAX;
	int error = uaddr_is_null(timeout) ? 0 : guest_read_timespec(task, timeout, &duration);
	if (!error)
		error = signal_use_temporary_mask(task, mask, mask_size);
	return error ? error : wait_until(task, fd, events, most, duration ? deadline_after(duration) : 0);
}
