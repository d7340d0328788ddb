/* The inside of a TCP socket, for the files that make it up. */
#pragma once

#include "sentry/net/inet.h"

/* Images hold the numbers of `phase` and `attempt`. */
struct tcp_socket {
	struct inet_socket inet;
	enum tcp_phase { PHASE_CLOSED, PHASE_KNOCKING, PHASE_OPEN } phase;
	/* What connect has told the guest. */
	enum tcp_attempt { ATTEMPT_NONE, ATTEMPT_STARTED, ATTEMPT_REPORTED } attempt;
	bool sent_fin, received_fin;
	bool is_outside; /* its other end is beyond the carrier */

	/* While it knocks inside the sandbox. The listener tells its waiters before it goes. */
	struct socket *listener;
	struct waiter knock;
	struct timer timeout;
	int64_t gives_up_at;
};

static inline struct tcp_socket *tcp_of(const struct socket *socket)
{
	return container_of(inet_of(socket), struct tcp_socket, inet);
}

extern const struct snapshot_kind tcp_socket_kind;

/* tcp_state.c: what a segment does at each end. */

void tcp_knock(struct socket *socket); /* at a listener of the sandbox, until `gives_up_at` */
void tcp_open(struct socket *socket, struct socket *peer);
void tcp_send_fin(struct socket *socket);
void tcp_receive_fin(struct socket *socket);
void tcp_receive_reset(struct socket *socket);

/* Ends a connection by a reset, or drops those that a listener has not accepted. */
void tcp_abort(struct socket *socket);

/* Ends the connection, with 0 or the errno to report. What was received stays readable. */
void tcp_finish(struct socket *socket, int error);

/* The listener's end of a new connection, or NULL. */
must_check struct socket *tcp_create_served(struct socket *listener, struct ip_endpoint local,
                                            struct ip_endpoint remote);

/* tcp_outside.c */

must_check int tcp_connect_outside(struct socket *socket);
long tcp_send_outside(struct socket *socket, struct message *message);
void tcp_pull(struct socket *socket, uint32_t events);

/* tcp_options.c */

void tcp_grow_send_buffer(struct socket *socket);
int tcp_get_option(struct socket *socket, struct option_call *call);
int tcp_set_option(struct socket *socket, struct option_call *call);
