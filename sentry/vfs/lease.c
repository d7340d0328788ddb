/* Leases: a lock that is broken, with a signal to its holder, when another opens the file. */
#include "sentry/identity/creds.h"
#include "sentry/task/process.h"
#include "sentry/time/clock.h"
#include "sentry/vfs/lock_list.h"
#include "sentry/vfs/owner.h"

#define LEASE_BREAK_TIME (45 * NS_PER_SECOND)

static struct lock lease_for(const struct file *file, int type)
{
	return (struct lock){.kind = LOCK_LEASE, .type = type, .last = LOCK_TO_END, .owner = file};
}

static bool is_open_against(const struct file *file, int type)
{
	const struct inode *inode = file_inode(file);
	return type == F_RDLCK ? inode->writers > 0 : inode->opens > 1 || inode->writers > file->write_claim;
}

static int grant(struct task *task, struct inode_locks *locks, struct file *file, int fd, struct lock *lease)
{
	if (is_open_against(file, lease->type) || lock_list_find_conflict(locks, lease))
		return -EAGAIN;
	lease->pid = task->process->pid;
	int error = file_owner_adopt(file, task, fd);
	if (!error)
		error = lock_list_assign(locks, lease);
	if (!error)
		lock_list_find_own(locks, lease)->holder = file;
	return error;
}

int lease_set(struct task *task, struct file *file, int fd, int type)
{
	struct inode *inode = file_inode(file);
	if (inode->attributes.uid != task->creds->uid.fs && !creds_capable(task->creds, CAP_LEASE))
		return -EACCES;
	if (inode_type(inode) != S_IFREG || (type != F_RDLCK && type != F_WRLCK && type != F_UNLCK))
		return -EINVAL;
	auto_lock_list struct inode_locks *locks = lock_list_use(task->container, inode);
	if (!locks)
		return -ENOMEM;
	struct lock lease = lease_for(file, type);
	if (type != F_UNLCK)
		return grant(task, locks, file, fd, &lease);
	struct held_lock *own = lock_list_find_own(locks, &lease);
	if (!own)
		return -EAGAIN;
	lock_list_remove(locks, own);
	return 0;
}

int lease_get(const struct file *file)
{
	const struct inode_locks *locks = file_inode(file)->locks;
	struct lock like = lease_for(file, F_UNLCK);
	const struct held_lock *own = locks ? lock_list_find_own(locks, &like) : NULL;
	if (!own)
		return F_UNLCK;
	return own->break_deadline ? own->break_to : own->lock.type;
}

static void start_break(struct held_lock *held, int break_to)
{
	if (held->break_deadline && (held->break_to == F_UNLCK || held->break_to == break_to))
		return;
	held->break_to = break_to;
	held->break_deadline = deadline_after(LEASE_BREAK_TIME);
	file_owner_signal(held->holder, POLL_MSG);
}

static void force_break(struct inode_locks *locks, struct held_lock *held)
{
	if (held->break_to == F_UNLCK) {
		lock_list_remove(locks, held);
		return;
	}
	held->lock.type = held->break_to;
	held->break_deadline = 0;
}

/* Starts or ends the breaks that are due, and returns the deadline of the next, or 0 if the way is clear. */
static int64_t advance_breaks(struct inode_locks *locks, bool writing)
{
	int64_t next = 0;
	list_for_each(held, &locks->held, struct held_lock, link) {
		if (held->lock.kind != LOCK_LEASE || (!writing && held->lock.type == F_RDLCK))
			continue;
		start_break(held, writing ? F_UNLCK : F_RDLCK);
		if (deadline_left(held->break_deadline) == 0)
			force_break(locks, held);
		else if (!next || held->break_deadline < next)
			next = held->break_deadline;
	}
	return next;
}

int leases_break(struct task *task, struct inode *inode, bool writing, bool nonblocking)
{
	auto_lock_list struct inode_locks *locks = lock_list_use_existing(inode);
	for (int64_t deadline; locks && (deadline = advance_breaks(locks, writing));) {
		if (nonblocking)
			return -EWOULDBLOCK;
		if (wait_queue_block(&locks->changed, task, WAIT_ANY_EVENT, deadline) == -EINTR)
			return -ERESTARTSYS;
	}
	return 0;
}
