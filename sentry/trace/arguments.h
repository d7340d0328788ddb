/* Shows one argument of a syscall, by its kind in the syscall table and any detail that the tracer knows. */
#pragma once

#include "base/buf.h"
#include "platform/platform.h"

struct task;

struct call {
	struct task *task;
	uint32_t number;
	const uint64_t *args;
	bool has_returned;
	long result;
};

/* All of the registers, for a call that the table does not describe. */
unsigned call_argument_count(const struct call *call);

/* Whether the argument has something new to show now that the call has returned. */
bool call_has_filled(const struct call *call, unsigned index);

void call_put_argument(const struct call *call, unsigned index, struct buf *out);
