/* Arithmetic that reports overflow, for every number that a guest influences. */
#pragma once

#include "base/compiler.h"

/* Each is true when the result fits the type of *result. */
#define checked_add(a, b, result) (!__builtin_add_overflow(a, b, result))
#define checked_sub(a, b, result) (!__builtin_sub_overflow(a, b, result))
#define checked_mul(a, b, result) (!__builtin_mul_overflow(a, b, result))

/* `unit` is a power of two. */
static inline uint64_t align_down(uint64_t value, uint64_t unit)
{
	return value & ~(unit - 1);
}

/* Wraps to 0 when the result does not fit. */
static inline uint64_t align_up(uint64_t value, uint64_t unit)
{
	return align_down(value + unit - 1, unit);
}

static inline int64_t saturating_add(int64_t a, int64_t b)
{
	int64_t sum;
	if (checked_add(a, b, &sum))
		return sum;
	return b < 0 ? INT64_MIN : INT64_MAX;
}
