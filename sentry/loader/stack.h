/* What a program finds on its stack: its arguments, its environment and the auxiliary vector. */
#pragma once

#include "sentry/loader/loader.h"

struct stack_contents {
	const struct string_vector *arguments;
	const struct string_vector *environment;
	const char *name;
	uint64_t segments_address, segment_count;
	uint64_t entry;
	uint64_t interpreter_base;
};

/* An upper bound on the bytes that stack_write takes. */
size_t stack_size_of(const struct stack_contents *contents);

/* Writes it below `top`, notes its parts in the image's layout, and sets the stack pointer. */
must_check int stack_write(const struct image *image, uint64_t top, const struct stack_contents *contents);
