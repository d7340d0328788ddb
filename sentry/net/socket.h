/*
 * What all sockets share, and the operations that each protocol supplies. Inside the sandbox data goes
 * straight into the receiver's inbox: there is no wire and no send queue. carrier.h is the way out.
 */
#pragma once

#include "sentry/abi/poll.h"
#include "sentry/net/options.h"
#include "sentry/net/packet.h"
#include "sentry/vfs/file.h"

enum { SHUT_RECEIVING = 1, SHUT_SENDING = 2, SHUT_BOTH = 3 };

/* The deadline of a call that must not block. */
#define DEADLINE_NONBLOCKING 0

/* For a change that can alter any poll bit. */
#define SOCKET_STATE_CHANGED (POLL_READABLE | POLL_WRITABLE | POLLRDHUP | POLLHUP | POLLERR)

struct socket_kind {
	int family, type, protocol;
};

/* One send or receive. */
struct message {
	struct io *io; /* it starts beyond 0 if a snapshot cut the call, and counts are of this run alone */
	int flags;     /* MSG_*, as the caller gave them */
	struct socket_address *address; /* the destination, or where the source goes; NULL for neither */
	struct buf control;             /* read by a send; written by a receive, as far as `control_room` */
	size_t control_room;
	int result_flags;
	bool has_credentials; /* `control` holds SCM_CREDENTIALS already */
	int64_t deadline;     /* set by socket_send and socket_receive */
};

/* Those that take a task or a message can wait. A NULL one gives -EOPNOTSUPP. */
struct socket_ops {
	size_t size;                          /* of the struct that begins with `struct socket` */
	const struct snapshot_kind *snapshot; /* of socket_type. Required */

	int (*bind)(struct socket *socket, struct task *task, const struct socket_address *address);
	int (*connect)(struct socket *socket, struct task *task, const struct socket_address *address,
	               int64_t deadline);
	int (*listen)(struct socket *socket, struct task *task, size_t backlog);
	int (*shutdown)(struct socket *socket, unsigned directions);
	long (*send)(struct socket *socket, struct message *message);
	long (*receive)(struct socket *socket, struct message *message);
	int (*get_option)(struct socket *socket, struct option_call *call); /* beyond SOL_SOCKET */
	int (*set_option)(struct socket *socket, struct option_call *call);

	/* These are required, and never wait. */
	void (*name)(const struct socket *socket, struct socket_address *out);
	int (*peer_name)(const struct socket *socket, struct socket_address *out);
	uint32_t (*poll)(struct socket *socket);
	void (*close)(struct socket *socket);

	/* Optional: the other end's address as accept gives it, when getpeername may fail by then. */
	void (*accepted_name)(const struct socket *socket, struct socket_address *out);

	/* For a socket that can have a carrier: takes what the host holds, and passes a stored option on. */
	void (*pull)(struct socket *socket, uint32_t events);
	void (*option_changed)(struct socket *socket, int level, int name, int value);

	/* Optional: adds the control messages for a packet that is being received. */
	void (*annotate)(const struct socket *socket, struct message *message, const struct packet *packet);
};

/* Its file holds a reference, or its listener until it is accepted; so does a socket whose peer it is. */
struct socket {
	struct ref ref;
	const struct socket_ops *ops;
	struct container *container;
	struct list_link link; /* in net->sockets, until it is closed */
	struct socket_kind kind;
	struct file *file; /* NULL before it is accepted, and after it is closed */
	uint32_t uid;
	uint64_t cookie;
	struct socket_options options;

	struct wait_queue events;
	struct packet_queue inbox;
	unsigned shutdown;
	int error; /* the negative errno that the next call reports */

	struct socket *peer;
	struct abi_ucred peer_identity;
	struct wait_queue room;    /* notified when its inbox or its backlog may take more */
	struct waiter room_waiter; /* turns a receiver's `room` into POLLOUT */

	struct {
		bool is_listening;
		size_t limit;
		struct list connections;
	} backlog;
	struct list_link backlog_link;

	/* How often its file is in a packet, and the state of a collection. They are rights.c's own. */
	struct {
		unsigned count, outside;
		struct list_link link;
	} flight;
};

/* socket(2), without the flags in its type. */
must_check int socket_create(struct task *task, struct socket_kind kind, struct socket **out);

/* For protocols: a socket in no state yet, or NULL. The second is a listener's end of a new connection. */
must_check struct socket *socket_allocate(struct task *task, const struct socket_ops *ops,
                                          struct socket_kind kind);
must_check struct socket *socket_allocate_like(const struct socket *listener);

struct socket *socket_get(struct socket *socket);

/* Takes NULL. */
void socket_put(struct socket *socket);

DEFINE_CLEANUP(socket, struct socket, socket_put)
#define auto_socket __attribute__((cleanup(socket_cleanup)))

/* Ends the socket, and drops its owner's reference. Takes NULL. Never waits: rights_settle must follow. */
void socket_close(struct socket *socket);

DEFINE_CLEANUP(owned_socket, struct socket, socket_close)
#define auto_owned_socket __attribute__((cleanup(owned_socket_cleanup)))

static inline bool socket_is_closed(const struct socket *socket)
{
	return !list_is_linked(&socket->link);
}

static inline bool socket_is_unix_datagram(const struct socket *socket)
{
	return socket->kind.family == AF_UNIX && socket->kind.type == SOCK_DGRAM;
}

static inline void socket_notify(struct socket *socket, uint32_t events)
{
	wait_queue_notify(&socket->events, events);
}

/* Takes a reference to `peer`, which may be NULL. */
void socket_set_peer(struct socket *socket, struct socket *peer);

/* Asks for POLLOUT when the peer next has room. */
void socket_watch_room(struct socket *socket);

/* The same when any Unix datagram socket has, for one that may be waiting for several. */
void socket_watch_any_room(struct socket *socket);

/* Tells those who wait to send to it to try again. */
void socket_announce_room(struct socket *socket);

void socket_add_shutdown(struct socket *socket, unsigned directions);
void socket_set_error(struct socket *socket, int error);
int socket_take_error(struct socket *socket);

/* 0 until it is accepted. */
uint64_t socket_inode_number(const struct socket *socket);

/* The poll bits that follow from `error` and `shutdown`. */
uint32_t socket_poll_state(const struct socket *socket);

/* By O_NONBLOCK and one of the socket's two timeouts. */
int64_t socket_deadline(struct task *task, int64_t timeout, bool nonblocking);

/*
 * Blocks until one of `events`; the second also until `other` may have room. They return 0, -EAGAIN at the
 * deadline, or what an interrupted socket call returns.
 */
must_check int socket_wait(struct socket *socket, struct task *task, uint32_t events, int64_t deadline);
must_check int socket_wait_for_room(struct socket *socket, struct socket *other, struct task *task,
                                    int64_t deadline);

/* These can wait. */
must_check long socket_send(struct socket *socket, struct message *message);
must_check long socket_receive(struct socket *socket, struct message *message);
must_check int socket_start_listening(struct socket *socket, struct task *task, int backlog);
must_check int socket_accept(struct socket *listener, struct task *task, struct socket **out);

bool socket_backlog_is_full(const struct socket *listener);

/* Whether there is memory for one more connection. Until it is accepted, no descriptor answers for it. */
bool socket_backlog_is_affordable(const struct socket *listener);

/* Gives the listener the caller's reference to a new connection. */
void socket_offer(struct socket *listener, struct socket *connection);
