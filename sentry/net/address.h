/* Socket addresses as they cross to a guest, and IP addresses as the kernel holds them. */
#pragma once

#include "base/compiler.h"
#include "sentry/abi/socket.h"

/* The bytes beyond `size` are zero. */
struct socket_address {
	uint32_t size;
	union {
		uint16_t family;
		struct abi_sockaddr_in in;
		struct abi_sockaddr_in6 in6;
		struct abi_sockaddr_un un;
		struct abi_sockaddr_nl nl;
		uint8_t bytes[ABI_SOCKADDR_MAX];
	};
};

/* In network byte order. An IPv4 address has one spelling, ::ffff:a.b.c.d, whichever family gave it. */
struct ip_address {
	uint32_t words[4];
};

struct ip_endpoint {
	struct ip_address address;
	uint16_t port; /* in the host's byte order */
};

/* What IP and UDP would have put in front of a datagram. */
struct ip_header {
	struct ip_endpoint source, destination;
	uint8_t hop_limit, traffic_class;
};

enum { IP_V4_BITS = 32, IP_V6_BITS = 128 };

struct ip_address ip_from_v4(uint32_t network_order);
struct ip_address ip_any(bool v4);
struct ip_address ip_loopback(bool v4);

bool ip_equals(struct ip_address a, struct ip_address b);
bool ip_is_v4(struct ip_address address);
bool ip_is_any(struct ip_address address);
bool ip_is_loopback(struct ip_address address);

/* A multicast address, or IPv4's broadcast. */
bool ip_is_group(struct ip_address address);

/* `bits` counts within the network's own family. */
bool ip_is_within(struct ip_address address, struct ip_address network, unsigned bits);

/* In network byte order. */
uint32_t ip_v4_mask(unsigned bits);

bool endpoint_equals(struct ip_endpoint a, struct ip_endpoint b);

/* Reads `address` as one of `family`, whatever it says of itself. -EINVAL if it is too short. */
must_check int endpoint_from_address(int family, const struct socket_address *address,
                                     struct ip_endpoint *out);
struct socket_address endpoint_to_address(int family, struct ip_endpoint endpoint);
