/* Accounting: what processes have used, and how a guest is told. */
#pragma once

#include "sentry/task/process.h"

void usage_add(struct usage *total, const struct usage *more);

/* What the process and the children that it waited for have used, as its parent is told. */
struct usage usage_with_children(const struct process *process);

/* Books what the process has used in its present space, which it is about to leave. */
void usage_settle(struct process *process);

/* Brings the peak of resident memory and the faults up to date for the calling task's process. Can wait. */
void usage_sample_memory(struct task *task);

/* The same on leaving an address space, unless its use was so brief that asking would slow it. */
void usage_sample_memory_if_worthwhile(struct task *task);

/* Writes Linux's struct rusage. */
must_check int guest_write_usage(struct task *task, struct uaddr to, const struct usage *usage);

struct cpu_time cpu_time_sum(struct cpu_time a, struct cpu_time b);
