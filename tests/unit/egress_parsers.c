/* Property tests of the parsers of DNS, TLS hellos and HTTP requests. */
#include <strings.h>

#include "base/alloc.h"
#include "gofer/net/policy/dns.h"
#include "gofer/net/policy/inspector.h"
#include "gofer/net/policy/wire.h"
#include "tests/unit/unit.h"

enum { ROUNDS = 400, MESSAGE_MAX = 8192 };

static void random_name(struct prng *prng, char name[HOST_NAME_SIZE])
{
	static const char letters[] = "abcXYZ-_09";
	struct buf text = buf_over(name, HOST_NAME_SIZE);
	for (size_t labels = prng_below(prng, 4); labels; labels--) {
		for (size_t length = 1 + prng_below(prng, 63); length; length--)
			buf_put_u8(&text, (uint8_t)letters[prng_below(prng, sizeof(letters) - 1)]);
		buf_put_text(&text, ".");
	}
	buf_put_string(&text, "Org");
}

static bool is_normal(const char *name)
{
	char again[HOST_NAME_SIZE];
	return host_name_normalize(name, strlen(name), again) && strcmp(again, name) == 0;
}

/* A copy with a few bytes changed and perhaps its end cut off, in memory of exactly its size. */
static struct buf damage(struct prng *prng, const struct buf *message)
{
	size_t size = prng_below(prng, 4) ? message->size : 1 + prng_below(prng, message->size);
	struct buf copy = {
		.data = alloc_copy(message->data, size), .size = size, .capacity = size, .limit = size};
	for (size_t changes = 1 + prng_below(prng, 3); changes; changes--)
		copy.data[prng_below(prng, size)] = (uint8_t)prng_next(prng);
	return copy;
}

static struct dns_question random_question(struct prng *prng)
{
	struct dns_question question = {.id = (uint16_t)prng_next(prng),
	                                .type = prng_below(prng, 2) ? DNS_TYPE_A : DNS_TYPE_AAAA};
	random_name(prng, question.spelling);
	EXPECT(host_name_normalize(question.spelling, strlen(question.spelling), question.name));
	return question;
}

UNIT_LOOP_TEST(dns_messages_read_back_and_damage_is_contained, 4)
{
	struct prng prng = {(uint64_t)_i};
	for (int round = 0; round < ROUNDS; round++) {
		struct dns_question question = random_question(&prng);
		struct dns_answer answer = {.seconds_to_live = 60,
		                            .count = 1 + prng_below(&prng, DNS_ADDRESSES_MAX)};
		for (size_t i = 0; i < answer.count; i++)
			answer.addresses[i] = ip_address_from_v4(&(uint64_t){prng_next(&prng)});
		auto_buf struct buf query = buf_growing(DNS_MESSAGE_SIZE);
		auto_buf struct buf reply = buf_growing(DNS_MESSAGE_SIZE);
		dns_write_query(&query, &question, true);
		dns_write_reply(&reply, &question, &answer);

		struct dns_question asked;
		struct dns_answer heard;
		EXPECT(dns_read_query(query, &asked) && asked.id == question.id &&
		       strcmp(asked.spelling, question.name) == 0);
		EXPECT(!dns_read_query(reply, &asked) && !dns_read_reply(query, &question, &heard));
		EXPECT(dns_read_reply(reply, &question, &heard) && heard.count >= MIN(answer.count, 8));
		EXPECT(memcmp(heard.addresses, answer.addresses, heard.count * sizeof(*heard.addresses)) ==
		       0);

		auto_buf struct buf bad_query = damage(&prng, &query);
		auto_buf struct buf bad_reply = damage(&prng, &reply);
		EXPECT(!dns_read_query(bad_query, &asked) || is_normal(asked.name));
		EXPECT(!dns_read_reply(bad_reply, &question, &heard) || heard.count <= answer.count);
		question.id++;
		EXPECT(!dns_read_reply(reply, &question, &heard));
	}
}

#define BYTES(text) buf_reading(text, sizeof(text) - 1)
#define QUERY_HEADER "\0\1\1\0\0\1\0\0\0\0\0\0"
#define INTERNET_A "\0\1\0\1"

