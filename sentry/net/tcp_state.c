/*
 * TCP's states. Inside the sandbox the two ends are each other's peer, and a segment is a function call: a
 * handshake, a FIN or a reset takes effect at once, and leaves the states and errors that it would on Linux.
 */
#include "sentry/net/tcp.h"

#include <netinet/tcp.h>

#include "sentry/net/port.h"

int tcp_state(const struct socket *socket)
{
	const struct tcp_socket *self = tcp_of(socket);
	if (self->phase == PHASE_CLOSED)
		return socket->backlog.is_listening ? TCP_LISTEN : TCP_CLOSE;
	if (self->phase == PHASE_KNOCKING)
		return TCP_SYN_SENT;
	if (self->sent_fin)
		return TCP_FIN_WAIT2;
	return self->received_fin ? TCP_CLOSE_WAIT : TCP_ESTABLISHED;
}

static void stop_knocking(struct tcp_socket *self)
{
	waiter_remove(&self->knock);
	timer_cancel(&self->timeout);
	self->listener = NULL;
}

void tcp_finish(struct socket *socket, int error)
{
	struct tcp_socket *self = tcp_of(socket);
	stop_knocking(self);
	self->phase = PHASE_CLOSED;
	self->inet.is_connected = false;
	socket->error = error;
	carrier_close(socket);
	socket_set_peer(socket, NULL);
	socket_add_shutdown(socket, SHUT_BOTH);
}

void tcp_receive_reset(struct socket *socket)
{
	tcp_finish(socket, tcp_of(socket)->received_fin ? -EPIPE : -ECONNRESET);
}

static void send_reset(struct socket *socket)
{
	if (socket->peer)
		tcp_receive_reset(socket->peer);
	else if (tcp_of(socket)->is_outside)
		carrier_abort(socket);
}

void tcp_receive_fin(struct socket *socket)
{
	tcp_of(socket)->received_fin = true;
	if (tcp_of(socket)->sent_fin)
		tcp_finish(socket, 0);
	else
		socket_add_shutdown(socket, SHUT_RECEIVING);
}

void tcp_send_fin(struct socket *socket)
{
	struct tcp_socket *self = tcp_of(socket);
	if (self->sent_fin)
		return;
	self->sent_fin = true;
	if (socket->peer)
		tcp_receive_fin(socket->peer);
	if (self->received_fin)
		tcp_finish(socket, 0);
	else if (self->is_outside && !socket_is_closed(socket))
		carrier_end_sending(socket);
}

void tcp_open(struct socket *socket, struct socket *peer)
{
	tcp_of(socket)->phase = PHASE_OPEN;
	socket_set_peer(socket, peer);
	tcp_grow_send_buffer(socket);
}

struct socket *tcp_create_served(struct socket *listener, struct ip_endpoint local, struct ip_endpoint remote)
{
	struct socket *connection = socket_allocate_like(listener);
	if (!connection)
		return NULL;
	struct inet_socket *served = inet_of(connection);
	served->local = local;
	served->remote = remote;
	served->is_connected = true;
	carrier_adopt(connection, -1);
	port_share(served, inet_of(listener));
	tcp_of(connection)->attempt = ATTEMPT_REPORTED;
	return connection;
}

static void establish(struct socket *socket, struct socket *listener)
{
	struct socket *connection =
		socket_backlog_is_affordable(listener)
			? tcp_create_served(listener, inet_of(socket)->remote, inet_of(socket)->local)
			: NULL;
	if (!connection) {
		tcp_finish(socket, -ENOBUFS);
		return;
	}
	stop_knocking(tcp_of(socket));
	tcp_open(connection, socket);
	tcp_open(socket, connection);
	socket_offer(listener, connection);
	socket_notify(socket, POLL_WRITABLE);
}

static void send_syn(struct socket *socket)
{
	struct tcp_socket *self = tcp_of(socket);
	struct inet_socket *listener = port_find_receiver(socket, self->inet.local, self->inet.remote);
	if (!listener) {
		tcp_finish(socket, -ECONNREFUSED);
	} else if (!socket_backlog_is_full(&listener->base)) {
		establish(socket, &listener->base);
	} else {
		self->listener = &listener->base;
		wait_queue_add(&self->listener->room, &self->knock);
	}
}

static void knock_again(struct waiter *waiter, uint32_t events)
{
	struct tcp_socket *self = container_of(waiter, struct tcp_socket, knock);
	if (self->listener->backlog.is_listening && socket_backlog_is_full(self->listener))
		return;
	waiter_remove(waiter);
	send_syn(&self->inet.base);
}

static void give_up(struct timer *timer)
{
	tcp_finish(&container_of(timer, struct tcp_socket, timeout)->inet.base, -ETIMEDOUT);
}

void tcp_knock(struct socket *socket)
{
	struct tcp_socket *self = tcp_of(socket);
	self->knock = (struct waiter){.events = POLLOUT, .notify = knock_again};
	self->timeout.fire = give_up;
	send_syn(socket);
	if (self->phase == PHASE_KNOCKING)
		timer_arm(&self->timeout, self->gives_up_at);
}

void tcp_abort(struct socket *socket)
{
	send_reset(socket);
	tcp_finish(socket, 0);
	if (!socket->backlog.is_listening)
		return;
	socket->backlog.is_listening = false;
	port_stop_listening(inet_of(socket));
	list_for_each(connection, &socket->backlog.connections, struct socket, backlog_link) {
		list_remove(&connection->backlog_link);
		send_reset(connection);
		tcp_finish(connection, 0);
		socket_close(connection);
	}
	wait_queue_notify(&socket->room, POLLOUT);
}
