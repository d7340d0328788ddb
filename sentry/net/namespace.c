#include "sentry/net/namespace.h"

#include "base/alloc.h"

struct net_namespace *net_namespace_create(void)
{
	struct net_namespace *net = alloc_new(struct net_namespace);
	if (net)
		net->outside.channel = -1;
	return net;
}
