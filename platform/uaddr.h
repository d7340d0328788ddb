/* An address in a guest. It is a struct so that the compiler refuses to dereference or mix it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PAGE_BYTES UINT64_C(4096)

struct uaddr {
	uint64_t raw;
};

static inline struct uaddr uaddr_at(uint64_t raw)
{
	return (struct uaddr){raw};
}

/* Saturates, so that a sum which overflows is an address that faults. */
static inline struct uaddr uaddr_add(struct uaddr address, uint64_t offset)
{
	return uaddr_at(offset > UINT64_MAX - address.raw ? UINT64_MAX : address.raw + offset);
}

static inline bool uaddr_is_null(struct uaddr address)
{
	return address.raw == 0;
}
