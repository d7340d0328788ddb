/* UDP and ICMP echo. A datagram that finds no room is dropped; one that finds no receiver goes outside. */
#pragma once

#include "sentry/net/inet.h"
#include "sentry/net/udp_relay.h"

struct udp_socket {
	struct inet_socket inet;
	struct packet_queue refusals; /* the error queue: datagrams that came back */
	struct packet *corked;        /* what MSG_MORE or UDP_CORK has gathered, with room for the largest */
	struct udp_relays relays;
	bool had_carrier; /* in the image that it is from */
};

static inline struct udp_socket *udp_of(const struct socket *socket)
{
	return container_of(inet_of(socket), struct udp_socket, inet);
}

extern const struct snapshot_kind udp_socket_kind;

/* Opens a carrier on the socket's own port. If the host uses that, it takes another, unless `exactly`. */
must_check int udp_open_carrier(struct socket *socket, bool exactly);

/* udp_receive.c */

/* These two take the packet. The second does what ICMP's "port unreachable" does. */
void udp_deliver(struct socket *receiver, struct packet *packet);
void udp_refuse(struct socket *socket, struct packet *refused);

void udp_deliver_relayed(struct socket *socket, struct ip_endpoint from, const void *bytes, size_t size);
void udp_pull(struct socket *socket, uint32_t events);
long udp_receive(struct socket *socket, struct message *message);
