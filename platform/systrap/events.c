#include "platform/systrap/events.h"

#include <sys/timerfd.h>

/* An event names its watch by a number that is never used again, since the watch may stop meanwhile. */
enum { CLOCK_WATCH = 0 };

static int epoll_fd;
static int clock_fd;
static struct tree watches;
static struct tree timers;
static int64_t clock_deadline = DEADLINE_NEVER;

int events_open(void)
{
	epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	clock_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (epoll_fd < 0 || clock_fd < 0)
		return host_errno();
	struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.u64 = CLOCK_WATCH};
	return (int)host_result(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, clock_fd, &event));
}

int64_t sched_now(void)
{
	return host_clock(CLOCK_MONOTONIC);
}

/* The host's timer only ever moves earlier: most timers are cancelled, and one idle wake-up costs less. */
static void wake_by(int64_t deadline)
{
	if (deadline >= clock_deadline)
		return;
	clock_deadline = deadline;
	struct itimerspec setting = {.it_value = {deadline / NS_PER_SECOND, deadline % NS_PER_SECOND}};
	INVARIANT(timerfd_settime(clock_fd, TFD_TIMER_ABSTIME, &setting, NULL) == 0);
}

void timer_arm(struct timer *timer, int64_t deadline)
{
	timer_cancel(timer);
	if (deadline == DEADLINE_NEVER)
		return;
	deadline = MAX(deadline, 1);
	tree_insert(&timers, &timer->node, (uint64_t)deadline);
	wake_by(deadline);
}

void timer_cancel(struct timer *timer)
{
	tree_remove(&timers, &timer->node);
}

/* A timer that keeps arming itself in the past cannot hold the lock: each round has a bound. */
static void fire_timers(void)
{
	uint64_t now = (uint64_t)sched_now();
	struct tree_node *first;
	clock_deadline = 0;
	for (size_t left = timers.count; left && (first = tree_first(&timers)) && first->key <= now; left--) {
		struct timer *timer = container_of(first, struct timer, node);
		timer_cancel(timer);
		timer->fire(timer);
	}
	clock_deadline = DEADLINE_NEVER;
	if ((first = tree_first(&timers)))
		wake_by((int64_t)first->key);
}

int host_watch_start(struct host_watch *watch, int fd, uint32_t events)
{
	static uint64_t last_id = CLOCK_WATCH;
	struct epoll_event event = {.events = events | EPOLLET, .data.u64 = ++last_id};
	if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0)
		return host_errno();
	watch->fd = fd;
	tree_insert(&watches, &watch->node, last_id);
	return 0;
}

void host_watch_stop(struct host_watch *watch)
{
	if (!tree_is_linked(&watch->node))
		return;
	epoll_ctl(epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
	tree_remove(&watches, &watch->node);
}

void events_wait(struct event_batch *batch)
{
	batch->count = epoll_wait(epoll_fd, batch->events, ARRAY_SIZE(batch->events), -1);
	INVARIANT(batch->count > 0 || host_errno() == -EINTR);
}

void events_deliver(const struct event_batch *batch)
{
	for (int i = 0; i < batch->count; i++) {
		uint64_t id = batch->events[i].data.u64;
		struct host_watch *watch = tree_item(tree_find(&watches, id), struct host_watch, node);
		if (id == CLOCK_WATCH)
			fire_timers();
		else if (watch)
			watch->ready(watch, batch->events[i].events);
	}
}
