/* What the Sentry and the Gofers each run between their fork and their own code. */
#pragma once

#include "oci/sandbox/egress_setup.h"
#include "oci/sandbox/namespaces.h"
#include "oci/sandbox/sandbox.h"

/* A socket pair between the Sentry and a Gofer. */
struct channel {
	int sentry_end, gofer_end;
};

/* What all the children get. Each closes the descriptors that are not its own. */
struct launch {
	const struct sandbox_request *request;
	struct host_ids unprivileged; /* what a child gives up its own ids for */
	int log;
	int control;          /* the Sentry's end. Its first message says that the Sentry's ids are mapped */
	struct channel files; /* its first message takes the Sentry's procfs, if any, to the Gofer */
	struct channel network; /* -1 without a network */
	struct egress_setup egress;
	struct buf inherited_sysctls;
	int *roots; /* the Gofer's, -1 for each that it opens itself, then room for one more */
};

/* The Sentry starts in new user and PID namespaces, and each Gofer in a new PID namespace. */
_Noreturn void launch_sentry(const struct launch *launch);
_Noreturn void launch_gofer(const struct launch *launch);
_Noreturn void launch_network(const struct launch *launch);
