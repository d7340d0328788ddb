/* One instance of a filesystem. It lives as long as any of its inodes, and is mounted by its root inode. */
#pragma once

#include "base/hash.h"
#include "base/list.h"
#include "base/ref.h"
#include "base/tree.h"
#include "platform/sched.h"

struct creds;
struct filesystem;
struct inode;

enum { FILESYSTEM_CACHED_NAMES = 32768, FILESYSTEM_MINOR_MAX = 1 << 30 };

struct filesystem_usage {
	uint64_t magic;
	uint64_t block_size;
	uint64_t blocks, blocks_free, blocks_available;
	uint64_t files, files_free;
};

struct filesystem_ops {
	const char *type; /* as /proc/mounts shows it */
	uint64_t magic;
	const struct snapshot_kind *snapshot; /* of filesystem_type */

	/* Optional. `usage` arrives with `magic` and a page as its block size. Can wait. */
	int (*usage)(struct inode *inode, struct filesystem_usage *usage);

	/* Optional: syncfs. Can wait. */
	int (*sync)(struct filesystem *filesystem);

	/* Optional: applies the options of a remount, and leaves those that it does not name. Never waits. */
	int (*reconfigure)(struct filesystem *filesystem, const char *options);

	/* Optional: drops what its snapshot kind kept for the rest of a load. Never waits. */
	void (*end_load)(struct filesystem *filesystem);

	/* Frees the object that embeds the filesystem. Never waits. */
	void (*release)(struct filesystem *filesystem);
};

struct filesystem {
	struct ref ref;
	const struct filesystem_ops *ops;
	uint64_t device;
	size_t cache_limit; /* of names that nothing uses. Its owner may change it */

	/* The rest is the VFS's own. */
	struct tree_node by_minor;
	struct hash names;
	struct list names_by_age;
	size_t names_added; /* since eviction last ran */
	bool asked_lately;  /* for a name or a listing, since `shedding` was armed */
	struct timer shedding;
	struct dentry *root; /* while it has one; not counted */
	uint64_t epoch;      /* counts changes of names */
	struct mutex rename_lock;
	struct list watches;
	unsigned mounts;
	uint64_t last_number;
	char *options;     /* that filesystem_create was given */
	bool reconfigured; /* by a guest's remount */
	bool restored;     /* from a snapshot */
};

/* The caller holds one reference, which it drops once it has made the root inode. Picks a device number. */
void filesystem_init(struct filesystem *filesystem, const struct filesystem_ops *ops);
struct filesystem *filesystem_get(struct filesystem *filesystem);

/* Takes NULL. */
void filesystem_put(struct filesystem *filesystem);

/*
 * Device numbers go round in a cycle, past those in use. A snapshot holds the last that was picked. The third
 * gives a new filesystem its saved number, unless another has that.
 */
uint32_t filesystem_last_minor(void);
void filesystem_set_last_minor(uint32_t last);
void filesystem_restore_device(struct filesystem *filesystem, uint64_t device);

/* An inode number that this filesystem has not given before, starting from 1. */
uint64_t filesystem_next_number(struct filesystem *filesystem);

/* What the constructor of a type that can be mounted by name gets. */
struct filesystem_request {
	struct container *container;
	const struct creds *creds;
	const char *options; /* such as "size=64m,mode=755", without the generic ones; never NULL */
};

typedef int filesystem_constructor(const struct filesystem_request *request, struct inode **root);

/* Makes a filesystem by the name of its type, such as "tmpfs". -ENODEV for an unknown one. */
must_check int filesystem_create(const char *type, const struct filesystem_request *request,
                                 struct inode **root);

/* Each type's name in turn, then NULL. */
const char *filesystem_type_name(size_t index);
