/*
 * A command's end of a stream of files; sentry/transfer/stream.h has the messages. A Sentry may stall, so a
 * transfer has 30 seconds, and earns more only by what it moves. These are silent about -EPIPE.
 */
#pragma once

#include "oci/transfer/spool.h"
#include "sentry/transfer/stream.h"

struct file_channel {
	int fd;
	const char *purpose; /* opens a message about a failure */
	int64_t deadline;
	size_t entry_count;
	bool heeds_interrupts; /* a receive fails while one is deferred */

	/* What was read ahead: the spool's messages, then the one that ended that, or else the failure. */
	struct spool spool;
	struct control_message last;
	bool holds_last;
	int failure;
};

#define NO_FILE_CHANNEL(what) ((struct file_channel){.fd = -1, .purpose = (what)})

/* Sends CONTROL_EXPORT or CONTROL_IMPORT on a connection to the Sentry. */
must_check int file_channel_open(struct file_channel *channel, int control, enum control_type type,
                                 const struct stream_request *request);

/* For one that is open already. */
void file_channel_start_clock(struct file_channel *channel);

void file_channel_close(struct file_channel *channel);
#define auto_file_channel __attribute__((cleanup(file_channel_close)))

/*
 * Gives CONTROL_DATA with some bytes, CONTROL_DONE, or CONTROL_ENTRY with *entry, which is checked and points
 * into the message. Anything else is a failure.
 */
must_check int file_channel_receive(struct file_channel *channel, struct control_message *message,
                                    struct stream_entry *entry);

/*
 * Takes the stream into an empty file, from which file_channel_receive then gives it. Returns false if some
 * is left to come afterwards, since it does not fit in `bytes_max` or on the disk.
 */
must_check bool file_channel_read_ahead(struct file_channel *channel, int file, uint64_t bytes_max);

/* -EPIPE if the Sentry has stopped listening. It may have said why. */
must_check int file_channel_send(struct file_channel *channel, enum control_type type, struct buf payload);

/* For a channel of bytes: reads exactly `size`. */
must_check int file_channel_read(struct file_channel *channel, void *bytes, size_t size);

/* Waits for CONTROL_DONE, and reports any other message as a failure. */
must_check int file_channel_await_done(struct file_channel *channel);

/* Reports that the stream is not well formed. */
int file_channel_refuse(const struct file_channel *channel);
