/*
 * Writes a stream's files on the host. The Sentry may be hostile, so the bounds are enforced here: nothing is
 * made outside the place, no link points out of it, and there are only files, directories and links, without
 * set-id bits. What cannot be saved is named in a warning.
 */
#pragma once

#include "oci/transfer/channel.h"

struct saving {
	/* Either a folder, whose content the stream's top is, and where what is in the way is renamed ... */
	int folder;

	/* ... or, with -1 there, cp's destination and the last name of its source. */
	const char *destination, *name;

	uint64_t bytes_max;
	size_t directories_max;
};

/* Returns how many were left out for an error or for their size, or a negative errno. */
must_check long stream_save(struct file_channel *channel, struct saving saving);
