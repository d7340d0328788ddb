/* An open file: what a descriptor refers to. Each kind embeds `struct file` in its own struct. */
#pragma once

#include <fcntl.h>

#include "platform/host_file.h"
#include "sentry/mm/io.h"
#include "sentry/task/wait_queue.h"

struct buf;
struct creds;
struct fd_table;
struct file;

/* A place in the tree of mounts. Pipes, sockets and their kin have one too, which no name leads to. */
struct path {
	struct mount *mount;
	struct dentry *dentry;
};

struct map_intent {
	bool shared;
	bool may_write; /* shared, and the file is open for writing. A file may clear it, as a seal does */
	int protection;
	uint64_t offset;
	uint64_t length;
};

/* Where a directory listing stands. The VFS gives "." and ".." itself. */
struct listing {
	struct task *task;
	int64_t position; /* of the next entry: 0 at the start, and then what listing_add was last given */

	/* If it is set, the kernel itself is listing, and this stands in for listing_add. Never waits. */
	bool (*receive)(struct listing *listing, const char *name, uint64_t number, unsigned type,
	                int64_t next);

	/* The rest is the VFS's own. */
	struct buf *records;
	bool old_format;
	bool full;
};

/* `type` is a DT_ value, and `next` the position after this entry. False if it did not fit: stop there. */
bool listing_add(struct listing *listing, const char *name, uint64_t number, unsigned type, int64_t next);

/* A lock as the host should hold it for the whole sandbox. */
struct host_lock {
	bool whole_file; /* flock, rather than a range */
	int type;        /* F_RDLCK, F_WRLCK or F_UNLCK */
	int64_t start, length;
};

/* Any of these may be NULL, which gives Linux's errno for a file that lacks the operation. */
struct file_ops {
	const char *kind;
	const struct snapshot_kind *snapshot; /* of file_type. Required */
	bool stream;       /* pread and pwrite give ESPIPE although it has `seek`, as for an eventfd */
	bool waits_itself; /* `read` and `write` run once a call, and block and raise SIGPIPE themselves */
	bool own_offset;   /* it keeps the offset itself: io->offset is -1 unless the call named one */

	/*
	 * These return the count moved, or an errno if none was. They never wait for a peer: they return
	 * -EAGAIN, and one shared loop waits on `events`, restarts, and finishes a blocking write that was
	 * short. The loop raises SIGPIPE for -EPIPE, applies RLIMIT_FSIZE, and moves `offset` to io->offset.
	 * For O_APPEND in io->flags, `write` first sets io->offset to the end. A file with rules of its own,
	 * such as a terminal, may block after all and return -ERESTARTSYS.
	 */
	long (*read)(struct file *file, struct io *io);
	long (*write)(struct file *file, struct io *io);

	/* Returns the new offset, which the VFS stores. Without it, lseek, pread and pwrite give ESPIPE. */
	int64_t (*seek)(struct file *file, int64_t offset, int whence);

	/* Calls listing_add from listing->position on. This and the next three can wait. */
	int (*list)(struct file *file, struct listing *listing);
	int (*sync)(struct file *file, bool data_only);
	int (*allocate)(struct file *file, int mode, int64_t offset, int64_t length);

	/* The commands that the VFS leaves to the file: those for seals. -EINVAL for any other. */
	long (*fcntl)(struct file *file, struct task *task, int command, uint64_t argument);

	/*
	 * Mirrors a lock on a host file that others share, with flock or F_OFD_SETLK on one descriptor for
	 * the whole inode. -EAGAIN if an outsider holds it. With `test` it is F_OFD_GETLK instead. Never
	 * waits.
	 */
	int (*mirror_lock)(struct file *file, struct host_lock *lock, bool test);

	/* Gets ready for `mirror_lock`, before each lock on a range is taken. Can wait. */
	int (*prepare_locks)(struct file *file);

	/* Appends its own lines of /proc/PID/fdinfo. */
	void (*describe)(struct file *file, struct buf *out);

	/* The poll bits that hold now. Never waits. */
	uint32_t (*poll)(struct file *file, struct task *task);

	/* -ENOTTY for an unknown request. The VFS serves FIONBIO, FIOCLEX and their kin. Can wait. */
	long (*ioctl)(struct file *file, struct task *task, unsigned request, struct uaddr argument);

	/*
	 * Gives a reference to the host file to map, which is read-only unless intent->may_write,
	 * or NULL for anonymous memory. Can wait.
	 */
	int (*map)(struct file *file, struct map_intent *intent, struct host_file **backing);

	/* A region that maps the file came (+1) or went (-1). Never waits. */
	void (*mapped)(struct file *file, int change, bool may_write_shared);

