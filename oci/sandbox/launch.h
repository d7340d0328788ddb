/* What the Sentry and the Gofers each run between their fork and their own code. */
#pragma once

#include "oci/sandbox/namespaces.h"
#include "oci/sandbox/sandbox.h"

/* The child's ends of its sockets, and the ids that it is to give up its own for. */
struct launch {
	const struct sandbox_request *request;
	struct host_ids unprivileged;
	int log;
	int channel; /* to the Gofer. Its first message takes the Sentry's procfs there, if it has one */
	int control; /* the Sentry's alone. Its first message says that the Sentry's ids are mapped */
	int network; /* between the Sentry and the network Gofer, or -1 */
	const struct egress_setup *egress;
};

/* The Sentry starts in new user and PID namespaces, and each Gofer in a new PID namespace. */
_Noreturn void launch_sentry(const struct launch *launch);
_Noreturn void launch_gofer(const struct launch *launch);
_Noreturn void launch_network(const struct launch *launch);
