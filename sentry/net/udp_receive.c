/* Datagrams and refusals that arrive at a UDP socket, from a guest, a carrier or a relay. */
#include "sentry/net/udp.h"

#include "sentry/container.h"
#include "sentry/net/datagram.h"
#include "sentry/net/outside.h"
#include "sentry/system/budget.h"

enum { USUAL_HOP_LIMIT = 64, PULL_BATCH = 256 };

static bool keeps_refusals(const struct socket *socket, const struct ip_header *header)
{
	return ip_is_v4(header->destination.address) ? socket_option(socket, IP_RECVERR)
	                                             : socket_option(socket, IPV6_RECVERR);
}

void udp_refuse(struct socket *socket, struct packet *refused)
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

void udp_deliver(struct socket *receiver, struct packet *packet)
{
	/* The sender may be outside, or too small a process to be refused. */
	if (!packet_queue_room(&receiver->inbox, receiver->options.receive_buffer) ||
	    !budget_has_memory(BUDGET_ORDINARY, 0)) {
		packet_free(packet);
		return;
	}
	packet->from = endpoint_to_address(receiver->kind.family, packet->ip.source);
	datagram_deliver(receiver, packet);
}

/* Takes the packet. */
static void deliver_from_outside(struct socket *socket, struct packet *packet)
{
	const struct inet_socket *self = inet_of(socket);
	if (self->is_connected && !inet_is_echo(socket->kind) &&
	    !endpoint_equals(self->remote, packet->ip.source))
		packet_free(packet);
	else
		udp_deliver(socket, packet);
}

void udp_deliver_relayed(struct socket *socket, struct ip_endpoint from, const void *bytes, size_t size)
{
	struct packet *packet = NULL;
	if (packet_from_bytes(bytes, size, &packet))
		return;
	packet->ip = (struct ip_header){from, inet_of(socket)->local, USUAL_HOP_LIMIT, 0};
	deliver_from_outside(socket, packet);
}

/* Returns whether the host may hold more. */
static bool pull_one(struct socket *socket, uint8_t *bytes)
{
	const struct inet_socket *self = inet_of(socket);
	struct socket_address from = {0};
	long size = carrier_receive(socket, bytes, UINT16_MAX, &from);
	struct packet *packet = NULL;
	if (size == -EAGAIN || packet_from_bytes(bytes, (size_t)MAX(size, 0), &packet))
		return false;

	packet->ip = (struct ip_header){self->carrier.peer, self->local, USUAL_HOP_LIMIT, 0};
	if (size < 0) {
		packet->ip.destination = self->carrier.peer;
		udp_refuse(socket, packet);
		socket_set_error(socket, (int)size);
		return true;
	}
	if (from.family == socket->kind.family) /* an address from the host is whole */
		ignore_result(endpoint_from_address(from.family, &from, &packet->ip.source));
	deliver_from_outside(socket, packet);
	return true;
}

void udp_pull(struct socket *socket, uint32_t events)
{
	uint8_t *bytes = events & (POLLIN | POLL_UNMASKABLE) ? outside_scratch(socket->container->net) : NULL;
	if (!bytes)
		return;
	/* A flood that is all dropped must not keep the kernel lock. Its next datagram brings this back. */
	for (int i = 0; i < PULL_BATCH && packet_queue_room(&socket->inbox, socket->options.receive_buffer);
	     i++)
		if (!pull_one(socket, bytes))
			return;
	carrier_pause(socket);
}

long udp_receive(struct socket *socket, struct message *message)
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
