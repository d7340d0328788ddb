#include "sentry/net/socket.h"

#include <signal.h>

#include "base/alloc.h"
#include "sentry/identity/creds.h"
#include "sentry/net/inet.h"
#include "sentry/net/netlink.h"
#include "sentry/net/rights.h"
#include "sentry/net/unix.h"
#include "sentry/system/budget.h"
#include "sentry/system/sysctl.h"
#include "sentry/task/task.h"
#include "sentry/time/clock.h"
#include "sentry/vfs/inode.h"

int socket_create(struct task *task, struct socket_kind kind, struct socket **out)
{
	if (kind.family < 0 || kind.family >= AF_MAX)
		return -EAFNOSUPPORT;
	if (kind.type > SOCK_PACKET)
		return -EINVAL;
	switch (kind.family) {
	case AF_UNIX:
		return unix_create(task, kind, out);
	case AF_INET:
	case AF_INET6:
		return inet_create(task, kind, out);
	case AF_NETLINK:
		return netlink_create(task, kind, out);
	default:
		return -EAFNOSUPPORT;
	}
}

static void forward_room(struct waiter *waiter, uint32_t events)
{
	waiter_remove(waiter);
	socket_notify(container_of(waiter, struct socket, room_waiter), POLL_WRITABLE);
}

static struct socket *allocate(struct container *container, const struct socket_ops *ops,
                               struct socket_kind kind)
{
	struct socket *socket = alloc_zeroed(1, ops->size);
	if (!socket)
		return NULL;
	ref_init(&socket->ref);
	socket->ops = ops;
	socket->container = container;
	socket->kind = kind;
	socket->cookie = ++container->net->last_cookie;
	socket->inbox.net = container->net;
	socket->peer_identity = (struct abi_ucred){0, CREDS_NO_ID, CREDS_NO_ID};
	socket->room_waiter = (struct waiter){.events = POLLOUT, .notify = forward_room};
	list_append(&container->net->sockets, &socket->link);
	return socket;
}

struct socket *socket_allocate(struct task *task, const struct socket_ops *ops, struct socket_kind kind)
{
	struct socket *socket = allocate(task->container, ops, kind);
	if (socket) {
		socket->uid = task->creds->uid.fs;
		options_init(socket);
	}
	return socket;
}

struct socket *socket_allocate_like(const struct socket *listener)
{
	struct socket *socket = allocate(listener->container, listener->ops, listener->kind);
	if (socket) {
		socket->uid = listener->uid;
		socket->options = listener->options;
	}
	return socket;
}

struct socket *socket_get(struct socket *socket)
{
	ref_get(&socket->ref);
	return socket;
}

void socket_put(struct socket *socket)
{
	if (!socket || !ref_put(&socket->ref))
		return;
	INVARIANT(socket_is_closed(socket));
	alloc_free(socket);
}

void socket_close(struct socket *socket)
{
	if (!socket)
		return;
	list_remove(&socket->link);
	socket->file = NULL;
	socket->ops->close(socket);
	socket_set_peer(socket, NULL);
	packet_queue_clear(&socket->inbox);
	socket_announce_room(socket);
	socket_put(socket);
}

void socket_set_peer(struct socket *socket, struct socket *peer)
{
	struct socket *old = socket->peer;
	waiter_remove(&socket->room_waiter);
	socket->peer = peer ? socket_get(peer) : NULL;
	socket_put(old);
}

void socket_watch_room(struct socket *socket)
{
	if (!list_is_linked(&socket->room_waiter.link))
		wait_queue_add(&socket->peer->room, &socket->room_waiter);
}

void socket_watch_any_room(struct socket *socket)
{
	waiter_remove(&socket->room_waiter);
	wait_queue_add(&socket->container->net->unix_datagram_room, &socket->room_waiter);
}

void socket_announce_room(struct socket *socket)
{
	wait_queue_notify(&socket->room, POLLOUT);
	if (socket_is_unix_datagram(socket))
		wait_queue_notify(&socket->container->net->unix_datagram_room, POLLOUT);
}

void socket_add_shutdown(struct socket *socket, unsigned directions)
{
	socket->shutdown |= directions;
	socket_notify(socket, SOCKET_STATE_CHANGED);
}

void socket_set_error(struct socket *socket, int error)
{
	socket->error = error;
	socket_notify(socket, POLLERR);
}

int socket_take_error(struct socket *socket)
{
	int error = socket->error;
	socket->error = 0;
	return error;
}

