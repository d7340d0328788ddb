/* The locks that are held on one inode, and the arithmetic of their ranges. Nothing here waits. */
#pragma once

#include "sentry/vfs/locks.h"

struct held_lock {
	struct list_link link;
	struct lock lock;

	/* For a lease. */
	struct file *holder;
	int break_to;           /* the type that an opener needs it to become */
	int64_t break_deadline; /* 0 unless it is being broken */
};

/* An inode has one while it has a lock, or a task that waits for one. */
struct inode_locks {
	struct container *container;
	struct inode *inode;
	struct list_link in_container;
	struct list held; /* by their first byte */
	struct wait_queue changed;
	unsigned users;
};

/* Keeps the inode's list alive, and makes it if need be. NULL without memory. */
must_check struct inode_locks *lock_list_use(struct container *container, struct inode *inode);

/* The same for an inode that has a list, and otherwise NULL. */
struct inode_locks *lock_list_use_existing(struct inode *inode);

/* Takes NULL. */
void lock_list_leave(struct inode_locks *locks);

DEFINE_CLEANUP(lock_list, struct inode_locks, lock_list_leave)
#define auto_lock_list __attribute__((cleanup(lock_list_cleanup)))

/* Whether locks of the two kinds can be in each other's way. */
bool lock_kinds_meet(enum lock_kind a, enum lock_kind b);

/* The first lock of another owner that is in the way, or NULL. */
struct held_lock *lock_list_find_conflict(const struct inode_locks *locks, const struct lock *wanted);

/* The first lock that has the kind and the owner of `like`, or NULL. */
struct held_lock *lock_list_find_own(const struct inode_locks *locks, const struct lock *like);

/* Gives the owner that type over that range, splitting and merging what it holds. Fails without a change. */
must_check int lock_list_assign(struct inode_locks *locks, const struct lock *wanted);

void lock_list_remove(struct inode_locks *locks, struct held_lock *held);
