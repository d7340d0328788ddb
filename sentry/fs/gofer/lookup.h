/* Finding names: one request walks the rest of a path, and what it finds goes into the name cache. */
#pragma once

#include "sentry/fs/gofer/node.h"

bool gofer_may_skip_lookup(struct dentry *dentry, const struct lookup *lookup); /* is_fresh */
int gofer_lookup(struct inode *inode, const struct lookup *lookup, struct inode **out);