	/* Whom O_ASYNC makes the owner if there is none, as F_SETOWN names it. Never waits. */
	int (*default_owner)(struct file *file, const struct task *task);

	/* One of its descriptors in that table has been closed. May be NULL. Can wait. */
	void (*closed)(struct file *file, const struct fd_table *table);

	/* Frees the object that embeds the file, after its last reference. Can wait. */
	void (*release)(struct file *file);
};

struct file {
	struct ref ref;
	const struct file_ops *ops;
	struct path path;
	int flags; /* the access mode and status flags, as F_GETFL gives them */
	int64_t offset;
	struct wait_queue *events; /* notified with poll bits; NULL for a file that is always ready */
	struct list epoll_items;   /* the epoll module's own */

	/* The rest is the VFS's own. */
	struct mutex offset_lock;
	struct file_owner *owner; /* who gets SIGIO */
	int write_claim;          /* what it added to its inode's `writers` */
	bool opened_by_name;
	bool created;
};

/* Takes its own references to `path`, and keeps of `flags` what F_GETFL shows. The caller sets `events`. */
void file_init(struct file *file, const struct file_ops *ops, const struct path *path, int flags);

/* The same with a path from path_create_anonymous. After a failure the caller frees the file itself. */
must_check int file_init_anonymous(struct file *file, const struct file_ops *ops, const struct creds *creds,
                                   uint32_t type, const char *kind, int flags);

/* For a kind with no state of its own: allocates and sets up a file. The second serves as ops->release. */
must_check int file_create_bare(const struct file_ops *ops, const struct path *path, int flags,
                                struct file **out);
void file_free_bare(struct file *file);
/* For the VFS: the file was opened by name, and takes over a claim on its inode. */
void file_count_opened(struct file *file, int write_claim);

struct file *file_get(struct file *file);

/* Takes NULL. Can wait. */
void file_put(struct file *file);

DEFINE_CLEANUP(file, struct file, file_put)
#define auto_file __attribute__((cleanup(file_cleanup)))

struct inode *file_inode(const struct file *file);

static inline bool file_is_readable(const struct file *file)
{
	return !(file->flags & O_PATH) && ((file->flags + 1) & 1);
}

static inline bool file_is_writable(const struct file *file)
{
	return !(file->flags & O_PATH) && ((file->flags + 1) & 2);
}

/* Whether pread and pwrite work. */
static inline bool file_has_offsets(const struct file *file)
{
	return file->ops->seek && !file->ops->stream;
}

/* ops->poll, or ready to read and write for a file without it. */
uint32_t file_poll(struct file *file, struct task *task);

/* Two ready-made ops->seek: by the inode's size, which it refreshes, and one that always gives 0. */
int64_t file_seek_by_size(struct file *file, int64_t offset, int whence);
int64_t file_seek_nowhere(struct file *file, int64_t offset, int whence);

/* Fills `records`, which has a fixed size, as getdents64 or getdents does. Lock the offset. Can wait. */
must_check int file_list(struct file *file, struct task *task, struct buf *records, bool old_format);

/* For the VFS: keeps others from moving the offset of a regular file or a directory. Else NULL. Can wait. */
struct mutex *file_lock_offset(struct file *file);

/* lseek. Can wait. */
must_check int64_t file_seek(struct file *file, int64_t offset, int whence);

/*
 * read, write, pread and pwrite, with all their checks. They add the file's status flags to io->flags, and
 * block unless that has O_NONBLOCK. A signal gives the count so far, or -ERESTARTSYS. They can wait.
 */
must_check long file_read(struct file *file, struct io *io);
must_check long file_write(struct file *file, struct io *io);
must_check long file_read_at(struct file *file, struct io *io, int64_t offset);
must_check long file_write_at(struct file *file, struct io *io, int64_t offset);

/* Turns preadv2's RWF_ flags into io->flags. -EOPNOTSUPP for an unknown one. */
must_check int file_apply_call_flags(struct io *io, int flags);

/* fsync or fdatasync. Can wait. */
must_check int file_sync(struct file *file, bool data_only);

/* file_read_at into kernel memory. The count is short only at the end of the file. Can wait. */
must_check long file_read_kernel(struct file *file, struct task *task, void *to, size_t size, int64_t offset);

/* F_SETOWN and F_GETOWN, for a socket's or a terminal's ioctl: a pid, or minus a process group. */
must_check int file_set_owner(struct file *file, struct task *task, int who);
int file_get_owner(const struct file *file);

/* Sends SIGURG to the file's owner, if it has one. SIGIO needs no call: it follows `events`. */
void file_signal_urgent(struct file *file);
