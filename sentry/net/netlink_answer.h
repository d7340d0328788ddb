/* The kernel's side of netlink. Each appends to `answer`, and returns 0 or the errno to report. */
#pragma once

#include "sentry/net/netlink_message.h"

struct task;

/* NETLINK_ROUTE: links, addresses and routes, which can be read but not changed. */
must_check int rtnetlink_answer(struct task *task, struct netlink_message *question, struct buf *answer);

/* NETLINK_SOCK_DIAG: lists TCP and UDP sockets. Tools fall back to /proc/net for the others. */
must_check int sock_diag_answer(struct task *task, struct netlink_message *question, struct buf *answer);
