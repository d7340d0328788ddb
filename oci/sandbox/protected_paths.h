/*
 * linux.readonlyPaths and maskedPaths in the Gofer's mounts, so that they hold against a broken Sentry too.
 */
#pragma once

#include "base/buf.h"
#include "sentry/boot_spec.h"

/*
 * Covers those that lie below the root or the annex (-1 for none), in a volume too. A bind that is covered
 * has its descriptor in `roots` replaced by what lies there now. Appends to `unsealed` a descriptor of each
 * mask, to be made read-only.
 */
must_check int protected_paths_cover(const struct container_spec *guest, int *roots, int annex,
                                     struct buf *unsealed);
