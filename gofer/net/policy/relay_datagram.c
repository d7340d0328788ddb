/*
 * Relaying UDP, to and from one address. As on any network, a datagram that does not fit is dropped. So is an
 * empty one, which the Sentry would take for the end of its relay.
 */
#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "gofer/net/policy/relay.h"

static void send_datagram(struct egress *egress, const struct relay *relay, struct buf datagram)
{
	struct gate *gate = &egress->gate;
	if (gate_intercepts(gate, relay->peer)) {
		lookup_start(egress, relay, datagram);
		return;
	}
	if (!gate_allowance(gate, relay->peer, datagram.size, datagram.size))
		return;
	struct dns_question question;
	if (relay->peer.port == DNS_PORT && dns_read_query(datagram, &question))
		gate_judge_query(gate, &question); /* there are no rules, so this only records it */
	if (relay_send(relay->outer.fd, datagram.data, datagram.size) >= 0)
		gate->bytes_sent += datagram.size;
}

static void inner_ready(struct egress *egress, struct egress_watch *watch, uint32_t events)
{
	struct relay *relay = container_of(watch, struct relay, inner);
	for (int turn = 0; turn < RELAY_TURN; turn++) {
		long size = relay_receive(egress, watch->fd, RELAY_BUFFER_SIZE, 0);
		if (size == -EAGAIN)
			return;
		/*
		 * An empty packet and the end of the stream read alike, but only the end comes with a
		 * hang-up.
		 */
		if (size == 0 && (events & EPOLLRDHUP)) {
			lookups_forget(egress, relay);
			relay_stop(egress, relay);
			alloc_free(relay);
			return;
		}
		if (size > 0)
			send_datagram(egress, relay, buf_reading(egress->buffer, (size_t)size));
	}
	egress_watch_repeat(egress, watch);
}

static void outer_ready(struct egress *egress, struct egress_watch *watch, uint32_t events)
{
	const struct relay *relay = container_of(watch, struct relay, outer);
	for (int turn = 0; turn < RELAY_TURN; turn++) {
		long size = relay_receive(egress, watch->fd, RELAY_BUFFER_SIZE, 0);
		if (size == -EAGAIN)
			return;
		if (size > 0)
			relay_send(relay->inner.fd, egress->buffer, (size_t)size);
	}
	egress_watch_repeat(egress, watch);
}

int relay_datagrams_open(struct egress *egress, struct endpoint to, const struct ip_address *from)
{
	if (!gate_judge_datagram(&egress->gate, to))
		return -EACCES;
	auto_free struct relay *relay = alloc_new(struct relay);
	if (!relay)
		return -ENOBUFS;
	*relay = (struct relay){
		.inner.ready = inner_ready, .outer = {.fd = -1, .ready = outer_ready}, .peer = to};
	if (!gate_intercepts(&egress->gate, to)) {
		gate_note_connection(&egress->gate, "udp", to, NULL);
		relay->outer.fd = relay_dial(SOCK_DGRAM, to, from);
		if (relay->outer.fd < 0)
			return relay->outer.fd;
	}
	int sentry_end = relay_start(egress, relay, SOCK_SEQPACKET);
	if (sentry_end >= 0)
		relay = NULL; /* it is the thread's now */
	return sentry_end;
}
