/* The record of an address space's patched call sites, for patch.c and patch_snapshot.c. */
#pragma once

#include "sentry/mm/trampoline.h"

enum { COUNTER_SETS = 32, COUNTER_WAYS = 4, SITES_MAX = 128, ARENAS_MAX = 16 };

struct site {
	uint64_t address;    /* 0 once it is unmapped. Its trampoline stays, since a thread may be in it */
	uint64_t trampoline; /* 0 once the guest has taken its place */
	int32_t traps_allowed;
	struct site_shape shape;
	uint8_t original[JUMP_SIZE];
	bool undone;
};

struct counter {
	uint32_t site;
	uint32_t traps; /* 0 once the site has had its turn */
};

struct patches {
	bool disabled;
	size_t site_count, arena_count;
	uint64_t arenas[ARENAS_MAX];
	struct counter counters[COUNTER_SETS][COUNTER_WAYS];
	struct site sites[SITES_MAX];
};
