#include "gofer/net/policy/address.h"

#include <arpa/inet.h>
#include <ctype.h>

#include "base/checked.h"

enum { V4_OFFSET = 12, V4_BITS = 32, LABEL_LENGTH_MAX = 63 };

/* clang-format off */
#define V4(a, b, c, d, prefix) {{{[10] = 0xff, 0xff, a, b, c, d}}, ADDRESS_BITS - V4_BITS + (prefix)}

static const struct ip_network all_of_v4 = V4(0, 0, 0, 0, 0);
static const struct ip_network v4_compatible = {{{0}}, 96};
static const struct ip_network nat64 = {{{0, 0x64, 0xff, 0x9b}}, 96};
static const struct ip_network unspecified_and_loopback = {{{0}}, 127};

static const struct ip_network restricted[] = {
	V4(0, 0, 0, 0, 8),           /* this host */
	V4(10, 0, 0, 0, 8),          /* private */
	V4(100, 64, 0, 0, 10),       /* carrier-grade NAT, and Alibaba's metadata */
	V4(127, 0, 0, 0, 8),         /* loopback */
	V4(168, 63, 129, 16, 32),    /* Azure's host agent */
	V4(169, 254, 0, 0, 16),      /* link-local, and most clouds' metadata */
	V4(172, 16, 0, 0, 12),       /* private */
	V4(192, 0, 0, 0, 24),        /* protocol assignments, and Oracle's metadata */
	V4(192, 168, 0, 0, 16),      /* private */
	V4(198, 18, 0, 0, 15),       /* benchmarking */
	V4(224, 0, 0, 0, 4),         /* multicast */
	V4(240, 0, 0, 0, 4),         /* reserved, and broadcast */
	{{{0x20, 0x01, 0, 0}}, 32},  /* Teredo, which tunnels to any IPv4 address */
	{{{0x20, 0x02}}, 16},        /* 6to4, likewise */
	{{{0xfc}}, 7},               /* unique local, and AWS's metadata */
	{{{0xfe, 0x80}}, 10},        /* link-local */
	{{{0xfe, 0xc0}}, 10},        /* site-local */
	{{{0xff}}, 8},               /* multicast */
};

/* It holds the loopback, and the prefixes with which a site translates to IPv4. */
static const struct ip_network reserved_v6 = {{{0}}, 8};
/* clang-format on */

struct ip_address ip_address_from_v4(const void *four_bytes)
{
	struct ip_address address = all_of_v4.first;
	memcpy(address.bytes + V4_OFFSET, four_bytes, sizeof(struct in_addr));
	return address;
}

bool ip_address_is_v4(struct ip_address address)
{
	return ip_network_contains(all_of_v4, address);
}

bool ip_address_equals(struct ip_address a, struct ip_address b)
{
	return memcmp(&a, &b, sizeof(a)) == 0;
}

static struct ip_address keep_prefix(struct ip_address address, unsigned prefix)
{
	for (unsigned i = 0; i < sizeof(address.bytes); i++)
		address.bytes[i] &= (uint8_t)(0xff00 >> MIN(prefix - MIN(prefix, i * 8), 8));
	return address;
}

bool ip_network_contains(struct ip_network network, struct ip_address address)
{
	return ip_address_equals(keep_prefix(address, network.prefix), network.first);
}

struct ip_address ip_address_canonical(struct ip_address address)
{
	bool embeds_v4 = ip_network_contains(nat64, address) ||
	                 (ip_network_contains(v4_compatible, address) &&
	                  !ip_network_contains(unspecified_and_loopback, address));
	return embeds_v4 ? ip_address_from_v4(address.bytes + V4_OFFSET) : address;
}

unsigned ip_address_restriction(struct ip_address address)
{
	address = ip_address_canonical(address);
	for (size_t i = 0; i < ARRAY_SIZE(restricted); i++)
		if (ip_network_contains(restricted[i], address))
			return restricted[i].prefix;
	return !ip_address_is_v4(address) && ip_network_contains(reserved_v6, address) ? reserved_v6.prefix
	                                                                               : 0;
}

