/* Netlink sockets. Only NETLINK_ROUTE exists, and it only answers questions. */
#pragma once

#include "sentry/net/socket.h"

must_check int netlink_create(struct task *task, struct socket_kind kind, struct socket **out);
