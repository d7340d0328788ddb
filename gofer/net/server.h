/*
 * The network Gofer. It assumes that the Sentry is hostile: it makes only TCP and UDP sockets, acts on no
 * other kind, connects none of another network namespace, sets only listed options, and asks netlink only
 * questions of its own.
 */
#pragma once

#include <netinet/in.h>

#include "base/compiler.h"

struct egress;

struct net_config {
	int channel; /* one end of a SOCK_SEQPACKET pair */

	/*
	 * Both NULL, or the policy. It gives the errno of a denial, or a Unix socket whose traffic it relays,
	 * and never blocks. Under a policy the Sentry gets only Unix sockets.
	 */
	int (*connect)(struct egress *egress, int type, const struct sockaddr_in6 *to,
	               const struct in6_addr *from, int *fd);
	struct egress *egress;
	bool outbound_only; /* under that policy, it binds no port */
};

/* Serves until the Sentry closes the channel, then returns 0. */
must_check int net_serve(const struct net_config *config);
