/*
 * The messages between the Sentry and the network Gofer, which makes sockets in the container's network
 * namespace. They travel as those of gofer/protocol.h do. A request that is about a socket brings its
 * descriptor along, which for a bound TCP socket under a policy is a handle (policy/ports.h). No request
 * blocks.
 *
 *   request: struct net_request, then `struct net_option`s up to the end, which are set first
 *   reply:   struct net_reply, then the text of a listing
 */
#pragma once

#include <netinet/in.h>

#include "base/compiler.h"

enum { NET_REQUEST_MAX = 1024, NET_REPLY_MAX = 128 << 10 };

/* The first three make a socket and send it back, unless one came. Each reply has the socket's own name. */
enum net_operation {
	NET_BIND,
	NET_CONNECT, /* for TCP it only starts. A new socket is first bound to `local`, if any */
	NET_LISTEN,  /* `number` is the backlog */
	NET_SHUTDOWN,
	NET_ABORT,     /* makes the last close send a reset */
	NET_CONFIGURE, /* nothing but the options and the name */
	NET_LIST,      /* `number` is RTM_GETLINK, RTM_GETADDR or RTM_GETROUTE -> netlink's messages */
	NET_ROUTE,     /* under a policy: only the address that would send to `remote`. Nothing is sent */
	NET_ACCEPT,    /* with a handle: sends back a relay for the next connection */
	NET_RELEASE,   /* with a handle: frees its port */
	NET_OPERATION_COUNT,
};

/* In network byte order, with an IPv4 address as ::ffff:a.b.c.d. */
struct net_endpoint {
	struct in6_addr address;
	uint16_t port;
	uint16_t padding;
};

struct net_request {
	uint32_t operation;
	int32_t family, type;
	int32_t number;
	uint32_t is_echo; /* a new SOCK_DGRAM socket is for ICMP echo, and a port is its identifier */
	struct net_endpoint local, remote;
};

struct net_option {
	int32_t level, name, value;
};

struct net_reply {
	int32_t result;      /* zero or a negative errno */
	uint32_t is_relayed; /* the descriptor is a Unix socket; after NET_CONNECT, `local` has no port */
	struct net_endpoint local;
	struct net_endpoint remote; /* of NET_ACCEPT */
};

/* Whether the Gofer sets this option. The Sentry keeps the others to itself. */
bool net_option_is_forwarded(int level, int name);
