/*
 * Futexes that are locks, whose word holds the owner's tid: PI futexes and robust lists. The host schedules
 * the guest's threads, so there is no priority to lend, and waiters are served in their order of arrival.
 * Each function can wait.
 */
#pragma once

#include "sentry/ipc/futex.h"

/* Gives -EINTR if the task is interrupted. A deadline in the past makes one attempt. */
must_check int futex_lock(struct task *task, const struct futex *lock, int64_t deadline);
must_check int futex_unlock(struct task *task, const struct futex *lock);

/* Waits on `condition` for futex_requeue_to_lock, then takes `lock`. */
must_check int futex_wait_then_lock(struct task *task, const struct futex *condition, uint32_t expected,
                                    const struct futex *lock, int64_t deadline);

/* Sends up to `count` of those waiters on to take `lock`, and returns how many. */
must_check int futex_requeue_to_lock(struct task *task, const struct futex *condition,
                                     const struct futex *lock, int64_t count);

/* Tells the waiters of each lock that the calling task holds that their owner has died. */
void futex_abandon_locks(struct task *task);
