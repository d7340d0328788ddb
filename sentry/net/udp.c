/* UDP over loopback. A datagram that finds no room is dropped, and one that finds no receiver is refused. */
#include "sentry/container.h"
#include "sentry/net/datagram.h"
#include "sentry/net/port.h"
#include "sentry/net/udp_control.h"

enum { PAYLOAD_MAX_V4 = 65507, PAYLOAD_MAX_V6 = 65527 };

struct udp_socket {
	struct inet_socket inet;
	struct packet_queue refusals; /* the error queue: datagrams that came back */
	struct packet *corked;        /* what MSG_MORE or UDP_CORK has gathered, with room for the largest */
};

static struct udp_socket *udp_of(const struct socket *socket)
{
	return container_of(inet_of(socket), struct udp_socket, inet);
}

/* An IPv6 socket takes IPv4's own form too. */
static int read_remote(const struct socket *socket, const struct socket_address *address,
                       struct ip_endpoint *out)
{
	int family = address->family == AF_INET ? AF_INET : socket->kind.family;
	if (endpoint_from_address(family, address, out))
		return -EINVAL;
	return address->family == family || address->family == AF_UNSPEC ? 0 : -EAFNOSUPPORT;
}

static int udp_connect(struct socket *socket, struct task *task, const struct socket_address *address,
                       int64_t deadline)
{
	struct inet_socket *self = inet_of(socket);
	if (address->size < sizeof(address->family))
		return -EINVAL;
	if (address->family == AF_UNSPEC) {
		inet_disconnect(socket);
		return 0;
	}

	struct ip_endpoint remote;
	struct ip_address source;
	int error = read_remote(socket, address, &remote);
	if (!error)
		error = inet_route(socket, &remote.address, &source);
	if (error)
		return error;
	if (port_bind_any(self))
		return -EAGAIN;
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
	return !error && !out->port ? -EINVAL : error;
}

static int address_datagram(struct socket *socket, struct message *message, struct ip_header *header)
{
	int error = find_destination(socket, message, &header->destination);
	if (!error)
		error = inet_route(socket, &header->destination.address, &header->source.address);
	if (!error)
		error = udp_read_control(socket, message, header);
	if (error)
		return error;
	if (port_bind_any(inet_of(socket)))
		return -EAGAIN;
	header->source.port = inet_of(socket)->local.port;
	return 0;
}

static bool keeps_refusals(const struct socket *socket, const struct ip_header *header)
{
	return ip_is_v4(header->destination.address) ? socket_option(socket, IP_RECVERR)
	                                             : socket_option(socket, IPV6_RECVERR);
}

/* What ICMP's "port unreachable" does. It takes the packet. */
static void refuse(struct socket *socket, struct packet *refused)
{
	auto_packet struct packet *packet = refused;
	struct udp_socket *self = udp_of(socket);
	bool is_own_peer =
		self->inet.is_connected && endpoint_equals(self->inet.remote, packet->ip.destination);
	if (!is_own_peer && !keeps_refusals(socket, &packet->ip))
		return;

	self->refusals.net = socket->container->net;
	if (keeps_refusals(socket, &packet->ip) &&
	    packet_queue_room(&self->refusals, socket->options.receive_buffer)) {
		packet->from = endpoint_to_address(socket->kind.family, packet->ip.destination);
		packet_queue_append(&self->refusals, take(packet));
	}
	socket_set_error(socket, -ECONNREFUSED);
}

/* Takes the packet. */
static void transmit(struct socket *socket, struct packet *packet)
{
	net_count_traffic(socket->container->net, packet_size(packet));
	struct inet_socket *receiver = port_find_receiver(socket, packet->ip.source, packet->ip.destination);
	if (!receiver) {
		refuse(socket, packet);
	} else if (packet_queue_room(&receiver->base.inbox, receiver->base.options.receive_buffer)) {
		packet->from = endpoint_to_address(receiver->base.kind.family, packet->ip.source);
		datagram_deliver(&receiver->base, packet);
	} else {
		packet_free(packet);
	}
}

static void uncork(struct socket *socket)
{
	struct packet *packet = take(udp_of(socket)->corked);
	if (packet)
		transmit(socket, packet);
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

	struct packet *packet = packet_create(more_follows ? payload_max(&header) : message->io->left);
	if (!packet)
		return -ENOBUFS;
	packet->ip = header;
	udp_of(socket)->corked = packet;
	return 0;
}

static long udp_send(struct socket *socket, struct message *message)
{
	size_t size = message->io->left;
	if (size > UINT16_MAX)
		return -EMSGSIZE;
	if (message->flags & MSG_OOB)
		return -EOPNOTSUPP;
	bool more_follows = (message->flags & MSG_MORE) || socket_option(socket, UDP_CORK);
	int error = udp_of(socket)->corked ? 0 : begin_datagram(socket, message, more_follows);
	if (!error)
		error = gather(socket, message->io);
	if (error)
		return error;
	if (!more_follows)
		uncork(socket);
	return (long)size;
}

static long udp_receive(struct socket *socket, struct message *message)
{
	struct packet_queue *refusals = &udp_of(socket)->refusals;
	if (!(message->flags & MSG_ERRQUEUE))
		return datagram_receive(socket, message);
	if (!packet_queue_first(refusals))
		return -EAGAIN;
	message->result_flags |= MSG_ERRQUEUE;
	long count = datagram_read(socket, refusals, message);
	socket->error = packet_queue_first(refusals) ? -ECONNREFUSED : 0;
	return count;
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
	if (was_corked && !socket_option(socket, UDP_CORK))
		uncork(socket);
	return error;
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
	return datagram_poll(socket) | POLL_WRITABLE |
	       (packet_queue_first(&udp_of(socket)->refusals) ? POLLERR : 0);
}

static void udp_close(struct socket *socket)
{
	packet_free(udp_of(socket)->corked);
	packet_queue_clear(&udp_of(socket)->refusals);
	port_release(inet_of(socket));
}

const struct socket_ops udp_ops = {
	.size = sizeof(struct udp_socket),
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
	.annotate = udp_annotate,
};
