/* The operations that a guest calls on a TCP socket. */
#include "sentry/net/tcp.h"

#include <netinet/tcp.h>

#include "sentry/container.h"
#include "sentry/net/outside.h"
#include "sentry/net/port.h"
#include "sentry/net/stream.h"
#include "sentry/system/incidents.h"
#include "sentry/task/task.h"
#include "sentry/time/clock.h"

/* How long Linux repeats a SYN that a full backlog ignores. */
#define CONNECT_TIMEOUT (127 * NS_PER_SECOND)

/* For task->replay.step: this call is the one that began the connection. */
enum { STEP_FIRST_ATTEMPT = 1 };

/* Makes the socket as good as new. A call that is blocked on its connection finds ECONNRESET. */
static void disconnect(struct socket *socket)
{
	struct tcp_socket *self = tcp_of(socket);
	bool was_in_use = self->phase != PHASE_CLOSED;
	tcp_abort(socket);
	packet_queue_clear(&socket->inbox);
	inet_disconnect(socket);
	self->attempt = ATTEMPT_NONE;
	self->sent_fin = self->received_fin = self->is_outside = false;
	socket->shutdown = 0;
	socket->error = was_in_use ? -ECONNRESET : 0;
}

/* Loopback leads outside too, to whatever shares the container's namespace, unless a guest listens there. */
static bool leads_outside(const struct socket *socket)
{
	const struct inet_socket *self = inet_of(socket);
	return outside_exists(socket->container->net) &&
	       !(ip_is_loopback(self->remote.address) &&
	         port_find_receiver(socket, self->local, self->remote));
}

static int choose_path(struct socket *socket, struct ip_address source)
{
	struct inet_socket *self = inet_of(socket);
	if (leads_outside(socket))
		return tcp_connect_outside(socket);
	if (!port_find_receiver(socket, self->local, self->remote))
		incident_no_network(self->remote.address.words, self->remote.port);
	self->local.address = source;
	int error = port_bind_any(self);
	return error == -EADDRINUSE || (!error && port_has_twin(self)) ? -EADDRNOTAVAIL : error;
}

static int start_connecting(struct socket *socket, const struct socket_address *address)
{
	struct tcp_socket *self = tcp_of(socket);
	struct ip_endpoint remote;
	struct ip_address source;
	if (endpoint_from_address(socket->kind.family, address, &remote))
		return -EINVAL;
	if (address->family != socket->kind.family)
		return -EAFNOSUPPORT;
	int error = inet_route(socket, &remote, &source);
	if (error)
		return error;

	self->inet.remote = remote;
	error = choose_path(socket, source);
	if (error) {
		inet_disconnect(socket);
		return error;
	}
	self->inet.is_connected = true;
	self->phase = PHASE_KNOCKING;
	self->attempt = ATTEMPT_STARTED;
	socket->shutdown = 0;
	socket->error = 0;
	self->gives_up_at = deadline_after(CONNECT_TIMEOUT);
	if (!self->is_outside)
		tcp_knock(socket);
	else
		carrier_catch_up(socket); /* a peer on this machine has answered by now */
	return 0;
}

static int await_handshake(struct socket *socket, struct task *task, int64_t deadline)
{
	int error = 0;
	while (!error && tcp_of(socket)->phase == PHASE_KNOCKING)
		error = socket_wait(socket, task, POLLOUT, deadline);
	return error;
}

static int tcp_connect(struct socket *socket, struct task *task, const struct socket_address *address,
                       int64_t deadline)
{
	struct tcp_socket *self = tcp_of(socket);
	if (address->size < sizeof(address->family))
		return -EINVAL;
	if (address->family == AF_UNSPEC) {
		disconnect(socket);
		return 0;
	}
	if (self->attempt == ATTEMPT_REPORTED || socket->backlog.is_listening)
		return -EISCONN;

	bool is_first = self->attempt == ATTEMPT_NONE;
	int error = is_first ? start_connecting(socket, address) : 0;
	if (error)
		return error;
	if (is_first && deadline == DEADLINE_NONBLOCKING)
		return -EINPROGRESS;
	if (is_first)
		task->replay.step = STEP_FIRST_ATTEMPT;
	error = await_handshake(socket, task, deadline);
	if (error == -EAGAIN)
		return task->replay.step == STEP_FIRST_ATTEMPT ? -EINPROGRESS : -EALREADY;
	if (error)
		return error;

	if (self->phase == PHASE_CLOSED) {
		error = socket->error ? socket->error : -ECONNABORTED;
		disconnect(socket);
		return error;
	}
	self->attempt = ATTEMPT_REPORTED;
	return 0;
}

