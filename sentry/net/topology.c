#include "sentry/net/topology.h"

#include <linux/rtnetlink.h>

#include "sentry/net/outside.h"

int topology_list(struct net_namespace *net, uint16_t question, struct buf *messages)
{
	*messages = buf_growing(NET_REPLY_MAX);
	if (!outside_exists(net)) {
		loopback_list(net, question, messages);
		return messages->error;
	}
	struct outside_call call = {.request = {.operation = NET_LIST, .number = question}, .fd = -1};
	int error = outside_call(net, &call);
	size_t size = error ? 0 : buf_left(&call.listing);
	if (size)
		buf_put(messages, buf_get_view(&call.listing, size), size);
	return error ? error : messages->error;
}

/* Copies as much as there is, and leaves the rest of `out` alone. */
static void copy_attribute(struct buf attributes, uint16_t type, void *out, size_t size)
{
	struct buf data = netlink_find_attribute(attributes, type);
	if (data.size)
		buf_get(&data, out, MIN(size, data.size));
}

struct ip_address topology_get_ip(struct buf attribute, int family)
{
	if (family == AF_INET)
		return ip_from_v4(buf_get_u32(&attribute));
	struct ip_address address;
	buf_get(&attribute, &address, sizeof(address));
	return address;
}

void topology_put_ip(struct buf *out, uint16_t type, struct ip_address address)
{
	if (ip_is_v4(address))
		netlink_put_u32(out, type, address.words[3]);
	else
		netlink_put_attribute(out, type, &address, sizeof(address));
}

bool topology_next_interface(struct buf *messages, struct interface *out)
{
	struct netlink_message message;
	if (!netlink_next_message(messages, &message))
		return false;
	struct abi_ifinfomsg fixed;
	struct buf attributes = message.payload;
	buf_get(&attributes, &fixed, sizeof(fixed));
	*out = (struct interface){
		.index = fixed.index, .type = fixed.type, .flags = fixed.flags, .message = message};
	copy_attribute(attributes, IFLA_IFNAME, out->name, sizeof(out->name) - 1);
	copy_attribute(attributes, IFLA_MTU, &out->mtu, sizeof(out->mtu));
	copy_attribute(attributes, IFLA_TXQLEN, &out->queue_length, sizeof(out->queue_length));
	copy_attribute(attributes, IFLA_OPERSTATE, &out->state, sizeof(out->state));
	copy_attribute(attributes, IFLA_ADDRESS, out->hardware_address, sizeof(out->hardware_address));
	copy_attribute(attributes, IFLA_STATS64, out->counters, sizeof(out->counters));
	return true;
}

/* The fixed part of an address and of a route both begin with the family. */
static bool next_of_ip(struct buf *messages, void *fixed, size_t size, struct buf *attributes)
{
	struct netlink_message message;
	while (netlink_next_message(messages, &message)) {
		*attributes = message.payload;
		buf_get(attributes, fixed, size);
		uint8_t family = buf_get_u8(&message.payload);
		if (family == AF_INET || family == AF_INET6)
			return true;
	}
	return false;
}

bool topology_next_address(struct buf *messages, struct interface_address *out)
{
	struct buf attributes;
	*out = (struct interface_address){0};
	if (!next_of_ip(messages, &out->fixed, sizeof(out->fixed), &attributes))
		return false;
	int family = out->fixed.family;
	struct buf own = netlink_find_attribute(attributes, IFA_LOCAL);
	out->address =
		topology_get_ip(own.size ? own : netlink_find_attribute(attributes, IFA_ADDRESS), family);
	out->broadcast = topology_get_ip(netlink_find_attribute(attributes, IFA_BROADCAST), family);
	copy_attribute(attributes, IFA_LABEL, out->label, sizeof(out->label) - 1);
	return true;
}

bool topology_next_route(struct buf *messages, struct route *out)
{
	struct buf attributes;
	*out = (struct route){0};
	if (!next_of_ip(messages, &out->fixed, sizeof(out->fixed), &attributes))
		return false;
	int family = out->fixed.family;
	out->destination = topology_get_ip(netlink_find_attribute(attributes, RTA_DST), family);
	out->gateway = topology_get_ip(netlink_find_attribute(attributes, RTA_GATEWAY), family);
	out->source = topology_get_ip(netlink_find_attribute(attributes, RTA_PREFSRC), family);
	copy_attribute(attributes, RTA_OIF, &out->interface, sizeof(out->interface));
	copy_attribute(attributes, RTA_PRIORITY, &out->metric, sizeof(out->metric));
	return true;
}

bool topology_find_interface(struct buf messages, int index, const char *name, struct interface *out)
{
	buf_seek(&messages, 0);
	while (topology_next_interface(&messages, out))
		if (name ? strncmp(out->name, name, sizeof(out->name)) == 0 : out->index == index)
			return true;
	return false;
}

static bool is_better(const struct route *route, const struct route *other)
{
	if (route->fixed.destination_bits != other->fixed.destination_bits)
		return route->fixed.destination_bits > other->fixed.destination_bits;
	return route->metric < other->metric;
}

bool topology_find_route(struct buf messages, struct ip_address destination, struct route *out)
{
	bool found = false;
	for (struct route route; topology_next_route(&messages, &route);) {
		bool is_usual = route.fixed.table == RT_TABLE_MAIN || route.fixed.table == RT_TABLE_LOCAL;
		if (is_usual && ip_is_within(destination, route.destination, route.fixed.destination_bits) &&
		    (!found || is_better(&route, out))) {
			*out = route;
			found = true;
		}
	}
	return found;
}
