#include "sentry/fs/sys/network.h"

#include <linux/rtnetlink.h>

#include "sentry/net/topology.h"

enum field { ADDRESS, CARRIER, FLAGS, INDEX, MTU, STATE, TYPE, FIRST_COUNTER };

enum { FLAG_RUNNING = 0x40, FLAG_LOWER_UP = 0x10000, STATIC_FLAGS = UINT16_MAX & ~FLAG_RUNNING };

static void put_field(struct buf *out, const struct interface *link, int field)
{
	static const char *const states[] = {"unknown", "notpresent", "down", "lowerlayerdown",
	                                     "testing", "dormant",    "up"};
	switch (field) {
	case ADDRESS:
		for (size_t i = 0; i < HARDWARE_ADDRESS_SIZE; i++)
			buf_printf(out, "%s%02x", i ? ":" : "", link->hardware_address[i]);
		break;
	case CARRIER:
		buf_put_text(out, link->flags & FLAG_LOWER_UP ? "1" : "0");
		break;
	case FLAGS:
		buf_printf(out, "%#x", link->flags & STATIC_FLAGS);
		break;
	case INDEX:
		buf_printf(out, "%d", link->index);
		break;
	case MTU:
		buf_printf(out, "%u", link->mtu);
		break;
	case STATE:
		buf_put_text(out, states[link->state < ARRAY_SIZE(states) ? link->state : 0]);
		break;
	case TYPE:
		buf_printf(out, "%u", link->type);
		break;
	default:
		buf_printf(out, "%lu", link->counters[field - FIRST_COUNTER]);
	}
}

/* The subject's key is the interface's index. */
static int show_field(const struct query *query, struct buf *out, int field)
{
	auto_buf struct buf links = {0};
	struct interface link;
	int error = topology_list(query->container->net, RTM_GETLINK, &links);
	if (!topology_find_interface(links, (int)query->subject.key, NULL, &link))
		return error ? error : -ENODEV;
	put_field(out, &link, field);
	buf_put_text(out, "\n");
	return 0;
}

#define DEFINE_SHOW(name, field)                                           \
	static int show_##name(const struct query *query, struct buf *out) \
	{                                                                  \
		return show_field(query, out, field);                      \
	}

DEFINE_SHOW(address, ADDRESS)
DEFINE_SHOW(carrier, CARRIER)
DEFINE_SHOW(flags, FLAGS)
DEFINE_SHOW(index, INDEX)
DEFINE_SHOW(mtu, MTU)
DEFINE_SHOW(state, STATE)
DEFINE_SHOW(type, TYPE)
DEFINE_SHOW(rx_bytes, FIRST_COUNTER + ABI_RX_BYTES)
DEFINE_SHOW(rx_packets, FIRST_COUNTER + ABI_RX_PACKETS)
DEFINE_SHOW(tx_bytes, FIRST_COUNTER + ABI_TX_BYTES)
DEFINE_SHOW(tx_packets, FIRST_COUNTER + ABI_TX_PACKETS)

static const struct synthetic_entry statistics[] = {
	{"rx_bytes", SYNTHETIC_READABLE, .show = show_rx_bytes},
	{"rx_packets", SYNTHETIC_READABLE, .show = show_rx_packets},
	{"tx_bytes", SYNTHETIC_READABLE, .show = show_tx_bytes},
	{"tx_packets", SYNTHETIC_READABLE, .show = show_tx_packets},
	{0},
};

static const struct synthetic_entry interface_files[] = {
	{"address", SYNTHETIC_READABLE, .show = show_address},
	{"carrier", SYNTHETIC_READABLE, .show = show_carrier},
	{"flags", SYNTHETIC_READABLE, .show = show_flags},
	{"ifindex", SYNTHETIC_READABLE, .show = show_index},
	{"mtu", SYNTHETIC_READABLE, .show = show_mtu},
	{"operstate", SYNTHETIC_READABLE, .show = show_state},
	{"statistics", SYNTHETIC_DIRECTORY, .children = statistics},
	{"type", SYNTHETIC_READABLE, .show = show_type},
	{0},
};

static bool next_interface(const struct query *query, int64_t from, struct member *member)
{
	static const struct synthetic_entry directory = {.mode = SYNTHETIC_DIRECTORY,
	                                                 .children = interface_files};
	auto_buf struct buf links = {0};
	topology_list(query->container->net, RTM_GETLINK, &links);
	struct interface lowest = {0};
	for (struct interface link; topology_next_interface(&links, &link);)
		if (link.index >= from && (!lowest.index || link.index < lowest.index))
			lowest = link;
	member->subject.key = lowest.index;
	return lowest.index && member_named(member, lowest.index, &directory, "%s", lowest.name);
}

const struct family network_interfaces = {.next = next_interface};
