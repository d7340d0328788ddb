/*
 * A command's timeout. It runs on a thread of its own, outside the cgroup, so that neither a reader that has
 * stalled nor a guest can hold it up. It asks the Sentry to end the job, and kills a Sentry that does not.
 */
#pragma once

#include <pthread.h>
#include <time.h>

#include "oci/container/state.h"

struct watchdog {
	uint64_t timeout_ns;
	int control;
	struct state *state; /* of the sandbox. The caller leaves it alone until watchdog_stop */
	bool is_loading;     /* there is no job to end yet, so the Sentry is killed without being asked */

	pthread_t thread;
	int dismissal; /* -1 while there is no thread */
	timer_t waker; /* resumes a process that was stopped, since its guest may have run on */
	bool expired;
};

/* The caller sets the first four members. With LIMIT_NONE there is nothing to do. */
must_check int watchdog_start(struct watchdog *watchdog);

/* Returns whether the time ran out. */
bool watchdog_stop(struct watchdog *watchdog);

/* Asks that the rest of the job end. In a session, what a timely command left may serve the next. */
void watchdog_end_job(const struct watchdog *watchdog);
