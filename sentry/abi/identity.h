/* Linux's structs for capget and capset. */
#pragma once

#include <stdint.h>

struct abi_capability_header {
	uint32_t version;
	int32_t pid;
};
_Static_assert(sizeof(struct abi_capability_header) == 8, "__user_cap_header_struct");

/* Thirty-two capabilities of each set. */
struct abi_capability_words {
	uint32_t effective, permitted, inheritable;
};
_Static_assert(sizeof(struct abi_capability_words) == 12, "__user_cap_data_struct");
