/* What creating, removing and renaming share: the rules for changing a directory. For the VFS alone. */
#pragma once

#include "sentry/vfs/walk.h"

/* Whether a name may be added where the walk stands. This and the next can wait. */
must_check int directory_may_add(const struct walk *walk);

/* Whether `victim` may be taken from there, by a call that expects a directory or anything else. */
must_check int directory_may_remove(const struct walk *walk, const struct inode *victim, bool as_directory);

/* Gives a node that is to be made there its owner and mode. It borrows the directory's `default_acl`. */
void directory_prepare_node(const struct walk *walk, struct buf default_acl, struct new_node *node);

/* Makes `node` under the walk's last name, and moves the walk to it. -EEXIST comes first. Can wait. */
must_check int directory_create(struct walk *walk, const struct new_node *node);
