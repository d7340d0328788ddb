/* A container's network: its sockets, their names and ports, and its way to the outside. */
#pragma once

#include "base/hash.h"
#include "base/list.h"
#include "base/tree.h"
#include "sentry/task/wait_queue.h"

/* With this much queued in all sockets together, a queue takes more only when it is empty. */
enum { NET_QUEUED_BYTES_MAX = 256 << 20 };

struct net_namespace {
	struct list sockets;   /* all that are not closed, by socket.link */
	struct list unclaimed; /* during a restore: those without a file or listener, by backlog_link */
	size_t queued_bytes;
	uint64_t last_cookie;
	uint64_t loopback_packets, loopback_bytes;

	struct wait_queue unix_datagram_room; /* notified with the `room` of each Unix datagram socket */
	struct hash unix_names;
	struct tree ports; /* of TCP and UDP */
	struct tree netlink_ports;

	struct {
		int channel;           /* to the network Gofer, or -1 if there is only loopback */
		bool is_relayed;       /* a policy holds, so that each carrier is a Unix socket */
		bool is_outbound_only; /* the Gofer binds no port */
		uint8_t *scratch;
	} outside;

	/* Descriptors that were sent and not yet received. They are rights.c's own. */
	struct {
		size_t count;
		struct list sockets;
		struct list discarded;
		bool closing, collection_due;
	} flight;
};

/* It has only loopback until it is given `outside.channel`. NULL without memory. */
must_check struct net_namespace *net_namespace_create(void);

/* For the counters of the interface. */
static inline void net_count_traffic(struct net_namespace *net, size_t bytes)
{
	net->loopback_packets++;
	net->loopback_bytes += bytes;
}
