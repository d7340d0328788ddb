#include "oci/do/watchdog.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/host.h"
#include "oci/do/limits.h"
#include "oci/report.h"
#include "sentry/control_protocol.h"

enum { REQUESTS_MAX = 4, REQUEST_INTERVAL_MS = 500 };

/* Unlike ppoll, poll counts the time for which the process is stopped. */
static bool is_dismissed_within(const struct watchdog *watchdog, uint64_t nanoseconds)
{
	int64_t left = (int64_t)MIN(nanoseconds, INT64_MAX / 2);
	int64_t deadline = host_clock(CLOCK_MONOTONIC) + left;
	struct itimerspec ring = {.it_value = {deadline / NS_PER_SECOND, deadline % NS_PER_SECOND}};
	timer_settime(watchdog->waker, TIMER_ABSTIME, &ring, NULL);
	for (; left > 0; left = deadline - host_clock(CLOCK_MONOTONIC))
		if (poll(&(struct pollfd){watchdog->dismissal, POLLIN, 0}, 1,
		         (int)MIN(left / NS_PER_MS + 1, INT_MAX)) > 0)
			return true;
	return false;
}

static bool is_paused(struct state *state)
{
	if (!state->is_session)
		return false;
	bool paused = !state_lock(state) && state->status == STATUS_PAUSED;
	state_unlock(state);
	return paused;
}

/* The other thread cannot take the status while it waits for a reader of the output. */
static bool status_is_waiting(const struct watchdog *watchdog)
{
	auto_message struct control_message message = {0};
	return !control_receive(watchdog->control, &message, MSG_PEEK | MSG_DONTWAIT) &&
	       message.type == CONTROL_EXITED;
}

void watchdog_end_job(const struct watchdog *watchdog)
{
	if (watchdog->expired || !watchdog->state->is_session)
		ignore_result(control_send(watchdog->control,
		                           &(struct control_message){.type = CONTROL_END_JOB}, MSG_DONTWAIT));
}

/* Returns whether the Sentry obeyed. A paused one cannot, and does when it is resumed. */
static bool ask_to_end(const struct watchdog *watchdog)
{
	for (int unheeded = 0; unheeded < REQUESTS_MAX;
	     unheeded = is_paused(watchdog->state) ? 0 : unheeded + 1) {
		watchdog_end_job(watchdog);
		if (is_dismissed_within(watchdog, REQUEST_INTERVAL_MS * NS_PER_MS) ||
		    status_is_waiting(watchdog))
			return true;
	}
	return false;
}

static void *keep_watch(void *argument)
{
	struct watchdog *watchdog = argument;
	if (is_dismissed_within(watchdog, watchdog->timeout_ns))
		return NULL;
	watchdog->expired = !status_is_waiting(watchdog);
	if (!watchdog->is_loading && ask_to_end(watchdog))
		return NULL;
	struct child sentry = process_find(&watchdog->state->processes[ROLE_SENTRY]);
	child_signal(&sentry, SIGKILL);
	host_close(&sentry.pidfd);
	return NULL;
}

/* Every signal is the other thread's to forward. */
static int start_thread(struct watchdog *watchdog)
{
	sigset_t all;
	sigset_t before;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	int error = -pthread_create(&watchdog->thread, NULL, keep_watch, watchdog);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error;
}

int watchdog_start(struct watchdog *watchdog)
{
	watchdog->dismissal = -1;
	if (watchdog->timeout_ns == LIMIT_NONE)
		return 0;
	struct sigevent resumption = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
	if (timer_create(CLOCK_MONOTONIC, &resumption, &watchdog->waker) < 0)
		return fail_host("cannot keep the time");
	watchdog->dismissal = eventfd(0, EFD_CLOEXEC);
	int error = watchdog->dismissal < 0 ? host_errno() : start_thread(watchdog);
	if (!error)
		return 0;
	host_close(&watchdog->dismissal);
	timer_delete(watchdog->waker);
	return fail(error, "cannot keep the time");
}

bool watchdog_stop(struct watchdog *watchdog)
{
	if (watchdog->dismissal < 0)
		return false;
	if (!eventfd_write(watchdog->dismissal, 1))
		pthread_join(watchdog->thread, NULL);
	timer_delete(watchdog->waker);
	host_close(&watchdog->dismissal);
	return watchdog->expired;
}
