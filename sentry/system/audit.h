/* What the Sentry tells the audit log, which the Gofer writes. */
#pragma once

struct string_vector;
struct task;

/* Reports that the task now runs the program at `path`. Does nothing without an audit log. Can wait. */
void audit_exec(struct task *task, const char *path, const struct string_vector *arguments);