uint64_t socket_inode_number(const struct socket *socket)
{
	return socket->file ? file_inode(socket->file)->attributes.number : 0;
}

uint32_t socket_poll_state(const struct socket *socket)
{
	uint32_t events = socket->error ? POLLERR : 0;
	if (socket->shutdown == SHUT_BOTH)
		events |= POLLHUP;
	if (socket->shutdown & SHUT_RECEIVING)
		events |= POLL_READABLE | POLLRDHUP;
	return events;
}

int64_t socket_deadline(struct task *task, int64_t timeout, bool nonblocking)
{
	if (nonblocking || timeout < 0)
		return replay_deadline(task, DEADLINE_NONBLOCKING);
	return replay_deadline(task, timeout ? deadline_after(timeout) : DEADLINE_NEVER);
}

int socket_wait(struct socket *socket, struct task *task, uint32_t events, int64_t deadline)
{
	if (deadline == DEADLINE_NONBLOCKING)
		return -EAGAIN;
	int error = wait_queue_block(&socket->events, task, events | POLL_UNMASKABLE, deadline);
	if (error == -ETIMEDOUT)
		return -EAGAIN;
	/* A restart would begin the timeout anew. */
	return error == -EINTR && deadline == DEADLINE_NEVER ? -ERESTARTSYS : error;
}

int socket_wait_for_room(struct socket *socket, struct socket *other, struct task *task, int64_t deadline)
{
	auto_socket struct socket *held = socket_get(other);
	auto_waiter struct waiter waiter = waiter_for_task(task, POLLOUT);
	wait_queue_add(&held->room, &waiter);
	return socket_wait(socket, task, POLLOUT, deadline);
}

static bool is_nonblocking(const struct socket *socket, int flags)
{
	return (socket->file->flags & O_NONBLOCK) || (flags & MSG_DONTWAIT);
}

long socket_send(struct socket *socket, struct message *message)
{
	message->deadline = socket_deadline(message->io->task, socket->options.send_timeout,
	                                    is_nonblocking(socket, message->flags));
	long result = socket->ops->send(socket, message);
	if (result == -EPIPE && socket->kind.type == SOCK_STREAM && !(message->flags & MSG_NOSIGNAL))
		signal_raise(message->io->task, SIGPIPE);
	rights_settle(socket->container->net);
	return result;
}

long socket_receive(struct socket *socket, struct message *message)
{
	message->deadline = socket_deadline(message->io->task, socket->options.receive_timeout,
	                                    is_nonblocking(socket, message->flags));
	long result = socket->ops->receive(socket, message);
	rights_settle(socket->container->net);
	return result;
}

int socket_start_listening(struct socket *socket, struct task *task, int backlog)
{
	size_t limit = MIN((unsigned)backlog, (size_t)socket->container->sysctls->somaxconn);
	int error = socket->ops->listen ? socket->ops->listen(socket, task, limit) : -EOPNOTSUPP;
	if (error)
		return error;
	socket->backlog.is_listening = true;
	socket->backlog.limit = limit;
	wait_queue_notify(&socket->room, POLLOUT);
	return 0;
}

int socket_accept(struct socket *listener, struct task *task, struct socket **out)
{
	if (!listener->ops->listen)
		return -EOPNOTSUPP;
	int64_t deadline =
		socket_deadline(task, listener->options.receive_timeout, is_nonblocking(listener, 0));
	while (list_is_empty(&listener->backlog.connections)) {
		bool has_ended = (listener->shutdown & SHUT_RECEIVING) && deadline != DEADLINE_NONBLOCKING;
		if (!listener->backlog.is_listening || has_ended)
			return -EINVAL;
		int error = socket_wait(listener, task, POLLIN, deadline);
		if (error)
			return error;
	}
	*out = list_pop(&listener->backlog.connections, struct socket, backlog_link);
	wait_queue_notify(&listener->room, POLLOUT);
	return 0;
}

bool socket_backlog_is_affordable(const struct socket *listener)
{
	return budget_has_memory(listener->backlog.connections.count ? BUDGET_HOARD : BUDGET_ORDINARY, 0);
}

/* Linux holds one connection more than it was asked to. */
bool socket_backlog_is_full(const struct socket *listener)
{
	return listener->backlog.connections.count > listener->backlog.limit;
}

void socket_offer(struct socket *listener, struct socket *connection)
{
	list_append(&listener->backlog.connections, &connection->backlog_link);
	socket_notify(listener, POLL_READABLE);
}
