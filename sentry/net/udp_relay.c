#include "sentry/net/udp_relay.h"

#include "base/alloc.h"
#include "sentry/container.h"
#include "sentry/net/carrier.h"
#include "sentry/net/outside.h"
#include "sentry/system/budget.h"

/* More than a relay holds, so only a flood reaches it, whose next datagram is a new event. */
enum { RECEIVE_BATCH = 1024 };

struct udp_relay {
	struct list_link link;
	struct udp_relays *owner;
	struct host_watch watch;
	int fd;
	struct ip_endpoint peer;
};

static void note_room(struct udp_relays *relays)
{
	if (!relays->is_full)
		return;
	relays->is_full = false;
	socket_notify(relays->socket, POLL_WRITABLE);
}

static void close_relay(struct udp_relay *relay)
{
	note_room(relay->owner);
	list_remove(&relay->link);
	host_watch_stop(&relay->watch);
	host_close(&relay->fd);
	budget_count_sockets(-1);
	alloc_free(relay);
}

static void on_host_event(struct host_watch *watch, uint32_t events)
{
	struct udp_relay *relay = container_of(watch, struct udp_relay, watch);
	struct socket *socket = relay->owner->socket;
	if (events & POLLOUT)
		note_room(relay->owner);
	uint8_t *bytes = events & ~(uint32_t)POLLOUT ? outside_scratch(socket->container->net) : NULL;
	for (int i = 0; bytes && i < RECEIVE_BATCH; i++) {
		long size = outside_receive(relay->fd, bytes, UINT16_MAX, NULL);
		if (size <= 0) {
			if (size != -EAGAIN)
				close_relay(relay);
			return;
		}
		relay->owner->arrived(socket, relay->peer, bytes, (size_t)size);
	}
}

/* Each of these two puts the relay first in the list. */
static bool reuse_relay(struct udp_relays *relays, struct ip_endpoint to)
{
	list_for_each(relay, &relays->list, struct udp_relay, link) {
		if (endpoint_equals(relay->peer, to)) {
			list_remove(&relay->link);
			list_prepend(&relays->list, &relay->link);
			return true;
		}
	}
	return false;
}

static int open_relay(struct udp_relays *relays, struct ip_endpoint to)
{
	if (relays->list.count && !budget_has_descriptor(BUDGET_HOARD))
		close_relay(list_last(&relays->list, struct udp_relay, link));
	auto_close int fd = carrier_open_relay(relays->socket, to);
	if (fd < 0)
		return fd;
	auto_free struct udp_relay *relay = alloc_new(struct udp_relay);
	if (!relay)
		return -ENOBUFS;
	*relay = (struct udp_relay){.owner = relays, .watch.ready = on_host_event, .peer = to};
	if (host_watch_start(&relay->watch, fd, POLLIN | POLLOUT))
		return -ENOBUFS;
	relay->fd = take_fd(&fd);
	budget_count_sockets(1);
	if (relays->list.count == UDP_RELAYS_MAX)
		close_relay(list_last(&relays->list, struct udp_relay, link));
	list_prepend(&relays->list, &take(relay)->link);
	return 0;
}

int udp_relays_send(struct udp_relays *relays, struct ip_endpoint to, const void *bytes, size_t size)
{
	int error = reuse_relay(relays, to) ? 0 : open_relay(relays, to);
	/* The Gofer would take an empty packet for the end, if the relay were closed by then. */
	if (error || !size)
		return error;
	long sent = outside_send(list_first(&relays->list, struct udp_relay, link)->fd, bytes, size, NULL);
	relays->is_full |= sent == -EAGAIN;
	return (int)MIN(sent, 0);
}

void udp_relays_close(struct udp_relays *relays)
{
	relays->is_full = false;
	list_for_each(relay, &relays->list, struct udp_relay, link)
		close_relay(relay);
}
