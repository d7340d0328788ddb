/* A container's network: the sockets that have names or ports, and the one interface, which is loopback. */
#pragma once

#include "base/compiler.h"

struct net_namespace;

/* NULL without memory. */
must_check struct net_namespace *net_namespace_create(void);
