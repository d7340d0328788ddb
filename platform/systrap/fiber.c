#include "platform/systrap/fiber.h"

#include "base/alloc.h"

enum { SPARE_FIBERS_MAX = 8 };

struct fiber {
	struct coroutine coroutine;
	struct coroutine *home; /* of the worker that is running it */
	struct list_link link;  /* in `runnable` or `spare` */
	bool parked;
	void (*body)(void *argument); /* NULL once it has returned */
	void *argument;
};

struct mutex_waiter {
	struct list_link link;
	struct fiber *fiber;
};

static struct list runnable;
static struct list spare;
static struct fiber *current;

static void run_bodies(struct coroutine *coroutine)
{
	struct fiber *fiber = container_of(coroutine, struct fiber, coroutine);
	for (;;) {
		fiber->body(fiber->argument);
		fiber->body = NULL;
		coroutine_switch(coroutine, fiber->home);
	}
}

struct fiber *sched_spawn(void (*body)(void *argument), void *argument)
{
	struct fiber *fiber = list_pop(&spare, struct fiber, link);
	if (!fiber) {
		auto_free struct fiber *made = alloc_new(struct fiber);
		if (!made || coroutine_create(&made->coroutine, run_bodies) < 0)
			return NULL;
		fiber = take(made);
	}
	fiber->body = body;
	fiber->argument = argument;
	list_append(&runnable, &fiber->link);
	return fiber;
}

static void retire(struct fiber *fiber)
{
	if (spare.count < SPARE_FIBERS_MAX) {
		list_prepend(&spare, &fiber->link);
		return;
	}
	coroutine_destroy(&fiber->coroutine);
	alloc_free(fiber);
}

bool fibers_are_runnable(void)
{
	return !list_is_empty(&runnable);
}

void fiber_run_next(struct coroutine *home)
{
	struct fiber *fiber = list_pop(&runnable, struct fiber, link);
	INVARIANT(fiber && !current);
	fiber->home = home;
	current = fiber;
	coroutine_switch(home, &fiber->coroutine);
	current = NULL;
	if (!fiber->body)
		retire(fiber);
}

struct fiber *fiber_step_out(void)
{
	return take(current);
}

void fiber_step_in(struct fiber *fiber)
{
	current = fiber;
}

struct fiber *sched_current(void)
{
	return current;
}

void sched_park(void)
{
	INVARIANT(current);
	current->parked = true;
	coroutine_switch(&current->coroutine, current->home);
}

void sched_wake(struct fiber *fiber)
{
	if (!fiber->parked)
		return;
	fiber->parked = false;
	list_append(&runnable, &fiber->link);
}

void sched_pause(void)
{
	INVARIANT(current);
	list_append(&runnable, &current->link);
	coroutine_switch(&current->coroutine, current->home);
}

struct mutex *mutex_lock(struct mutex *mutex)
{
	INVARIANT(current && mutex->owner != current);
	if (!mutex->owner) {
		mutex->owner = current;
		return mutex;
	}
	struct mutex_waiter waiter = {.fiber = current};
	list_append(&mutex->waiters, &waiter.link);
	while (mutex->owner != waiter.fiber)
		sched_park();
	return mutex;
}

void mutex_unlock(struct mutex *mutex)
{
	if (!mutex)
		return;
	INVARIANT(mutex->owner == current);
	struct mutex_waiter *next = list_pop(&mutex->waiters, struct mutex_waiter, link);
	mutex->owner = next ? next->fiber : NULL;
	if (next)
		sched_wake(next->fiber);
}
