#include "gofer/net/policy/gate.h"

#include <time.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/incident.h"
#include "base/log.h"

enum { WARNINGS_BURST = 50, WARNINGS_PER_SECOND = 1, RULE_TEXT_SIZE = HOST_NAME_SIZE + 32 };

struct denial {
	const char *destination;
	const char *name; /* or NULL */
	const char *reason;
	const char *remedy; /* the flag that would allow it, or NULL */
};

struct gate gate_create(const struct policy *policy, int audit_log)
{
	return (struct gate){.policy = policy,
	                     .audit = audit_create(audit_log),
	                     .warnings = {.burst = WARNINGS_BURST, .per_second = WARNINGS_PER_SECOND}};
}

static void warn(struct gate *gate, const struct incident *denial)
{
	if (gate->warnings.dropped)
		log_warning("%lu denials were not shown", gate->warnings.dropped);
	gate->warnings.dropped = 0;
	char storage[LOG_MESSAGE_MAX];
	struct buf line = buf_over(storage, sizeof(storage));
	incident_describe(denial, &line);
	log_warning("%s", buf_text(&line));
}

static void record(struct gate *gate, struct denial denial)
{
	if (!audit_begin(&gate->audit, AUDIT_DENIAL))
		return;
	audit_put_text(&gate->audit, "to", denial.destination);
	audit_put_text(&gate->audit, "name", denial.name);
	audit_put_text(&gate->audit, "reason", denial.reason);
	audit_put_text(&gate->audit, "remedy", denial.remedy);
	audit_end(&gate->audit);
}

static void report(struct gate *gate, struct denial denial)
{
	record(gate, denial);
	if (!rate_limit_allows(&gate->warnings, host_clock(CLOCK_MONOTONIC)))
		return;
	char storage[LOG_MESSAGE_MAX];
	struct buf subject = buf_over(storage, sizeof(storage));
	buf_put_text(&subject, denial.destination ? denial.destination : denial.name);
	if (denial.destination && denial.name)
		buf_printf(&subject, " (%s)", denial.name);
	struct incident incident = {INCIDENT_DENIAL, buf_text(&subject), denial.reason, denial.remedy};
	if (incident_is_collected())
		incident_report(&incident);
	else
		warn(gate, &incident);
}

/* The remedy is a rule on the name if there is one and `by_name` is set, and otherwise on the address. */
static void deny(struct gate *gate, struct endpoint to, const char *name, bool by_name, const char *reason)
{
	char destination[ENDPOINT_TEXT_SIZE];
	char remedy[RULE_TEXT_SIZE];
	endpoint_format(to, destination);
	if (name && by_name)
		snprintf(remedy, sizeof(remedy), "--allow=%s:%u", name, to.port);
	else
		snprintf(remedy, sizeof(remedy), "--allow=%s", destination);
	report(gate, (struct denial){destination, name, reason, remedy});
}

static void deny_outright(struct gate *gate, struct endpoint to, const char *reason)
{
	char destination[ENDPOINT_TEXT_SIZE];
	report(gate, (struct denial){.destination = endpoint_format(to, destination), .reason = reason});
}

/*
 * A name that leads to the address now: `name` itself unless that is NULL, and allowed on `port` unless that
 * is 0.
 */
static const char *find_resolution(const struct gate *gate, struct ip_address address, const char *name,
                                   uint16_t port)
{
	int64_t now = host_clock(CLOCK_BOOTTIME);
	address = ip_address_canonical(address);
	for (size_t i = 0; i < gate->resolution_count; i++) {
		const struct resolution *known = &gate->resolutions[i];
		if (ip_address_equals(known->address, address) && known->expires > now &&
		    (!name || strcmp(known->name, name) == 0) &&
		    policy_allows_name(gate->policy, known->name, port))
			return known->name;
	}
	return NULL;
}

/* The entry for the pair, or a new one, or when the table is full the one that expires first. */
static struct resolution *place_for(struct gate *gate, struct ip_address address, const char *name)
{
	struct resolution *soonest = gate->resolutions;
	for (struct resolution *known = gate->resolutions; known < gate->resolutions + gate->resolution_count;
	     known++) {
		if (ip_address_equals(known->address, address) && strcmp(known->name, name) == 0)
			return known;
		if (known->expires < soonest->expires)
			soonest = known;
	}
	return gate->resolution_count < RESOLUTIONS_MAX ? &gate->resolutions[gate->resolution_count++]
	                                                : soonest;
}

void gate_learn(struct gate *gate, const char *name, const struct dns_answer *answer, int64_t now)
{
	if (!gate->resolutions)
		gate->resolutions = alloc_array(struct resolution, RESOLUTIONS_MAX);
	for (size_t i = 0; gate->resolutions && i < answer->count; i++) {
		struct ip_address address = ip_address_canonical(answer->addresses[i]);
		struct resolution *entry = place_for(gate, address, name);
		entry->address = address;
		entry->expires = now + MAX(answer->seconds_to_live, RESOLUTION_SECONDS_MIN) * NS_PER_SECOND;
		snprintf(entry->name, sizeof(entry->name), "%s", name);
	}
}

