/* The files of a cgroup, each in whichever of its directories has it. These functions are silent. */
#pragma once

#include "oci/cgroup/cgroup.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

/* What version 2 spells as "max". */
#define CGROUP_UNLIMITED UINT64_MAX

enum { CGROUP_RETRY_US = 1000, CGROUP_RETRIES = 5000 };

/* Whether the host has version 2 alone. */
bool cgroup_is_unified(void);

/* Both give -ENOENT if no directory has the file. The first returns a descriptor. */
must_check int cgroup_open(const struct cgroup *cgroup, const char *file, int flags);
must_check int cgroup_write(const struct cgroup *cgroup, const char *file, const char *value);

bool cgroup_has(const struct cgroup *cgroup, const char *file);

/* The content without its last newline, for the caller to free. NULL if it cannot be read. */
char *cgroup_read(const struct cgroup *cgroup, const char *file);

/* The number that a file starts with or, with a key, the one on its line "KEY NUMBER". */
uint64_t cgroup_read_number(const struct cgroup *cgroup, const char *file, const char *key,
                            uint64_t fallback);

/* The first of its directories that has a process in it or below it, or NULL. */
const char *cgroup_find_processes(const struct cgroup *cgroup);

/* Turns a list such as "0-3,8" into bits, of which there is room for CGROUP_SET_BITS. */
enum { CGROUP_SET_BITS = 8192 };
struct cgroup_set {
	uint8_t bytes[CGROUP_SET_BITS / 8];
};
must_check bool cgroup_parse_set(const char *list, struct cgroup_set *set);

/* One directory, as a cgroup for the functions above. `path` must be a variable. */
#define CGROUP_AT(path) (&(struct cgroup){.directories = (const char *const *)&(path), .count = 1})
