/* Taking and dropping locks: waiting, deadlock, and the copy that the host keeps for a shared file. */
#include "sentry/vfs/locks.h"

#include "sentry/task/task.h"
#include "sentry/time/clock.h"
#include "sentry/vfs/lock_list.h"

enum { DEADLOCK_DEPTH_MAX = 10 };

/* The host tells nobody when an outsider's lock goes, short of blocking a thread, so a waiter asks again. */
#define OUTSIDER_FIRST_PAUSE NS_PER_MS
#define OUTSIDER_LONGEST_PAUSE (64 * NS_PER_MS)

/* A task that is blocked on a POSIX lock. */
struct lock_wait {
	struct list_link link;
	const struct inode_locks *locks;
	const struct lock *wanted;
};

struct host_lock host_lock_for(const struct lock *lock)
{
	return (struct host_lock){.whole_file = lock->kind == LOCK_FLOCK,
	                          .type = lock->type,
	                          .start = lock->first,
	                          .length = lock->last == LOCK_TO_END ? 0 : lock->last - lock->first + 1};
}

static int mirror(struct file *file, const struct lock *lock)
{
	if (!file->ops->mirror_lock || lock->kind == LOCK_LEASE)
		return 0;
	struct host_lock host = host_lock_for(lock);
	return file->ops->mirror_lock(file, &host, false);
}

/* The host holds the union of the sandbox's locks: it gives up the parts of a range that nobody holds now. */
static void mirror_gaps(struct file *file, const struct inode_locks *locks, const struct lock *range)
{
	struct lock gap = {.kind = range->kind, .type = F_UNLCK, .first = range->first};
	list_for_each(held, &locks->held, struct held_lock, link) {
		if (!lock_kinds_meet(held->lock.kind, range->kind) || held->lock.last < gap.first)
			continue;
		if (held->lock.first > range->last)
			break;
		gap.last = held->lock.first - 1;
		if (gap.first <= gap.last)
			mirror(file, &gap);
		if (held->lock.last >= range->last)
			return;
		gap.first = held->lock.last + 1;
	}
	gap.last = range->last;
	mirror(file, &gap);
}

static void release_all(struct file *file, struct inode_locks *locks, enum lock_kind kind, const void *owner)
{
	size_t before = locks->held.count;
	list_for_each(held, &locks->held, struct held_lock, link)
		if (held->lock.kind == kind && held->lock.owner == owner)
			lock_list_remove(locks, held);
	if (locks->held.count != before)
		mirror_gaps(file, locks, &(struct lock){.kind = kind, .last = LOCK_TO_END});
}

void locks_release_table(struct file *file, const struct fd_table *table)
{
	auto_lock_list struct inode_locks *locks = lock_list_use_existing(file_inode(file));
	if (locks)
		release_all(file, locks, LOCK_POSIX, table);
}

void locks_release_file(struct file *file)
{
	auto_lock_list struct inode_locks *locks = lock_list_use_existing(file_inode(file));
	for (enum lock_kind kind = LOCK_OFD; locks && kind <= LOCK_LEASE; kind++)
		release_all(file, locks, kind, file);
}

/* The lock that `owner` is waiting behind, or NULL. */
static const struct held_lock *blocker_of(const struct container *container, const void *owner)
{
	list_for_each(wait, &container->lock_waits, struct lock_wait, link)
		if (wait->wanted->owner == owner)
			return lock_list_find_conflict(wait->locks, wait->wanted);
	return NULL;
}

static bool would_deadlock(const struct inode_locks *locks, const struct lock *wanted)
{
	const struct held_lock *blocker = lock_list_find_conflict(locks, wanted);
	for (int depth = 0; blocker && depth <= DEADLOCK_DEPTH_MAX; depth++) {
		if (blocker->lock.owner == wanted->owner)
			return true;
		blocker = blocker_of(locks->container, blocker->lock.owner);
	}
	return false;
}

static int wait_for_change(struct task *task, struct inode_locks *locks, const struct lock *wanted,
                           int64_t deadline)
{
	struct lock_wait wait = {.locks = locks, .wanted = wanted};
	if (wanted->kind == LOCK_POSIX) {
		if (would_deadlock(locks, wanted))
			return -EDEADLK;
		list_append(&locks->container->lock_waits, &wait.link);
	}
	int error = wait_queue_block(&locks->changed, task, WAIT_ANY_EVENT, deadline);
	list_remove(&wait.link);
	return error == -EINTR ? -ERESTARTSYS : 0;
}

/* Returns once nobody, in the sandbox or outside, is in the way, and the host holds the lock. */
static int clear_the_way(struct task *task, struct file *file, const struct lock *wanted, bool wait)
{
	struct inode_locks *locks = file_inode(file)->locks;
	for (int64_t pause = OUTSIDER_FIRST_PAUSE;; pause = MIN(pause * 2, OUTSIDER_LONGEST_PAUSE)) {
		bool held_inside = lock_list_find_conflict(locks, wanted);
		int error = held_inside ? -EAGAIN : mirror(file, wanted);
		if (error != -EAGAIN || !wait)
			return error;
		error = wait_for_change(task, locks, wanted,
		                        held_inside ? DEADLINE_NEVER : deadline_after(pause));
		if (error)
			return error;
	}
}

int locks_set(struct task *task, struct file *file, const struct lock *wanted, bool wait)
{
	bool takes_range = lock_kinds_meet(wanted->kind, LOCK_POSIX) && wanted->type != F_UNLCK;
	int error = takes_range && file->ops->prepare_locks ? file->ops->prepare_locks(file) : 0;
	if (error)
		return error;
	auto_lock_list struct inode_locks *locks = lock_list_use(task->container, file_inode(file));
	if (!locks)
		return -ENOLCK;
	if (wanted->kind == LOCK_FLOCK) {
		/* Converting a flock is not atomic: the old one goes even if the new one is refused. */
		const struct held_lock *own = lock_list_find_own(locks, wanted);
		if (own && own->lock.type != wanted->type)
			release_all(file, locks, LOCK_FLOCK, wanted->owner);
	}
	error = wanted->type == F_UNLCK ? 0 : clear_the_way(task, file, wanted, wait);
	if (error)
		return error;
	error = lock_list_assign(locks, wanted);
	if (error || wanted->type == F_UNLCK)
		mirror_gaps(file, locks, wanted);
	return error;
}

int locks_test(struct file *file, struct lock *lock)
{
	const struct inode_locks *locks = file_inode(file)->locks;
	const struct held_lock *blocker = locks ? lock_list_find_conflict(locks, lock) : NULL;
	if (blocker) {
		*lock = blocker->lock;
		return 0;
	}
	if (!file->ops->mirror_lock) {
		lock->type = F_UNLCK;
		return 0;
	}
	struct host_lock host = host_lock_for(lock);
	int error = file->ops->mirror_lock(file, &host, true);
	if (error)
		return error;
	*lock = (struct lock){.type = host.type,
	                      .first = host.start,
	                      .last = host.length ? host.start + (host.length - 1) : LOCK_TO_END};
	return 0;
}
