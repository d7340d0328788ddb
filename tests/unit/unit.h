/* Unit tests, written with Check and linked into one binary. Each file is a suite. */
#pragma once

#include "base/compiler.h"

#include <check.h>

/* Defines and registers a test. `_i` counts from 0 to `rounds` - 1, each round in a new process. */
#define UNIT_LOOP_TEST(name, rounds) DEFINE_UNIT_TEST(name, rounds, 0)
#define UNIT_TEST(name) DEFINE_UNIT_TEST(name, 1, 0)

/* Passes only if the body is killed by this signal, as a broken INVARIANT is by SIGILL. */
#define UNIT_SIGNAL_TEST(name, signal) DEFINE_UNIT_TEST(name, 1, signal)

/* Like ck_assert, for inner loops: that one writes a record each time that it passes. */
#define EXPECT(condition) ((condition) ? (void)0 : ck_abort_msg("%s is false", #condition))

/* A seeded generator for property tests. Round `_i` of a UNIT_LOOP_TEST makes a good seed. */
struct prng {
	uint64_t state;
};

uint64_t prng_next(struct prng *prng);
size_t prng_below(struct prng *prng, size_t bound);

#define DEFINE_UNIT_TEST(name, rounds, signal)                                      \
	static void unit_##name(int _i);                                            \
	__attribute__((constructor)) static void add_unit_##name(void)              \
	{                                                                           \
		static const TTest test = {#name, unit_##name, __FILE__, __LINE__}; \
		unit_add(&test, rounds, signal);                                    \
	}                                                                           \
	static void unit_##name(int _i)

void unit_add(const TTest *test, int rounds, int signal);
