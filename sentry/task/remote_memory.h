/* process_vm_readv and process_vm_writev: copying between the caller's memory and another process's. */
#pragma once

#include "sentry/task/task.h"

struct remote_copy {
	int pid;
	struct uaddr local_vector;
	uint64_t local_count;
	struct uaddr remote_vector;
	uint64_t remote_count;
	bool writing; /* to the other process */
};

/* Returns the bytes copied, or an errno if none was. Can wait. */
must_check long remote_memory_copy(struct task *task, const struct remote_copy *copy);
