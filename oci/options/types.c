#include "oci/options/types.h"

#include <stdarg.h>

#include "base/alloc.h"
#include "base/utf8.h"
#include "gofer/net/policy/policy.h"
#include "oci/quantity.h"
#include "oci/report.h"

#define LOOSER "it would loosen what the operator set"
#define SPACE " \t\r\n"

enum { FAULT_SIZE = 512 };

const char *option_fault(const char *format, ...)
{
	static char fault[FAULT_SIZE];
	va_list args;
	va_start(args, format);
	vsnprintf(fault, sizeof(fault), format, args);
	va_end(args);
	return fault;
}

static const char *find_word(const char *form, const char *word, unsigned *place)
{
	return choice_parse(form, word, place) ? NULL : option_fault("it is not one of %s", form);
}

static const char *set_switch(struct option_slot slot, const char *text)
{
	unsigned place;
	const char *fault = find_word(slot.form, text, &place);
	if (!fault)
		*(bool *)slot.member = place;
	return fault;
}

static const char *tighten_switch(struct option_slot slot, const char *text)
{
	bool *on = slot.member;
	bool was_on = *on;
	return set_switch(slot, text) ?: was_on && !*on ? LOOSER : NULL;
}

static const char *set_level(struct option_slot slot, const char *text)
{
	return find_word(slot.form, text, slot.member);
}

static const char *tighten_level(struct option_slot slot, const char *text)
{
	unsigned *level = slot.member;
	unsigned before = *level;
	return set_level(slot, text) ?: *level < before ? LOOSER : NULL;
}

static const char *set_limit(struct option_slot slot, const char *text)
{
	return size_parse(text, slot.member);
}

static const char *tighten_limit(struct option_slot slot, const char *text)
{
	uint64_t *limit = slot.member;
	uint64_t before = *limit;
	return set_limit(slot, text) ?: *limit > before ? LOOSER : NULL;
}

static const char *set_host_path(struct option_slot slot, const char *text)
{
	*(const char **)slot.member = text;
	return *text ? NULL : "it is empty";
}

/*
 * Adds as much of each rule as `bounds` allows. The text may be a whole file: its rules are separated by
 * commas or white space, and a word that starts with "#" opens a comment.
 */
static const char *add_listed_rules(struct policy *policy, const char *text, const struct policy *bounds)
{
	size_t before = policy->rule_count;
	auto_free char *copy = need(alloc_string(utf8_skip_mark(text)));
	for (char *mark = copy; (mark = strchr(mark, '#')); mark++)
		if (mark == copy || strchr(SPACE, mark[-1]))
			memset(mark, ' ', strcspn(mark, "\n"));
	char *rest = copy;
	for (const char *rule; (rule = strtok_r(rest, "," SPACE, &rest));) {
		const char *fault = policy_add_rule_within(policy, rule, bounds);
		if (fault)
			return strcmp(rule, text) ? option_fault("%s: %s", rule, fault) : fault;
	}
	return policy->rule_count > before ? NULL : "it has no rule";
}

static const char *add_rules(struct option_slot slot, const char *text)
{
	return add_listed_rules(slot.member, text, &(struct policy){0});
}

static const char *intersect_rules(struct option_slot slot, const char *text)
{
	struct policy *policy = slot.member;
	struct policy tighter = {.resolver = policy->resolver};
	const char *fault = add_listed_rules(&tighter, text, policy);
	policy_free(fault ? &tighter : policy);
	if (!fault)
		*policy = tighter;
	return fault;
}

static const char *set_resolver(struct option_slot slot, const char *text)
{
	return policy_set_resolver(slot.member, text);
}

const struct option_type option_switch = {WRITTEN_AS_SCALAR, set_switch, tighten_switch};
const struct option_type option_operators_switch = {WRITTEN_AS_SCALAR, set_switch, NULL};
const struct option_type option_level = {WRITTEN_AS_SCALAR, set_level, tighten_level};
const struct option_type option_limit = {WRITTEN_AS_SCALAR, set_limit, tighten_limit};
const struct option_type option_host_path = {WRITTEN_AS_PATH, set_host_path, NULL};
const struct option_type option_rules = {WRITTEN_AS_LIST, add_rules, intersect_rules};
const struct option_type option_resolver = {WRITTEN_AS_SCALAR, set_resolver, NULL};
