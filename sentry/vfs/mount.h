/* Mounts: the tree of filesystems that a container sees. Nothing here waits. */
#pragma once

#include "sentry/vfs/dentry.h"

/* Ids tell which of two mounts is older, so none is given twice. */
enum { MOUNTS_MAX = 4096, MOUNT_ID_MAX = INT32_MAX / 2 };

/* Where boot mounts the first process's terminal. */
#define CONSOLE_PATH "/dev/console"

enum mount_flags {
	MOUNT_READ_ONLY = 1 << 0,
	MOUNT_NO_SUID = 1 << 1,
	MOUNT_NO_DEVICES = 1 << 2,
	MOUNT_NO_EXEC = 1 << 3,
	MOUNT_NO_ATIME = 1 << 4,
	MOUNT_NO_SYMLINKS = 1 << 5,
	/* Set by the runtime: a guest can neither unmount it nor lift the flags that it had then. */
	MOUNT_LOCKED = 1 << 6,
};

struct mount {
	struct ref ref;
	int id;
	unsigned flags;
	unsigned locked_flags;
	struct dentry *root;
	struct path covered; /* where it is attached; empty for the root, and once it is detached */
	char *source;
	char *options;
	char *place;               /* of a locked mount: the path that it was attached at */
	unsigned writers;          /* files open for writing */
	struct mount_table *table; /* NULL once it is detached */
	struct list_link in_table;
	struct hash_link by_place;
	struct list_link sibling;
	struct list children;
};

struct mount_table {
	struct mount *root;
	struct list mounts; /* oldest first */
	struct hash by_place;
	int last_id;
};

/* How a new mount is shown and what it allows. The strings are copied, and may be NULL. */
struct mount_spec {
	const char *source;
	const char *options;
	unsigned flags;
};

/* Makes container->mounts, with a filesystem's root inode as "/". */
must_check int mount_table_create(struct inode *root, const struct mount_spec *spec,
                                  struct mount_table **out);

/* The first "/", without references. */
struct path mount_table_root(const struct mount_table *table);

/* Covers `target`, and what is mounted there, with a filesystem's root: a directory, or a file on a file. */
must_check int mount_attach(const struct path *target, struct inode *root, const struct mount_spec *spec);

/* Shows `source` at `target` too, with its mount's flags and `more_flags`. */
must_check int mount_bind(const struct path *target, const struct path *source, unsigned more_flags,
                          bool recursive);

/* Moves a mount, and those below it, to `target`. */
must_check int mount_move(const struct path *target, struct mount *mount);

/* Replaces the flags. -EBUSY if it would be read-only with files open for writing, -EPERM if locked. */
must_check int mount_set_flags(struct mount *mount, unsigned flags);

/* Gives its filesystem new options. -EINVAL if that takes none. */
must_check int mount_set_options(struct mount *mount, const char *options);

/* Only replaces the text that /proc shows of them. */
must_check int mount_show_options(struct mount *mount, const char *options);

/*
 * For a restore: a mount that is in no table, or NULL; and attaching it with the id that it has been given,
 * unless that is taken.
 */
must_check struct mount *mount_create(struct dentry *root, const struct mount_spec *spec);
must_check int mount_put_back(const struct path *target, struct mount *mount);

/* Takes it and the mounts below it out of the tree. Unless `lazy`, -EBUSY if any but the caller uses it. */
must_check int mount_detach(struct mount *mount, bool lazy);

/* The oldest mount with an id above `after`, without a reference, or NULL. */
struct mount *mount_table_next(const struct mount_table *table, int after);

/* The path of a place in the tree from its first "/", on the heap. NULL without memory. */
must_check char *mount_name_place(const struct path *place);

/* The mount that covers `place`, without a reference, or NULL. */
struct mount *mount_covering(const struct path *place);

/* Moves *place, which holds no references, to the root of the topmost mount on it, if there is one. */
void mount_cross(struct path *place);

static inline struct mount *mount_get(struct mount *mount)
{
	ref_get(&mount->ref);
	return mount;
}

/* Takes NULL. */
void mount_put(struct mount *mount);

/* Append /proc/PID/mounts and /proc/PID/mountinfo, for a process whose root is `root`. */
void mount_table_list(const struct mount_table *table, const struct path *root, struct buf *out);
void mount_table_list_info(const struct mount_table *table, const struct path *root, struct buf *out);
