/* How a case ended, in memory that the runner shares with every process of the case. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

enum outcome { OUTCOME_NONE, OUTCOME_SKIPPED, OUTCOME_FAILED };

struct verdict {
	_Atomic enum outcome outcome; /* the first to set it writes the reason */
	pid_t leader;                 /* the case's first process */
	char reason[1024];
};

/* NULL in a PROGRAM, which has lost the mapping by exec and reports on standard error instead. */
extern struct verdict *verdict;
