/* Waiting for any of several descriptors: the part that poll and select share. */
#pragma once

#include "sentry/vfs/file.h"

enum { POLL_INLINE_ENTRIES = 16 };

struct poll_entry {
	int fd;          /* ignored if negative */
	uint32_t wanted; /* nothing else is reported, but for POLLNVAL */
	uint32_t found;
};

/* Must not be copied once it is set up. Declare it as `auto_poll_set struct poll_set set = {0}`. */
struct poll_set {
	struct poll_entry *entries;
	size_t count;
	struct poll_entry inline_entries[POLL_INLINE_ENTRIES];
};

must_check int poll_set_init(struct poll_set *set, size_t count);
void poll_set_release(struct poll_set *set);
#define auto_poll_set __attribute__((cleanup(poll_set_release)))

/*
 * Fills in `found`, and returns how many entries have any: 0 at the deadline, or -ERESTARTNOHAND for a
 * signal. A deadline of 0 costs no look at the clock. Can wait.
 */
must_check long poll_set_wait(struct poll_set *set, struct task *task, int64_t deadline);

/* The deadline for a timeout in milliseconds, which is endless if negative. */
int64_t poll_deadline(int milliseconds);
