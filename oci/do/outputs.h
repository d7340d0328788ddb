/* A command's output and error streams, while they are capped or kept for the result. */
#pragma once

#include <poll.h>

#include "base/buf.h"
#include "sentry/boot_spec.h"

enum { OUTPUTS = 2, OUTPUT_WATCHES = 2 * OUTPUTS };

struct output {
	int pipe;        /* from the guest, or -1 */
	int destination; /* -1 if all is kept */
	uint64_t allowance;
	int failure; /* to write, which has been reported */
	bool truncated;
	bool carries_errors;
	struct buf held; /* its unread part is still to be passed on */
};

#define NO_OUTPUT ((struct output){.pipe = -1, .destination = -1})

/* Gives `streams` a pipe for each that is not the guest's terminal. */
must_check int outputs_open(struct output outputs[OUTPUTS], const struct process_spec *process,
                            uint64_t allowance, bool keeps, struct process_streams *streams);

/* What to poll for, and what to do with the outcome. Neither waits. */
void outputs_watch(const struct output outputs[OUTPUTS], struct pollfd watches[OUTPUT_WATCHES]);
void outputs_serve(struct output outputs[OUTPUTS], const struct pollfd watches[OUTPUT_WATCHES]);

/* Takes what is in the pipes now, waits until that is passed on, and closes them. Gives any failure. */
must_check int outputs_drain(struct output outputs[OUTPUTS]);

void outputs_free(struct output outputs[OUTPUTS]);
