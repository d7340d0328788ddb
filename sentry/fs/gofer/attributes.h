/* What is known about a host file beside its data: attributes, extended attributes and a link's text. */
#pragma once

#include "sentry/fs/gofer/node.h"

/* Reads the attributes from a descriptor, without a request. That cannot show the owner. Never waits. */
void node_reread_attributes(struct gofer_node *node, const struct host_file *descriptor);

/* Remembers what kinds of extended attribute it has, from their names. Never waits. */
void node_note_xattrs(struct gofer_node *node, struct buf names, int64_t asked_at);

/*
 * These go around a change whose reply has no attributes. If it parts the node from its other names, only a
 * handle leads to it afterwards, and tells its new identity. They can wait, and need a channel of their own.
 */
void node_expect_parting(struct gofer_node *node);
void node_notice_parting(struct gofer_node *node);

/* The operations of inode_ops with these names. */
int gofer_refresh(struct inode *inode);
void gofer_vouch(struct inode *inode);
int gofer_change(struct inode *inode, const struct attribute_change *change);
int gofer_read_link(struct inode *inode, struct task *task, struct buf *target);
int gofer_get_xattr(struct inode *inode, const char *name, struct buf *value);
int gofer_get_acl(struct inode *inode, const char *name, struct buf *list);
int gofer_set_xattr(struct inode *inode, const char *name, const void *value, size_t size, int flags);
int gofer_list_xattrs(struct inode *inode, struct buf *names);
int gofer_remove_xattr(struct inode *inode, const char *name);
