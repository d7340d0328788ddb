/* Writing and reading netlink's messages and their attributes. */
#pragma once

#include "base/buf.h"
#include "sentry/abi/network.h"

/* One question, and the buffer for its answer. */
struct netlink_request {
	struct task *task;
	struct abi_nlmsghdr header;
	struct buf payload;
	uint32_t port; /* of the socket that asks */
	struct buf answer;
};

bool netlink_is_dump(const struct netlink_request *request);

/* Starts a message in the answer, with its fixed part. Returns what netlink_end needs. */
size_t netlink_begin(struct netlink_request *request, uint16_t type, const void *fixed, size_t size);
void netlink_end(struct netlink_request *request, size_t start);

void netlink_put_attribute(struct buf *out, uint16_t type, const void *data, size_t size);
void netlink_put_u32(struct buf *out, uint16_t type, uint32_t value);
void netlink_put_string(struct buf *out, uint16_t type, const char *text);

/* Moves on to the next message or attribute. The last one may lack its padding. */
void netlink_skip_padding(struct buf *in);

/* The data of the attribute of this type among those that are left in `in`; empty if there is none. */
struct buf netlink_find_attribute(struct buf in, uint16_t type);
