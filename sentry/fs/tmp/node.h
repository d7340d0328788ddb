/* The insides of tmpfs. A directory holds a reference to each of its entries' inodes. */
#pragma once

#include "sentry/fs/tmp/tmpfs.h"
#include "sentry/vfs/inode.h"

enum {
	TMP_PAGE = 4096,
	TMP_HEAP_MAX = 256 * 1024,     /* a larger file moves to a memfd */
	TMP_XATTR_BYTES_MAX = 1 << 20, /* of one file */
	TMP_ACL_BYTES_MAX = 4096,      /* each step of a walk may read a whole list */
};

struct tmp_fs {
	struct filesystem filesystem;
	struct container *container;
	struct quota *quota;
	const struct inode_ops *inode_ops; /* with the next, for a filesystem that is built on this one */
	size_t node_size;
	uint64_t page_limit, pages;
	uint64_t inode_limit, inodes; /* a further hard link counts as one, as on Linux */
	size_t memfds;
	struct list dropped; /* entries of directories that are gone */

	/* For snapshots. */
	const struct tmp_extension *extension; /* of a filesystem that is built on this one */
	uint64_t saved_before, saved_last; /* the serials of the nodes in the last saved tree lie between */
	struct buf loaded;                 /* references to the nodes of a loaded tree, until the load ends */
};

#define TMP_UNLIMITED UINT64_MAX

/* A regular file's bytes are on the heap until it is mapped, grows large or has a hole; then in a memfd. */
struct tmp_data {
	struct mutex lock; /* held across each change */
	uint8_t *bytes;
	size_t stored; /* the rest, up to the file's size, reads as zeroes */
	size_t capacity;
	struct host_file *memory;
	struct host_file *read_only_memory; /* while it is mapped */
	uint64_t pages;                     /* what it counts for in its filesystem */
	uint64_t charged_pages;             /* and in the budget */
	uint64_t quota_pages;               /* and in the quota */
	/* The host shows what fallocate gave as holes until it is written, so that is remembered here. */
	struct {
		uint64_t start, end; /* of the last run of pages */
		uint64_t furthest;   /* the end of any, which may lie beyond the file's */
	} allocated;
	bool reserved; /* its holes count in the quota, since a mapping can fill them unseen */
	bool prepaid;  /* its holes are charged too, since a mapping can fill them unseen */
	bool borrowed; /* `memory` is a read-only file of an image, which the first change copies */
	bool seals_future_writes; /* once a restore has mapped it again */
	bool is_segment;          /* of System V, which outlives its users though it has no name */
	unsigned seals;
	int mappings, writable_mappings;
};

struct tmp_directory {
	struct hash by_name;
	struct tree by_age;
	uint64_t last_serial;
};

struct tmp_node {
	struct inode inode;
	struct list xattrs;
	size_t xattr_bytes;
	uint64_t saved_serial;
	union {
		struct tmp_data data;
		struct tmp_directory directory;
		char *link_text;
	};
};

static inline struct tmp_node *tmp_node_of(struct inode *inode)
{
	return container_of(inode, struct tmp_node, inode);
}

static inline struct tmp_fs *tmp_fs_of(const struct inode *inode)
{
	return container_of(inode->filesystem, struct tmp_fs, filesystem);
}

extern const struct inode_ops tmp_inode_ops;

/* Sets up an empty tmpfs with no limits but the container's quota. */
void tmp_fs_init(struct tmp_fs *fs, struct container *container, const struct filesystem_ops *ops);
/* The tmpfs of files that no folder holds, without a reference. NULL without memory. */
struct tmp_fs *tmp_fs_of_unlinked(struct container *container);

int tmp_usage(struct inode *inode, struct filesystem_usage *usage);

/* Counts a node that was not made by tmp_node_create, with the links that it has. */
void tmp_node_count(struct tmp_node *node);

/* The node has one link, or two if it is a directory, unless `request` has no name. */
must_check int tmp_node_create(struct tmp_fs *fs, const struct new_node *request, struct inode **out);
