/*
 * Resolving a path, with permission checks. Here and in open.h, names.h and attributes.h, `task` needs only
 * its container, creds and fs, and its files unless `dirfd` is AT_FDCWD: boot can pass one that never runs.
 */
#pragma once

#include "sentry/vfs/path.h"

enum { SYMLINKS_MAX = 40 };

/* Declares room for a path. Zeroing it, as is done for other variables, would cost as much as a walk. */
#define PATH_BUFFER(name) char name[PATH_SIZE] __attribute__((uninitialized))

enum lookup_flags {
	LOOKUP_FOLLOW = 1 << 0,    /* a link that is the last name */
	LOOKUP_DIRECTORY = 1 << 1, /* -ENOTDIR for anything else */
	LOOKUP_EMPTY = 1 << 2,     /* "" names `dirfd` itself */

	/* As openat2's RESOLVE_ flags. */
	LOOKUP_NO_XDEV = 1 << 3,
	LOOKUP_NO_MAGIC_LINKS = 1 << 4,
	LOOKUP_NO_SYMLINKS = 1 << 5,
	LOOKUP_BENEATH = 1 << 6,
	LOOKUP_IN_ROOT = 1 << 7,
	LOOKUP_CACHED = 1 << 8,

	LOOKUP_REAL_IDS = 1 << 9, /* search directories as access(2) does */
	/* Until the walk ends, no guest renames or removes the regular file that it found. */
	LOOKUP_HOLD_NAME = 1 << 10,
};

/* A path as a syscall names it. `text` is in kernel memory. */
struct path_at {
	int dirfd;
	const char *text;
};

/* `out` receives references. Can wait. */
must_check int vfs_lookup(struct task *task, int dirfd, const char *text, unsigned flags, struct path *out);

/* The same, and then inode_permit with the ids that searched. Can wait. */
must_check int vfs_lookup_permitted(struct task *task, struct path_at at, unsigned flags, int access,
                                    struct path *out);

/*
 * A filesystem gives -ESTALE when a cached name turns out to have been replaced from outside, and then no
 * longer calls it fresh. This tells whether to walk the path again. The last -ESTALE becomes -ENOENT.
 */
bool lookup_should_retry(int *error, int *attempts);

/* The lookup_flags that AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH ask for. */
unsigned lookup_flags_from_at(int at_flags);

/* The same for a call that follows a last link only with AT_SYMLINK_FOLLOW. */
unsigned lookup_flags_from_follow(int at_flags);
