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

/* The start of inet_diag_req_v2. */
struct abi_inet_diag_request {
	uint8_t family, protocol, extensions, padding;
	uint32_t states; /* a bit for each */
};
_Static_assert(sizeof(struct abi_inet_diag_request) == 8, "inet_diag_req_v2");

struct abi_inet_diag_msg {
	uint8_t family, state, timer, retransmits;
	uint16_t local_port, remote_port;
	uint32_t local[4], remote[4];
	uint32_t interface;
	uint32_t cookie[2];
	uint32_t expires, received, unsent, uid, inode;
};
_Static_assert(sizeof(struct abi_inet_diag_msg) == 72, "inet_diag_msg");

/* rtnl_link_stats has 32-bit counters and rtnl_link_stats64 64-bit ones. Both begin with these four. */
enum { ABI_RX_PACKETS, ABI_TX_PACKETS, ABI_RX_BYTES, ABI_TX_BYTES, ABI_LINK_COUNTERS = 24 };
