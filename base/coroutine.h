/* Stacks that one thread can switch between: the mechanism under fibers. Scheduling is the caller's job. */
#pragma once

#include "base/compiler.h"

/* A zeroed one stands for the calling thread's own stack. */
struct coroutine {
	void *saved_sp;
	void *stack;
	size_t stack_size;
	struct coroutine *resumed_by;
	void (*body)(struct coroutine *self);
};

/* `body` starts at the first switch to the coroutine, and must never return. */
must_check int coroutine_create(struct coroutine *coroutine, void (*body)(struct coroutine *self));

/* The coroutine must not be running. */
void coroutine_destroy(struct coroutine *coroutine);

void coroutine_switch(struct coroutine *from, struct coroutine *to);
