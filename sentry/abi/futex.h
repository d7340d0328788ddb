/* Linux's structs and flags for futexes. */
#pragma once

#include <linux/futex.h>
#include <stdint.h>

#include "platform/uaddr.h"

/* The flags of futex_waitv and the calls that came after it. */
enum { ABI_FUTEX2_SIZE_U32 = 2, ABI_FUTEX2_PRIVATE = 128, ABI_FUTEX_VECTOR_MAX = 128 };

struct abi_futex_waitv {
	uint64_t value;
	struct uaddr address;
	uint32_t flags;
	uint32_t reserved;
};
_Static_assert(sizeof(struct abi_futex_waitv) == 24, "futex_waitv");

/* The lowest bit of a pointer to an entry says that its futex is a PI futex. */
struct abi_robust_list_head {
	uint64_t first;
	uint64_t futex_offset; /* from an entry to its futex word; it may be negative */
	uint64_t pending;
};
_Static_assert(sizeof(struct abi_robust_list_head) == 24, "robust_list_head");
