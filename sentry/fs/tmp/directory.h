/* tmpfs's directories: the operations of inode_ops on names, and listing. */
#pragma once

#include "sentry/fs/tmp/node.h"

/* What each entry, "." and ".." too, adds to a directory's size on Linux. */
enum { TMP_ENTRY_SIZE = 20 };

int tmp_lookup(struct inode *directory, const struct lookup *lookup, struct inode **out);
int tmp_create(struct inode *directory, const struct new_node *request, struct inode **out);
int tmp_link(const struct entry *entry);
int tmp_remove(const struct entry *entry);
int tmp_rename(const struct entry *from, const struct entry *to, unsigned flags);

int tmp_list(struct file *file, struct listing *listing);

/* Drops all the entries of a directory that is being freed. */
void tmp_directory_clear(struct tmp_node *node);
