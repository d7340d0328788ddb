/*
 * A carrier: the host socket behind a guest's TCP or UDP socket. It holds the same port in the container's
 * network namespace, and takes the traffic that has no receiver inside the sandbox. What arrives on it is
 * pulled into the socket's inbox or backlog while there is room, so that receiving, accepting and polling
 * work as they do for loopback. Nothing here waits.
 */
#pragma once

#include "sentry/net/socket.h"

struct carrier {
	int fd; /* -1 for none */
	struct host_watch watch;
	struct waiter resume;    /* on the socket's `room`, while that is what stops the pulling */
	uint32_t events;         /* all that the host has reported */
	size_t sent_blindly;     /* since the host was last asked for room */
	bool is_full;            /* the host took less than it was last offered, or has no room */
	bool has_failed;         /* its error has become the socket's, and only bytes are left to pull */
	bool is_handle;          /* under a policy, for a TCP port whose socket the Gofer holds */
	struct ip_endpoint peer; /* what it is connected to, if the port is not 0 */
};

bool carrier_is_open(const struct socket *socket);

/* Binds a new carrier, and completes *local with the port that it got. Does nothing if none is allowed. */
must_check int carrier_bind(struct socket *socket, struct ip_endpoint *local);

/* These open a carrier if there is none. The first does nothing if none is allowed. */
must_check int carrier_listen(struct socket *socket, int backlog);
must_check int carrier_connect(struct socket *socket, struct ip_endpoint remote, struct ip_endpoint *local);

/*
 * For UDP under a policy, which has no carrier. The first returns the descriptor of a relay. The second
 * replaces a wildcard in *source by the address that the namespace would send from.
 */
must_check int carrier_open_relay(const struct socket *socket, struct ip_endpoint remote);
must_check int carrier_find_source(const struct socket *socket, struct ip_endpoint remote,
                                   struct ip_address *source);

/* Gives a connection the host socket that it was accepted as. Takes `fd`. */
void carrier_adopt(struct socket *socket, int fd);

/* Moves a carrier to a socket that has none, and starts it there. */
must_check int carrier_hand_over(struct socket *from, struct socket *to);

/* From here on ops->pull runs whenever the host has news. */
must_check int carrier_start(struct socket *socket);
/* Runs it at once, if the host has news already. */
void carrier_catch_up(struct socket *socket);

/* For ops->pull: runs it again when the socket has more room. */
void carrier_pause(struct socket *socket);

/* Each does nothing without a carrier. */
void carrier_set_option(struct socket *socket, int level, int name, int value);
void carrier_end_sending(struct socket *socket);
void carrier_abort(struct socket *socket); /* closes it with a reset */
void carrier_close(struct socket *socket);

/* Where a connection to a wildcard listener arrived. *local stays as it is after a failure. */
void carrier_get_name(const struct socket *socket, struct ip_endpoint *local);

/* Returns a descriptor or an errno. *local is left as it is unless the answer comes at no cost. */
must_check int carrier_accept(struct socket *socket, struct ip_endpoint *local, struct ip_endpoint *remote);

/* Host calls that return a count or an errno, and take NULL as an address. */
must_check long carrier_send(struct socket *socket, const void *bytes, size_t size,
                             struct socket_address *to);
must_check long carrier_receive(struct socket *socket, void *bytes, size_t size, struct socket_address *from);

bool carrier_is_writable(struct socket *socket);
