#include "sentry/net/namespace.h"

#include "base/alloc.h"

struct net_namespace *net_namespace_create(void)
{
	return alloc_new(struct net_namespace);
}
