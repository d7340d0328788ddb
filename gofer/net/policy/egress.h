/*
 * Egress control. While it is on, the Sentry gets no socket of the network: it gets one end of a Unix socket
 * pair, and one thread here relays to the real socket. So the rules, the cap on bytes and the audit log hold
 * against a hostile Sentry. Any thread may call these functions, and none of them waits for the network.
 */
#pragma once

#include "gofer/net/policy/policy.h"

enum { EGRESS_RELAYS_MAX = 16384 };

struct egress_config {
	const struct policy *policy; /* must outlive the process's threads */
	int audit_log;               /* opened to append, or -1 */
	int exec_reports;            /* a SOCK_SEQPACKET socket for the Sentry's reports of execs, or -1 */
};

struct egress;

/* Starts the thread. *out is NULL if the configuration asks for nothing, and then no relay is needed. */
must_check int egress_start(const struct egress_config *config, struct egress **out);

/*
 * Makes a relay to one address, which is mapped if it is IPv4, and gives the Sentry's end of it. Fails with
 * -EACCES if that is denied, and with -ENOBUFS beyond EGRESS_RELAYS_MAX.
 *
 * For SOCK_STREAM, the first four bytes to read are an i32: 0 once it has connected, or a negative errno.
 * For SOCK_DGRAM the end is SOCK_SEQPACKET, and each packet is one datagram.
 */
must_check int egress_connect(struct egress *egress, int type, const struct sockaddr_in6 *to,
                              const struct in6_addr *from, int *fd);

/*
 * Makes the connection whose Sentry's end is `fd` end in a reset, when that end is closed. Fails with -EPERM
 * for any other descriptor.
 */
must_check int egress_abort(struct egress *egress, int fd);

enum { EGRESS_FINISH_MS = 400 };

/*
 * Once the Sentry has gone, waits that long at most for the relays to pass on what guests had sent. The
 * caller must then exit, which resets the connections that are left.
 */
void egress_finish(struct egress *egress);

/* Whether egress_start would start anything. */
bool egress_is_wanted(const struct policy *policy, int audit_log);
