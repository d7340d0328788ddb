/* A set of CPUs in the two forms that Linux prints. A NULL `set` stands for all `count` of them. */
#pragma once

#include "base/buf.h"

struct query;

/* Each appends one line: "ff,0000000f" and "0-3,32-39". */
void cpu_set_put_mask(struct buf *out, const uint64_t *set, unsigned count);
void cpu_set_put_list(struct buf *out, const uint64_t *set, unsigned count);

/* The same for all of a sandbox's CPUs, as the content of a synthetic file. */
int show_all_cpus_mask(const struct query *query, struct buf *out);
int show_all_cpus_list(const struct query *query, struct buf *out);
