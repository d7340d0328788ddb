/*
 * A path walk in steps, for the parts of the VFS that treat the last name specially. It holds references to
 * where it stands, so a rename can change where it ends but never what is alive. Each step can wait.
 */
#pragma once

#include "sentry/vfs/lookup.h"

/* From a step: a link has replaced the name, and the walk goes on with walk_to_last. */
enum { WALK_AGAIN = 1 };

enum { WALK_SHORT_TEXT_SIZE = 256 };

struct walk {
	struct lookup lookup; /* its `rest` is the text that remains */
	unsigned flags;
	const struct creds *creds;
	struct creds *real_creds;
	struct path root;
	struct path at;
	bool is_vouched_for; /* `at` was looked up, unlike a starting place, a mount's root or ".." */
	enum { NAME_NONE, NAME_DOT, NAME_DOT_DOT, NAME_NORMAL, NAME_TOO_LONG } kind;
	char name[NAME_LENGTH_MAX + 1];
	unsigned links;
	struct inode *locked_directory; /* by LOOKUP_HOLD_NAME */
	char *long_text;                /* one of these two holds what remains, once a link was followed */
	char short_text[WALK_SHORT_TEXT_SIZE];
};

/* Declare a walk as `auto_walk struct walk walk = {0}`. */
must_check int walk_begin(struct walk *walk, struct task *task, struct path_at at, unsigned flags);
void walk_end(struct walk *walk);
#define auto_walk __attribute__((cleanup(walk_end)))

/* Goes to the directory that holds the last name, and leaves that in `name` and `kind`. */
must_check int walk_to_last(struct walk *walk);

/* walk_begin and walk_to_last. */
must_check int walk_to_parent(struct walk *walk, struct task *task, struct path_at at);

/* Moves to what `name` leads to, through mounts. 0, WALK_AGAIN or an errno. */
must_check int walk_step(struct walk *walk, bool follow);

/* inode_permit for the directory where the walk stands. Can wait. */
must_check int walk_permit(const struct walk *walk, int access);

/* Takes in an outsider's chmod or chown of where the walk stands, if no lookup has. Can wait. */
void walk_vouch(struct walk *walk);

/* Goes all the way, and vouches for the end. */
must_check int walk_finish(struct walk *walk);

/* The dentry for `name` if the cache has a fresh one, without a reference. Never waits. */
struct dentry *walk_cached_child(struct walk *walk);

/* A reference to the dentry for `name`, present or missing. The caller holds the directory's lock. */
must_check int walk_child_locked(struct walk *walk, struct dentry **out);

/* The same two for a filesystem that walks another's names. They need no more than a struct lookup. */
struct dentry *lookup_cached_child(const struct lookup *lookup);
must_check int lookup_child_locked(const struct lookup *lookup, struct dentry **out);

/* A value for lookup->walk. */
uint64_t lookup_new_walk(void);

static inline bool walk_has_trailing_slash(const struct walk *walk)
{
	return *walk->lookup.rest == '/';
}

static inline struct inode *walk_inode(const struct walk *walk)
{
	return path_inode(&walk->at);
}
