/*
 * The decisions of egress control: the policy, applied to what names have resolved to and to the bytes sent
 * so far. Each denial is told to the operator and to the audit log. Nothing here touches a socket.
 */
#pragma once

#include "gofer/net/policy/audit.h"
#include "gofer/net/policy/dns.h"
#include "gofer/net/policy/policy.h"

/* An address is remembered for its time to live, but no less than this, since clients keep theirs longer. */
enum { RESOLUTIONS_MAX = 4096, RESOLUTION_SECONDS_MIN = 300 };

struct resolution {
	struct ip_address address;
	int64_t expires; /* on CLOCK_BOOTTIME */
	char name[HOST_NAME_SIZE];
};

struct gate {
	const struct policy *policy;
	struct audit audit;
	struct rate_limit warnings;
	uint64_t bytes_sent;
	struct resolution *resolutions;
	size_t resolution_count;
};

struct gate gate_create(const struct policy *policy, int audit_log);

enum passage { PASSAGE_DENIED, PASSAGE_OPEN, PASSAGE_BY_NAME };

enum passage gate_judge_connection(struct gate *gate, struct endpoint to);
bool gate_judge_datagram(struct gate *gate, struct endpoint to);

/* For a connection that is PASSAGE_BY_NAME: whether it may present `name`. NULL, for no name, is denied. */
bool gate_judge_name(struct gate *gate, struct endpoint to, const char *name);

bool gate_judge_query(struct gate *gate, const struct dns_question *question);

/* Whether what is sent there is a query, to be judged as one and put to the configured resolver. */
bool gate_intercepts(const struct gate *gate, struct endpoint to);

/* Allows a name the addresses that it has resolved to. */
void gate_learn(struct gate *gate, const char *name, const struct dns_answer *answer, int64_t now);

/* How many of `wanted` bytes the cap allows. Fewer than `needed` is a denial, and gives 0. */
size_t gate_allowance(struct gate *gate, struct endpoint to, size_t wanted, size_t needed);

/*
 * Records a connection that was allowed. `kind` is "tcp", "udp", or "named" once it shows a name.
 */
void gate_note_connection(struct gate *gate, const char *kind, struct endpoint peer, const char *name);

/* Records a connection to a guest's listener. No rule applies to those. */
void gate_note_inbound(struct gate *gate, struct endpoint peer, struct endpoint local);
