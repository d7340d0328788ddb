/*
 * The interfaces, addresses and routes that a guest sees: those of the container's network namespace, asked
 * for anew each time, or else loopback's. They come as netlink's messages. Nothing here waits.
 */
#pragma once

#include "sentry/net/address.h"
#include "sentry/net/namespace.h"
#include "sentry/net/netlink_message.h"

enum { HARDWARE_ADDRESS_SIZE = 6 };

struct interface {
	char name[INTERFACE_NAME_SIZE];
	int index;
	uint16_t type;
	uint32_t flags, mtu, queue_length;
	uint8_t state; /* IF_OPER_UP and its kin */
	uint8_t hardware_address[HARDWARE_ADDRESS_SIZE];
	uint64_t counters[ABI_LINK_COUNTERS];
	struct netlink_message message;
};

struct interface_address {
	struct abi_ifaddrmsg fixed;
	struct ip_address address, broadcast;
	char label[INTERFACE_NAME_SIZE];
};

struct route {
	struct abi_rtmsg fixed;
	struct ip_address destination, gateway, source; /* each is the wildcard if there is none */
	int interface;
	uint32_t metric;
};

/*
 * Replaces *messages, which the caller frees, by the answer to RTM_GETLINK, RTM_GETADDR or RTM_GETROUTE.
 * After a failure it is empty.
 */
int topology_list(struct net_namespace *net, uint16_t question, struct buf *messages);

/* Each reads on in such a list, and returns false at its end. The last two skip all but IPv4 and IPv6. */
bool topology_next_interface(struct buf *messages, struct interface *out);
bool topology_next_address(struct buf *messages, struct interface_address *out);
bool topology_next_route(struct buf *messages, struct route *out);

/* Searches a list from its start: by index, or by name if that is not NULL. */
bool topology_find_interface(struct buf messages, int index, const char *name, struct interface *out);

/* The route that a packet to `destination` takes. */
bool topology_find_route(struct buf messages, struct ip_address destination, struct route *out);

/* An address as the data of an attribute. One that is missing reads as the wildcard. */
struct ip_address topology_get_ip(struct buf attribute, int family);
void topology_put_ip(struct buf *out, uint16_t type, struct ip_address address);

/* loopback.c: the lists of a sandbox that has no way out. */
void loopback_list(const struct net_namespace *net, uint16_t question, struct buf *out);
