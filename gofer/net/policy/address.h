/* Addresses and host names as the policy sees them: one spelling of each, and which addresses are special. */
#pragma once

#include <netinet/in.h>

#include "base/compiler.h"

enum { HOST_NAME_SIZE = 254, ADDRESS_BITS = 128, ENDPOINT_TEXT_SIZE = INET6_ADDRSTRLEN + sizeof("[]:65535") };

/* IPv4 is kept in its mapped form, ::ffff:a.b.c.d. */
struct ip_address {
	uint8_t bytes[16];
};

struct ip_network {
	struct ip_address first;
	unsigned prefix; /* of ADDRESS_BITS */
};

struct endpoint {
	struct ip_address address;
	uint16_t port;
};

/* A sockaddr_in or a sockaddr_in6. */
union inet_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct ip_address ip_address_from_v4(const void *four_bytes);
bool ip_address_is_v4(struct ip_address address);
bool ip_address_equals(struct ip_address a, struct ip_address b);

/* The IPv4 address that an IPv4-compatible or NAT64 address stands for. Any other is returned as it is. */
struct ip_address ip_address_canonical(struct ip_address address);

/*
 * Both take only the standard spellings. The second takes an address alone too, and no bits below the prefix.
 */
must_check bool ip_address_parse(const char *text, struct ip_address *out);
must_check bool ip_network_parse(const char *text, struct ip_network *out);

bool ip_network_contains(struct ip_network network, struct ip_address address);

/* The prefix length of the private, link-local, metadata or other special range that holds it, or 0. */
unsigned ip_address_restriction(struct ip_address address);

union inet_address endpoint_to_socket(struct endpoint endpoint);
struct endpoint endpoint_from_socket(const union inet_address *address);
socklen_t inet_address_size(const union inet_address *address);

/* These return `text`. An endpoint is spelled as a rule would have it. */
const char *ip_address_format(struct ip_address address, char text[ENDPOINT_TEXT_SIZE]);
const char *endpoint_format(struct endpoint endpoint, char text[ENDPOINT_TEXT_SIZE]);

/*
 * Puts a host name in lower case, without a final dot. False if it is not one, or could be taken for a
 * number.
 */
must_check bool host_name_normalize(const char *text, size_t length, char out[HOST_NAME_SIZE]);

/* Reads all of `text` as a decimal number without sign or leading zero. */
must_check bool decimal_parse(const char *text, size_t length, uint64_t most, uint64_t *out);