bool gate_intercepts(const struct gate *gate, struct endpoint to)
{
	return gate->policy->rule_count > 0 && to.port == DNS_PORT;
}

size_t gate_allowance(struct gate *gate, struct endpoint to, size_t wanted, size_t needed)
{
	uint64_t left = gate->policy->capped ? gate->policy->bytes_max - gate->bytes_sent : UINT64_MAX;
	if (left >= needed)
		return MIN(wanted, left);
	char destination[ENDPOINT_TEXT_SIZE];
	report(gate, (struct denial){.destination = endpoint_format(to, destination),
	                             .reason = "the cap on bytes sent is reached",
	                             .remedy = "a larger --max-egress"});
	return 0;
}

enum passage gate_judge_connection(struct gate *gate, struct endpoint to)
{
	if (gate_intercepts(gate, to)) {
		deny_outright(gate, to, "DNS is served over UDP only");
		return PASSAGE_DENIED;
	}
	if (!gate_allowance(gate, to, 1, 1))
		return PASSAGE_DENIED;
	if (policy_allows_endpoint(gate->policy, to))
		return PASSAGE_OPEN;

	bool restricted = ip_address_restriction(to.address);
	if (!restricted && to.port && find_resolution(gate, to.address, NULL, to.port))
		return PASSAGE_BY_NAME;
	deny(gate, to, find_resolution(gate, to.address, NULL, 0), !restricted,
	     restricted ? "it is a private or special address" : "no rule covers it");
	return PASSAGE_DENIED;
}

bool gate_judge_datagram(struct gate *gate, struct endpoint to)
{
	if (gate_intercepts(gate, to))
		return true;
	if (policy_allows_endpoint(gate->policy, to))
		return gate_allowance(gate, to, 1, 1);
	deny(gate, to, find_resolution(gate, to.address, NULL, 0), false, "UDP needs a rule on the address");
	return false;
}

bool gate_judge_name(struct gate *gate, struct endpoint to, const char *name)
{
	if (!name)
		deny(gate, to, NULL, false,
		     "it presented no name, as TLS SNI or the Host of a well-formed request");
	else if (!policy_allows_name(gate->policy, name, to.port))
		deny(gate, to, name, true, "no rule covers the name that it presented");
	else if (!find_resolution(gate, to.address, name, to.port))
		deny(gate, to, name, false, "that name did not resolve to this address");
	else
		return true;
	return false;
}

/* A resolver tries an allowed name with each search domain, and a client may ask for SRV before A. */
static bool is_routine(const struct gate *gate, const struct dns_question *question)
{
	char start[HOST_NAME_SIZE];
	memcpy(start, question->name, sizeof(start));
	for (char *dot; (dot = strrchr(start, '.'));) {
		*dot = '\0';
		if (policy_allows_name(gate->policy, start, 0))
			return true;
	}
	return !dns_asks_for_addresses(question);
}

bool gate_judge_query(struct gate *gate, const struct dns_question *question)
{
	bool allowed = policy_allows_name(gate->policy, question->name, 0);
	if (audit_begin(&gate->audit, AUDIT_DNS)) {
		audit_put_text(&gate->audit, "name", question->name);
		audit_put_number(&gate->audit, "type", question->type);
		audit_put_text(&gate->audit, "verdict", allowed ? "allowed" : "denied");
		audit_end(&gate->audit);
	}
	if (allowed)
		return true;
	char remedy[RULE_TEXT_SIZE];
	snprintf(remedy, sizeof(remedy), "--allow=%s", question->name);
	struct denial denial = {
		.name = question->name, .reason = "no rule covers the name", .remedy = remedy};
	(is_routine(gate, question) ? record : report)(gate, denial);
	return false;
}

void gate_note_connection(struct gate *gate, const char *kind, struct endpoint peer, const char *name)
{
	if (!audit_begin(&gate->audit, AUDIT_CONNECTION))
		return;
	char text[ENDPOINT_TEXT_SIZE];
	audit_put_text(&gate->audit, "kind", kind);
	audit_put_text(&gate->audit, "peer", endpoint_format(peer, text));
	audit_put_text(&gate->audit, "name", name);
	audit_end(&gate->audit);
}

void gate_note_inbound(struct gate *gate, struct endpoint peer, struct endpoint local)
{
	if (!audit_begin(&gate->audit, AUDIT_CONNECTION))
		return;
	char text[ENDPOINT_TEXT_SIZE];
	audit_put_text(&gate->audit, "kind", "inbound");
	audit_put_text(&gate->audit, "peer", endpoint_format(peer, text));
	audit_put_text(&gate->audit, "local", endpoint_format(local, text));
	audit_end(&gate->audit);
}
