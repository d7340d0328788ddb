/* Timers and host descriptors, as the worker that waits for them sees them. */
#pragma once

#include <sys/epoll.h>

#include "platform/sched.h"

struct event_batch {
	int count;
	struct epoll_event events[32];
};

/* Call it before the Sentry is confined. */
must_check int events_open(void);

/* Blocks, without the kernel lock, until something has happened. */
void events_wait(struct event_batch *batch);

/* Runs the callbacks, under the kernel lock. */
void events_deliver(const struct event_batch *batch);
