/* The lower file of an overlay's node in a snapshot: by its names, or by its contents once it has none. */
#pragma once

#include "sentry/fs/overlay/node.h"
#include "sentry/snapshot/references.h"

/* Takes NULL. Unless it is `needed`, one that the host has removed is left out. Can wait. */
void save_lower(struct saver *saver, struct dentry *lower, bool needed);

/* For an anchored file that is no directory: fails the save if its content is lost. Can wait. */
void save_check_lower(struct saver *saver, struct overlay_node *node);

/* A reference to the lower file of that type. NULL if it is missing, which fails the load if it was needed.
 */
must_check struct dentry *load_lower(struct loader *loader, struct overlay_fs *fs, uint32_t type);
