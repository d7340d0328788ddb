/* Linux's structs for sockets. Ports and IP addresses in them are in network byte order. */
#pragma once

#include <netinet/in.h>
#include <stdint.h>
#include <sys/socket.h>

enum { ABI_SOCKADDR_MAX = 128, ABI_SOCKET_TYPE_MASK = 0xf };

struct abi_sockaddr_in {
	uint16_t family;
	uint16_t port;
	uint32_t address;
	uint8_t padding[8];
};
_Static_assert(sizeof(struct abi_sockaddr_in) == 16, "sockaddr_in");

struct abi_sockaddr_in6 {
	uint16_t family;
	uint16_t port;
	uint32_t flow;
	uint8_t address[16];
	uint32_t scope;
};
_Static_assert(sizeof(struct abi_sockaddr_in6) == 28, "sockaddr_in6");

struct abi_sockaddr_un {
	uint16_t family;
	char path[108];
};
_Static_assert(sizeof(struct abi_sockaddr_un) == 110, "sockaddr_un");

struct abi_sockaddr_nl {
	uint16_t family;
	uint16_t padding;
	uint32_t port;
	uint32_t groups;
};
_Static_assert(sizeof(struct abi_sockaddr_nl) == 12, "sockaddr_nl");

struct abi_msghdr {
	uint64_t name;
	int32_t name_size;
	uint32_t padding_after_name;
	uint64_t vector;
	uint64_t vector_count;
	uint64_t control;
	uint64_t control_size;
	int32_t flags;
	uint32_t padding;
};
_Static_assert(sizeof(struct abi_msghdr) == 56, "msghdr");

struct abi_mmsghdr {
	struct abi_msghdr header;
	uint32_t count;
	uint32_t padding;
};
_Static_assert(sizeof(struct abi_mmsghdr) == 64, "mmsghdr");

struct abi_cmsghdr {
	uint64_t size; /* with this header, without the padding after the data */
	int32_t level;
	int32_t type;
};
_Static_assert(sizeof(struct abi_cmsghdr) == 16, "cmsghdr");

struct abi_ucred {
	int32_t pid;
	uint32_t uid, gid;
};
_Static_assert(sizeof(struct abi_ucred) == 12, "ucred");

struct abi_linger {
	int32_t enabled;
	int32_t seconds;
};
_Static_assert(sizeof(struct abi_linger) == 8, "linger");

struct abi_in_pktinfo {
	int32_t interface;
	uint32_t local;
	uint32_t destination;
};
_Static_assert(sizeof(struct abi_in_pktinfo) == 12, "in_pktinfo");

struct abi_in6_pktinfo {
	uint8_t address[16];
	uint32_t interface;
};
_Static_assert(sizeof(struct abi_in6_pktinfo) == 20, "in6_pktinfo");

struct abi_extended_error {
	uint32_t error;
	uint8_t origin, type, code, padding;
	uint32_t info, data;
};
_Static_assert(sizeof(struct abi_extended_error) == 16, "sock_extended_err");

/* The part that glibc's struct tcp_info has too. Times are in microseconds. */
struct abi_tcp_info {
	uint8_t state, congestion_state, retransmits, probes, backoff, options, window_scales, flags;
	uint32_t retransmit_timeout, ack_timeout, send_mss, receive_mss;
	uint32_t unacked, sacked, lost, retransmitted, fackets;
	uint32_t last_data_sent, last_ack_sent, last_data_received, last_ack_received;
	uint32_t path_mtu, receive_threshold, round_trip, round_trip_variance;
	uint32_t send_threshold, congestion_window, advertised_mss, reordering;
	uint32_t receive_round_trip, receive_space, total_retransmitted;
};
_Static_assert(sizeof(struct abi_tcp_info) == 104, "tcp_info");
