/* Listing a host directory. An open directory reads from a snapshot, which is taken again at each rewind. */
#pragma once

#include "sentry/fs/gofer/node.h"

enum { SNAPSHOT_BYTES_MAX = 256 << 20 };

extern const struct file_ops gofer_directory_ops;

/* Takes NULL. */
void snapshot_put(struct snapshot *snapshot);
