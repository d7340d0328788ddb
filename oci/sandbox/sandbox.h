/* A sandbox as its stand-in sees it: a Sentry and a Gofer, which are its children and die with it. */
#pragma once

#include "oci/config/config.h"
#include "oci/host/child.h"

struct sandbox_options {
	bool strace;
	bool no_patch;
	bool no_network;
};

struct sandbox_request {
	const struct config *config;
	struct sandbox_options options;
	struct process_streams streams; /* these stay the caller's, as does the next */
	int listener;                   /* the control socket, or -1 */
};

struct sandbox {
	struct child sentry, gofer;
	struct child network; /* the network Gofer, unless there is to be no network */
	int control;          /* a connection to the Sentry */
	int log;              /* what both report, for report_relay */
	bool failed;          /* an error has been reported */
};

#define NO_SANDBOX ((struct sandbox){NO_CHILD, NO_CHILD, NO_CHILD, -1, -1, false})

/*
 * Moves the caller into the configuration's namespaces, and starts both processes, which confine themselves.
 * The Sentry then says on `control` whether the container was created. Destroy it after a failure too.
 */
must_check int sandbox_launch(struct sandbox *sandbox, const struct sandbox_request *request);

/* Kills both processes, and with the Sentry every guest. Returns when they are gone. */
void sandbox_destroy(struct sandbox *sandbox);
