/* The parsers of egress control, as pure functions: nothing here has a socket. */
#include "base/alloc.h"
#include "gofer/net/policy/gate.h"
#include "gofer/net/policy/inspector.h"
#include "oci/quantity.h"
#include "tests/fuzz/target.h"

static bool is_normal(const char *name)
{
	char again[HOST_NAME_SIZE];
	return host_name_normalize(name, strlen(name), again) && strcmp(again, name) == 0;
}

/* The rule that a denial suggests must parse, and must allow what was denied. */
static void check_remedy(struct endpoint to)
{
	char text[ENDPOINT_TEXT_SIZE];
	struct policy policy = {0};
	INVARIANT(!policy_add_rule(&policy, endpoint_format(to, text)) &&
	          policy_allows_endpoint(&policy, to));
	policy_free(&policy);
}

/* Lines. Each is tried as a rule, a size, a resolver, an address and a name. */
FUZZ_TARGET(fuzz_rules, .name = "rules")
{
	struct policy policy = {0};
	auto_free char *whole = fuzz_take_text(&(struct buf){input->data, input->size}, '\0');
	policy_read_resolv_conf(&policy, whole);
	while (buf_left(input)) {
		auto_free char *line = fuzz_take_text(input, '\n');
		struct endpoint to = {.port = 443};
		char name[HOST_NAME_SIZE];
		if (ip_address_parse(line, &to.address)) {
			policy_allows_endpoint(&policy, to);
			check_remedy(to);
		}
		if (host_name_normalize(line, strlen(line), name)) {
			INVARIANT(is_normal(name));
			INVARIANT(!policy_allows_name(&policy, name, to.port) ||
			          policy_allows_name(&policy, name, 0));
		}
		/* Any of them may refuse it. */
		ignore_result(policy_add_rule(&policy, line));
		ignore_result(size_parse(line, &(uint64_t){0}));
		ignore_result(policy_set_resolver(&policy, line));
	}
	policy_free(&policy);
}

static void check_reply(struct buf message, const struct dns_question *question)
{
	struct dns_answer answer;
	if (!dns_read_reply(message, question, &answer))
		return;
	uint8_t storage[DNS_MESSAGE_SIZE];
	struct buf rewritten = buf_over(storage, sizeof(storage));
	struct dns_answer again;
	dns_write_reply(&rewritten, question, &answer);
	INVARIANT(!rewritten.error && dns_read_reply(rewritten, question, &again) &&
	          again.count <= answer.count);
	INVARIANT(!memcmp(again.addresses, answer.addresses, again.count * sizeof(*again.addresses)));
}

/* One message, read as a query and as the reply to two questions. What is read must survive being rewritten.
 */
FUZZ_TARGET(fuzz_dns, .name = "dns")
{
	struct dns_question question;
	if (dns_read_query(*input, &question)) {
		uint8_t storage[DNS_MESSAGE_SIZE];
		struct buf rewritten = buf_over(storage, sizeof(storage));
		struct dns_question again;
		dns_write_query(&rewritten, &question, question.id & 1);
		INVARIANT(is_normal(question.name) && dns_read_query(rewritten, &again));
		INVARIANT(!strcmp(again.name, question.name) && again.type == question.type);
	}
	check_reply(*input, &(struct dns_question){1, DNS_TYPE_A, "a.org", "a.org"});
	check_reply(*input, &(struct dns_question){1, DNS_TYPE_AAAA, "A.org", "a.org"});
}

/* Shows the inspector `step` more bytes at a time, and lists the names that it finds, and how it ends. */
static void inspect(struct buf stream, size_t step, struct buf *findings)
{
	struct inspector inspector = {0};
	size_t cleared = 0;
	for (size_t arrived = MIN(step, stream.size); cleared < stream.size;) {
		struct inspection found;
		int error = cleared < arrived ? inspector_examine(&inspector, stream.data + cleared,
		                                                  arrived - cleared, &found)
		                              : -EAGAIN;
		if (error == -EAGAIN && arrived < stream.size) {
			arrived = MIN(arrived + step, stream.size);
			continue;
		}
		if (error)
			return;
		INVARIANT(found.cleared > 0 && (found.name[0] ? is_normal(found.name) : cleared > 0));
		buf_printf(findings, "%zu %s\n", cleared, found.name);
		cleared += MIN(found.cleared, stream.size - cleared);
	}
}

/* A client's bytes, TLS or HTTP. What is let through must not depend on how they are cut into packets. */
FUZZ_TARGET(fuzz_heads, .name = "heads")
{
	auto_buf struct buf at_once = buf_growing(SIZE_MAX / 2);
	auto_buf struct buf in_parts = buf_growing(SIZE_MAX / 2);
	inspect(*input, input->size, &at_once);
	inspect(*input, 1 + input->size / 16, &in_parts);
	INVARIANT(!strcmp(buf_text(&at_once), buf_text(&in_parts)));
}
