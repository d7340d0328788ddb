/* Linux's structs that describe the system, and how a thread is scheduled. */
#pragma once

#include <stdint.h>

#include "platform/uaddr.h"

struct abi_utsname {
	char system[65], node[65], release[65], version[65], machine[65], domain[65];
};
_Static_assert(sizeof(struct abi_utsname) == 390, "new_utsname");

struct abi_sysinfo {
	int64_t uptime;
	uint64_t loads[3];
	uint64_t total_memory, free_memory, shared_memory, buffer_memory;
	uint64_t total_swap, free_swap;
	uint16_t tasks;
	uint16_t padding1[3];
	uint64_t total_high, free_high;
	uint32_t memory_unit;
	uint32_t padding2;
};
_Static_assert(sizeof(struct abi_sysinfo) == 112, "sysinfo");

enum { ABI_SCHED_ATTR_SIZE_MIN = 48 };

struct abi_sched_attr {
	uint32_t size;
	uint32_t policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime, deadline, period;
	uint32_t utilization_min, utilization_max;
};
_Static_assert(sizeof(struct abi_sched_attr) == 56, "sched_attr");
