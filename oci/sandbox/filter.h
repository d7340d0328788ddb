/* The seccomp allow-lists of the Sentry and the Gofers. docs/security.md shows these tables. */
#pragma once

#include "base/compiler.h"

enum { FILTER_CONDITIONS_MAX = 2 };

/* It holds when the argument's bits in `mask` equal `value`. A zeroed one always holds. */
struct filter_condition {
	unsigned argument;
	uint64_t mask;
	uint64_t value;
};

/* A call is allowed if all the conditions of one of its rules hold. */
struct filter_rule {
	int number;
	bool declined;      /* the call is not made, and fails with ENOSYS */
	const char *reason; /* empty in a further rule for the call above */
	struct filter_condition conditions[FILTER_CONDITIONS_MAX];
};

struct filter {
	const char *process;
	const struct filter_rule *rules; /* beside shared_rules; a zeroed one ends them */
	uint64_t capabilities;
};

/* What all three processes need. */
extern const struct filter_rule shared_rules[];
extern const struct filter sentry_filter;
extern const struct filter gofer_filter;
extern const struct filter network_filter;

/* Confines the caller, which has one thread, for good. A forbidden call is reported, and ends it. */
must_check int filter_load(const struct filter *filter);
