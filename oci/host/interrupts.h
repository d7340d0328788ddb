/* The signals by which a user ends a command: SIGINT, SIGTERM and SIGHUP, unless the caller ignores them. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Lets them end this process from now on. Those that came while they were blocked are forgotten. */
void interrupts_allow(void);

/* Holds them back while there is something to tidy up. One that came meanwhile then ends the process. */
sigset_t interrupts_defer(void);
void interrupts_restore(const sigset_t *before);
#define auto_interrupts __attribute__((cleanup(interrupts_restore)))

bool interrupts_are_pending(void);
