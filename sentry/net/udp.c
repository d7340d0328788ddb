#include "sentry/net/udp.h"

#include "sentry/container.h"
#include "sentry/net/datagram.h"
#include "sentry/net/outside.h"
#include "sentry/net/port.h"
#include "sentry/net/udp_control.h"
#include "sentry/system/incidents.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"

enum { PAYLOAD_MAX_V4 = 65507, PAYLOAD_MAX_V6 = 65527 };

/* An IPv6 socket takes IPv4's own form too. */
static int read_remote(const struct socket *socket, const struct socket_address *address,
                       struct ip_endpoint *out)
{
	int family = address->family == AF_INET ? AF_INET : socket->kind.family;
	if (endpoint_from_address(family, address, out))
		return -EINVAL;
	return address->family == family || address->family == AF_UNSPEC ? 0 : -EAFNOSUPPORT;
}

int udp_open_carrier(struct socket *socket, bool exactly)
{
	struct ip_endpoint local = inet_of(socket)->local;
	if (!inet_of(socket)->address_was_given)
		local.address = ip_any(socket->kind.family == AF_INET);
	int error = carrier_bind(socket, &local);
	if (error == -EADDRINUSE && !exactly) {
		local.port = 0;
		error = carrier_bind(socket, &local);
	}
	return error ? error : carrier_start(socket);
}

/* A socket that has a port keeps it outside too, where that is possible. */
static int ensure_carrier(struct socket *socket)
{
	if (carrier_is_open(socket) || !inet_of(socket)->local.port)
		return inet_ensure_public_port(socket);
	return udp_open_carrier(socket, false);
}

/*
 * Only a connected carrier learns of refusals. A policy is asked at the first send and not here, since
 * getaddrinfo connects to each address of a name just to learn its source address.
 */
static int aim_carrier(struct socket *socket, struct ip_endpoint to, struct ip_address *source)
{
	int error = ensure_carrier(socket);
	if (error || (to.port && endpoint_equals(inet_of(socket)->carrier.peer, to)))
		return error;
	if (socket->container->net->outside.is_relayed)
		return carrier_find_source(socket, to, source);
	struct ip_endpoint local = {*source, 0};
	error = carrier_connect(socket, to, &local);
	*source = local.address;
	return error;
}

/* Hears everyone again. */
static void reset_carrier(struct socket *socket)
{
	if (!inet_of(socket)->carrier.peer.port)
		return;
	carrier_close(socket);
	ignore_result(ensure_carrier(socket)); /* the next send tries again */
}

static int udp_connect(struct socket *socket, struct task *task, const struct socket_address *address,
                       int64_t deadline)
{
	struct inet_socket *self = inet_of(socket);
	if (address->size < sizeof(address->family))
		return -EINVAL;
	if (address->family == AF_UNSPEC) {
		inet_disconnect(socket);
		return self->port ? ensure_carrier(socket) : 0;
	}

	struct ip_endpoint remote;
	struct ip_address source;
	int error = read_remote(socket, address, &remote);
	if (!error)
		error = inet_route(socket, &remote, &source);
	if (error)
		return error;
	reset_carrier(socket);
	if (!ip_is_loopback(remote.address))
		error = aim_carrier(socket, remote, &source);
	if (error || port_bind_any(self))
		return error ? error : -EAGAIN;
	self->local.address = source;
	self->remote = remote;
	self->is_connected = true;
	return 0;
}

static int find_destination(const struct socket *socket, const struct message *message,
                            struct ip_endpoint *out)
{
	if (!message->address) {
		*out = inet_of(socket)->remote;
		return inet_of(socket)->is_connected ? 0 : -EDESTADDRREQ;
	}
	int error = read_remote(socket, message->address, out);
	return !error && !out->port && !inet_is_echo(socket->kind) ? -EINVAL : error;
}

static int address_datagram(struct socket *socket, struct message *message, struct ip_header *header)
{
	int error = find_destination(socket, message, &header->destination);
	if (!error)
		error = inet_route(socket, &header->destination, &header->source.address);
	if (!error)
		error = udp_read_control(socket, message, header);
	if (error)
		return error;
	if (port_bind_any(inet_of(socket)))
		return -EAGAIN;
	header->source.port = inet_of(socket)->local.port;
	return 0;
}

static int send_relayed(struct socket *socket, const struct packet *packet)
{
	struct udp_relays *relays = &udp_of(socket)->relays;
	relays->socket = socket;
	relays->arrived = udp_deliver_relayed;
	return udp_relays_send(relays, packet->ip.destination, packet->bytes, packet_size(packet));
}

static int send_outside(struct socket *socket, struct packet *packet)
{
	const struct inet_socket *self = inet_of(socket);
	struct ip_endpoint to = packet->ip.destination;
	int error = ensure_carrier(socket);
	if (!error && socket->container->net->outside.is_relayed)
		return send_relayed(socket, packet);
	bool is_aimed = self->is_connected && endpoint_equals(self->remote, to);
	if (!error && is_aimed)
		error = aim_carrier(socket, to, &packet->ip.source.address);
	if (error)
		return error;
	struct socket_address address = endpoint_to_address(socket->kind.family, to);
	long sent = carrier_send(socket, packet->bytes, packet_size(packet), is_aimed ? NULL : &address);
	return (int)MIN(sent, 0);
}

