/* Route netlink: the links, addresses and routes of a network that has only loopback. */
#pragma once

#include "sentry/net/netlink_message.h"

/* Appends the answer's messages, but for the closing NLMSG_DONE. Returns 0 or the errno to report. */
must_check int rtnetlink_answer(struct netlink_request *request);
