/* What TCP and UDP sockets share, over IPv4 and IPv6: their endpoints, their ports and the IP options. */
#pragma once

#include "sentry/net/socket.h"

struct inet_socket {
	struct socket base;
	struct ip_endpoint local;
	struct ip_endpoint remote;
	bool is_connected;                      /* `remote` holds something */
	bool address_was_given, port_was_given; /* by bind, so that they outlast a connection */

	/* The rest is port.c's own. */
	struct port *port;
	struct list_link user_link, receiver_link;
};

static inline struct inet_socket *inet_of(const struct socket *socket)
{
	return container_of(socket, struct inet_socket, base);
}

must_check int inet_create(struct task *task, struct socket_kind kind, struct socket **out);

/* For socket_ops. */
int inet_bind(struct socket *socket, struct task *task, const struct socket_address *address);
void inet_name(const struct socket *socket, struct socket_address *out);
void inet_remote_name(const struct socket *socket, struct socket_address *out);
int inet_get_option(struct socket *socket, struct option_call *call);
int inet_set_option(struct socket *socket, struct option_call *call);

/*
 * Decides how the socket reaches *destination: it replaces a wildcard there by loopback, and picks the source
 * address. Every connection and datagram passes here. What is not loopback is -ENETUNREACH.
 */
must_check int inet_route(const struct socket *socket, struct ip_address *destination,
                          struct ip_address *source);

/* Forgets the remote endpoint, and as much of the local one as bind did not give. */
void inet_disconnect(struct socket *socket);

/* tcp.c and udp.c */

extern const struct socket_ops tcp_ops, udp_ops;

/* TCP_ESTABLISHED and its kin. */
int tcp_state(const struct socket *socket);

/* tcp_options.c */

void tcp_init_options(struct socket *socket);
void tcp_grow_send_buffer(struct socket *socket);
int tcp_get_option(struct socket *socket, struct option_call *call);
int tcp_set_option(struct socket *socket, struct option_call *call);
