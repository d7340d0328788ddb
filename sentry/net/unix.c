#include "sentry/net/unix.h"

#include "sentry/identity/creds.h"
#include "sentry/net/rights.h"
#include "sentry/task/process.h"

static struct abi_ucred identity_of(const struct task *task)
{
	return (struct abi_ucred){task->process->pid, task->creds->uid.effective, task->creds->gid.effective};
}

static void join(struct socket *a, struct socket *b)
{
	socket_set_peer(a, b);
	socket_set_peer(b, a);
}

void unix_pair(struct task *task, struct socket *a, struct socket *b)
{
	join(a, b);
	a->peer_identity = b->peer_identity = identity_of(task);
}

static int unix_listen(struct socket *socket, struct task *task, size_t backlog)
{
	if (!unix_has_name(socket) || socket->peer)
		return -EINVAL;
	int error = bridge_listen(socket, task, backlog);
	if (error || socket->peer) /* another thread may have connected it meanwhile */
		return error ?: -EINVAL;
	socket->peer_identity = identity_of(task); /* what its clients will be told */
	return 0;
}

int unix_may_connect(const struct socket *socket)
{
	if (socket->peer)
		return -EISCONN;
	return socket->backlog.is_listening ? -EINVAL : 0;
}

static int establish(struct socket *socket, struct task *task, struct socket *listener)
{
	int error = unix_may_connect(socket);
	if (error)
		return error;
	struct socket *connection = socket_backlog_is_affordable(listener)
	                                    ? socket_allocate(task, listener->ops, listener->kind)
	                                    : NULL;
	if (!connection)
		return -ENOMEM;

	socket_option(connection, SO_PASSCRED) = socket_option(listener, SO_PASSCRED);
	unix_of(connection)->name = unix_of(listener)->name;
	join(socket, connection);
	connection->peer_identity = identity_of(task);
	socket->peer_identity = listener->peer_identity;
	socket_offer(listener, connection);
	return 0;
}

static int connect_to_listener(struct socket *socket, struct task *task, const struct socket_address *address,
                               int64_t deadline)
{
	int error = unix_bind_if_passing_credentials(socket);
	while (!error) {
		auto_socket struct socket *listener = NULL;
		error = unix_find(task, address, socket->kind.type, &listener);
		if (error == -ECONNREFUSED)
			return bridge_connect(socket, task, address, deadline);
		if (error)
			break;
		if (!listener->backlog.is_listening || (listener->shutdown & SHUT_RECEIVING))
			return -ECONNREFUSED;
		if (!socket_backlog_is_full(listener))
			return establish(socket, task, listener);
		error = socket_wait_for_room(socket, listener, task, deadline);
	}
	return error;
}

/* What the old peer sent is dropped, and the old peer is told so if it still talks to this socket. */
static void change_default_peer(struct socket *socket, struct socket *peer)
{
	struct socket *old = socket->peer;
	if (old && old != peer && packet_queue_first(&socket->inbox)) {
		packet_queue_clear(&socket->inbox);
		socket_announce_room(socket);
		if (old->peer == socket)
			socket_set_error(old, -ECONNRESET);
	}
	socket_set_peer(socket, peer);
	bridge_drop(&unix_of(socket)->to_peer);
	socket_notify(socket, POLL_WRITABLE);
	rights_settle(socket->container->net);
}

static int connect_datagrams(struct socket *socket, struct task *task, const struct socket_address *address,
                             int64_t deadline)
{
	auto_socket struct socket *peer = NULL;
	if (address->size < sizeof(address->family))
		return -EINVAL;
	if (address->family != AF_UNSPEC) {
		int error = unix_bind_if_passing_credentials(socket);
		if (!error)
			error = unix_find(task, address, SOCK_DGRAM, &peer);
		if (error == -ECONNREFUSED)
			return bridge_connect(socket, task, address, deadline);
		if (error)
			return error;
		if (!unix_may_send(socket, peer))
			return -EPERM;
	}
	change_default_peer(socket, peer);
	return 0;
}

static int unix_shutdown(struct socket *socket, unsigned directions)
{
	socket_add_shutdown(socket, directions);
	socket_announce_room(socket);
	if (socket->peer && socket->kind.type != SOCK_DGRAM) {
		unsigned mirrored = (directions & SHUT_RECEIVING ? SHUT_SENDING : 0U) |
		                    (directions & SHUT_SENDING ? SHUT_RECEIVING : 0U);
		socket_add_shutdown(socket->peer, mirrored);
	}
	return bridge_shutdown(socket, directions);
}

static void unix_name(const struct socket *socket, struct socket_address *out)
{
	*out = unix_of(socket)->name;
}

static int unix_peer_name(const struct socket *socket, struct socket_address *out)
{
	if (!socket->peer)
		return -ENOTCONN;
	unix_name(socket->peer, out);
	return 0;
}

static void unix_close(struct socket *socket)
{
	unix_unbind(socket);
	if (socket->peer && socket->kind.type != SOCK_DGRAM) {
		if (packet_queue_first(&socket->inbox))
			socket->peer->error = -ECONNRESET;
		socket_add_shutdown(socket->peer, SHUT_BOTH);
	}
	list_for_each(connection, &socket->backlog.connections, struct socket, backlog_link) {
		list_remove(&connection->backlog_link);
		if (connection->peer) /* it may have none in an image that was refused */
			connection->peer->error = -ECONNRESET;
		socket_close(connection);
	}
	bridge_drop(&unix_of(socket)->at_name);
	bridge_drop(&unix_of(socket)->to_peer);
}

#define UNIX_SHARED_OPS                                                                             \
	.size = sizeof(struct unix_socket), .bind = unix_bind, .shutdown = unix_shutdown,           \
	.receive = unix_receive, .name = unix_name, .peer_name = unix_peer_name, .poll = unix_poll, \
	.close = unix_close, .annotate = unix_annotate, .snapshot = &unix_socket_kind

static const struct socket_ops stream_ops = {
	UNIX_SHARED_OPS,
	.connect = connect_to_listener,
	.listen = unix_listen,
	.send = unix_send_stream,
};

static const struct socket_ops sequenced_ops = {
	UNIX_SHARED_OPS,
	.connect = connect_to_listener,
	.listen = unix_listen,
	.send = unix_send_packet,
};

static const struct socket_ops datagram_ops = {
	UNIX_SHARED_OPS,
	.connect = connect_datagrams,
	.send = unix_send_packet,
};

int unix_create(struct task *task, struct socket_kind kind, struct socket **out)
{
	static const struct socket_ops *const by_type[SOCK_PACKET + 1] = {
		[SOCK_STREAM] = &stream_ops,
		[SOCK_DGRAM] = &datagram_ops,
		[SOCK_SEQPACKET] = &sequenced_ops,
	};
	if (kind.protocol && kind.protocol != PF_UNIX)
		return -EPROTONOSUPPORT;
	int type = kind.type == SOCK_RAW ? SOCK_DGRAM : kind.type;
	if (!by_type[type])
		return -ESOCKTNOSUPPORT;
	struct socket *socket = socket_allocate(task, by_type[type], (struct socket_kind){AF_UNIX, type, 0});
	if (!socket)
		return -ENOMEM;
	unix_of(socket)->name = UNIX_UNNAMED;
	*out = socket;
	return 0;
}
