/* Resource limits. A process embeds them, and its children start with a copy. */
#pragma once

#include <sys/resource.h>

#include "base/compiler.h"

struct process;
struct task;

enum { RLIMIT_COUNT = 16 };

#define RLIMIT_UNLIMITED UINT64_MAX

/* Laid out as Linux's rlimit. */
struct resource_limit {
	uint64_t soft, hard;
};

struct rlimits {
	struct resource_limit of[RLIMIT_COUNT];
};

/* What a container's first process has where its configuration is silent. */
struct rlimits rlimits_default(void);

/* The soft limit of the task's process. */
uint64_t task_rlimit(const struct task *task, int resource);

/* Changes one limit of `process`, if `caller` may. */
must_check int rlimit_set(const struct task *caller, struct process *process, int resource,
                          struct resource_limit limit);

/* Starts to enforce the process's RLIMIT_CPU as it now is. */
void rlimit_watch_cpu(struct process *process);
