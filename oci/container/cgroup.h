/*
 * A container's cgroup, which holds its stand-in, Sentry, Gofer and stubs. It is a list of directories that
 * ends with NULL: one under version 2, one for each hierarchy under version 1, and none if it has no cgroup.
 */
#pragma once

#include "oci/config/config.h"

/* Whether the configuration sets a limit, which only a cgroup can enforce. */
bool cgroup_has_limits(const struct resources *resources);

/* Names the directories, which live as long as `config`, and leaves out those that the caller cannot make. */
must_check int cgroup_plan(struct config *config, const char *id, const char *const **directories);

must_check int cgroup_create(const char *const *directories, const struct resources *resources);

/* Moves the caller, which has one thread, into the cgroup, or out of it into the root of each hierarchy. */
must_check int cgroup_enter(const char *const *directories);
void cgroup_leave(const char *const *directories);

/* Returns once all its processes are frozen, or thawed. */
must_check int cgroup_freeze(const char *const *directories, bool frozen);

/* Waits briefly for processes that are still exiting. */
must_check int cgroup_remove(const char *const *directories);

/* Whether the host has version 2 alone. */
bool cgroup_is_unified(void);

/* Writes in whichever directory has the file, or gives -ENOENT. Silent. */
must_check int cgroup_write(const char *const *directories, const char *file, const char *value);

must_check int cgroup_set_limits(const char *const *directories, const struct resources *resources);
