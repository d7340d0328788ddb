/* The content of /sys/class/net. */
#pragma once

#include "sentry/fs/synthetic/synthetic.h"

extern const struct family network_interfaces;
