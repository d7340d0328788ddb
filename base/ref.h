/* The one reference count. It is not atomic: the lock that guards the object guards its count. */
#pragma once

#include <stdatomic.h>

#include "base/compiler.h"

struct ref {
	uint32_t count;
};

/* How many counted objects exist, so that a test can see a leak. */
extern atomic_long ref_live_objects;

/* The caller holds the first reference. */
static inline void ref_init(struct ref *ref)
{
	ref->count = 1;
	atomic_fetch_add_explicit(&ref_live_objects, 1, memory_order_relaxed);
}

static inline void ref_get(struct ref *ref)
{
	INVARIANT(ref->count > 0 && ref->count < UINT32_MAX);
	ref->count++;
}

/* True when that was the last reference, and the caller must destroy the object. */
must_check static inline bool ref_put(struct ref *ref)
{
	INVARIANT(ref->count > 0);
	if (--ref->count)
		return false;
	atomic_fetch_sub_explicit(&ref_live_objects, 1, memory_order_relaxed);
	return true;
}
