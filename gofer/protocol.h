/*
 * The messages between the Sentry and the Gofer. Each is one packet, with at most one descriptor.
 *
 *   request: u32 count, that many handles to release, u32 operation, the operation's arguments
 *   reply:   i32 zero or a negative errno, then on success the operation's results
 *
 * A handle is a u64 that stands for a descriptor in the Gofer; 0 is none, and no value is used twice.
 * A name is one component, never "." or "..". A target is a handle, an identity and a name: the handle's own
 * file when the name is empty, and otherwise its child, which must still have that identity or gives -ESTALE.
 */
#pragma once

#include "base/buf.h"

enum {
	GOFER_XATTR_SIZE_MAX = 65536,
	GOFER_MESSAGE_MAX = GOFER_XATTR_SIZE_MAX + 8192,
	GOFER_RELEASES_MAX = 256, /* in one request */
	GOFER_WALK_MAX = 32,      /* names in one walk */
	GOFER_LIST_MAX = 24,      /* directories in one listing */
	GOFER_CHANNELS_MAX = 32,
	GOFER_RESERVED_DESCRIPTORS = 4096,
	GOFER_SOCKET_DATA_MAX = 65536, /* in one send or receive */
	GOFER_OPENINGS_MAX = 256,      /* opens of FIFOs that wait at one time */
};

/* Arguments -> results. */
enum gofer_operation {
	GOFER_RELEASE,     /* nothing, and it alone has no reply */
	GOFER_NEW_CHANNEL, /* i32 CPU or -1 -> descriptor */
	GOFER_ATTACH,      /* u32 root -> attributes, a new handle */

	/*
	 * handle, u8 walk flags, u32 count, count times (name, the handle believed to be that directory, or
	 * 0)
	 * -> the attributes of the start, then for each name reached: i32 result, and on success attributes,
	 * a new handle or 0, and a link's text. The walk ends at what is not a directory.
	 */
	GOFER_WALK,

	/*
	 * target, u64 position, u8 list flags, then any further targets to list from their starts
	 * -> for the first, and for the others until one fails or the room runs out: a new handle or 0,
	 * listing, the directory's attributes, then (attributes, name) for each entry
	 */
	GOFER_LIST,
	GOFER_HOLD,      /* target -> a new handle or 0 */
	GOFER_STAT,      /* target -> attributes */
	GOFER_STATFS,    /* target -> usage */
	GOFER_READ_LINK, /* target -> text */
	GOFER_OPEN,      /* target, u32 access mode -> attributes, a new handle or 0, descriptor */
	GOFER_SYNC,      /* handle, u8 whether to sync its whole filesystem */

	/* Two inotify instances: one keeps the Sentry's cache true, and one feeds the guest's own watches. */
	GOFER_WATCHER,     /* -> the descriptor of the first */
	GOFER_WATCH,       /* target -> a new handle or 0, u32 number of a watch that ends with the handle */
	GOFER_SUBSCRIBE,   /* target -> u32 number of a watch, the descriptor of the second */
	GOFER_UNSUBSCRIBE, /* u32 that number */

	/* handle, name, creation, a link's text -> attributes, a new handle, a descriptor if it was opened */
	GOFER_CREATE,
	GOFER_LINK,   /* target, handle, name -> attributes */
	GOFER_REMOVE, /* handle, name, u8 whether it is a directory, a premise or nothing */
	GOFER_RENAME, /* handle, name, handle, name, u32 flags */
	GOFER_CHANGE, /* target, change -> attributes */

	GOFER_GET_XATTR,    /* target, key -> the value */
	GOFER_LIST_XATTRS,  /* target -> the keys */
	GOFER_SET_XATTR,    /* target, key, u32 flags, the value */
	GOFER_REMOVE_XATTR, /* target, key */

	/*
	 * What is shared with processes outside; the first three give -EOPNOTSUPP where nothing is. A socket
	 * is a handle too. A new one is: its peer's ids, its handle, the descriptor of an epoll instance that
	 * watches it.
	 */
	GOFER_OPEN_FIFO, /* handle, u32 access mode, u8 whether to wait for the other end -> a descriptor that
	                    never blocks; or if it waits, a socket. A byte sent on that begins the open, and
	                    is answered with an i32 result and the descriptor */
	GOFER_BIND,      /* handle, name, creation, u32 type -> attributes, a new handle, a new socket */
	GOFER_CONNECT,   /* target, ids, u32 type -> a new socket */
	GOFER_LISTEN,    /* socket, ids, u32 backlog */
	GOFER_ACCEPT,    /* socket -> a new socket */
	GOFER_SEND,      /* socket, ids, the data -> u32 count */
	GOFER_RECEIVE,   /* socket -> sender, the data */
	GOFER_SHUTDOWN,  /* socket, u32 how */
	GOFER_CLOSE,     /* socket, whose handle is released before the reply */

