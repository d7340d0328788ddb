/* The attributes and small macros that every other module uses, and the libc functions that none may. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC poison strcpy strcat strncpy strncat gets
#ifndef __clang__ /* under clang, fortified glibc defines sprintf as a macro, which cannot be poisoned */
#pragma GCC poison sprintf vsprintf
#endif

#define must_check __attribute__((warn_unused_result))
#define printf_like(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Both evaluate an argument twice. */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* Passes ownership on: yields the pointer that the variable held, and leaves NULL in it. */
#define take(variable)                          \
	({                                      \
		__auto_type taken = (variable); \
		(variable) = NULL;              \
		taken;                          \
	})

/* Defines `name_cleanup`, for `__attribute__((cleanup))` on a pointer whose destructor takes NULL. */
#define DEFINE_CLEANUP(name, type, destructor)               \
	static inline void name##_cleanup(type *const *held) \
	{                                                    \
		destructor(*held);                           \
	}

/* Drops a must-check result. The call site says why that is safe. */
#define ignore_result(call) ((void)!(call))

/* Aborts, in every build, when the program's own logic is broken. Never use it on input. */
#define INVARIANT(condition) (likely(condition) ? (void)0 : invariant_failed(#condition, __FILE__, __LINE__))

_Noreturn void invariant_failed(const char *condition, const char *file, int line);
