#include "sentry/net/rtnetlink.h"

#include "sentry/identity/creds.h"
#include "sentry/net/address.h"
#include "sentry/net/interface.h"
#include "sentry/net/namespace.h"
#include "sentry/task/task.h"

/* These must follow the C library's headers, whose definitions they would repeat. */
#include <linux/if.h>
#include <linux/if_arp.h>
#include <linux/rtnetlink.h>

enum { V4_BITS = 32, V6_BITS = 128, VERBS_PER_OBJECT = 4 };

static void put_counters(struct buf *out, const struct net_namespace *net)
{
	uint64_t wide[ABI_LINK_COUNTERS] = {0};
	uint32_t narrow[ABI_LINK_COUNTERS];
	wide[ABI_RX_PACKETS] = wide[ABI_TX_PACKETS] = net->loopback_packets;
	wide[ABI_RX_BYTES] = wide[ABI_TX_BYTES] = net->loopback_bytes;
	for (size_t i = 0; i < ABI_LINK_COUNTERS; i++)
		narrow[i] = (uint32_t)wide[i];
	netlink_put_attribute(out, IFLA_STATS64, wide, sizeof(wide));
	netlink_put_attribute(out, IFLA_STATS, narrow, sizeof(narrow));
}

static void put_link(struct netlink_request *request)
{
	struct buf *out = &request->answer;
	struct abi_ifinfomsg link = {.type = ARPHRD_LOOPBACK, .index = LOOPBACK_INDEX};
	link.flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING | IFF_LOWER_UP;
	static const uint8_t hardware_address[ETH_ALEN];

	size_t start = netlink_begin(request, RTM_NEWLINK, &link, sizeof(link));
	netlink_put_string(out, IFLA_IFNAME, LOOPBACK_NAME);
	netlink_put_u32(out, IFLA_TXQLEN, LOOPBACK_QUEUE_LENGTH);
	netlink_put_attribute(out, IFLA_OPERSTATE, &(uint8_t){IF_OPER_UNKNOWN}, 1);
	netlink_put_attribute(out, IFLA_LINKMODE, &(uint8_t){IF_LINK_MODE_DEFAULT}, 1);
	netlink_put_u32(out, IFLA_MTU, LOOPBACK_MTU);
	netlink_put_u32(out, IFLA_GROUP, 0);
	netlink_put_string(out, IFLA_QDISC, "noqueue");
	netlink_put_attribute(out, IFLA_ADDRESS, hardware_address, sizeof(hardware_address));
	netlink_put_attribute(out, IFLA_BROADCAST, hardware_address, sizeof(hardware_address));
	put_counters(out, request->task->container->net);
	netlink_end(request, start);
}

static int get_link(struct netlink_request *request)
{
	struct abi_ifinfomsg link;
	buf_get(&request->payload, &link, sizeof(link));
	struct buf name = netlink_find_attribute(request->payload, IFLA_IFNAME);
	if (request->payload.error || (link.index <= 0 && !name.size))
		return -EINVAL;
	if (link.index > 0 ? link.index != LOOPBACK_INDEX : strcmp(buf_get_string(&name), LOOPBACK_NAME) != 0)
		return -ENODEV;
	put_link(request);
	return 0;
}

static uint8_t family_of(struct ip_address address)
{
	return ip_is_v4(address) ? AF_INET : AF_INET6;
}

static void put_ip(struct buf *out, uint16_t type, struct ip_address address)
{
	if (ip_is_v4(address))
		netlink_put_u32(out, type, address.words[3]);
	else
		netlink_put_attribute(out, type, &address, sizeof(address));
}

