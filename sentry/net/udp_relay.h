/*
 * UDP under an egress policy, where a socket has no carrier but a relay for each peer that it has sent to.
 * Nothing here waits.
 */
#pragma once

#include "sentry/net/socket.h"

/* Beyond this, the peer that was sent to longest ago is no longer heard. */
enum { UDP_RELAYS_MAX = 32 };

struct udp_relays {
	struct list list; /* the last used is first */
	struct socket *socket;
	bool is_full; /* one of them was, when it was last sent to */
	void (*arrived)(struct socket *socket, struct ip_endpoint from, const void *bytes, size_t size);
};

/* Gives -EACCES if the policy denies it, and -EAGAIN with `is_full` until the socket is writable. */
must_check int udp_relays_send(struct udp_relays *relays, struct ip_endpoint to, const void *bytes,
                               size_t size);

void udp_relays_close(struct udp_relays *relays);
