/* What guests use. The host does their paging, so it is asked about memory, through the Gofer. */
#pragma once

#include "platform/platform.h"

struct container;
struct task;

/* Resident bytes, but for `swapped`. */
struct memory_use {
	uint64_t anonymous, file, shared;
	uint64_t peak;
	uint64_t page_tables;
	uint64_t swapped;
};

/* Of the task's address space; zeroes if it has none. Can wait. */
struct memory_use task_memory_use(const struct task *task);

static inline uint64_t memory_resident(const struct memory_use *use)
{
	return use->anonymous + use->file + use->shared;
}

struct container_memory {
	uint64_t used;   /* what cannot be given back: the guests' own memory, and the Sentry's */
	uint64_t cached; /* pages of files that guests have mapped */
	uint64_t free;   /* the three add up to container->memory_bytes */
};

/* Up to a second old. Can wait. */
struct container_memory container_memory_use(struct container *container);

/* The CPU time of all its processes, past and present. */
struct cpu_time container_cpu_time(const struct container *container);
