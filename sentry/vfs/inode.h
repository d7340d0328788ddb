/*
 * What a filesystem gives the VFS: inodes and their operations. The VFS checks names, types, permissions and
 * read-only mounts before it calls one, and keeps the name cache, locks and inotify. The filesystem keeps
 * `attributes` current, link counts and times included. Ids are the guest's.
 */
#pragma once

#include <sys/stat.h>
#include <time.h>

#include "base/buf.h"
#include "sentry/vfs/file.h"
#include "sentry/vfs/filesystem.h"

enum { NAME_LENGTH_MAX = 255, PATH_SIZE = 4096, XATTR_VALUE_MAX = 65536 };

struct attributes {
	uint32_t mode; /* with the type, which never changes */
	uint32_t uid, gid;
	uint32_t links;
	uint64_t number;
	uint64_t device;         /* st_dev, as makedev gives it */
	uint64_t special_device; /* st_rdev */
	int64_t size;
	int64_t blocks;
	uint32_t block_size;
	struct timespec accessed, modified, changed;
	struct timespec born; /* zero if unknown */
};

struct attribute_change {
	enum attribute_fields {
		CHANGE_MODE = 1 << 0,
		CHANGE_UID = 1 << 1,
		CHANGE_GID = 1 << 2,
		CHANGE_SIZE = 1 << 3,
		CHANGE_ACCESSED = 1 << 4,
		CHANGE_MODIFIED = 1 << 5,
	} fields;      /* with none, only the time of change moves */
	uint32_t mode; /* without the type. It is set after the owner */
	uint32_t uid, gid;
	int64_t size;
	struct timespec accessed, modified; /* tv_nsec may be UTIME_NOW */
	struct file *file;                  /* the open file that the call came through, or NULL */
};

/* One step of a walk. */
struct lookup {
	struct task *task;
	struct dentry *parent;
	const char *name; /* never "." or ".." */
	const char *rest; /* what follows in the path, as the guest wrote it: "", "/" or "/b/../c" */
	uint64_t walk;    /* the same for all steps of one walk, and higher for each later walk */
	int open_flags;   /* how the path's last name is about to be opened, or -1 */
};

struct new_node {
	struct task *task;
	const char *name; /* NULL for O_TMPFILE */
	uint32_t mode;    /* with the type, after the umask or the default list */
	uint32_t uid, gid;
	uint64_t special_device;
	const char *target; /* of a symbolic link */
	int open_flags;     /* how `open` is about to be called, so that one request can do both; or -1 */
	struct socket_binding *binding; /* if a socket is being bound to the name */
	struct buf default_acl;         /* the directory's, which it inherits unless that is empty */
};

/* A name in a directory, and the inode that it leads to. */
struct entry {
	struct inode *directory;
	const char *name;
	struct inode *inode; /* NULL for the target of a rename that replaces nothing */
};

struct open_request {
	struct task *task;
	struct path path;
	struct inode *inode;
	int flags;    /* as open(2) got them. The VFS does O_TRUNC afterwards, through `change` */
	bool created; /* by this call */
};

/* Each can wait unless it says otherwise. A NULL one gives Linux's errno. `out` receives a reference. */
struct inode_ops {
	const struct snapshot_kind *snapshot; /* see inode_snapshot.h */

	/* For a snapshot: a reference to a name that leads to the inode now, or NULL. */
	struct dentry *(*find_name)(struct inode *inode, struct task *task);

	/* -ENOENT if there is none. No change to `directory` from inside the sandbox runs beside it. */
	int (*lookup)(struct inode *directory, const struct lookup *lookup, struct inode **out);

	/*
	 * Whether a cached name, present or missing, may be used as it is; always, without this operation.
	 * If not, `lookup` runs, and the dentry stays if that gives the same inode. Never waits.
	 */
	bool (*is_fresh)(struct dentry *dentry, const struct lookup *lookup);

	/* Makes a node of any type. The VFS may not have looked first: -EEXIST if the name is taken. */
	int (*create)(struct inode *directory, const struct new_node *node, struct inode **out);
	int (*link)(const struct entry *entry);
	int (*remove)(const struct entry *entry); /* unlink or rmdir; -ENOTEMPTY is its to give */
	int (*rename)(const struct entry *from, const struct entry *to, unsigned flags); /* RENAME_* */

	/*
	 * unlink for a cached name that may be out of date, which saves a lookup. -ESTALE, with nothing done,
	 * if the file or what permits its removal is not as cached.
	 */
	int (*remove_if_unchanged)(const struct entry *entry);

	/* Appends a link's target, without a NUL. */
	int (*read_link)(struct inode *inode, struct task *task, struct buf *target);

	/* Makes the link a magic one, which leads straight to a path. */
	int (*follow_link)(struct inode *inode, struct task *task, struct path *out);

	/* Allocates a file and calls file_init. For regular files, directories and INODE_OPENS_ITSELF. */
	int (*open)(const struct open_request *request, struct file **out);

	/* Brings `attributes` up to date before they are shown. */
	int (*refresh)(struct inode *inode);
	int (*change)(struct inode *inode, const struct attribute_change *change);

