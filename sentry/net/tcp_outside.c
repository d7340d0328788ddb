/* TCP connections whose other end is outside the sandbox. The host does the protocol, on the carrier. */
#include "sentry/container.h"
#include "sentry/fs/host/host_events.h"
#include "sentry/net/outside.h"
#include "sentry/net/port.h"
#include "sentry/net/tcp.h"

enum { STEP_MAX = 64 << 10 };

int tcp_connect_outside(struct socket *socket)
{
	struct inet_socket *inet = inet_of(socket);
	int error = carrier_connect(socket, inet->remote, &inet->local);
	if (!error && socket->container->net->outside.is_relayed && port_bind_any(inet))
		error = -EADDRNOTAVAIL;
	tcp_of(socket)->is_outside = !error;
	return error;
}

static void pull_bytes(struct socket *socket);

/*
 * The host gives its error only once, and may still hold bytes that came before it. A receiver gets those
 * first, since the carrier is either emptied here or paused.
 */
static void keep_failure(struct socket *socket, int error)
{
	if (tcp_of(socket)->received_fin) {
		tcp_finish(socket, error);
		return;
	}
	inet_of(socket)->carrier.has_failed = true;
	inet_of(socket)->carrier.events |= POLLHUP;
	socket->error = error;
	socket_add_shutdown(socket, SHUT_BOTH);
	pull_bytes(socket);
}

static long send_step(struct socket *socket, struct io *io)
{
	uint8_t *bytes = outside_scratch(socket->container->net);
	long held = bytes ? io_take(io, bytes, MIN(io->left, STEP_MAX)) : -ENOBUFS;
	if (held < 0)
		return held;
	long sent = carrier_send(socket, bytes, (size_t)held, NULL);
	io_rewind(io, (size_t)(held - MAX(sent, 0)));
	/* EPIPE comes again, and a want of memory leaves the connection up. */
	if (sent >= 0 || sent == -EAGAIN || sent == -EPIPE ||
	    !(host_poll(inet_of(socket)->carrier.fd, 0) & POLLHUP))
		return sent;
	keep_failure(socket, (int)sent);
	return 0;
}

long tcp_send_outside(struct socket *socket, struct message *message)
{
	struct io *io = message->io;
	size_t before = io->done;
	long result = message->flags & MSG_OOB ? -EOPNOTSUPP : 0;
	while (result >= 0 && io->left) {
		if (!carrier_is_open(socket) || (socket->shutdown & SHUT_SENDING))
			result = socket->error && !io->done ? socket_take_error(socket) : -EPIPE;
		else
			result = send_step(socket, io);
		if (result == -EAGAIN)
			result = socket_wait(socket, io->task, POLLOUT, message->deadline);
	}
	return io->done ? (long)(io->done - before) : result;
}

static void offer(struct socket *listener, int fd, struct ip_endpoint local, struct ip_endpoint remote)
{
	auto_close int accepted = fd;
	struct socket *connection = tcp_create_served(listener, local, remote);
	if (!connection)
		return;
	carrier_adopt(connection, take_fd(&accepted));
	tcp_of(connection)->is_outside = true;
	tcp_open(connection, NULL);
	if (carrier_start(connection))
		socket_close(connection);
	else
		socket_offer(listener, connection);
}

static void pull_connections(struct socket *listener)
{
	while (!socket_backlog_is_full(listener)) {
		struct ip_endpoint local = inet_of(listener)->local;
		struct ip_endpoint remote = {0};
		int fd = carrier_accept(listener, &local, &remote);
		if (fd >= 0)
			offer(listener, fd, local, remote);
		else if (fd == -EAGAIN)
			return;
		else if (fd != -ECONNABORTED)
			break;
	}
	carrier_pause(listener);
}

/* Whether the host may hold more. A short read has emptied it, but for a FIN, error or urgent mark. */
static bool pull_step(struct socket *socket, size_t size)
{
	auto_packet struct packet *packet = NULL;
	uint8_t *bytes = outside_scratch(socket->container->net);
	long count = bytes ? carrier_receive(socket, bytes, size, NULL) : -ENOBUFS;
	if (count > 0 && packet_from_bytes(bytes, (size_t)count, &packet))
		count = -ENOBUFS;

	if (count > 0) {
		packet_queue_append(&socket->inbox, take(packet));
		socket_notify(socket, POLL_READABLE);
		return (size_t)count == size ||
		       (inet_of(socket)->carrier.events & (POLLPRI | POLLRDHUP | POLL_UNMASKABLE));
	}
	if (!count && inet_of(socket)->carrier.has_failed)
		tcp_finish(socket, socket->error);
	else if (!count)
		tcp_receive_fin(socket);
	else if (count != -EAGAIN)
		tcp_finish(socket, (int)count);
	return false;
}

static void pull_bytes(struct socket *socket)
{
	for (bool more = true; more && !tcp_of(socket)->received_fin;) {
		/* A receiver that waits for more than its buffer holds must still get it. */
		size_t buffer =
			MAX(socket->options.receive_buffer, socket->options.receive_low_water + STEP_MAX);
		if (!packet_queue_room(&socket->inbox, buffer)) {
			carrier_pause(socket);
			socket_notify(socket, POLL_READABLE); /* even below the low-water mark */
			return;
		}
		more = pull_step(socket, STEP_MAX);
	}
}

/* A relay's first bytes say how it went. A host socket's error comes with the first read. */
static void end_handshake(struct socket *socket, uint32_t events)
{
	int32_t result = events & (POLLOUT | POLL_UNMASKABLE) ? 0 : -EAGAIN;
	if (socket->container->net->outside.is_relayed) {
		long size = carrier_receive(socket, &result, sizeof(result), NULL);
		if (size != sizeof(result))
			result = size == -EAGAIN ? -EAGAIN : -ECONNREFUSED;
	}
	if (!result) {
		tcp_open(socket, NULL);
		socket_notify(socket, POLL_WRITABLE);
	} else if (result != -EAGAIN) {
		tcp_finish(socket, result);
	}
}

/* For an error that no read has come to. An empty send takes it past the bytes that wait. */
static void fetch_failure(struct socket *socket)
{
	if (tcp_of(socket)->received_fin) {
		tcp_receive_reset(socket);
	} else if (!inet_of(socket)->carrier.has_failed) {
		long error = carrier_send(socket, NULL, 0, NULL);
		if (error < 0)
			keep_failure(socket, (int)error);
	}
}

void tcp_pull(struct socket *socket, uint32_t events)
{
	struct tcp_socket *self = tcp_of(socket);
	if (socket->backlog.is_listening) {
		pull_connections(socket);
		return;
	}
	if (self->phase == PHASE_KNOCKING)
		end_handshake(socket, events);
	if (self->phase == PHASE_OPEN && (events & ~(uint32_t)POLL_WRITABLE))
		pull_bytes(socket);
	if (self->phase == PHASE_OPEN && (events & POLLERR))
		fetch_failure(socket);
}

void tcp_reset_outside_connections(struct net_namespace *net)
{
	list_for_each(socket, &net->sockets, struct socket, link) {
		if (socket->ops == &tcp_ops && tcp_of(socket)->is_outside && carrier_is_open(socket)) {
			carrier_abort(socket);
			tcp_receive_reset(socket);
		}
	}
}
