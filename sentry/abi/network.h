/* Linux's structs for interfaces: those of their ioctls, and those of route netlink. */
#pragma once

#include "sentry/abi/socket.h"

enum { INTERFACE_NAME_SIZE = 16 };

struct abi_ifreq {
	char name[INTERFACE_NAME_SIZE];
	union {
		struct abi_sockaddr_in address;
		uint16_t flags;
		int32_t number;
		uint8_t bytes[24];
	};
};
_Static_assert(sizeof(struct abi_ifreq) == 40, "ifreq");

struct abi_ifconf {
	int32_t size;
	uint32_t padding;
	uint64_t buffer;
};
_Static_assert(sizeof(struct abi_ifconf) == 16, "ifconf");

struct abi_nlmsghdr {
	uint32_t size; /* with this header */
	uint16_t type, flags;
	uint32_t sequence, port;
};
_Static_assert(sizeof(struct abi_nlmsghdr) == 16, "nlmsghdr");

struct abi_nlattr {
	uint16_t size; /* with this header */
	uint16_t type;
};
_Static_assert(sizeof(struct abi_nlattr) == 4, "nlattr");

struct abi_ifinfomsg {
	uint8_t family, padding;
	uint16_t type;
	int32_t index;
	uint32_t flags, change;
};
_Static_assert(sizeof(struct abi_ifinfomsg) == 16, "ifinfomsg");

struct abi_ifaddrmsg {
	uint8_t family, prefix_bits, flags, scope;
	uint32_t index;
};
_Static_assert(sizeof(struct abi_ifaddrmsg) == 8, "ifaddrmsg");

struct abi_rtmsg {
	uint8_t family, destination_bits, source_bits, tos;
	uint8_t table, protocol, scope, type;
	uint32_t flags;
};
_Static_assert(sizeof(struct abi_rtmsg) == 12, "rtmsg");

/* rtnl_link_stats has 32-bit counters and rtnl_link_stats64 64-bit ones. Both begin with these four. */
enum { ABI_RX_PACKETS, ABI_TX_PACKETS, ABI_RX_BYTES, ABI_TX_BYTES, ABI_LINK_COUNTERS = 24 };
