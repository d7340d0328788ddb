/*
 * A guest's DNS queries under a policy. Whichever server it asks, only the configured resolver hears of them.
 */
#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/net/policy/relay.h"

/* Beyond this the oldest is given up, so that none needs a timer. Its client asks again. */
enum { LOOKUPS_MAX = 256 };

/* Each has a socket and an id of its own, which a forger of replies would have to guess. */
struct lookup {
	struct egress_watch watch;
	struct list_link link;
	const struct relay *relay;
	struct dns_question asked;
	uint16_t own_id;
	bool is_plain; /* the resolver has refused EDNS */
};

static void reply(const struct lookup *lookup, const struct dns_answer *answer)
{
	uint8_t storage[DNS_MESSAGE_SIZE];
	struct buf packet = buf_over(storage, sizeof(storage));
	dns_write_reply(&packet, &lookup->asked, answer);
	relay_send(lookup->relay->inner.fd, packet.data, packet.size);
}

static void lookup_free(struct egress *egress, struct lookup *lookup)
{
	egress_watch_close(egress, &lookup->watch);
	list_remove(&lookup->link);
	alloc_free(lookup);
}

static struct dns_question own_question(const struct lookup *lookup)
{
	struct dns_question question = lookup->asked;
	question.id = lookup->own_id;
	return question;
}

static int send_query(struct gate *gate, const struct lookup *lookup)
{
	uint8_t storage[DNS_MESSAGE_SIZE];
	struct buf query = buf_over(storage, sizeof(storage));
	struct dns_question question = own_question(lookup);
	dns_write_query(&query, &question, !lookup->is_plain);
	if (!gate_allowance(gate, gate->policy->resolver, query.size, query.size))
		return -EACCES;
	long sent = relay_send(lookup->watch.fd, query.data, query.size);
	if (sent < 0)
		return (int)sent;
	gate->bytes_sent += query.size;
	return 0;
}

static void resolver_replied(struct egress *egress, struct egress_watch *watch, uint32_t events)
{
	struct lookup *lookup = container_of(watch, struct lookup, watch);
	long size = relay_receive(egress, watch->fd, RELAY_BUFFER_SIZE, 0);
	if (size == -EAGAIN)
		return;
	struct dns_question question = own_question(lookup);
	struct dns_answer answer = {.code = DNS_SERVER_FAILURE};
	if (size >= 0 && !dns_read_reply(buf_reading(egress->buffer, (size_t)size), &question, &answer)) {
		egress_watch_repeat(egress, watch);
		return;
	}
	if (answer.code == DNS_FORMAT_ERROR && !lookup->is_plain) {
		lookup->is_plain = true;
		if (!send_query(&egress->gate, lookup))
			return;
	}
	gate_learn(&egress->gate, question.name, &answer, host_clock(CLOCK_BOOTTIME));
	reply(lookup, &answer);
	lookup_free(egress, lookup);
}

static bool forward(struct egress *egress, const struct lookup *settings)
{
	if (egress->lookups.count == LOOKUPS_MAX)
		lookup_free(egress, list_first(&egress->lookups, struct lookup, link));
	auto_free struct lookup *lookup = alloc_copy(settings, sizeof(*settings));
	if (!lookup)
		return false;
	host_random(&lookup->own_id, sizeof(lookup->own_id));
	struct endpoint resolver = egress->gate.policy->resolver;
	auto_close int fd = resolver.port ? relay_dial(SOCK_DGRAM, resolver, NULL) : -1;
	lookup->watch = (struct egress_watch){fd, EPOLLIN, resolver_replied};
	if (fd < 0 || send_query(&egress->gate, lookup) || egress_watch_start(egress, &lookup->watch))
		return false;
	take_fd(&fd);
	list_append(&egress->lookups, &take(lookup)->link);
	return true;
}

void lookup_start(struct egress *egress, const struct relay *relay, struct buf query)
{
	struct lookup lookup = {.relay = relay};
	if (!dns_read_query(query, &lookup.asked))
		return;
	if (!gate_judge_query(&egress->gate, &lookup.asked))
		reply(&lookup, &(struct dns_answer){.code = DNS_NO_SUCH_NAME});
	else if (!dns_asks_for_addresses(&lookup.asked))
		reply(&lookup, &(struct dns_answer){.code = DNS_NO_ERROR});
	else if (!forward(egress, &lookup))
		reply(&lookup, &(struct dns_answer){.code = DNS_SERVER_FAILURE});
}

void lookups_forget(struct egress *egress, const struct relay *relay)
{
	list_for_each(lookup, &egress->lookups, struct lookup, link)
		if (lookup->relay == relay)
			lookup_free(egress, lookup);
}
