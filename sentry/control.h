/* The Sentry's side of the control protocol: one fiber for each connection. */
#pragma once

#include "sentry/boot.h"
#include "sentry/boot_steps.h"

/* Loads the first process and serves the stand-in. The Sentry exits when either has gone. */
_Noreturn void control_serve(struct boot_request *request);

/* Tells the stand-in why there is no container, and exits. */
_Noreturn void control_abandon_boot(int connection, int error, const struct boot_fault *fault);
