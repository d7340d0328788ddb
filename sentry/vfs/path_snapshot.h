/* Dentries in a snapshot. references.h declares the functions for whole paths. */
#pragma once

#include "sentry/snapshot/references.h"
#include "sentry/vfs/path.h"

/* Saving takes NULL. The loader keeps its reference. */
void save_dentry(struct saver *saver, struct dentry *dentry);
struct dentry *load_dentry(struct loader *loader);
struct dentry *load_optional_dentry(struct loader *loader);

/* A file of the host that has lost this name may have another. Gives a reference. Can wait. */
must_check struct dentry *save_best_name(struct saver *saver, const struct path *path);

/* Any inode that may be watched: by a name if it has one, and otherwise by its own kind. */
void save_watched_inode(struct saver *saver, struct inode *inode);
struct inode *load_watched_inode(struct loader *loader);

/*
 * A reference to the file of that type at `chain` below `root`, or NULL after a failure that names it as the
 * same place below `shown_root`.
 */
must_check struct dentry *load_reach(struct loader *loader, struct dentry *root,
                                     const struct dentry *shown_root, const char *chain, uint32_t type);

/* Both fail with the text "BEFORE PATH: ERROR". */
void save_fail_at(struct saver *saver, int error, const char *before, const struct path *path);
void *load_fail_at(struct loader *loader, int error, const char *before, const struct path *path);
