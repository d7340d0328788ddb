/* Extended attributes that are kept in memory: the operations of inode_ops with these names. */
#pragma once

#include "sentry/fs/tmp/node.h"

int tmp_get_xattr(struct inode *inode, const char *name, struct buf *value);
int tmp_set_xattr(struct inode *inode, const char *name, const void *value, size_t size, int flags);
int tmp_list_xattrs(struct inode *inode, struct buf *names);
int tmp_remove_xattr(struct inode *inode, const char *name);

/* Gives a new node the lists that follow from its directory's default one. */
must_check int tmp_inherit_acl(struct inode *inode, struct buf default_acl);

void tmp_xattrs_clear(struct tmp_node *node);
