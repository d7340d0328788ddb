/*
 * Egress control, in the Gofer. While it is on, the Sentry gets no socket of the network: it gets one end of
 * a Unix socket pair, and one thread here relays to the real socket. So the rules, the cap on bytes and the
 * audit log hold against a hostile Sentry. Any thread may call these functions, and none of them blocks.
 */
#pragma once

#include <netinet/in.h>

#include "gofer/net/policy/policy.h"

enum { EGRESS_RELAYS_MAX = 16384 };

struct egress_config {
	const struct policy *policy; /* must outlive the process's threads */
	int audit_log;               /* opened to append, or -1 */
	int exec_reports; /* a SOCK_SEQPACKET socket on which the Sentry reports each exec, or -1 */
};

/* A sockaddr_in or a sockaddr_in6. */
union inet_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct egress;

/* Starts the thread. *out is NULL if the configuration asks for nothing, and then no relay is needed. */
must_check int egress_start(const struct egress_config *config, struct egress **out);

/*
 * Each of the next three takes a non-blocking host socket, even when it fails, and returns the Sentry's end
 * of its relay, which is non-blocking too. They give -ENOBUFS beyond EGRESS_RELAYS_MAX.
 */

/*
 * Connects a TCP socket, or gives -EACCES. The first four bytes to read are an i32: 0 once it has connected,
 * or a negative errno. The data follows. If `local` is not NULL, it receives the socket's own address.
 */
must_check int egress_connect(struct egress *egress, int socket, const union inet_address *to,
                              union inet_address *local);

/* Relays a TCP connection that was accepted. Only the cap applies to it. */
must_check int egress_relay_accepted(struct egress *egress, int socket, const union inet_address *peer);

/*
 * Relays a UDP socket that is not connected, over SOCK_SEQPACKET. Each packet, either way, is the peer's
 * union inet_address and then the datagram. One that may not be sent is dropped.
 */
must_check int egress_relay_datagrams(struct egress *egress, int socket);

/* 0 or -EACCES, which it reports: whether datagrams may go there. It lets a guest's send fail at once. */
must_check int egress_check_datagram(struct egress *egress, const union inet_address *to);
