#include "sentry/fs/sys/network.h"

#include "sentry/net/interface.h"
#include "sentry/net/namespace.h"

static int show_index(const struct query *query, struct buf *out)
{
	buf_printf(out, "%d\n", LOOPBACK_INDEX);
	return 0;
}

static int show_mtu(const struct query *query, struct buf *out)
{
	buf_printf(out, "%d\n", LOOPBACK_MTU);
	return 0;
}

static int show_bytes(const struct query *query, struct buf *out)
{
	buf_printf(out, "%lu\n", query->container->net->loopback_bytes);
	return 0;
}

static int show_packets(const struct query *query, struct buf *out)
{
	buf_printf(out, "%lu\n", query->container->net->loopback_packets);
	return 0;
}

static const struct synthetic_entry statistics[] = {
	{"rx_bytes", SYNTHETIC_READABLE, .show = show_bytes},
	{"rx_packets", SYNTHETIC_READABLE, .show = show_packets},
	{"tx_bytes", SYNTHETIC_READABLE, .show = show_bytes},
	{"tx_packets", SYNTHETIC_READABLE, .show = show_packets},
	{0},
};

static const struct synthetic_entry loopback[] = {
	{"address", SYNTHETIC_READABLE, .text = "00:00:00:00:00:00\n"},
	{"carrier", SYNTHETIC_READABLE, .text = "1\n"},
	{"flags", SYNTHETIC_READABLE, .text = "0x9\n"}, /* IFF_UP and IFF_LOOPBACK */
	{"ifindex", SYNTHETIC_READABLE, .show = show_index},
	{"mtu", SYNTHETIC_READABLE, .show = show_mtu},
	{"operstate", SYNTHETIC_READABLE, .text = "unknown\n"},
	{"statistics", SYNTHETIC_DIRECTORY, .children = statistics},
	{"type", SYNTHETIC_READABLE, .text = "772\n"}, /* ARPHRD_LOOPBACK */
	{0},
};

const struct synthetic_entry network_interfaces[] = {
	{LOOPBACK_NAME, SYNTHETIC_DIRECTORY, .children = loopback},
	{0},
};
