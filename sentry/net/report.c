#include "sentry/net/report.h"

#include <inttypes.h>
#include <linux/rtnetlink.h>

#include "sentry/net/inet.h"
#include "sentry/net/stream.h"
#include "sentry/net/topology.h"
#include "sentry/net/unix.h"

enum { UNIX_FLAG_LISTENING = 1 << 16, UNIX_UNCONNECTED = 1, UNIX_CONNECTING, UNIX_CONNECTED };
enum { ROUTE_UP = 1, ROUTE_GATEWAY = 2, ROUTE_HOST = 4, V6_SCOPE_HOST = 0x10, V6_SCOPE_LINK = 0x20 };

/* Each word of an address is printed as the host would read it. */
static void put_endpoint(struct buf *text, int family, struct ip_endpoint endpoint)
{
	buf_put_text(text, " ");
	for (size_t i = family == AF_INET ? 3 : 0; i < ARRAY_SIZE(endpoint.address.words); i++)
		buf_printf(text, "%08X", endpoint.address.words[i]);
	buf_printf(text, ":%04X", endpoint.port);
}

static void put_inet_socket(struct buf *text, const struct socket *socket, size_t slot)
{
	bool is_tcp = socket->kind.protocol == IPPROTO_TCP;
	size_t received =
		is_tcp ? socket->inbox.bytes + socket->backlog.connections.count : socket->inbox.charge;
	buf_printf(text, "%4zu:", slot);
	put_endpoint(text, socket->kind.family, inet_of(socket)->local);
	put_endpoint(text, socket->kind.family, inet_of(socket)->remote);
	buf_printf(text,
	           " %02X %08zX:%08zX 00:00000000 00000000 %5u        0 %" PRIu64 " 1 0000000000000000 %s\n",
	           inet_state(socket), stream_unsent(socket), received, socket->uid,
	           socket_inode_number(socket), is_tcp ? "100 0 0 10 0" : "0");
}

static void write_inet(const struct net_namespace *net, struct buf *text, int family, int protocol)
{
	if (family == AF_INET)
		buf_printf(text, "  sl  local_address rem_address  ");
	else
		buf_printf(text, "  sl  %-37s %-37s", "local_address", "remote_address");
	buf_printf(text, " st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode%s\n",
	           protocol == IPPROTO_UDP ? " ref pointer drops" : "");

	size_t slot = 0;
	list_for_each(socket, &net->sockets, struct socket, link)
		if (inet_is_listed(socket, family, protocol))
			put_inet_socket(text, socket, slot++);
}

static void write_tcp(struct net_namespace *net, struct buf *text)
{
	write_inet(net, text, AF_INET, IPPROTO_TCP);
}

static void write_tcp6(struct net_namespace *net, struct buf *text)
{
	write_inet(net, text, AF_INET6, IPPROTO_TCP);
}

static void write_udp(struct net_namespace *net, struct buf *text)
{
	write_inet(net, text, AF_INET, IPPROTO_UDP);
}

static void write_udp6(struct net_namespace *net, struct buf *text)
{
	write_inet(net, text, AF_INET6, IPPROTO_UDP);
}

static void write_raw(struct net_namespace *net, struct buf *text)
{
	write_inet(net, text, AF_INET, IPPROTO_RAW);
}

static void write_raw6(struct net_namespace *net, struct buf *text)
{
	write_inet(net, text, AF_INET6, IPPROTO_RAW);
}

/* An abstract name shows each NUL as @. */
static void put_unix_name(struct buf *text, const struct socket_address *name)
{
	size_t end = name->un.path[0] ? name->size - 1 : name->size;
	buf_put_text(text, " ");
	for (size_t i = sizeof(name->family); i < end; i++)
		buf_put_u8(text, name->bytes[i] ? name->bytes[i] : '@');
}

static void write_unix(struct net_namespace *net, struct buf *text)
{
	buf_put_text(text, "Num       RefCount Protocol Flags    Type St Inode Path\n");
	list_for_each(socket, &net->sockets, struct socket, link) {
		if (socket->kind.family != AF_UNIX)
			continue;
		int state = socket->file ? UNIX_CONNECTED : UNIX_CONNECTING;
		buf_printf(text, "0000000000000000: %08X 00000000 %08X %04X %02X %5" PRIu64,
		           socket->ref.count + 1, socket->backlog.is_listening ? UNIX_FLAG_LISTENING : 0,
		           socket->kind.type, socket->peer ? state : UNIX_UNCONNECTED,
		           socket_inode_number(socket));
		if (unix_has_name(socket))
			put_unix_name(text, &unix_of(socket)->name);
		buf_put_text(text, "\n");
	}
}

static void write_devices(struct net_namespace *net, struct buf *text)
{
	buf_put_text(text, "Inter-|   Receive                                                |  Transmit\n"
	                   " face |bytes    packets errs drop fifo frame compressed multicast"
	                   "|bytes    packets errs drop fifo colls carrier compressed\n");
	auto_buf struct buf links = {0};
	topology_list(net, RTM_GETLINK, &links);
	for (struct interface link; topology_next_interface(&links, &link);) {
		buf_printf(text, "%6s: %7" PRIu64 " %7" PRIu64 "    0    0    0     0          0         0",
		           link.name, link.counters[ABI_RX_BYTES], link.counters[ABI_RX_PACKETS]);
		buf_printf(text, " %8" PRIu64 " %7" PRIu64 "    0    0    0     0       0          0\n",
		           link.counters[ABI_TX_BYTES], link.counters[ABI_TX_PACKETS]);
	}
}

