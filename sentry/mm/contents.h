/*
 * The bytes of a host file as fields of a snapshot's record: shared memory, a tmpfs file that has a memfd, or
 * a deleted file. Holes stay holes. A little data goes in the record, and more in a memory file.
 */
#pragma once

#include "platform/host_file.h"
#include "sentry/snapshot/loader.h"
#include "sentry/snapshot/saver.h"

/* Saves the size and bytes of a regular file that is open for reading. Its offset may move. Can wait. */
void save_contents(struct saver *saver, const struct host_file *file);

/*
 * A new memfd with those bytes, or NULL. The caller owns it. The load fails with -ENOSPC if they would take
 * more than `room` bytes of pages. `size` may be NULL. Can wait.
 */
must_check struct host_file *load_contents(struct loader *loader, uint64_t room, uint64_t *size);

/* Writes the bytes, of a file of that size, to an empty one on the host's disk instead. Can wait. */
void load_contents_onto(struct loader *loader, const struct host_file *file, uint64_t size);
