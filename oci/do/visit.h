/*
 * A visit: a command's connection to the keeper of a sandbox. The keeper first sends the terms, and then
 * the sandbox's messages and incidents, for report_relay. A session is not idle while it has a visitor.
 */
#pragma once

#include "oci/container/state.h"
#include "oci/do/limits.h"

/* What each command in a sandbox starts from. */
struct terms {
	struct process_spec process; /* only its ids, directory and environment travel */
	struct command_limits limits;
	uint64_t disk_bytes;
	bool json;
	bool memory_is_unenforced;
	const char *working_folder; /* NULL if the guest does not have it */
	bool writes_through;        /* it is in a volume that can be written, so its changes are not known */
};

/* Refuses terms that are too large to be sent. */
must_check int visit_check_terms(const struct terms *terms);

/* The keeper's part. It never waits. Silent. */
must_check int visit_send_terms(int visit, const struct terms *terms);

/* Returns a new visit. It waits for nothing, and closing it is enough. */
must_check int session_visit(const struct state *session);

/* What the terms point to lives as long as `owner`. */
must_check int visit_receive_terms(int visit, struct arena *owner, struct terms *terms);

/* Reports all that the sandbox has said so far, as report_relay does, and ends the visit. */
void visit_conclude(int visit, bool *failed);
