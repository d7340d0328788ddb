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

struct abi_sigevent {
	uint64_t value;
	int32_t signal;
	int32_t notify;
	int32_t tid;
	uint8_t padding[44];
};
_Static_assert(sizeof(struct abi_sigevent) == 64, "sigevent");

struct abi_timezone {
	int32_t minutes_west, daylight_saving;
};
_Static_assert(sizeof(struct abi_timezone) == 8, "timezone");

/* In ticks. */
struct abi_tms {
	int64_t user, system, children_user, children_system;
};
_Static_assert(sizeof(struct abi_tms) == 32, "tms");

struct abi_timex {
	uint32_t modes;
	uint32_t padding1;
	int64_t offset, frequency, maximum_error, estimated_error;
	int32_t status;
	uint32_t padding2;
	int64_t constant, precision, tolerance;
	struct abi_timeval time;
	int64_t tick;
	uint8_t pulse_statistics[64];
	int32_t tai_offset;
	uint8_t padding3[44];
};
_Static_assert(sizeof(struct abi_timex) == 208, "timex");
