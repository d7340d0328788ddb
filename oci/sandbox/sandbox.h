/* A sandbox as its stand-in sees it: a Sentry and its Gofers, which are its children and die with it. */
#pragma once

#include "oci/config/config.h"
#include "oci/host/child.h"
#include "oci/options/options.h"

/* The network Gofer exists only if the guest may reach the network, or there is an audit log. */
enum role { ROLE_STAND_IN, ROLE_SENTRY, ROLE_GOFER, ROLE_NETWORK, ROLES };

extern const struct role_names {
	const char *process; /* as ps shows it */
	const char *title;   /* as a message has it */
} role_names[ROLES];

struct sandbox_request {
	const struct config *config;
	struct sandbox_options options;
	struct process_streams streams; /* these stay the caller's, as does the next */
	int listener;                   /* the control socket, or -1 */
};

struct sandbox {
	struct child processes[ROLES]; /* but for the stand-in itself */
	int control;                   /* a connection to the Sentry */
	int log;                       /* what they all report, for report_relay */
	bool failed;                   /* an error has been reported */
	bool has_relays;               /* the network Gofer may hold bytes that guests have sent */
};

#define NO_SANDBOX ((struct sandbox){{NO_CHILD, NO_CHILD, NO_CHILD, NO_CHILD}, -1, -1, false, false})

/*
 * Moves the caller into the configuration's namespaces, and starts the processes, which confine themselves.
 * The Sentry then says on `control` whether the container was created. Destroy it after a failure too.
 */
must_check int sandbox_launch(struct sandbox *sandbox, const struct sandbox_request *request);

/* Kills the processes and every guest, and returns when all are gone. Relays get a moment to finish. */
void sandbox_destroy(struct sandbox *sandbox);