	/* Makes the owner and the mode as current as a lookup would, for a walk that came without one. */
	void (*vouch)(struct inode *inode);

	/* Replaces the check of mode bits for R_OK, W_OK and X_OK. 0 or an errno. Never waits. */
	int (*permit)(struct inode *inode, const struct creds *creds, int access);

	/* `get_xattr` appends the value, and `list_xattrs` each name with its NUL. */
	int (*get_xattr)(struct inode *inode, const char *name, struct buf *value);
	int (*set_xattr)(struct inode *inode, const char *name, const void *value, size_t size, int flags);
	int (*list_xattrs)(struct inode *inode, struct buf *names);
	int (*remove_xattr)(struct inode *inode, const char *name);

	/*
	 * `get_xattr` for an access control list, as the checks of permission ask: from a cache, if the
	 * attributes are. With it, `set_xattr` takes lists too, and an empty one removes the file's.
	 */
	int (*get_acl)(struct inode *inode, const char *name, struct buf *list);

	/*
	 * For a filesystem that outsiders change: an inotify watch has started, and the last watch has ended.
	 * In between it may call notify_report. If so, it cannot tell the sandbox's changes from the others,
	 * so `has_reported` brings its reports up to date and says whether they cover the event that the VFS
	 * is about to send; they never cover a name that is gone. Only `watch` can wait.
	 */
	void (*watch)(struct inode *inode);
	void (*unwatch)(struct inode *inode);
	bool (*has_reported)(struct inode *inode, uint32_t event);

	/* Frees the object that embeds the inode. Required. NEVER waits: queue what needs a request. */
	void (*release)(struct inode *inode);
};

/* Each filesystem embeds it in a struct of its own, and has one for a file however many names that has. */
struct inode {
	struct ref ref;
	const struct inode_ops *ops;
	struct filesystem *filesystem;
	struct attributes attributes;
	enum inode_flags {
		INODE_UNCACHED = 1 << 0,       /* its name is looked up at each use, and takes no mount */
		INODE_CACHES_MISSING = 1 << 1, /* a directory whose missing names are worth keeping */
		INODE_OPENS_ITSELF = 1 << 2,   /* a FIFO, device or socket that ops->open serves */
		INODE_DATA_MOVED = 1 << 3,     /* by mm_note_data_moved */
		INODE_NEEDS_PIN = 1 << 4,      /* as a directory, only an open file follows its moves */
	} flags;
	struct pipe *pipe; /* of an open FIFO; the pipe module's own */

	/* The rest is the VFS's own. */
	struct mutex lock; /* held across a lookup in it, and a change of its names or attributes */
	uint64_t names_changed_at;
	int writers;            /* files open for writing; below zero, programs that run from it */
	unsigned opens;         /* files that were opened by name */
	bool linkable;          /* made by O_TMPFILE without O_EXCL, and not yet given a name */
	unsigned set_id_losses; /* counts the calls that may have taken its set-id bits away */
	struct inode_locks *locks;
	struct list watches;
};

/* Takes a reference to `filesystem`. Sets mode, one link, a block size, the device, and all times to now. */
void inode_init(struct inode *inode, const struct inode_ops *ops, struct filesystem *filesystem,
                uint32_t mode);

static inline struct inode *inode_get(struct inode *inode)
{
	ref_get(&inode->ref);
	return inode;
}

/* Takes NULL. Never waits. */
void inode_put(struct inode *inode);

DEFINE_CLEANUP(inode, struct inode, inode_put)
#define auto_inode __attribute__((cleanup(inode_cleanup)))

static inline uint32_t inode_type(const struct inode *inode)
{
	return inode->attributes.mode & S_IFMT;
}

static inline bool inode_is_directory(const struct inode *inode)
{
	return inode_type(inode) == S_IFDIR;
}

/* For a filesystem that keeps attributes in memory. The first serves as ops->change, and sets size too. */
int inode_apply_change(struct inode *inode, const struct attribute_change *change);
void inode_touch_modified(struct inode *inode); /* and changed */
void inode_touch_changed(struct inode *inode);
void inode_touch_accessed(struct inode *inode); /* by the rule of relatime */

/* Calls ops->refresh, if there is one. Can wait. */
must_check int inode_refresh(struct inode *inode);

/*
 * May `creds` have `access`, made of R_OK, W_OK and X_OK? 0 or an errno, which may be -ESTALE. Can wait, and
 * goes by the attributes as they are afterwards.
 */
must_check int inode_permit(struct inode *inode, const struct creds *creds, int access);

/* The same without ops->permit and access control lists. */
must_check int inode_permit_by_mode(struct inode *inode, const struct creds *creds, int access);

/* Starts or ends a use as a file to write (+1) or a program to run (-1). The two exclude each other. */
must_check int inode_claim(struct inode *inode, int use);
void inode_unclaim(struct inode *inode, int use);

/* True for the owner, and with CAP_FOWNER. */
bool inode_is_owned_by(const struct inode *inode, const struct creds *creds);

/* The set-id bits that take effect: without group execution, S_ISGID does not. */
uint32_t mode_set_id_bits(uint32_t mode);