UNIT_TEST(dns_follows_aliases_and_ignores_other_names)
{
	struct dns_question question;
	ck_assert(!dns_read_query(BYTES(QUERY_HEADER "\300\14" INTERNET_A), &question));
	ck_assert(!dns_read_query(BYTES(QUERY_HEADER "\5a.org\0" INTERNET_A), &question));
	ck_assert(dns_read_query(BYTES(QUERY_HEADER "\1a\3org\0" INTERNET_A), &question));

	struct dns_answer answer;
	ck_assert(dns_read_reply(BYTES("\0\1\201\200\0\1\0\3\0\0\0\0\1a\3org\0" INTERNET_A
	                               "\300\14\0\5\0\1\0\0\0\11\0\4\1b\300\16"
	                               "\1c\300\16" INTERNET_A "\0\0\0\1\0\4\300\0\2\1"
	                               "\1B\300\16" INTERNET_A "\0\0\0\77\0\4\300\0\2\2"),
	                         &question, &answer));
	char text[ENDPOINT_TEXT_SIZE];
	ck_assert(answer.count == 1 && answer.seconds_to_live == 9);
	ck_assert_str_eq(ip_address_format(answer.addresses[0], text), "192.0.2.2");
}

static void put_extensions(struct prng *prng, struct buf *out, const char *name, int names)
{
	for (int others = 2; others || names;) {
		bool is_name = names && (!others || prng_below(prng, 2));
		unsigned size = (unsigned)(is_name ? strlen(name) : prng_below(prng, 1500));
		wire_put_u16(out, is_name ? 0 : 21);
		wire_put_u16(out, is_name ? size + 5 : size);
		if (is_name) {
			wire_put_u16(out, size + 3);
			buf_put_u8(out, 0);
			wire_put_u16(out, size);
			buf_put_text(out, name);
		} else {
			buf_put_space(out, size);
		}
		(*(is_name ? &names : &others))--;
	}
}

/* A hello that gives the name `names` times, cut into records at random. */
static struct buf make_hello(struct prng *prng, const char *name, int names)
{
	auto_buf struct buf extensions = buf_growing(MESSAGE_MAX);
	put_extensions(prng, &extensions, name, names);
	auto_buf struct buf hello = buf_growing(MESSAGE_MAX);
	buf_put_u32(&hello, htonl(1 << 24 | (uint32_t)(43 + extensions.size)));
	buf_put_space(&hello, 35);
	buf_put(&hello, "\0\2\23\1\1\0", 6);
	wire_put_u16(&hello, (unsigned)extensions.size);
	buf_put(&hello, extensions.data, extensions.size);

	struct buf records = buf_growing(INSPECTION_SIZE_MAX);
	while (buf_left(&hello)) {
		size_t size = 1 + prng_below(prng, buf_left(&hello));
		buf_put(&records, "\26\3\1", 3);
		wire_put_u16(&records, (unsigned)size);
		buf_put(&records, buf_get_view(&hello, size), size);
	}
	return records;
}

static int examine_start(const void *bytes, size_t size, struct inspection *seen)
{
	return inspector_examine(&(struct inspector){0}, bytes, size, seen);
}

UNIT_LOOP_TEST(a_hello_gives_its_one_name_however_it_is_cut, 4)
{
	struct prng prng = {(uint64_t)_i};
	for (int round = 0; round < ROUNDS; round++) {
		char name[HOST_NAME_SIZE];
		random_name(&prng, name);
		int names = round % 3;
		auto_buf struct buf hello = make_hello(&prng, name, names);
		struct inspection seen;
		EXPECT(examine_start(hello.data, prng_below(&prng, hello.size), &seen) == -EAGAIN);
		EXPECT(examine_start(hello.data, hello.size, &seen) == (names == 1 ? 0 : -EPROTO));
		EXPECT(names != 1 || strcasecmp(seen.name, name) == 0);

		auto_buf struct buf bad = damage(&prng, &hello);
		EXPECT(examine_start(bad.data, bad.size, &seen) || is_normal(seen.name));
	}
}

