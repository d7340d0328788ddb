/* Running one command in a sandbox that runs jobs. The caller is its stand-in. */
#pragma once

#include "oci/do/outcome.h"
#include "oci/do/visit.h"
#include "oci/image/folder.h"

/* A running sandbox, as one command reaches it. */
struct venue {
	int control;
	int visit;
	struct state *state; /* its cgroup and processes, also if it is no session */
};

#define NO_VENUE ((struct venue){.control = -1, .visit = -1})

void venue_close(struct venue *venue);
#define auto_venue __attribute__((cleanup(venue_close)))

/*
 * Runs terms->process, whose arguments are set unless it resumes an image's program, and fills in the
 * outcome. Fails only if glacis itself has. What it makes lives as long as `owner`.
 */
must_check int job_run(const struct invocation *invocation, struct venue *venue, struct terms terms,
                       struct arena *owner, struct outcome *outcome);

/* Loads what --from names, if anything, into a new sandbox, which is killed if the timeout comes first. */
must_check int job_load_image(const struct venue *venue, const struct image_folder *image,
                              struct command_limits limits);

/* Starts it without streams, and leaves it running. Returns 0 or an exit code. */
int job_start_in_background(struct venue *venue, const struct process_spec *process);