bool ip_address_parse(const char *text, struct ip_address *out)
{
	struct in_addr v4;
	if (inet_pton(AF_INET, text, &v4) != 1)
		return inet_pton(AF_INET6, text, out->bytes) == 1;
	*out = ip_address_from_v4(&v4);
	return true;
}

bool decimal_parse(const char *text, size_t length, uint64_t most, uint64_t *out)
{
	uint64_t number = 0;
	for (size_t i = 0; i < length; i++)
		if (!isdigit((unsigned char)text[i]) || !checked_mul(number, 10, &number) ||
		    !checked_add(number, text[i] - '0', &number))
			return false;
	if (length == 0 || (length > 1 && text[0] == '0') || number > most)
		return false;
	*out = number;
	return true;
}

bool ip_network_parse(const char *text, struct ip_network *out)
{
	char address[INET6_ADDRSTRLEN] = {0};
	size_t length = strcspn(text, "/");
	if (length >= sizeof(address))
		return false;
	memcpy(address, text, length);
	uint64_t width = strchr(address, ':') ? ADDRESS_BITS : V4_BITS;
	uint64_t bits = width;
	struct ip_network network;
	if (!ip_address_parse(address, &network.first) ||
	    (text[length] && !decimal_parse(text + length + 1, strlen(text + length + 1), width, &bits)))
		return false;

	network.prefix = (unsigned)(ADDRESS_BITS - width + bits);
	if (!ip_network_contains(network, network.first))
		return false;
	if (network.prefix >= all_of_v4.prefix)
		network.first = ip_address_canonical(network.first);
	*out = network;
	return true;
}

union inet_address endpoint_to_socket(struct endpoint endpoint)
{
	union inet_address address = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(endpoint.port)}};
	if (ip_address_is_v4(endpoint.address)) {
		address.v4.sin_family = AF_INET;
		memcpy(&address.v4.sin_addr, endpoint.address.bytes + V4_OFFSET, sizeof(struct in_addr));
	} else {
		memcpy(&address.v6.sin6_addr, endpoint.address.bytes, sizeof(endpoint.address.bytes));
	}
	return address;
}

struct endpoint endpoint_from_socket(const union inet_address *address)
{
	struct endpoint endpoint = {.port = ntohs(address->v4.sin_port)};
	if (address->any.sa_family == AF_INET)
		endpoint.address = ip_address_from_v4(&address->v4.sin_addr);
	else
		memcpy(endpoint.address.bytes, &address->v6.sin6_addr, sizeof(endpoint.address.bytes));
	return endpoint;
}

socklen_t inet_address_size(const union inet_address *address)
{
	return address->any.sa_family == AF_INET ? sizeof(address->v4) : sizeof(address->v6);
}

const char *ip_address_format(struct ip_address address, char text[ENDPOINT_TEXT_SIZE])
{
	bool v4 = ip_address_is_v4(address);
	return inet_ntop(v4 ? AF_INET : AF_INET6, address.bytes + (v4 ? V4_OFFSET : 0), text,
	                 INET6_ADDRSTRLEN);
}

const char *endpoint_format(struct endpoint endpoint, char text[ENDPOINT_TEXT_SIZE])
{
	char address[ENDPOINT_TEXT_SIZE];
	snprintf(text, ENDPOINT_TEXT_SIZE, ip_address_is_v4(endpoint.address) ? "%.45s:%u" : "[%.45s]:%u",
	         ip_address_format(endpoint.address, address), endpoint.port);
	return text;
}

bool host_name_normalize(const char *text, size_t length, char out[HOST_NAME_SIZE])
{
	if (length > 0 && text[length - 1] == '.')
		length--;
	if (length >= HOST_NAME_SIZE)
		return false;
	size_t label = 0;
	for (size_t i = 0; i < length; i++) {
		out[i] = (char)tolower((unsigned char)text[i]);
		if (out[i] == '.' && i > label)
			label = i + 1;
		else if (!(isalnum((unsigned char)out[i]) || out[i] == '-' || out[i] == '_') ||
		         i - label >= LABEL_LENGTH_MAX)
			return false;
	}
	out[length] = '\0';
	/* To libc, "2130706433" and "127.0x1" are addresses. */
	const char *last = out + label;
	return strspn(last, "0123456789") < strlen(last) && strncmp(last, "0x", 2) != 0;
}
