/*
 * What an image may claim in the tree of files: no more than a process of the restoring bundle could come by.
 */
#pragma once

#include "sentry/snapshot/loader.h"
#include "sentry/vfs/dentry.h"

/* Whether such a process can get CAP_SYS_ADMIN. */
bool image_may_mount(const struct loader *loader);

/* Whether it can get `access` to the inode, if need be by changing the mode first. Can wait. */
bool image_may_access(const struct loader *loader, struct inode *inode, int access);

/* Whether it can act as the owner of a file that belongs to `uid`. */
bool image_may_own(const struct loader *loader, uint32_t uid);

/* Whether it can make a file of that owner and group. */
bool image_may_create(const struct loader *loader, const struct attributes *attributes);

/* Clears the set-id bits by which a program of the image would give it another user or group. */
void image_curb_set_id(const struct loader *loader, struct attributes *attributes);

/* Whether it can get to `dentry` from its filesystem's root, which the guest sees as `shown_root`. Can wait.
 */
bool image_may_reach(const struct loader *loader, const struct dentry *shown_root,
                     const struct dentry *dentry);
