/* Linux's argument to clone3. */
#pragma once

#include <stdint.h>

enum { CLONE_ARGUMENTS_SIZE_MIN = 64, PID_NAMESPACE_DEPTH_MAX = 32 };

struct clone_arguments {
	uint64_t flags;
	uint64_t pidfd, child_tid, parent_tid;
	uint64_t exit_signal;
	uint64_t stack, stack_size;
	uint64_t tls;
	uint64_t chosen_tids, chosen_tid_count;
	uint64_t cgroup;
};
_Static_assert(sizeof(struct clone_arguments) == 88, "struct clone_args");
