#include "gofer/net/policy/dns.h"

#include <strings.h>

#include "gofer/net/policy/wire.h"

enum { TYPE_ALIAS = 5, TYPE_OPTIONS = 41, CLASS_INTERNET = 1 };
enum {
	FLAG_REPLY = 0x8000,
	OPCODE_MASK = 0x7800,
	FLAG_TRUNCATED = 0x200,
	FLAG_RECURSE = 0x100,
	FLAG_CAN_RECURSE = 0x80,
	CODE_MASK = 0xf
};
enum {
	HEADER_SIZE = 12,
	RECORD_HEADER_SIZE = 12,
	POINTER_TAG = 0xc0,
	POINTERS_MAX = 32,
	REPLY_SIZE_OFFERED = 4096
};

struct header {
	uint16_t id, flags, questions, answers;
};

static struct header read_header(struct buf *in)
{
	struct header header;
	header.id = wire_get_u16(in);
	header.flags = wire_get_u16(in);
	header.questions = wire_get_u16(in);
	header.answers = wire_get_u16(in);
	wire_skip(in, 2 * sizeof(uint16_t));
	return header;
}

static void write_header(struct buf *out, struct header header, unsigned additional)
{
	const unsigned words[] = {header.id, header.flags, header.questions, header.answers, 0, additional};
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		wire_put_u16(out, words[i]);
}

/* Reads a name that may be compressed, as text. A failure is left in `in`. */
static void read_name(struct buf *in, char name[HOST_NAME_SIZE])
{
	struct buf text = buf_over(name, HOST_NAME_SIZE);
	struct buf elsewhere;
	struct buf *at = in;
	unsigned pointers = 0;
	for (uint8_t length; (length = buf_get_u8(at));) {
		if (length >= POINTER_TAG) {
			size_t target = (size_t)(length - POINTER_TAG) << 8 | buf_get_u8(at);
			elsewhere = *at;
			at = &elsewhere;
			buf_seek(at, target);
			if (++pointers > POINTERS_MAX)
				buf_fail(at, -EBADMSG);
			continue;
		}
		const char *label = buf_get_view(at, length);
		/* As text, a label that holds either could pass for another name. */
		if (!label || memchr(label, '.', length) || memchr(label, '\0', length)) {
			buf_fail(at, -EBADMSG);
			break;
		}
		buf_put_text(&text, text.size ? "." : "");
		buf_put(&text, label, length);
	}
	buf_put_u8(&text, 0);
	if (text.error || at->error) {
		buf_fail(in, -EBADMSG);
		name[0] = '\0';
	}
}

static bool read_question(struct buf *in, const struct header *header, struct dns_question *out)
{
	out->id = header->id;
	read_name(in, out->spelling);
	out->type = wire_get_u16(in);
	return wire_get_u16(in) == CLASS_INTERNET && header->questions == 1 &&
	       !(header->flags & OPCODE_MASK) &&
	       host_name_normalize(out->spelling, strlen(out->spelling), out->name);
}

static void write_question(struct buf *out, const char *name, uint16_t type)
{
	while (*name) {
		size_t length = strcspn(name, ".");
		buf_put_u8(out, (uint8_t)length);
		buf_put(out, name, length);
		name += length + (name[length] == '.');
	}
	buf_put_u8(out, 0);
	wire_put_u16(out, type);
	wire_put_u16(out, CLASS_INTERNET);
}

bool dns_read_query(struct buf message, struct dns_question *out)
{
	struct header header = read_header(&message);
	return !(header.flags & FLAG_REPLY) && read_question(&message, &header, out);
}

static size_t address_size(uint16_t type)
{
	return type == DNS_TYPE_A ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

/* `wanted` is the name whose records count. An alias for it moves it on. */
static void read_record(struct buf *in, uint16_t wanted_type, char wanted[HOST_NAME_SIZE],
                        struct dns_answer *answer)
{
	char owner[HOST_NAME_SIZE];
	read_name(in, owner);
	uint16_t type = wire_get_u16(in);
	uint16_t class = wire_get_u16(in);
	uint32_t seconds = ntohl(buf_get_u32(in));
	size_t size = wire_get_u16(in);
	struct buf content = *in;
	wire_skip(in, size);
	if (in->error || class != CLASS_INTERNET || strcasecmp(owner, wanted) != 0)
		return;

	answer->seconds_to_live = MIN(answer->seconds_to_live, seconds);
	if (type == TYPE_ALIAS) {
		read_name(&content, wanted);
		if (content.error)
			buf_fail(in, content.error);
	} else if (type == wanted_type && size == address_size(type) && answer->count < DNS_ADDRESSES_MAX) {
		struct ip_address address = {0};
		buf_get(&content, address.bytes, size);
		answer->addresses[answer->count++] =
			type == DNS_TYPE_A ? ip_address_from_v4(address.bytes) : address;
	}
}

bool dns_read_reply(struct buf message, const struct dns_question *question, struct dns_answer *out)
{
	struct header header = read_header(&message);
	struct dns_question echoed;
	if (!(header.flags & FLAG_REPLY) || !read_question(&message, &header, &echoed) ||
	    echoed.id != question->id || echoed.type != question->type ||
	    strcmp(echoed.name, question->name) != 0)
		return false;

	*out = (struct dns_answer){.code = header.flags & CODE_MASK, .seconds_to_live = INT32_MAX};
	for (unsigned i = 0; i < header.answers && out->code == DNS_NO_ERROR && !message.error; i++)
		read_record(&message, question->type, echoed.name, out);
	if (!(header.flags & FLAG_TRUNCATED))
		return !message.error;
	/* The records that are whole will do. Without any, the name may have addresses all the same. */
	if (out->code == DNS_NO_ERROR && !out->count)
		out->code = DNS_SERVER_FAILURE;
	return true;
}

void dns_write_query(struct buf *out, const struct dns_question *question, bool offers_room)
{
	write_header(out, (struct header){question->id, FLAG_RECURSE, 1, 0}, offers_room);
	write_question(out, question->name, question->type);
	if (!offers_room)
		return;
	/* An EDNS record with no options, so that the reply need not be cut short. */
	buf_put_u8(out, 0);
	wire_put_u16(out, TYPE_OPTIONS);
	wire_put_u16(out, REPLY_SIZE_OFFERED);
	buf_put_u32(out, 0);
	wire_put_u16(out, 0);
}

void dns_write_reply(struct buf *out, const struct dns_question *question, const struct dns_answer *answer)
{
	size_t size = address_size(question->type);
	size_t question_size = strlen(question->spelling) + 2 + 2 * sizeof(uint16_t);
	size_t count = MIN(answer->count,
	                   (DNS_MESSAGE_SIZE - HEADER_SIZE - question_size) / (RECORD_HEADER_SIZE + size));
	uint16_t flags = (uint16_t)(FLAG_REPLY | FLAG_RECURSE | FLAG_CAN_RECURSE | answer->code);
	write_header(out, (struct header){question->id, flags, 1, (uint16_t)count}, 0);
	write_question(out, question->spelling, question->type);
	for (size_t i = 0; i < count; i++) {
		wire_put_u16(out, POINTER_TAG << 8 | HEADER_SIZE);
		wire_put_u16(out, question->type);
		wire_put_u16(out, CLASS_INTERNET);
		buf_put_u32(out, htonl(answer->seconds_to_live));
		wire_put_u16(out, (unsigned)size);
		buf_put(out, answer->addresses[i].bytes + sizeof(struct ip_address) - size, size);
	}
}
