/*
 * Having a Sentry send its container, and writing that down. The Sentry may lie or stall: it chooses the
 * bytes of the files, but no name, and it has the time that oci/transfer/channel.h gives.
 */
#pragma once

#include "oci/image/draft.h"
#include "oci/transfer/channel.h"

struct checkpoint {
	struct file_channel answers; /* the connection. The guest stands still for as long as it is open */
	struct file_channel stream;
	struct image_folder folder;
	struct image_draft draft;
	bool needs_program; /* it fails if that has ended, though other processes run */
};

#define CANNOT_CHECKPOINT "cannot checkpoint"
#define NO_CHECKPOINT                                                                                \
	((struct checkpoint){NO_FILE_CHANNEL(CANNOT_CHECKPOINT), NO_FILE_CHANNEL(CANNOT_CHECKPOINT), \
	                     .folder = NO_IMAGE_FOLDER})

/* Takes `control`, a connection of its own. It does not wait for the Sentry, which may be paused. */
must_check int checkpoint_request(struct checkpoint *checkpoint, int control, const char *folder);

/* Takes the whole stream into the draft, which is then ready for image_draft_publish. */
must_check int checkpoint_receive(struct checkpoint *checkpoint);

/* For a sandbox that will now be killed: has it reset its connections to the outside. */
void checkpoint_say_farewell(struct checkpoint *checkpoint);

void checkpoint_release_guest(struct checkpoint *checkpoint);

void checkpoint_end(struct checkpoint *checkpoint);
#define auto_checkpoint __attribute__((cleanup(checkpoint_end)))
