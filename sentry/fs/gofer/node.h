/*
 * A host file as the Sentry knows it: its attributes, where it was last seen, and the descriptors that are
 * kept for it. A node without a handle is reached through its parent's, so any handle but the root's can be
 * dropped.
 */
#pragma once

#include "sentry/fs/gofer/gofer_fs.h"
#include "sentry/fs/gofer/subscription.h"
#include "sentry/vfs/dentry.h"

enum { DIRECTORY_DOTS = 2 };

/* What all the filesystems over one Gofer share. It lives as long as the client. */
struct gofer_files {
	struct gofer_client *client;
	struct list kept; /* the nodes that have descriptors and are not open, oldest first */

	struct host_file *watcher;
	struct hash watches;
	uint64_t unwatched_requests;
	int64_t reports_lost_at, watch_ended_at;
	int64_t doubted_at; /* nothing that was cached before is believed */

	size_t names_searched; /* since then, for the names of files that have moved */
	struct subscriptions subscriptions;
};

struct gofer_fs {
	struct filesystem filesystem;
	struct gofer_files *gofer;
	struct gofer_handle *root;
	bool shared;
	uint64_t host_device; /* of its root */
	int64_t layered_at;   /* on overlayfs, a time since which no lower file has changed; or 0 */
	struct hash nodes;    /* by identity, without references */
	struct list dying;    /* nodes that are gone but for their reference to a parent */
	uint64_t walk;        /* the last one that came by, and a time that is not before its start */
	int64_t walk_time;
	int64_t listed_at;       /* when a guest last listed a directory */
	uint64_t listing_streak; /* how many it has listed in close succession */
};

struct gofer_node {
	struct inode inode;
	struct gofer_identity identity;
	struct hash_link by_identity;
	bool findable; /* by its identity, which the host may give to another file once this one is removed */
	bool is_root;
	bool may_part; /* from its other names, which have nodes of their own: see may_part_from_links */
	uint32_t removals_under_way;
	uint64_t names_lost; /* to guests */
	bool misplaced;      /* it was not where it was last seen, so its names must be looked up again */
	bool touched;        /* through a descriptor, since the attributes were read */
	bool locker_writes;  /* `locker` was made for a writer */
	int writable_mappings;
	enum { XATTRS_UNKNOWN, XATTRS_NONE, XATTRS_NO_ACL, XATTRS_WITH_ACL } xattrs;
	int64_t without_acl_at; /* when it was last seen to have no access control list, or 0 */
	int64_t asked_at;       /* for its attributes */
	int64_t checked_at;     /* when they came or were confirmed, or 0 if they are out of date */
	int64_t changed_at;     /* when the sandbox last changed it: replies to earlier requests are stale */

	struct gofer_node *parent; /* with `name`; both may be NULL */
	char *name;
	int64_t placed_at; /* a stamp for that name, if the sandbox itself put it there */

	struct gofer_handle *handle;
	struct host_file *reader;  /* shared by the files that are open only for reading */
	struct host_file *created; /* from the request that made it, until it is opened */
	struct host_file *locker;  /* holds the sandbox's locks on ranges on the host */
	struct host_file *flocker; /* the same for flock, while there is one */
	struct mutex appending;    /* since a large write takes several host calls */
	struct list open_files;
	struct list_link kept;

	char *link_text;
	struct fifo_ends *fifo_ends;
	struct roster *roster; /* of a directory's entries */
	struct subscription *subscription;
	struct watch *watch;
	unsigned requests; /* about its names, while it had no watch */
	unsigned walks;    /* that a listing might have saved, since `listed_at` */
	uint32_t names;    /* about how many it has, with the dots, or 0 if that is unknown */
	int64_t listed_at;
};

extern const struct inode_ops gofer_inode_ops;

static inline struct gofer_node *node_of(struct inode *inode)
{
	return inode ? container_of(inode, struct gofer_node, inode) : NULL;
}

static inline struct gofer_fs *node_fs(const struct gofer_node *node)
{
	return container_of(node->inode.filesystem, struct gofer_fs, filesystem);
}

static inline struct gofer_node *node_get(struct gofer_node *node)
{
	return node_of(inode_get(&node->inode));
}

static inline void node_put(struct gofer_node *node)
{
	if (node)
		inode_put(&node->inode);
}

DEFINE_CLEANUP(node, struct gofer_node, node_put)
#define auto_node __attribute__((cleanup(node_cleanup)))

/* A reference to the node with these attributes, from a request made at `asked_at`. NULL without memory. */
must_check struct gofer_node *node_obtain(struct gofer_fs *fs, const struct gofer_attributes *attributes,
                                          int64_t asked_at);

/* The same for a file that was found under this name. `parent` is NULL if it is not cached. */
must_check struct gofer_node *node_obtain_at(struct gofer_fs *fs, struct dentry *parent, const char *name,
                                             const struct gofer_attributes *attributes, int64_t asked_at);

/* The same for a file just made, which may have the identity of one whose removal is unanswered. */
must_check struct gofer_node *node_obtain_new(struct gofer_fs *fs, const struct gofer_attributes *attributes,
                                              int64_t asked_at);
void node_update(struct gofer_node *node, const struct gofer_attributes *attributes, int64_t asked_at);
void node_release(struct inode *inode);

/* Says that the sandbox changed it in a way that its attributes do not show yet. */
void node_invalidate(struct gofer_node *node);

bool node_is_at(const struct gofer_node *node, const struct gofer_node *parent, const char *name);

/* Records where it was seen, and that it has lost a name, which its count of links may show already. */
void node_place(struct gofer_node *node, struct gofer_node *parent, const char *name);
void node_unlinked(struct gofer_node *node, const struct gofer_node *parent, const char *name,
                   bool is_counted);

/* Takes a new handle from a reply, or 0. */
void node_adopt_handle(struct gofer_node *node, uint64_t id);

/* Marks its descriptors as just used. If it is not open they may go, when other nodes need the room. */
void node_keep(struct gofer_node *node);

/* Closes its descriptors, unless it is open. The root keeps its handle. */
void node_close_unused(struct gofer_node *node);

/* Does so for the oldest nodes, until at most `keep` are left. */
void node_trim_kept(struct gofer_files *gofer, size_t keep);
