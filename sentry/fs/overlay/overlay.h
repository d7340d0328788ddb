/*
 * The overlay: a filesystem that starts as a view of another, the lower one, and keeps every change in a
 * layer in the Sentry's memory. It never writes to the lower filesystem.
 */
#pragma once

#include "sentry/vfs/path.h"

struct container;

/* `lower` is the root of a Gofer's filesystem that is mounted nowhere: a directory or a single file. */
must_check int overlay_create(struct container *container, struct inode *lower, struct inode **root);

/* Whether the inode is an overlay's, as the rest of these functions need. */
bool overlay_owns(const struct inode *inode);

/*
 * Ends the setting up: what is in the layer by now takes no room, and is no change. Unless `bytes` is 0, the
 * layer gets a quota of that size in place of the container's.
 */
void overlay_settle(struct inode *root, int64_t bytes);

/*
 * Copies a file into the layer if its content is that of a lower file at or below `place`, which is a path
 * from the lower root, or "". Can wait.
 */
must_check int overlay_detach(struct inode *inode, const char *place);

/* The rest tells what has changed, and never waits. Times are nanoseconds on CLOCK_REALTIME. */

/* The lower filesystem's root, without references. */
struct path overlay_lower_root(struct inode *root);
int64_t overlay_settled_at(struct inode *root);

/* Whether a file still has the content of `lower`, or a directory shows the names of `lower`. */
bool overlay_shows(struct inode *inode, const struct inode *lower);

/* Appends, with their NULs and each once, the names that may not be as they are in the lower directory. */
void overlay_put_touched_names(struct inode *directory, struct buf *names);

/* For a directory this is not about its names, but when it was made or moved, or its attributes were set. */
int64_t overlay_changed_at(struct inode *inode);

/* When a lower name was removed, or 0. */
int64_t overlay_removed_at(struct inode *directory, const char *name);
