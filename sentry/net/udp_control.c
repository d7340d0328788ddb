#include "sentry/net/udp_control.h"

#include <time.h> /* linux/errqueue.h needs it first */

#include <linux/errqueue.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <netinet/udp.h>

#include "sentry/container.h"
#include "sentry/net/control.h"
#include "sentry/net/interface.h"
#include "sentry/net/outside.h"

/* -1, where it is allowed, leaves the field as it is. */
static int read_byte_field(struct buf *data, int least, uint8_t *field)
{
	if (data->size != sizeof(int32_t))
		return -EINVAL;
	int32_t value = (int32_t)buf_get_u32(data);
	if (value < least || value > UINT8_MAX)
		return -EINVAL;
	if (value >= 0)
		*field = (uint8_t)value;
	return 0;
}

/*
 * Only the Gofer knows the namespace's other interfaces and addresses. Those are taken unchecked, so they
 * must not become the source that a receiver is told.
 */
static int choose_source(const struct socket *socket, struct ip_header *header, uint32_t interface,
                         struct ip_address source)
{
	bool has_others = outside_exists(socket->container->net);
	if (interface > LOOPBACK_INDEX && !has_others)
		return -ENODEV;
	if (ip_is_any(source) || ip_equals(source, header->source.address))
		return 0;
	if (ip_is_v4(source) != ip_is_v4(header->destination.address))
		return -EINVAL;
	if (!ip_is_loopback(source))
		return has_others ? 0 : -EINVAL;
	header->source.address = source;
	return 0;
}

static int read_v4_item(const struct socket *socket, struct control_item *item, struct ip_header *header)
{
	struct abi_in_pktinfo info;
	switch (item->type) {
	case IP_TTL:
		return read_byte_field(&item->data, 1, &header->hop_limit);
	case IP_TOS:
		if (item->data.size != 1)
			return read_byte_field(&item->data, 0, &header->traffic_class);
		header->traffic_class = buf_get_u8(&item->data);
		return 0;
	case IP_PKTINFO:
		buf_get(&item->data, &info, sizeof(info));
		return item->data.error ? -EINVAL
		                        : choose_source(socket, header, (uint32_t)info.interface,
		                                        ip_from_v4(info.local));
	default:
		return -EINVAL;
	}
}

static int read_v6_item(const struct socket *socket, struct control_item *item, struct ip_header *header)
{
	struct ip_address source;
	uint32_t interface = 0;
	switch (item->type) {
	case IPV6_HOPLIMIT:
		return read_byte_field(&item->data, -1, &header->hop_limit);
	case IPV6_TCLASS:
		return read_byte_field(&item->data, -1, &header->traffic_class);
	case IPV6_PKTINFO:
		buf_get(&item->data, &source, sizeof(source));
		interface = buf_get_u32(&item->data);
		return item->data.error ? -EINVAL : choose_source(socket, header, interface, source);
	default:
		return -EINVAL;
	}
}

int udp_read_control(const struct socket *socket, struct message *message, struct ip_header *header)
{
	bool v4 = ip_is_v4(header->destination.address);
	header->hop_limit =
		(uint8_t)(v4 ? socket_option(socket, IP_TTL) : socket_option(socket, IPV6_UNICAST_HOPS));
	header->traffic_class =
		(uint8_t)(v4 ? socket_option(socket, IP_TOS) : socket_option(socket, IPV6_TCLASS));

	struct control_item item;
	int result = 0;
	while ((result = control_next(message, &item)) > 0) {
		if (item.level == SOL_IP && v4)
			result = read_v4_item(socket, &item, header);
		else if (item.level == SOL_IPV6 && (!v4 || item.type == IPV6_PKTINFO))
			result = read_v6_item(socket, &item, header);
		else if (item.level == SOL_UDP)
			result = -EINVAL;
		if (result < 0)
			break;
	}
	return result;
}

static void put_refusal(const struct socket *socket, struct message *message, const struct ip_header *header)
{
	struct abi_extended_error error = {
		ECONNREFUSED, SO_EE_ORIGIN_ICMP, ICMP_DEST_UNREACH, ICMP_PORT_UNREACH, 0, 0, 0};
	if (!ip_is_v4(header->destination.address)) {
		error.origin = SO_EE_ORIGIN_ICMP6;
		error.type = ICMP6_DST_UNREACH;
		error.code = ICMP6_DST_UNREACH_NOPORT;
	}
	struct socket_address offender = endpoint_to_address(
		socket->kind.family, (struct ip_endpoint){.address = header->destination.address});

	uint8_t storage[sizeof(error) + sizeof(offender.in6)];
	struct buf data = buf_over(storage, sizeof(storage));
	buf_put(&data, &error, sizeof(error));
	buf_put(&data, offender.bytes, offender.size);
	if (socket->kind.family == AF_INET)
		control_put(message, SOL_IP, IP_RECVERR, data.data, data.size);
	else
		control_put(message, SOL_IPV6, IPV6_RECVERR, data.data, data.size);
}

static void put_v4_fields(const struct socket *socket, struct message *message,
                          const struct ip_header *header)
{
	struct socket_address to = endpoint_to_address(AF_INET, header->destination);
	struct abi_in_pktinfo info = {LOOPBACK_INDEX, to.in.address, to.in.address};
	if (socket_option(socket, IP_PKTINFO))
		control_put(message, SOL_IP, IP_PKTINFO, &info, sizeof(info));
	if (socket_option(socket, IP_RECVTTL))
		control_put_int(message, SOL_IP, IP_TTL, header->hop_limit);
	if (socket_option(socket, IP_RECVTOS))
		control_put(message, SOL_IP, IP_TOS, &header->traffic_class, 1);
	if (socket_option(socket, IP_RECVORIGDSTADDR))
		control_put(message, SOL_IP, IP_ORIGDSTADDR, to.bytes, to.size);
}

static void put_v6_fields(const struct socket *socket, struct message *message,
                          const struct ip_header *header)
{
	struct socket_address to = endpoint_to_address(AF_INET6, header->destination);
	if (socket_option(socket, IPV6_RECVHOPLIMIT))
		control_put_int(message, SOL_IPV6, IPV6_HOPLIMIT, header->hop_limit);
	if (socket_option(socket, IPV6_RECVTCLASS))
		control_put_int(message, SOL_IPV6, IPV6_TCLASS, header->traffic_class);
	if (socket_option(socket, IPV6_RECVORIGDSTADDR))
		control_put(message, SOL_IPV6, IPV6_ORIGDSTADDR, to.bytes, to.size);
}

void udp_annotate(const struct socket *socket, struct message *message, const struct packet *packet)
{
	const struct ip_header *header = &packet->ip;
	if (message->flags & MSG_ERRQUEUE) {
		put_refusal(socket, message, header);
		return;
	}
	if (socket_option(socket, IPV6_RECVPKTINFO)) {
		struct abi_in6_pktinfo info = {.interface = LOOPBACK_INDEX};
		memcpy(info.address, &header->destination.address, sizeof(info.address));
		control_put(message, SOL_IPV6, IPV6_PKTINFO, &info, sizeof(info));
	}
	if (ip_is_v4(header->destination.address))
		put_v4_fields(socket, message, header);
	else
		put_v6_fields(socket, message, header);
}
