/* What netlink says of a network namespace that has only loopback. */
#include "sentry/net/interface.h"
#include "sentry/net/topology.h"

/* These must follow the C library's headers, whose definitions they would repeat. */
#include <linux/if.h>
#include <linux/if_arp.h>
#include <linux/rtnetlink.h>

enum { V4_PREFIX_BITS = 8, QUEUE_LENGTH = 1000 };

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

static void put_link(struct buf *out, const struct net_namespace *net)
{
	struct abi_ifinfomsg link = {.type = ARPHRD_LOOPBACK, .index = LOOPBACK_INDEX};
	link.flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING | IFF_LOWER_UP;
	static const uint8_t hardware_address[HARDWARE_ADDRESS_SIZE];

	size_t start = netlink_begin(out, RTM_NEWLINK, &link, sizeof(link));
	netlink_put_string(out, IFLA_IFNAME, LOOPBACK_NAME);
	netlink_put_u32(out, IFLA_TXQLEN, QUEUE_LENGTH);
	netlink_put_attribute(out, IFLA_OPERSTATE, &(uint8_t){IF_OPER_UNKNOWN}, 1);
	netlink_put_attribute(out, IFLA_LINKMODE, &(uint8_t){IF_LINK_MODE_DEFAULT}, 1);
	netlink_put_u32(out, IFLA_MTU, LOOPBACK_MTU);
	netlink_put_u32(out, IFLA_GROUP, 0);
	netlink_put_string(out, IFLA_QDISC, "noqueue");
	netlink_put_attribute(out, IFLA_ADDRESS, hardware_address, sizeof(hardware_address));
	netlink_put_attribute(out, IFLA_BROADCAST, hardware_address, sizeof(hardware_address));
	put_counters(out, net);
	netlink_end(out, start);
}

static void put_address(struct buf *out, bool v4)
{
	struct abi_ifaddrmsg address = {v4 ? AF_INET : AF_INET6, v4 ? V4_PREFIX_BITS : IP_V6_BITS,
	                                IFA_F_PERMANENT, RT_SCOPE_HOST, LOOPBACK_INDEX};
	static const uint32_t lifetimes[] = {UINT32_MAX, UINT32_MAX, 0, 0};

	size_t start = netlink_begin(out, RTM_NEWADDR, &address, sizeof(address));
	topology_put_ip(out, IFA_ADDRESS, ip_loopback(v4));
	if (v4) {
		topology_put_ip(out, IFA_LOCAL, ip_loopback(v4));
		netlink_put_string(out, IFA_LABEL, LOOPBACK_NAME);
	}
	netlink_put_u32(out, IFA_FLAGS, IFA_F_PERMANENT);
	netlink_put_attribute(out, IFA_CACHEINFO, lifetimes, sizeof(lifetimes));
	netlink_end(out, start);
}

static void put_route(struct buf *out, struct ip_address destination, uint8_t bits)
{
	bool v4 = ip_is_v4(destination);
	struct abi_rtmsg route = {
		.family = v4 ? AF_INET : AF_INET6, .destination_bits = bits, .type = RTN_LOCAL};
	route.table = RT_TABLE_LOCAL;
	route.protocol = RTPROT_KERNEL;
	route.scope = v4 ? RT_SCOPE_HOST : RT_SCOPE_UNIVERSE;

	size_t start = netlink_begin(out, RTM_NEWROUTE, &route, sizeof(route));
	netlink_put_u32(out, RTA_TABLE, RT_TABLE_LOCAL);
	topology_put_ip(out, RTA_DST, destination);
	topology_put_ip(out, RTA_PREFSRC, ip_loopback(v4));
	netlink_put_u32(out, RTA_OIF, LOOPBACK_INDEX);
	netlink_end(out, start);
}

void loopback_list(const struct net_namespace *net, uint16_t question, struct buf *out)
{
	if (question == RTM_GETLINK) {
		put_link(out, net);
	} else if (question == RTM_GETADDR) {
		put_address(out, true);
		put_address(out, false);
	} else {
		put_route(out, ip_from_v4(htonl(INADDR_LOOPBACK & IN_CLASSA_NET)), V4_PREFIX_BITS);
		put_route(out, ip_loopback(true), IP_V4_BITS);
		put_route(out, ip_loopback(false), IP_V6_BITS);
	}
}
