/* Writing and reading netlink's messages and their attributes. */
#pragma once

#include "base/buf.h"
#include "sentry/abi/network.h"

struct netlink_message {
	struct abi_nlmsghdr header;
	struct buf payload;
};

/* False at the end, or at a malformed header. */
bool netlink_next_message(struct buf *in, struct netlink_message *out);

bool netlink_is_dump(const struct netlink_message *question);

/* Starts a message, and returns what netlink_end needs. Its sender completes the header. */
size_t netlink_begin(struct buf *out, uint16_t type, const void *fixed, size_t size);
void netlink_end(struct buf *out, size_t start);

void netlink_put_message(struct buf *out, const struct netlink_message *message);
void netlink_put_attribute(struct buf *out, uint16_t type, const void *data, size_t size);
void netlink_put_u32(struct buf *out, uint16_t type, uint32_t value);
void netlink_put_string(struct buf *out, uint16_t type, const char *text);

/* The data of the attribute of this type among those that are left in `in`; empty if there is none. */
struct buf netlink_find_attribute(struct buf in, uint16_t type);
