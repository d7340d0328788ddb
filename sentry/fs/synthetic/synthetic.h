/*
 * A filesystem that is described by constant tables, and whose files are made when they are read: the frame
 * of /proc, /sys and /dev/pts. A node exists only once its name has been looked up.
 */
#pragma once

#include "sentry/task/process.h"
#include "sentry/vfs/path.h"

enum { SYNTHETIC_NAME_SIZE = 64, SYNTHETIC_CONTENT_MAX = 64 << 20 };

#define SYNTHETIC_DIRECTORY (S_IFDIR | 0555)
#define SYNTHETIC_READABLE (S_IFREG | 0444)
#define SYNTHETIC_WRITABLE (S_IFREG | 0644)
#define SYNTHETIC_PRIVATE (S_IFREG | 0400)
#define SYNTHETIC_LINK (S_IFLNK | 0777)

/* What a node is about. Its children are about the same, unless they are members of a family. */
struct subject {
	struct process *process; /* or NULL. The node belongs to its user, and goes stale when it is reaped */
	struct task *thread;     /* or NULL for the whole process */
	int64_t key;             /* such as a descriptor, or the number of a CPU */
};

/* What a table's functions are told. `subject` holds references, and `target` has one for the call. */
struct query {
	struct container *container;
	struct task *caller;
	struct subject subject;
	struct task *target; /* the subject's thread or its process's leader; NULL without a process */
	struct filesystem *filesystem;
	uint64_t exec_count; /* of the subject's process, when the file was opened or the query began */
};

/* The target's address space, or NULL if the program that the caller was allowed to inspect has gone. */
struct mm *query_memory(const struct query *query);

/* One child of a directory whose names are not constant. It holds no references. */
struct member {
	char name[SYNTHETIC_NAME_SIZE];
	int64_t position; /* its place in listings, which stays the same as others come and go */
	const struct synthetic_entry *entry;
	struct subject subject; /* arrives as the directory's */
	struct inode *inode;    /* in place of `entry`, for a child that exists already */
};

/* None of the functions waits. */
struct family {
	/* The member with the lowest position that is at least `from`. False if there is none. */
	bool (*next)(const struct query *query, int64_t from, struct member *member);

	/* Optional, for a family whose names are numbers: finds one without a search. */
	bool (*find)(const struct query *query, int number, struct member *member);

	/* Optional: for the directory's link count, which is how some programs count their threads. */
	unsigned (*count_directories)(const struct subject *subject);
	/* With `find`: the entries that members can have. Images hold an index: add only at the end. */
	const struct synthetic_entry *shapes;
	size_t shape_count;
};

/* Functions return 0 or an errno. */
struct synthetic_entry {
	const char *name;
	uint32_t mode;
	uint32_t special_device;
	bool needs_inspection; /* opening or following it needs ptrace's right to look into the subject */
	bool open_to_siblings; /* in a thread's directory, that thread's process may use it whoever owns it */
	bool seeks_to_end;     /* in /proc, where most files refuse SEEK_END */

	/* The content of a file or a link: constant, or made by a function that can wait. */
	const char *text;
	int (*show)(const struct query *query, struct buf *out);

	/* Takes what one write gave, as a string. */
	int (*store)(const struct query *query, const char *text);

	/* Returns the ioctl's result. Can wait. */
	long (*ioctl)(const struct query *query, unsigned request, struct uaddr argument);

	/* For a file that is not text. */
	int (*open)(const struct query *query, const struct open_request *request, struct file **out);

	/* Makes a link a magic one. Gives references. */
	int (*follow)(const struct query *query, struct path *out);

	/* A directory lists these in order. Each table ends with an entry that has no name. */
	const struct synthetic_entry *children;
	const struct synthetic_entry *more_children;
	const struct family *family;
};

struct synthetic_filesystem {
	struct filesystem filesystem;
	struct container *container;

	/* Optional: a hidden directory, below which a snapshot finds each node with INODE_UNCACHED. */
	const struct synthetic_entry *uncached;
};

static inline struct synthetic_filesystem *synthetic_filesystem_of(const struct inode *inode)
{
	return container_of(inode->filesystem, struct synthetic_filesystem, filesystem);
}

/* Serves as ops->release, for a struct that starts with a synthetic_filesystem. */
void synthetic_release(struct filesystem *filesystem);

/* Allocates `size` bytes for a struct that starts with a synthetic_filesystem, and makes its root. */
must_check int synthetic_create(struct container *container, const struct filesystem_ops *ops, size_t size,
                                const struct synthetic_entry *top, struct inode **root);

/* An inode that no directory lists, or NULL. It takes its own references to the subject. */
must_check struct inode *synthetic_node_create(struct filesystem *filesystem,
                                               const struct synthetic_entry *entry,
                                               const struct subject *subject, uint64_t number);

/* These fill in a member, and return true. The second names it by a number, which is its position too. */
bool member_named(struct member *member, int64_t position, const struct synthetic_entry *entry,
                  const char *format, ...) printf_like(4, 5);
bool member_numbered(struct member *member, int number, const struct synthetic_entry *entry);

/* The entry that an inode was made from, with its subject; or NULL if it is not synthetic. */
const struct synthetic_entry *synthetic_entry_of(struct inode *inode, struct subject *subject);

/* file_ops.seek for a file whose end is unknown. */
int64_t synthetic_seek(struct file *file, int64_t offset, int whence);
