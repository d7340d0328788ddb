#include "sentry/net/address.h"

#define V4_MARKER htonl(0xffff)

struct ip_address ip_from_v4(uint32_t network_order)
{
	return (struct ip_address){{0, 0, V4_MARKER, network_order}};
}

struct ip_address ip_any(bool v4)
{
	return v4 ? ip_from_v4(INADDR_ANY) : (struct ip_address){0};
}

struct ip_address ip_loopback(bool v4)
{
	return v4 ? ip_from_v4(htonl(INADDR_LOOPBACK)) : (struct ip_address){{0, 0, 0, htonl(1)}};
}

bool ip_equals(struct ip_address a, struct ip_address b)
{
	return memcmp(&a, &b, sizeof(a)) == 0;
}

bool ip_is_v4(struct ip_address address)
{
	return ip_equals(address, ip_from_v4(address.words[3]));
}

bool ip_is_any(struct ip_address address)
{
	return ip_equals(address, ip_any(ip_is_v4(address)));
}

bool ip_is_loopback(struct ip_address address)
{
	if (ip_is_v4(address))
		return ntohl(address.words[3]) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return ip_equals(address, ip_loopback(false));
}

bool ip_is_group(struct ip_address address)
{
	if (ip_is_v4(address))
		return IN_MULTICAST(ntohl(address.words[3])) || address.words[3] == INADDR_BROADCAST;
	return ntohl(address.words[0]) >> 24 == 0xff;
}

uint32_t ip_v4_mask(unsigned bits)
{
	return bits ? htonl(UINT32_MAX << (IP_V4_BITS - MIN(bits, IP_V4_BITS))) : 0;
}

bool ip_is_within(struct ip_address address, struct ip_address network, unsigned bits)
{
	if (ip_is_v4(address) != ip_is_v4(network))
		return false;
	for (size_t i = ip_is_v4(network) ? 3 : 0; i < ARRAY_SIZE(network.words); i++) {
		if ((address.words[i] ^ network.words[i]) & ip_v4_mask(bits))
			return false;
		bits -= MIN(bits, IP_V4_BITS);
	}
	return true;
}

bool endpoint_equals(struct ip_endpoint a, struct ip_endpoint b)
{
	return a.port == b.port && ip_equals(a.address, b.address);
}

int endpoint_from_address(int family, const struct socket_address *address, struct ip_endpoint *out)
{
	if (address->size <
	    (family == AF_INET ? sizeof(address->in) : offsetof(struct abi_sockaddr_in6, scope)))
		return -EINVAL;
	out->port = ntohs(address->in.port);
	if (family == AF_INET)
		out->address = ip_from_v4(address->in.address);
	else
		memcpy(&out->address, address->in6.address, sizeof(out->address));
	return 0;
}

struct socket_address endpoint_to_address(int family, struct ip_endpoint endpoint)
{
	struct socket_address address = {0};
	address.family = (uint16_t)family;
	address.in.port = htons(endpoint.port);
	if (family == AF_INET) {
		address.size = sizeof(address.in);
		address.in.address = endpoint.address.words[3];
	} else {
		address.size = sizeof(address.in6);
		memcpy(address.in6.address, &endpoint.address, sizeof(endpoint.address));
	}
	return address;
}
