/* The run queue, as the workers see it. All of it needs the kernel lock. */
#pragma once

#include "base/coroutine.h"
#include "platform/sched.h"

bool fibers_are_runnable(void);

/* Runs the next fiber until it parks or ends, coming back to `home`, the calling thread's own stack. */
void fiber_run_next(struct coroutine *home);

/* Set aside and bring back the running fiber, around a time without the kernel lock. */
struct fiber *fiber_step_out(void);
void fiber_step_in(struct fiber *fiber);
