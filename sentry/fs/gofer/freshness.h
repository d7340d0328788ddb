/*
 * When what is cached may be believed. Each name is stamped with the time at which it was asked for.
 *
 * On the root, a stamp holds for about a second, or until gofer_fs_doubt_caches. On a volume it holds only
 * for the walk that asked, until that has cost enough to be worth a watch on the directory. Then it holds for
 * up to a second, unless the host has reported a change: each walk first reads those reports, which the host
 * queues before the change returns.
 */
#pragma once

#include "sentry/fs/gofer/node.h"

bool gofer_is_fresh(struct dentry *dentry, const struct lookup *lookup);

/* The same after a wait, as if the walk had only now begun. */
bool freshness_holds_now(struct dentry *dentry, const struct lookup *lookup);

/* Whether a name is known to be missing, though it may never have been asked for. */
bool freshness_vouches_missing(struct gofer_node *directory, const char *name);

bool node_attributes_are_fresh(const struct gofer_node *node);

/* The same for just its owner and mode, which a change to a directory's entries leaves alone. */
bool node_rights_are_fresh(const struct gofer_node *node);

/* Whether what was learnt at `time` is, at `now`, young enough to be believed at all. */
bool freshness_is_recent(const struct gofer_fs *fs, int64_t time, int64_t now);

/* Lets the rest of a walk believe what was asked for on its behalf at `asked_at`. */
void freshness_note_walk(struct gofer_fs *fs, const struct lookup *lookup, int64_t asked_at);

/*
 * Stamps the name that a request has just given to `node`. On a volume `reports` is what watch_name_reports
 * will give if the host reports nothing but that request's own work.
 */
void freshness_note_placed(struct gofer_node *node, struct gofer_node *directory, int64_t asked_at,
                           uint64_t reports);

/* Whether names in this directory that are asked for now can be believed by later walks. */
bool freshness_outlasts_walk(const struct gofer_node *directory);