static void put_address(struct netlink_request *request, bool v4)
{
	struct buf *out = &request->answer;
	struct ip_address ip = ip_loopback(v4);
	struct abi_ifaddrmsg address = {family_of(ip), v4 ? LOOPBACK_V4_PREFIX_BITS : V6_BITS,
	                                IFA_F_PERMANENT, RT_SCOPE_HOST, LOOPBACK_INDEX};
	static const uint32_t lifetimes[] = {UINT32_MAX, UINT32_MAX, 0, 0};

	size_t start = netlink_begin(request, RTM_NEWADDR, &address, sizeof(address));
	put_ip(out, IFA_ADDRESS, ip);
	if (v4) {
		put_ip(out, IFA_LOCAL, ip);
		netlink_put_string(out, IFA_LABEL, LOOPBACK_NAME);
	}
	netlink_put_u32(out, IFA_FLAGS, IFA_F_PERMANENT);
	netlink_put_attribute(out, IFA_CACHEINFO, lifetimes, sizeof(lifetimes));
	netlink_end(request, start);
}

static void put_local_route(struct netlink_request *request, struct ip_address destination, uint8_t bits)
{
	struct buf *out = &request->answer;
	bool v4 = ip_is_v4(destination);
	struct abi_rtmsg route = {
		.family = family_of(destination), .destination_bits = bits, .type = RTN_LOCAL};
	route.table = RT_TABLE_LOCAL;
	route.protocol = RTPROT_KERNEL;
	route.scope = v4 ? RT_SCOPE_HOST : RT_SCOPE_UNIVERSE;

	size_t start = netlink_begin(request, RTM_NEWROUTE, &route, sizeof(route));
	netlink_put_u32(out, RTA_TABLE, RT_TABLE_LOCAL);
	put_ip(out, RTA_DST, destination);
	put_ip(out, RTA_PREFSRC, ip_loopback(v4));
	netlink_put_u32(out, RTA_OIF, LOOPBACK_INDEX);
	netlink_end(request, start);
}

static int get_route(struct netlink_request *request)
{
	struct abi_rtmsg route;
	buf_get(&request->payload, &route, sizeof(route));
	struct buf given = netlink_find_attribute(request->payload, RTA_DST);
	struct ip_address destination = {0};
	if (route.family == AF_INET)
		destination = ip_from_v4(buf_get_u32(&given));
	else
		buf_get(&given, &destination, sizeof(destination));
	if (request->payload.error || given.error)
		return -EINVAL;
	if (!ip_is_loopback(destination))
		return -ENETUNREACH;
	put_local_route(request, destination, route.family == AF_INET ? V4_BITS : V6_BITS);
	return 0;
}

/* Every other table, such as that of neighbours, is empty. */
static void dump(struct netlink_request *request)
{
	uint16_t type = request->header.type;
	uint8_t family = buf_get_u8(&request->payload);
	if (type == RTM_GETLINK)
		put_link(request);
	if (type == RTM_GETADDR && family != AF_INET6)
		put_address(request, true);
	if (type == RTM_GETADDR && family != AF_INET)
		put_address(request, false);
	if (type == RTM_GETROUTE && family != AF_INET6) {
		uint32_t network = htonl(INADDR_LOOPBACK & IN_CLASSA_NET);
		put_local_route(request, ip_from_v4(network), LOOPBACK_V4_PREFIX_BITS);
		put_local_route(request, ip_loopback(true), V4_BITS);
	}
	if (type == RTM_GETROUTE && family != AF_INET)
		put_local_route(request, ip_loopback(false), V6_BITS);
}

int rtnetlink_answer(struct netlink_request *request)
{
	uint16_t type = request->header.type;
	if (type > RTM_MAX)
		return -EOPNOTSUPP;
	if (type % VERBS_PER_OBJECT != RTM_GETLINK % VERBS_PER_OBJECT)
		return creds_capable(request->task->creds, CAP_NET_ADMIN) ? -EOPNOTSUPP : -EPERM;
	if (netlink_is_dump(request)) {
		dump(request);
		return 0;
	}
	if (type == RTM_GETLINK)
		return get_link(request);
	return type == RTM_GETROUTE ? get_route(request) : -EOPNOTSUPP;
}