static int uncork(struct socket *socket)
{
	auto_packet struct packet *packet = take(udp_of(socket)->corked);
	if (!packet)
		return 0;
	struct ip_endpoint to = packet->ip.destination;
	bool may_stay_inside = ip_is_loopback(to.address) && !inet_is_echo(socket->kind);
	struct inet_socket *receiver =
		may_stay_inside ? port_find_receiver(socket, packet->ip.source, to) : NULL;
	if (!receiver && outside_exists(socket->container->net))
		return send_outside(socket, packet);
	if (!receiver)
		incident_no_network(to.address.words, to.port);

	net_count_traffic(socket->container->net, packet_size(packet));
	if (receiver)
		udp_deliver(&receiver->base, take(packet));
	else
		udp_refuse(socket, take(packet));
	return 0;
}

static size_t payload_max(const struct ip_header *header)
{
	return ip_is_v4(header->destination.address) ? PAYLOAD_MAX_V4 : PAYLOAD_MAX_V6;
}

/* A failure loses all that was gathered, as on Linux. */
static int gather(struct socket *socket, struct io *io)
{
	auto_packet struct packet *packet = take(udp_of(socket)->corked);
	size_t size = io->left;
	if (size > packet->capacity - packet->end)
		return -EMSGSIZE;
	if (size && io_take(io, packet->bytes + packet->end, size) != (long)size)
		return -EFAULT;
	packet->end += size;
	udp_of(socket)->corked = take(packet);
	return 0;
}

static int begin_datagram(struct socket *socket, struct message *message, bool more_follows)
{
	struct ip_header header = {0};
	int error = address_datagram(socket, message, &header);
	if (error)
		return error;
	if (message->io->left > payload_max(&header))
		return -EMSGSIZE;
	if (socket->error)
		return socket_take_error(socket);
	if (socket->shutdown & SHUT_SENDING)
		return -EPIPE;

	size_t size = more_follows ? payload_max(&header) : message->io->left;
	struct packet *packet =
		fd_table_may_buffer(message->io->task->files, size) ? packet_create(size) : NULL;
	if (!packet)
		return -ENOBUFS;
	packet->ip = header;
	udp_of(socket)->corked = packet;
	return 0;
}

/* Whether the host has refused a datagram for want of room, and has not yet said that there is some. */
static bool is_held_up(struct socket *socket)
{
	return inet_of(socket)->carrier.is_full || udp_of(socket)->relays.is_full;
}

/* One that was gathered from several calls cannot be given back, and is lost if there is no room. */
static int send_gathered(struct socket *socket)
{
	int error = uncork(socket);
	return error == -EAGAIN && is_held_up(socket) ? 0 : error;
}

static int send_whole(struct socket *socket, struct message *message)
{
	size_t size = message->io->left;
	for (;;) {
		int error = begin_datagram(socket, message, false) ?: gather(socket, message->io);
		if (error || (error = uncork(socket)) != -EAGAIN || !is_held_up(socket))
			return error;
		io_rewind(message->io, size);
		error = socket_wait(socket, message->io->task, POLLOUT, message->deadline);
		if (error)
			return error;
		ignore_result(send_gathered(socket)); /* what another thread has corked meanwhile */
	}
}

static long udp_send(struct socket *socket, struct message *message)
{
	size_t size = message->io->left;
	if (size > UINT16_MAX)
		return -EMSGSIZE;
	if (message->flags & MSG_OOB)
		return -EOPNOTSUPP;
	bool more_follows = (message->flags & MSG_MORE) || socket_option(socket, UDP_CORK);
	if (!more_follows && !udp_of(socket)->corked)
		return send_whole(socket, message) ?: (long)size;
	int error = udp_of(socket)->corked ? 0 : begin_datagram(socket, message, more_follows);
	if (!error)
		error = gather(socket, message->io);
	if (!error && !more_follows)
		error = send_gathered(socket);
	return error ? error : (long)size;
}

static int udp_shutdown(struct socket *socket, unsigned directions)
{
	socket_add_shutdown(socket, directions);
	return inet_of(socket)->is_connected ? 0 : -ENOTCONN;
}

static int udp_set_option(struct socket *socket, struct option_call *call)
{
	bool was_corked = socket_option(socket, UDP_CORK);
	int error = inet_set_option(socket, call);
	return was_corked && !socket_option(socket, UDP_CORK) ? send_gathered(socket) : error;
}

static int udp_peer_name(const struct socket *socket, struct socket_address *out)
{
	if (!inet_of(socket)->remote.port)
		return -ENOTCONN;
	inet_remote_name(socket, out);
	return 0;
}

static uint32_t udp_poll(struct socket *socket)
{
	return datagram_poll(socket) | (is_held_up(socket) ? 0 : POLL_WRITABLE) |
	       (packet_queue_first(&udp_of(socket)->refusals) ? POLLERR : 0);
}

static void udp_close(struct socket *socket)
{
	packet_free(udp_of(socket)->corked);
	packet_queue_clear(&udp_of(socket)->refusals);
	udp_relays_close(&udp_of(socket)->relays);
	carrier_close(socket);
	port_release(inet_of(socket));
}

const struct socket_ops udp_ops = {
	.size = sizeof(struct udp_socket),
	.snapshot = &udp_socket_kind,
	.bind = inet_bind,
	.connect = udp_connect,
	.shutdown = udp_shutdown,
	.send = udp_send,
	.receive = udp_receive,
	.get_option = inet_get_option,
	.set_option = udp_set_option,
	.name = inet_name,
	.peer_name = udp_peer_name,
	.poll = udp_poll,
	.close = udp_close,
	.pull = udp_pull,
	.option_changed = carrier_set_option,
	.annotate = udp_annotate,
};
