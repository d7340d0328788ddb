/* Linux's struct for what a process has used. */
#pragma once

#include "sentry/abi/time.h"

struct abi_rusage {
	struct abi_timeval user_time, system_time;
	uint64_t peak_resident_kib;
	uint64_t unmaintained[3];
	uint64_t minor_faults, major_faults, swaps, blocks_read, blocks_written;
	uint64_t messages_sent, messages_received, signals_received;
	uint64_t voluntary_switches, involuntary_switches;
};
_Static_assert(sizeof(struct abi_rusage) == 144, "struct rusage");
