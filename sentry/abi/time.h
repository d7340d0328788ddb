/* Linux's structs for times and timers. */
#pragma once

#include <stdint.h>

struct abi_timespec {
	int64_t seconds;
	int64_t nanoseconds;
};
_Static_assert(sizeof(struct abi_timespec) == 16, "timespec");

struct abi_timeval {
	int64_t seconds;
	int64_t microseconds;
};
_Static_assert(sizeof(struct abi_timeval) == 16, "timeval");

struct abi_itimerspec {
	struct abi_timespec interval, value;
};
_Static_assert(sizeof(struct abi_itimerspec) == 32, "itimerspec");

struct abi_itimerval {
	struct abi_timeval interval, value;
};
_Static_assert(sizeof(struct abi_itimerval) == 32, "itimerval");

/* The unit of times(2), of siginfo's times and of /proc. */
enum { ABI_TICKS_PER_SECOND = 100 };
