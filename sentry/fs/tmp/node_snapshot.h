/*
 * A node of tmpfs in a snapshot, without a directory's entries: its head, its extended attributes and its
 * data. A removed file of the host is saved in the same fields, so that it can come back in memory.
 */
#pragma once

#include "sentry/fs/tmp/node.h"
#include "sentry/snapshot/references.h"

/* What a filesystem that is built on tmpfs adds to its snapshot. */
struct tmp_extension {
	uint64_t numbers_from; /* the inode numbers up to this one are those of lower files */

	/* Fields after a node's head. Loading tells whether it stands for a lower file, whose counts it has.
	 */
	void (*save_node)(struct saver *saver, struct tmp_node *node);
	bool (*load_node)(struct loader *loader, struct tmp_node *node, const struct attributes *saved);

	/* For a node that does, once its extended attributes are loaded. */
	void (*finish_node)(struct loader *loader, struct tmp_node *node);

	/* Fields after a directory's entries. `place` is its dentry if boot made it, and otherwise NULL. */
	void (*save_directory)(struct saver *saver, struct tmp_node *directory);
	void (*load_directory)(struct loader *loader, struct tmp_node *directory, struct dentry *place);

	/* A name from boot must have an entry from now on, or is about to lose its entry. */
	int (*keep_name)(const struct entry *entry);
	void (*drop_name)(const struct entry *entry);
};

struct node_head {
	struct attributes attributes;
	const char *link_text;
};

void save_node_head(struct saver *saver, const struct attributes *attributes, const char *link_text);
struct node_head load_node_head(struct loader *loader);

/* A node's fields but for its data. */
void tmp_save_node(struct saver *saver, struct tmp_node *node);

/* A reference to an empty node for a head, with one name or with none. NULL after a failure. */
must_check struct inode *tmp_make_node(struct loader *loader, struct tmp_fs *fs, const struct node_head *head,
                                       bool has_name);

/* Loads those after the head into an empty node. Tells whether it stands for a lower file. */
bool tmp_fill_node(struct loader *loader, struct tmp_node *node, const struct node_head *head);

/* All the fields after the head, as a file that no folder holds, with the device that it had. */
must_check struct inode *tmp_load_unlinked(struct loader *loader, const struct node_head *head);

/*
 * Brackets a load into a filesystem. Names and changes to lower files may overdraw a quota, so it is checked
 * only at the end, and without them.
 */
struct quota_pause {
	struct quota *quota;
	int64_t limit;
};

struct quota_pause quota_pause(struct tmp_fs *fs);
void quota_resume(struct loader *loader, struct quota_pause pause);

/* A node with names is one of its filesystem's tree, and one without has fields of its own. */
extern const struct snapshot_kind tmp_node_kind;

/* That kind's two steps, for a filesystem that is built on tmpfs. Loading gives a reference. */
void tmp_save_inode(struct saver *saver, void *inode);
void *tmp_load_inode(struct loader *loader);