static size_t count_sockets(const struct net_namespace *net, int family, int protocol)
{
	size_t count = 0;
	list_for_each(socket, &net->sockets, struct socket, link)
		count += inet_is_listed(socket, family, protocol);
	return count;
}

static void write_totals(struct net_namespace *net, struct buf *text)
{
	size_t tcp = count_sockets(net, AF_INET, IPPROTO_TCP);
	buf_printf(text, "sockets: used %zu\nTCP: inuse %zu orphan 0 tw 0 alloc %zu mem 0\n",
	           net->sockets.count, tcp, tcp);
	buf_printf(text, "UDP: inuse %zu mem 0\nRAW: inuse 0\nFRAG: inuse 0 memory 0\n",
	           count_sockets(net, AF_INET, IPPROTO_UDP));
}

static void write_totals6(struct net_namespace *net, struct buf *text)
{
	buf_printf(text, "TCP6: inuse %zu\nUDP6: inuse %zu\nRAW6: inuse 0\nFRAG6: inuse 0 memory 0\n",
	           count_sockets(net, AF_INET6, IPPROTO_TCP), count_sockets(net, AF_INET6, IPPROTO_UDP));
}

static void put_v6(struct buf *text, struct ip_address address)
{
	for (size_t i = 0; i < ARRAY_SIZE(address.words); i++)
		buf_printf(text, "%08x", ntohl(address.words[i]));
}

static void write_v6_addresses(struct net_namespace *net, struct buf *text)
{
	auto_buf struct buf links = {0};
	auto_buf struct buf addresses = {0};
	topology_list(net, RTM_GETLINK, &links);
	topology_list(net, RTM_GETADDR, &addresses);
	struct interface link;
	for (struct interface_address found; topology_next_address(&addresses, &found);) {
		if (found.fixed.family != AF_INET6 ||
		    !topology_find_interface(links, (int)found.fixed.index, NULL, &link))
			continue;
		int scope = found.fixed.scope == RT_SCOPE_LINK ? V6_SCOPE_LINK : 0;
		put_v6(text, found.address);
		buf_printf(text, " %02x %02x %02x %02x %8s\n", found.fixed.index, found.fixed.prefix_bits,
		           found.fixed.scope == RT_SCOPE_HOST ? V6_SCOPE_HOST : scope, found.fixed.flags,
		           link.name);
	}
}

static void put_route(struct buf *text, const struct route *route, const char *interface)
{
	unsigned bits = route->fixed.destination_bits;
	unsigned flags = ROUTE_UP | (ip_is_any(route->gateway) ? 0U : ROUTE_GATEWAY);
	if (route->fixed.family == AF_INET6) {
		put_v6(text, route->destination);
		buf_printf(text, " %02x %032x 00 ", bits, 0);
		put_v6(text, route->gateway);
		buf_printf(text, " %08x 00000001 00000000 %08x %8s\n", route->metric, flags, interface);
	} else if (route->fixed.table == RT_TABLE_MAIN) {
		buf_printf(text, "%s\t%08X\t%08X\t%04X\t0\t0\t%u\t%08X\t0\t0\t0\n", interface,
		           route->destination.words[3], route->gateway.words[3],
		           bits == IP_V4_BITS ? flags | ROUTE_HOST : flags, route->metric, ip_v4_mask(bits));
	}
}

static void put_routes(struct net_namespace *net, struct buf *text, int family)
{
	auto_buf struct buf links = {0};
	auto_buf struct buf routes = {0};
	topology_list(net, RTM_GETLINK, &links);
	topology_list(net, RTM_GETROUTE, &routes);
	struct interface link;
	for (struct route route; topology_next_route(&routes, &route);)
		if (route.fixed.family == family &&
		    topology_find_interface(links, route.interface, NULL, &link))
			put_route(text, &route, link.name);
}

static void write_v6_routes(struct net_namespace *net, struct buf *text)
{
	put_routes(net, text, AF_INET6);
}

static void write_routes(struct net_namespace *net, struct buf *text)
{
	buf_put_text(text,
	             "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT\n");
	put_routes(net, text, AF_INET);
}

static void write_neighbours(struct net_namespace *net, struct buf *text)
{
	buf_put_text(text,
	             "IP address       HW type     Flags       HW address            Mask     Device\n");
}

const struct net_report net_reports[] = {
	{"arp", write_neighbours},
	{"dev", write_devices},
	{"if_inet6", write_v6_addresses},
	{"ipv6_route", write_v6_routes},
	{"raw", write_raw},
	{"raw6", write_raw6},
	{"route", write_routes},
	{"sockstat", write_totals},
	{"sockstat6", write_totals6},
	{"tcp", write_tcp},
	{"tcp6", write_tcp6},
	{"udp", write_udp},
	{"udp6", write_udp6},
	{"unix", write_unix},
	{NULL, NULL},
};
