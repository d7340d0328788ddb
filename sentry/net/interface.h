/* The loopback interface, which is the only one and is always up, and the ioctls that describe it. */
#pragma once

#include "platform/uaddr.h"
#include "sentry/abi/network.h"

struct task;

#define LOOPBACK_NAME "lo"

enum { LOOPBACK_INDEX = 1, LOOPBACK_MTU = 65536, LOOPBACK_QUEUE_LENGTH = 1000, LOOPBACK_V4_PREFIX_BITS = 8 };

/* -ENOTTY for a request that is not about interfaces. */
long interface_ioctl(struct task *task, unsigned request, struct uaddr argument);
