#include "sentry/vfs/owner.h"

#include <poll.h>

#include "base/alloc.h"
#include "sentry/identity/creds.h"
#include "sentry/task/pids.h"
#include "sentry/task/process.h"
#include "sentry/vfs/inode.h"
#include "sentry/vfs/inotify.h"

static void send_to_process(const struct file_owner *owner, struct process *process,
                            const struct signal_info *info)
{
	struct task *target = owner->recipient.task ? owner->recipient.task : process_live_thread(process);
	if (!target || target->life != TASK_ALIVE || !creds_may_signal(owner->creds, target->creds))
		return;
	int error = owner->recipient.task ? signal_send_to_task(target, info)
	                                  : signal_send_to_process(process, info);
	if (error)
		signal_process(process, SIGIO); /* says that the queue of real-time signals overflowed */
}

static void send(const struct file_owner *owner, const struct signal_info *info)
{
	const struct recipient *to = &owner->recipient;
	if (to->group) {
		list_for_each(process, &to->group->processes, struct process, group_link)
			send_to_process(owner, process, info);
	} else if (to->task || to->process) {
		send_to_process(owner, to->task ? to->task->process : to->process, info);
	}
}

void file_owner_signal(struct file *file, int reason)
{
	static const int64_t bands[] = {
		[POLL_IN] = POLLIN | POLLRDNORM,
		[POLL_OUT] = POLLOUT | POLLWRNORM | POLLWRBAND,
		[POLL_MSG] = POLLIN | POLLRDNORM | POLLMSG,
		[POLL_ERR] = POLLERR,
		[POLL_PRI] = POLLPRI | POLLRDBAND,
		[POLL_HUP] = POLLHUP | POLLERR,
	};
	const struct file_owner *owner = file->owner;
	if (!owner)
		return;
	struct signal_info info = signal_info_from_kernel(SIGIO);
	if (owner->signal)
		info = (struct signal_info){
			.signal = owner->signal, .code = reason, .poll = {bands[reason], owner->fd}};
	send(owner, &info);
}

void file_signal_urgent(struct file *file)
{
	struct signal_info info = signal_info_from_kernel(SIGURG);
	if (file->owner)
		send(file->owner, &info);
}

static void on_event(struct waiter *waiter, uint32_t events)
{
	struct file *file = container_of(waiter, struct file_owner, waiter)->file;
	if ((events & POLLHUP) && inode_type(file_inode(file)) == S_IFSOCK)
		file_owner_signal(file, POLL_HUP);
	else if ((events & (POLLIN | POLLHUP)) && file_is_readable(file))
		file_owner_signal(file, POLL_IN);
	else if ((events & (POLLOUT | POLLERR)) && file_is_writable(file))
		file_owner_signal(file, POLL_OUT);
}

static struct file_owner *owner_of(struct file *file)
{
	if (!file->owner) {
		file->owner = alloc_new(struct file_owner);
		if (file->owner)
			*file->owner =
				(struct file_owner){.file = file,
			                            .waiter = {.events = WAIT_ANY_EVENT, .notify = on_event},
			                            .type = F_OWNER_PID};
	}
	return file->owner;
}

static void forget_recipient(struct file_owner *owner)
{
	task_put(take(owner->recipient.task));
	process_put(take(owner->recipient.process));
	process_group_put(take(owner->recipient.group));
	creds_put(take(owner->creds));
}

int file_owner_set(struct file *file, struct task *task, int type, int id)
{
	if (type != F_OWNER_TID && type != F_OWNER_PID && type != F_OWNER_PGRP)
		return -EINVAL;
	struct recipient found = {pids_find_task(task->container, id), pids_find_process(task->container, id),
	                          pids_find_group(task->container, id)};
	if (id && !found.task && !found.process && !found.group)
		return -ESRCH;
	struct file_owner *owner = owner_of(file);
	if (!owner)
		return -ENOMEM;
	forget_recipient(owner);
	owner->type = type;
	owner->creds = creds_get(task->creds);
	if (type == F_OWNER_TID && found.task)
		owner->recipient.task = task_get(found.task);
	else if (type == F_OWNER_PID && found.process)
		owner->recipient.process = process_get(found.process);
	else if (type == F_OWNER_PGRP && found.group)
		owner->recipient.group = process_group_get(found.group);
	return 0;
}

int file_owner_get(const struct file *file, int *type)
{
	*type = file->owner ? file->owner->type : F_OWNER_TID;
	if (!file->owner)
		return 0;
	const struct recipient *to = &file->owner->recipient;
	if (to->task)
		return to->task->life != TASK_RELEASED ? to->task->tid : 0;
	if (to->process)
		return to->process->leader ? to->process->pid : 0;
	return to->group && !list_is_empty(&to->group->processes) ? to->group->id : 0;
}

int file_set_owner(struct file *file, struct task *task, int who)
{
	if (who == INT32_MIN)
		return -EINVAL;
	return file_owner_set(file, task, who < 0 ? F_OWNER_PGRP : F_OWNER_PID, abs(who));
}

int file_get_owner(const struct file *file)
{
	int type;
	int id = file_owner_get(file, &type);
	return type == F_OWNER_PGRP ? -id : id;
}

int file_owner_adopt(struct file *file, struct task *task, int fd)
{
	int error = file_get_owner(file) ? 0 : file_owner_set(file, task, F_OWNER_PID, task->process->pid);
	if (!error)
		file->owner->fd = fd;
	return error;
}

int file_owner_set_signal(struct file *file, int signal)
{
	if (signal && !signal_is_valid(signal))
		return -EINVAL;
	if (!owner_of(file))
		return -ENOMEM;
	file->owner->signal = signal;
	return 0;
}

int file_owner_get_signal(const struct file *file)
{
	return file->owner ? file->owner->signal : 0;
}

/* As on Linux, an eventfd and its kin send none; for a signalfd each signal would cause the next. */
static bool sends_signals(const struct file *file)
{
	return file->events && (inode_type(file_inode(file)) != 0 || inotify_is_instance(file));
}

int file_set_async(struct file *file, int fd, bool on)
{
	if (on == !!(file->flags & O_ASYNC))
		return 0;
	if (!sends_signals(file))
		return -ENOTTY;
	struct file_owner *owner = owner_of(file);
	if (!owner)
		return -ENOMEM;
	file->flags ^= O_ASYNC;
	owner->fd = fd;
	if (on)
		wait_queue_add(file->events, &owner->waiter);
	else
		waiter_remove(&owner->waiter);
	return 0;
}

int file_switch_async(struct file *file, struct task *task, int fd, bool on)
{
	if (on && !(file->flags & O_ASYNC) && file->ops->default_owner && !file_get_owner(file)) {
		int error = file_set_owner(file, task, file->ops->default_owner(file, task));
		if (error && error != -ESRCH)
			return error;
	}
	return file_set_async(file, fd, on);
}

void file_owner_release(struct file *file)
{
	auto_free struct file_owner *owner = take(file->owner);
	if (!owner)
		return;
	waiter_remove(&owner->waiter);
	forget_recipient(owner);
}
