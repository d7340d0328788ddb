/*
 * The caller's terminal, where it is a stream that the guest holds itself. The Sentry is in a session of its
 * own, so job control would not keep a guest from reading what is typed for another program.
 */
#pragma once

#include "sentry/boot_spec.h"

/* Whether standard input is a terminal that this job may read. */
bool screens_have_keyboard(void);

/*
 * Gives the guest /dev/null for a terminal that this job may not read, or that is not meant for it: a
 * descriptor cannot be taken back, and it writes too.
 */
must_check int screens_guard_input(const struct process_spec *process, bool is_wanted,
                                   struct process_streams *streams);

/* Gives it descriptors that only write for output and error. If the host refuses one, it gives neither. */
must_check bool screens_guard_outputs(const struct process_spec *process, struct process_streams *streams);