static int tcp_listen(struct socket *socket, struct task *task, size_t backlog)
{
	if (tcp_of(socket)->attempt != ATTEMPT_NONE)
		return -EINVAL;
	if (socket->backlog.is_listening) {
		int result = carrier_listen(socket, (int)backlog);
		return result == -EPERM ? 0 : result; /* one that the caller passed on keeps its backlog */
	}
	socket->shutdown = 0;
	int error = inet_ensure_public_port(socket);
	if (!error)
		error = port_start_listening(inet_of(socket));
	if (!error)
		error = carrier_listen(socket, (int)backlog);
	if (error)
		port_stop_listening(inet_of(socket));
	return error;
}

static int tcp_shutdown(struct socket *socket, unsigned directions)
{
	int state = tcp_state(socket);
	if (state == TCP_LISTEN || state == TCP_SYN_SENT) {
		if (state == TCP_SYN_SENT || (directions & SHUT_RECEIVING))
			disconnect(socket);
		return 0;
	}
	socket_add_shutdown(socket, directions);
	if (state == TCP_CLOSE)
		return -ENOTCONN;
	if (directions & SHUT_SENDING)
		tcp_send_fin(socket);
	return 0;
}

/* The first data that a finished peer gets is accepted here, and answered there with a reset. */
static long send_into_void(struct socket *socket, struct io *io)
{
	size_t size = MIN(io->left, socket->options.send_buffer);
	if (!size)
		return 0;
	io_skip(io, size);
	if (socket->peer)
		tcp_finish(socket->peer, -ECONNRESET);
	tcp_receive_reset(socket);
	return (long)size;
}

static long tcp_send(struct socket *socket, struct message *message)
{
	struct task *task = message->io->task;
	bool has_opened = task->replay.again && tcp_of(socket)->attempt == ATTEMPT_REPORTED;
	bool opens = (message->flags & MSG_FASTOPEN) && message->address && !has_opened;
	int error = opens ? tcp_connect(socket, task, message->address, message->deadline)
	                  : await_handshake(socket, task, message->deadline);
	if (error)
		return error;
	if (tcp_of(socket)->is_outside)
		return tcp_send_outside(socket, message);
	bool is_sending = tcp_of(socket)->phase == PHASE_OPEN && !(socket->shutdown & SHUT_SENDING);
	if (is_sending && (!socket->peer || socket->peer->shutdown == SHUT_BOTH))
		return send_into_void(socket, message->io);

	long count = stream_send(socket, message, &(struct enclosure){0});
	if (count > 0)
		net_count_traffic(socket->container->net, (size_t)count);
	return count;
}

static long tcp_receive(struct socket *socket, struct message *message)
{
	if (message->flags & MSG_ERRQUEUE)
		return -EAGAIN;
	bool never_opened = tcp_of(socket)->phase == PHASE_CLOSED && !(socket->shutdown & SHUT_RECEIVING);
	if (socket->backlog.is_listening || (never_opened && !socket->error && !(message->flags & MSG_OOB)))
		return -ENOTCONN;
	return stream_receive(socket, message);
}

static int tcp_peer_name(const struct socket *socket, struct socket_address *out)
{
	if (tcp_of(socket)->phase != PHASE_OPEN)
		return -ENOTCONN;
	inet_remote_name(socket, out);
	return 0;
}

static uint32_t tcp_poll(struct socket *socket)
{
	if (socket->backlog.is_listening)
		return list_is_empty(&socket->backlog.connections) ? 0 : POLL_READABLE;
	if (tcp_of(socket)->phase == PHASE_KNOCKING)
		return 0;
	uint32_t events = stream_poll(socket) | (tcp_of(socket)->phase == PHASE_CLOSED ? POLLHUP : 0);
	bool can_send = (socket->shutdown & SHUT_SENDING) || carrier_is_writable(socket);
	return can_send ? events : events & ~(uint32_t)POLL_WRITABLE;
}

static void tcp_close(struct socket *socket)
{
	const struct abi_linger *linger = &socket->options.linger;
	bool is_orderly = !socket->inbox.bytes && !(linger->enabled && !linger->seconds);
	if (tcp_of(socket)->phase == PHASE_OPEN && is_orderly) {
		tcp_send_fin(socket);
		if (socket->peer)
			socket_set_peer(socket->peer, NULL);
	} else {
		tcp_abort(socket);
	}
	carrier_close(socket);
	port_release(inet_of(socket));
}

const struct socket_ops tcp_ops = {
	.size = sizeof(struct tcp_socket),
	.snapshot = &tcp_socket_kind,
	.bind = inet_bind,
	.connect = tcp_connect,
	.listen = tcp_listen,
	.shutdown = tcp_shutdown,
	.send = tcp_send,
	.receive = tcp_receive,
	.get_option = tcp_get_option,
	.set_option = tcp_set_option,
	.name = inet_name,
	.peer_name = tcp_peer_name,
	.accepted_name = inet_remote_name,
	.poll = tcp_poll,
	.close = tcp_close,
	.pull = tcp_pull,
	.option_changed = carrier_set_option,
};
