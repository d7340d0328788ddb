/* Lifting the protection of pages for a moment, as a debugger and call-site patching need. Hold mm->lock. */
#pragma once

#include "sentry/mm/regions.h"

enum { FORCED_PAGES_MAX = 2 };

/*
 * Adds `access` to the protection that the map records for each of the pages that hold these addresses.
 * With no access it puts the recorded protection back. Can wait.
 */
must_check int force_access(struct mm *mm, struct context *context, const uint64_t *addresses, size_t count,
                            int access);
