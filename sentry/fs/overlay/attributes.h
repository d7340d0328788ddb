/* What an overlay's file has beside its bytes: the operations of inode_ops with these names. */
#pragma once

#include "sentry/fs/overlay/node.h"

int overlay_refresh(struct inode *inode);
void overlay_vouch(struct inode *inode);
int overlay_change(struct inode *inode, const struct attribute_change *change);
int overlay_read_link(struct inode *inode, struct task *task, struct buf *target);
int overlay_get_xattr(struct inode *inode, const char *name, struct buf *value);
int overlay_get_acl(struct inode *inode, const char *name, struct buf *list);
int overlay_set_xattr(struct inode *inode, const char *name, const void *value, size_t size, int flags);
int overlay_list_xattrs(struct inode *inode, struct buf *names);
int overlay_remove_xattr(struct inode *inode, const char *name);
