/*
 * Fibers and the kernel lock: how the Sentry's code runs and waits.
 *
 * Fibers, timer callbacks and watch callbacks all run under the one kernel lock. A fiber keeps it until it
 * parks or calls sched_unlock; a function that can do either says "can wait". Across such a call any object
 * can change, one that the caller holds no reference to can be freed, and the fiber can move to another
 * thread. A callback must not wait.
 */
#pragma once

#include "base/host.h"
#include "base/list.h"
#include "base/tree.h"

struct fiber;

/* Makes a fiber that will run `body`, or returns NULL. The fiber is freed when `body` returns. */
must_check struct fiber *sched_spawn(void (*body)(void *argument), void *argument);

/* NULL in a callback. */
struct fiber *sched_current(void);

/* Waits for a sched_wake that comes after this call. The caller checks its condition again. */
void sched_park(void);

/* Does nothing unless the fiber is parked. Never waits. */
void sched_wake(struct fiber *fiber);

/* Lets other fibers run. Can wait. */
void sched_pause(void);

/* These bracket a host call that can block. Between them, touch only what no other fiber can reach. */
void sched_unlock(void);
void sched_relock(void);

/* The host CPU that the calling worker is on, or -1. A peer on that CPU is the cheapest to wake. */
int sched_cpu(void);

/* A lock that a fiber may hold while it waits. Zeroed, it is free. Signals do not interrupt a wait for it. */
struct mutex {
	struct fiber *owner;
	struct list waiters;
};

/* Can wait. Returns its argument, for auto_unlock. */
struct mutex *mutex_lock(struct mutex *mutex);

/* For work that is optional, and not worth a wait. */
static inline bool mutex_is_held(const struct mutex *mutex)
{
	return mutex->owner;
}

/* Takes NULL. */
void mutex_unlock(struct mutex *mutex);

DEFINE_CLEANUP(mutex, struct mutex, mutex_unlock)
#define auto_unlock __attribute__((cleanup(mutex_cleanup), unused))

/* A deadline is a time in nanoseconds on CLOCK_MONOTONIC. */
#define DEADLINE_NEVER INT64_MAX

int64_t sched_now(void);

/* Calls `fire` once, at its deadline. Its owner zeroes it, sets `fire`, and cancels it before freeing it. */
struct timer {
	void (*fire)(struct timer *timer);
	struct tree_node node;
};

/* Replaces any earlier deadline. */
void timer_arm(struct timer *timer, int64_t deadline);
void timer_cancel(struct timer *timer);

/* Calls `ready` with poll bits at each new event of a host descriptor: it is edge-triggered. */
struct host_watch {
	void (*ready)(struct host_watch *watch, uint32_t events);
	int fd;
	struct tree_node node;
};

/* The descriptor stays the caller's, and open until host_watch_stop. -EPERM if it cannot be polled. */
must_check int host_watch_start(struct host_watch *watch, int fd, uint32_t events);

/* No callback follows. Does nothing to a watch that was not started. */
void host_watch_stop(struct host_watch *watch);
