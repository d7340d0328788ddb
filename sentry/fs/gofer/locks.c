#include "sentry/fs/gofer/locks.h"

#include "sentry/fs/gofer/file.h"
#include "sentry/fs/host/host_io.h"
#include "sentry/vfs/lock_list.h"

static void unlock_ranges(const struct host_file *locker)
{
	ignore_result(host_io_lock(locker->fd, &(struct host_lock){.type = F_UNLCK}, false));
}

/* A reader's description has only shared locks, so another can take them before it lets go. */
static int take_over_ranges(const struct gofer_node *node, const struct host_file *successor)
{
	if (!node->locker || !node->inode.locks)
		return 0;
	list_for_each(held, &node->inode.locks->held, struct held_lock, link) {
		struct host_lock lock = host_lock_for(&held->lock);
		if (lock_kinds_meet(held->lock.kind, LOCK_POSIX) &&
		    host_io_lock(successor->fd, &lock, false) < 0) {
			unlock_ranges(successor);
			return -ENOLCK;
		}
	}
	unlock_ranges(node->locker);
	return 0;
}

int gofer_prepare_locks(struct file *file)
{
	struct gofer_file *opened = gofer_file_of(file);
	struct gofer_node *node = opened->node;
	bool writes = file_is_writable(file);
	if (!node_fs(node)->shared || (node->locker && (node->locker_writes || !writes)))
		return 0;
	/* A writer's must be able to take both kinds. */
	auto_host_file struct host_file *locker = NULL;
	if ((file->flags & O_ACCMODE) != O_WRONLY || node_request_descriptor(node, O_RDWR, &locker) < 0)
		locker = host_file_get(opened->host);
	if (node->locker && node->locker_writes)
		return 0;
	int result = take_over_ranges(node, locker);
	if (result < 0)
		return result;
	host_file_put(node->locker);
	node->locker = take(locker);
	node->locker_writes = writes;
	return 0;
}

int gofer_mirror_lock(struct file *file, struct host_lock *lock, bool test)
{
	struct gofer_file *opened = gofer_file_of(file);
	struct gofer_node *node = opened->node;
	if (!node_fs(node)->shared) {
		if (test)
			lock->type = F_UNLCK;
		return 0;
	}
	struct host_file *holder = (lock->whole_file ? node->flocker : node->locker) ?: opened->host;
	int result = host_io_lock(holder->fd, lock, test);
	if (lock->whole_file && lock->type == F_UNLCK)
		host_file_put(take(node->flocker));
	else if (lock->whole_file && result == 0 && !node->flocker)
		node->flocker = host_file_get(holder);
	return result;
}
