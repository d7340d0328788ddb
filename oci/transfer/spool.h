/* Messages that wait in a file, to be taken back in order. These are silent. */
#pragma once

#include "sentry/control_protocol.h"

/* All zeroes is an empty one. */
struct spool {
	int fd;                        /* borrowed */
	uint64_t room, size, position; /* in bytes of the file */
};

/* Over an empty file. It takes at most half of the disk's free space, to leave room for what it holds. */
struct spool spool_over(int fd);

/* Keeps its type, value and payload. After a failure the spool is as it was. */
must_check int spool_put(struct spool *spool, const struct control_message *message);

/* Fills in an empty message, and gives the disk its room back. */
must_check int spool_take(struct spool *spool, struct control_message *message);

static inline bool spool_is_empty(const struct spool *spool)
{
	return spool->position == spool->size;
}
