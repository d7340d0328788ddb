/* Advisory locks on files, of three kinds that do not see each other: ranges, flock and leases. */
#pragma once

#include "sentry/vfs/inode.h"

struct container;
struct fd_table;

enum { LOCKS_MAX = 65536 }; /* in a container; beyond it, ENOLCK */

#define LOCK_TO_END INT64_MAX

struct lock {
	enum lock_kind { LOCK_POSIX, LOCK_OFD, LOCK_FLOCK, LOCK_LEASE } kind;
	int type;            /* F_RDLCK, F_WRLCK or F_UNLCK */
	int64_t first, last; /* both bytes are included */
	const void *owner;   /* the descriptor table for LOCK_POSIX, and otherwise the open file */
	int pid;
};

struct host_lock host_lock_for(const struct lock *lock);

/* Takes, changes or drops a lock. -EAGAIN, or with `wait`, -EDEADLK or -ERESTARTSYS. Can wait. */
must_check int locks_set(struct task *task, struct file *file, const struct lock *wanted, bool wait);

/* Replaces *lock with one that would block it, or sets its type to F_UNLCK. Never waits. */
must_check int locks_test(struct file *file, struct lock *lock);

/* At any close, and at the last one. Neither waits. */
void locks_release_table(struct file *file, const struct fd_table *table);
void locks_release_file(struct file *file);

/* Appends /proc/locks. */
void locks_list(const struct container *container, struct buf *out);

/* F_SETLEASE and F_GETLEASE. */
must_check int lease_set(struct task *task, struct file *file, int fd, int type);
int lease_get(const struct file *file);

/* Before an open or a truncate: signals the holders of leases in its way, and waits for them. Can wait. */
must_check int leases_break(struct task *task, struct inode *inode, bool writing, bool nonblocking);