/* Its body looks like a request too, which must not be taken for one. */
static void put_request(struct prng *prng, struct buf *out, const char *name)
{
	static const char body[] = "GET / HTTP/1.1\r\nHost: decoy.org\r\n\r\n";
	buf_printf(out, "POST /x?y HTTP/1.1\r\nAccept: */*\r\nhOsT:\t%s%s \r\n", name,
	           prng_below(prng, 2) ? ":80" : "");
	size_t size = prng_below(prng, sizeof(body));
	if (prng_below(prng, 2)) {
		buf_printf(out, "Content-Length: %zu\r\n\r\n%.*s", size, (int)size, body);
		return;
	}
	buf_put_text(out, "Transfer-Encoding: chunked\r\n\r\n");
	for (; size; size /= 3)
		buf_printf(out, "%zx\r\n%.*s\r\n", size, (int)size, body);
	buf_put_text(out, "0\r\n\r\n");
}

/*
 * Shows the stream in random pieces, and appends each name that is presented. True if all of it was cleared.
 */
static bool follow(struct prng *prng, const struct buf *stream, struct buf *names)
{
	struct inspector inspector = {0};
	size_t at = 0;
	for (size_t arrived = 0; at < stream->size;) {
		arrived = MAX(arrived, at) + 1 + prng_below(prng, 40);
		struct inspection seen;
		int error = inspector_examine(&inspector, stream->data + at, MIN(arrived, stream->size) - at,
		                              &seen);
		if (error && (error != -EAGAIN || arrived >= stream->size))
			return false;
		if (error)
			continue;
		EXPECT(seen.cleared > 0 && (seen.name[0] ? is_normal(seen.name) : at > 0));
		buf_put_text(names, seen.name);
		at += MIN(seen.cleared, stream->size);
	}
	return at == stream->size;
}

UNIT_LOOP_TEST(every_request_shows_its_host_and_no_body_does, 4)
{
	struct prng prng = {(uint64_t)_i};
	for (int round = 0; round < ROUNDS; round++) {
		auto_buf struct buf stream = buf_growing(MESSAGE_MAX);
		auto_buf struct buf expected = buf_growing(MESSAGE_MAX);
		auto_buf struct buf names = buf_growing(MESSAGE_MAX);
		for (size_t requests = 1 + prng_below(&prng, 4); requests; requests--) {
			char name[HOST_NAME_SIZE];
			random_name(&prng, name);
			put_request(&prng, &stream, name);
			buf_put_text(&expected, name);
		}
		EXPECT(follow(&prng, &stream, &names) &&
		       strcasecmp(buf_text(&names), buf_text(&expected)) == 0);
		auto_buf struct buf bad = damage(&prng, &stream);
		follow(&prng, &bad, &names);
	}
}

UNIT_TEST(ambiguous_requests_are_refused)
{
#define GET "GET / HTTP/1.1\r\n"
#define HOST "Host: a.org\r\n"
	static const char *const requests[] = {
		GET "\r\n",
		GET HOST HOST "\r\n",
		GET "Host : a.org\r\n\r\n",
		GET "Host: a.org:80@b.org\r\n\r\n",
		GET HOST " folded: x\r\n\r\n",
		GET HOST "X: y\nHost: b.org\r\n\r\n",
		GET HOST "Content-Length: +1\r\n\r\n",
		GET HOST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
		GET HOST "Transfer-Encoding: gzip, chunked\r\n\r\n",
		"GET http://b.org/ HTTP/1.1\r\n" HOST "\r\n",
		"CONNECT / HTTP/1.1\r\n" HOST "\r\n",
		"PRI * HTTP/2.0\r\n",
		"SSH-2.0-client\r\n",
		"<?xml version='1.0'?>",
		"\1\2\3",
	};
	struct inspection seen;
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		ck_assert_msg(examine_start(requests[i], strlen(requests[i]), &seen) == -EPROTO,
		              "request %zu passes", i);
	static char endless[INSPECTION_SIZE_MAX];
	memset(endless, 'a', sizeof(endless));
	ck_assert_int_eq(examine_start(endless, sizeof(endless), &seen), -EPROTO);
}
