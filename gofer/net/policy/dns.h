/*
 * DNS messages. Neither a guest's query nor a resolver's reply is passed on: each is read into the few facts
 * here and written afresh, so that no other byte of it gets through.
 */
#pragma once

#include "base/buf.h"
#include "gofer/net/policy/address.h"

enum { DNS_TYPE_A = 1, DNS_TYPE_AAAA = 28, DNS_ADDRESSES_MAX = 32, DNS_MESSAGE_SIZE = 512 };

enum dns_code { DNS_NO_ERROR = 0, DNS_FORMAT_ERROR = 1, DNS_SERVER_FAILURE = 2, DNS_NO_SUCH_NAME = 3 };

struct dns_question {
	uint16_t id;
	uint16_t type;
	char spelling[HOST_NAME_SIZE]; /* as it was asked, since some clients check the case of the reply */
	char name[HOST_NAME_SIZE];
};

struct dns_answer {
	unsigned code;
	uint32_t seconds_to_live;
	size_t count;
	struct ip_address addresses[DNS_ADDRESSES_MAX];
};

static inline bool dns_asks_for_addresses(const struct dns_question *question)
{
	return question->type == DNS_TYPE_A || question->type == DNS_TYPE_AAAA;
}

/* False unless it is a standard query of one Internet host name. */
must_check bool dns_read_query(struct buf message, struct dns_question *out);

/* False unless it replies to that question. Takes only the addresses that its name, or its aliases, have. */
must_check bool dns_read_reply(struct buf message, const struct dns_question *question,
                               struct dns_answer *out);

/* Both fit DNS_MESSAGE_SIZE. The second leaves out the addresses that do not. */
void dns_write_query(struct buf *out, const struct dns_question *question, bool offers_room);
void dns_write_reply(struct buf *out, const struct dns_question *question, const struct dns_answer *answer);
