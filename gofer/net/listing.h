/* Asking the host for the interfaces, addresses or routes of the network namespace. */
#pragma once

#include "base/buf.h"

/* Appends the messages of a netlink dump, as many as fit, without its NLMSG_DONE. */
must_check int net_list(int type, struct buf *out);
