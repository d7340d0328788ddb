/* Guest memory that a syscall is known to read, and that is therefore sent along with the call. */
#pragma once

#include <stdint.h>

enum { SYSCALL_ARGS = 6, SYSCALL_NUMBERS = 512, PREFETCHES_PER_CALL = 2 };

enum { PREFETCH_NONE, PREFETCH_STRING, PREFETCH_FIXED, PREFETCH_COUNTED, PREFETCH_STACK };

struct prefetch {
	uint8_t kind;
	uint8_t argument; /* holds the address; for PREFETCH_COUNTED the next one holds the size */
	uint16_t size; /* for PREFETCH_FIXED. PREFETCH_STACK takes that much at the stack pointer, and vector
	                  state */
};
