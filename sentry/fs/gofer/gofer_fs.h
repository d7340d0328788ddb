/* The filesystem over the Gofer: the container's root, and each folder or file that is bound into it. */
#pragma once

#include "gofer/client.h"

struct inode;

/* How soon a change that is made from outside the sandbox appears in it. */
enum gofer_coherence {
	GOFER_CACHED, /* within about a second: for the root, and the host's system folders */
	GOFER_SHARED, /* at the next use: for volumes */
};

/* `root` is an index into the roots that the server was given. Can wait. */
must_check int gofer_fs_create(struct gofer_client *client, uint32_t root, enum gofer_coherence coherence,
                               struct inode **out);

/* Prepares a new one for guests that write to it, before its first lookup. Can wait. */
must_check int gofer_fs_expect_changes(struct inode *root);

/* Makes all that was changed from outside so far appear at its next use, in all of this Gofer's trees. */
void gofer_fs_doubt_caches(struct gofer_client *client);