	GOFER_REOPEN_READ_ONLY, /* descriptor of a memfd -> descriptor */
	GOFER_STUB_REPORT,      /* u32 pid, u32 tid or 0, u32 report -> the text */
	GOFER_OPEN_PAGE_MAP,    /* u32 pid of a stub -> descriptor. -ENOTSUP if there is no procfs */
	GOFER_SETTLE, /* nothing. The Gofer has then closed its copy of what it last sent on this channel */
	GOFER_OPERATION_COUNT,
};

/* Opens and reads are left out: those that the host sees are not the guest's. */
#define GOFER_SUBSCRIBED_EVENTS                                                                    \
	(IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB | IN_MODIFY | IN_CLOSE_WRITE | IN_MOVE_SELF | \
	 IN_DELETE_SELF)

enum stub_report { STUB_STAT, STUB_STATM, STUB_STATUS, STUB_SCHEDSTAT, STUB_REPORT_COUNT };

struct gofer_identity {
	uint64_t device, number;
};

struct gofer_time {
	int64_t seconds, nanoseconds;
};

/* In a listing, an entry that was not examined has only its number and type, and no links. */
struct gofer_attributes {
	struct gofer_identity identity;
	uint64_t size, blocks;
	uint32_t mode, links, uid, gid;
	uint32_t device_major, device_minor; /* of a device node */
	uint32_t block_size;
	uint32_t has_birth;
	struct gofer_time accessed, modified, changed, born;
};

/* What to do with the last name, if it is a regular file. */
enum gofer_walk_flags {
	GOFER_WALK_OPEN = 1 << 0, /* for reading */
	GOFER_WALK_KEYS =
		1 << 1, /* if it was opened and has few, end the reply with a NUL and its xattrs' keys */
};

enum gofer_list_flags {
	GOFER_LIST_EXAMINE = 1 << 0, /* each entry */
	GOFER_LIST_UNSEEN = 1 << 1,  /* no guest asked, so the time of access must stay */
};

struct gofer_listing {
	uint64_t next;  /* the position after these entries */
	uint32_t count; /* of entries */
	uint32_t more;  /* whether any may follow */
};

struct gofer_usage {
	uint64_t type, block_size;
	uint64_t blocks, free_blocks, available_blocks;
	uint64_t files, free_files;
};

#define GOFER_NOT_OPENED UINT32_MAX

/* A regular file that is opened may have an empty name, as with O_TMPFILE. No existing file is ever used. */
struct gofer_creation {
	uint32_t mode, uid, gid;
	uint32_t access; /* O_RDONLY, O_WRONLY, O_RDWR or GOFER_NOT_OPENED */
};

struct gofer_rights {
	uint32_t mode, uid, gid;
};

/* What the Sentry believes of a name that it wants removed. If any of it is untrue, it gets -ESTALE. */
struct gofer_premise {
	struct gofer_identity identity;
	struct gofer_rights file, directory;
	uint64_t links;
};

/* Whom the other end of a socket is told that it talks to. */
struct gofer_ids {
	uint32_t uid, gid;
};

struct gofer_sender {
	uint8_t address[110]; /* a sockaddr_un, with zeroes after its name */
};

#define GOFER_UNCHANGED UINT32_MAX

/* The owner is changed first. Times take UTIME_NOW and UTIME_OMIT. */
struct gofer_change {
	uint32_t mode, uid, gid; /* each may be GOFER_UNCHANGED */
	uint32_t padding;
	struct gofer_time accessed, modified;
};

static inline bool gofer_identity_equals(struct gofer_identity a, struct gofer_identity b)
{
	return a.device == b.device && a.number == b.number;
}

/* A result from a reply: zero, or an errno that a guest may be given. Anything else becomes -EIO. */
int gofer_result_from_wire(int32_t result);

/* Sends `message`, and `fd` with it unless that is negative. `flags` are sendmsg's. */
must_check int gofer_message_send(int channel, const struct buf *message, int fd, int flags);

/*
 * Replaces the contents of `message`, and sets *fd to the descriptor that came or to -1. Gives -EPIPE once
 * the peer is gone. A packet that is too large, or whose descriptors did not fit, leaves an error in
 * `message`.
 */
must_check int gofer_message_receive(int channel, struct buf *message, int *fd);

/*
 * Enlarges the process's descriptor table by way of any open `fd`, and returns the size that its limit
 * allowed. Call it while there is one thread: with more, each growth waits milliseconds for the host's other
 * CPUs.
 */
size_t gofer_reserve_descriptors(int fd);
