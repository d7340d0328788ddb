/* The audit log: one JSON object a line. A guest decides how often there is one, so their rate is limited. */
#pragma once

#include "base/buf.h"
#include "base/outlet.h"

/*
 * The Sentry's report of an exec is a u32 pid, a u32 uid, the path with its NUL, then each argument likewise.
 */
enum { AUDIT_EXEC_REPORT_MAX = 4096 };

enum audit_event { AUDIT_EXEC, AUDIT_DNS, AUDIT_CONNECTION, AUDIT_DENIAL, AUDIT_EVENTS };

/* Allows `burst` events at once, and then `per_second`. */
struct rate_limit {
	int64_t burst, per_second;
	int64_t full_at;
	uint64_t dropped;
};

/* `now` is in nanoseconds. It counts the events that it refuses. */
bool rate_limit_allows(struct rate_limit *limit, int64_t now);

/* Each kind of event has its own limit, so that a flood of one cannot hide another. */
struct audit {
	struct outlet log;
	enum audit_event event; /* of the line that is being made */
	int failure;            /* of the last line */
	struct rate_limit limits[AUDIT_EVENTS];
	struct buf line;
};

/* With -1 for `fd`, nothing is written. */
struct audit audit_create(int fd);

/* Starts a line, or returns false if there is to be none. Add its fields, then call audit_end. */
must_check bool audit_begin(struct audit *audit, enum audit_event event);
void audit_put_text(struct audit *audit, const char *key, const char *value); /* left out if it is NULL */
void audit_put_number(struct audit *audit, const char *key, uint64_t value);
void audit_end(struct audit *audit);

void audit_exec_report(struct audit *audit, struct buf report);

bool audit_can_report_dropped(const struct audit *audit);

/* Writes how many lines of each kind were dropped since it was last called, if any were. */
void audit_report_dropped(struct audit *audit);
