/* The ioctls that describe interfaces, and what is always true of loopback. */
#pragma once

#include "platform/uaddr.h"
#include "sentry/abi/network.h"

struct task;

#define LOOPBACK_NAME "lo"

enum { LOOPBACK_INDEX = 1, LOOPBACK_MTU = 65536 };

/* -ENOTTY for a request that is not about interfaces. */
long interface_ioctl(struct task *task, unsigned request, struct uaddr argument);
