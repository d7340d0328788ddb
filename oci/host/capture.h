/* Running something in a child, and keeping what it writes. */
#pragma once

#include "base/buf.h"

struct capture {
	int (*body)(const void *argument); /* what it returns is the exit code, whatever its sign */
	const void *argument;
	int stream;       /* the descriptor to capture */
	int milliseconds; /* 0 for no limit */
};

/* Appends to `output`. Returns the child's status as a shell has it, or a negative errno. Silent. */
must_check int capture_run(struct capture capture, struct buf *output);

/* A body that executes an argv, which it searches PATH for. If it cannot, it reports why and gives ENOENT. */
int capture_execute(const void *arguments);
