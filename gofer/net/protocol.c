#include "gofer/net/protocol.h"

#include <netinet/tcp.h>

static const struct {
	int level, name;
} forwarded[] = {
	{SOL_SOCKET, SO_REUSEADDR},
	{SOL_SOCKET, SO_REUSEPORT},
	{SOL_SOCKET, SO_KEEPALIVE},
	{SOL_SOCKET, SO_BROADCAST},
	{SOL_IP, IP_TOS},
	{SOL_IP, IP_TTL},
	{SOL_IP, IP_FREEBIND},
	{SOL_IP, IP_MULTICAST_TTL},
	{SOL_IPV6, IPV6_V6ONLY},
	{SOL_IPV6, IPV6_TCLASS},
	{SOL_IPV6, IPV6_UNICAST_HOPS},
	{SOL_IPV6, IPV6_FREEBIND},
	{SOL_TCP, TCP_NODELAY},
	{SOL_TCP, TCP_KEEPIDLE},
	{SOL_TCP, TCP_KEEPINTVL},
	{SOL_TCP, TCP_KEEPCNT},
	{SOL_TCP, TCP_SYNCNT},
	{SOL_TCP, TCP_USER_TIMEOUT},
};

bool net_option_is_forwarded(int level, int name)
{
	for (size_t i = 0; i < ARRAY_SIZE(forwarded); i++)
		if (forwarded[i].level == level && forwarded[i].name == name)
			return true;
	return false;
}
