#include "sentry/net/netlink_message.h"

#include <linux/netlink.h>

#include "base/checked.h"

/* The last message or attribute may lack its padding. */
static void skip_padding(struct buf *in)
{
	size_t next = align_up(in->position, NLMSG_ALIGNTO);
	buf_seek(in, MIN(next, in->size));
}

bool netlink_next_message(struct buf *in, struct netlink_message *out)
{
	if (buf_left(in) < sizeof(out->header))
		return false;
	buf_get(in, &out->header, sizeof(out->header));
	size_t size = out->header.size - sizeof(out->header);
	if (out->header.size < sizeof(out->header) || size > buf_left(in))
		return false;
	out->payload = buf_reading(buf_get_view(in, size), size);
	skip_padding(in);
	return true;
}

bool netlink_is_dump(const struct netlink_message *question)
{
	return question->header.flags & NLM_F_DUMP;
}

size_t netlink_begin(struct buf *out, uint16_t type, const void *fixed, size_t size)
{
	size_t start = out->size;
	buf_put(out, &(struct abi_nlmsghdr){.type = type}, sizeof(struct abi_nlmsghdr));
	buf_put(out, fixed, size);
	return start;
}

void netlink_end(struct buf *out, size_t start)
{
	uint32_t size = (uint32_t)(out->size - start);
	if (!out->error)
		memcpy(out->data + start, &size, sizeof(size));
}

void netlink_put_message(struct buf *out, const struct netlink_message *message)
{
	buf_put(out, &message->header, sizeof(message->header));
	buf_put(out, message->payload.data, message->payload.size);
	buf_put_padding(out, NLMSG_ALIGNTO);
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
		skip_padding(&in);
	}
	return (struct buf){0};
}
