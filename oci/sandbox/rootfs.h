/* The mount namespaces of the Gofer and the Sentry. The caller is in a new one, and privileged over it. */
#pragma once

#include "oci/config/config.h"

/* How many roots the Gofer serves: the container's, then one for each bind. */
size_t rootfs_count(const struct config *config);

/*
 * Makes the container's root, with its binds in place, all that the namespace holds, and gives a descriptor
 * of each. Where the Sentry will mount a filesystem of its own, an empty, read-only one hides what is below.
 */
must_check int rootfs_enter(const struct config *config, int *roots);

/* For a caller that is in none of its own: enters a new one, from which no mount reaches the host. */
must_check int rootfs_keep_mounts_apart(void);

/* Leaves the namespace with one empty, read-only directory. */
must_check int rootfs_enter_empty(void);

/* A procfs of the caller's PID namespace, attached nowhere, or a negative errno. Silent. */
must_check int rootfs_detached_proc(void);
