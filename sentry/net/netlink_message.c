#include "sentry/net/netlink_message.h"

#include <linux/netlink.h>

#include "base/checked.h"

bool netlink_is_dump(const struct netlink_request *request)
{
	return request->header.flags & NLM_F_DUMP;
}

size_t netlink_begin(struct netlink_request *request, uint16_t type, const void *fixed, size_t size)
{
	size_t start = request->answer.size;
	struct abi_nlmsghdr header = {
		.type = type, .sequence = request->header.sequence, .port = request->port};
	if (type == NLMSG_ERROR)
		header.flags = NLM_F_CAPPED;
	else if (netlink_is_dump(request))
		header.flags = NLM_F_MULTI;
	buf_put(&request->answer, &header, sizeof(header));
	buf_put(&request->answer, fixed, size);
	return start;
}

void netlink_end(struct netlink_request *request, size_t start)
{
	uint32_t size = (uint32_t)(request->answer.size - start);
	if (!request->answer.error)
		memcpy(request->answer.data + start, &size, sizeof(size));
}

void netlink_put_attribute(struct buf *out, uint16_t type, const void *data, size_t size)
{
	struct abi_nlattr header = {(uint16_t)(sizeof(header) + size), type};
	buf_put(out, &header, sizeof(header));
	buf_put(out, data, size);
	buf_put_padding(out, NLMSG_ALIGNTO);
}

void netlink_put_u32(struct buf *out, uint16_t type, uint32_t value)
{
	netlink_put_attribute(out, type, &value, sizeof(value));
}

void netlink_put_string(struct buf *out, uint16_t type, const char *text)
{
	netlink_put_attribute(out, type, text, strlen(text) + 1);
}

void netlink_skip_padding(struct buf *in)
{
	size_t next = align_up(in->position, NLMSG_ALIGNTO);
	buf_seek(in, MIN(next, in->size));
}

struct buf netlink_find_attribute(struct buf in, uint16_t type)
{
	struct abi_nlattr header;
	while (buf_left(&in) >= sizeof(header)) {
		buf_get(&in, &header, sizeof(header));
		size_t size = header.size - sizeof(header);
		const void *data = header.size >= sizeof(header) ? buf_get_view(&in, size) : NULL;
		if (!data)
			break;
		if ((header.type & NLA_TYPE_MASK) == type)
			return buf_reading(data, size);
		netlink_skip_padding(&in);
	}
	return (struct buf){0};
}
