#include "tests/checked/yield.h"

#include "platform/platform.h"
#include "sentry/task/wait_queue.h"
#include "tests/checked/journal.h"
#include "tests/checked/wrap.h"

/* Time for another guest thread to make a few calls, and the bounds on how often a point waits so. */
#define LONG_YIELD_NS (400 * NS_PER_US)
enum { POINTS_PER_LONG_YIELD = 8, LONG_YIELDS_PER_TRIAL = 2500 };

struct sleeper {
	struct timer timer;
	struct fiber *fiber;
};

static bool yielding;
static unsigned seed;

/* The kernel lock guards these, and the seed. */
static unsigned running_guests;
static unsigned notifications;

__attribute__((constructor)) static void read_seed(void)
{
	const char *text = getenv("GLACIS_CHECK_YIELD");
	yielding = text;
	seed = text ? (unsigned)strtoul(text, NULL, 10) : 0;
}

static void wake(struct timer *timer)
{
	sched_wake(container_of(timer, struct sleeper, timer)->fiber);
}

void yield_sleep(int64_t nanoseconds)
{
	struct sleeper sleeper = {.timer.fire = wake, .fiber = sched_current()};
	timer_arm(&sleeper.timer, sched_now() + nanoseconds);
	while (tree_is_linked(&sleeper.timer.node))
		sched_park();
}

static bool may_wait(void *frame)
{
	if (sched_current() && !notifications)
		return true;
	struct call_stack stack = call_stack_from(frame);
	journal_write(&stack, "a callback calls a function that can wait:");
	return false;
}

WRAP(void, sched_pause, void)
{
	if (may_wait(__builtin_frame_address(0)))
		REAL(sched_pause)();
}

static bool take_long_yield(void)
{
	static unsigned trial, taken;
	if (trial != journal->trial)
		taken = 0;
	trial = journal->trial;
	return taken++ < LONG_YIELDS_PER_TRIAL;
}

/* A pause runs only the fibers that are ready. One whose guest has yet to make its call needs time. */
void yield_point(void)
{
	if (!may_wait(__builtin_frame_address(0)) || !yielding)
		return;
	if (running_guests && rand_r(&seed) % POINTS_PER_LONG_YIELD == 0 && take_long_yield())
		yield_sleep(LONG_YIELD_NS);
	else
		REAL(sched_pause)();
}

WRAP(void, sched_unlock, void)
{
	yield_point();
	REAL(sched_unlock)();
}

WRAP(void, context_run, struct context *context, struct stop *stop)
{
	running_guests++;
	REAL(context_run)(context, stop);
	running_guests--;
}

/* A waiter's callback may be called on a fiber, and must not wait even so. */
WRAP(void, wait_queue_notify, struct wait_queue *queue, uint32_t events)
{
	notifications++;
	REAL(wait_queue_notify)(queue, events);
	notifications--;
}
