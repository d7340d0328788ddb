/* What the relays of egress control share: one thread, one lock and one buffer. For this folder only. */
#pragma once

#include <pthread.h>

#include "base/list.h"
#include "base/tree.h"
#include "gofer/net/policy/egress.h"
#include "gofer/net/policy/gate.h"

/* The second is how many transfers one descriptor gets before the others have their turn. */
enum { RELAY_BUFFER_SIZE = 65536, RELAY_TURN = 16 };

/* `ready` runs on the thread, under the lock, at each new event of `fd`. Only that thread frees a watch. */
struct egress_watch {
	int fd;
	uint32_t events;
	void (*ready)(struct egress *egress, struct egress_watch *watch, uint32_t events);
};

struct egress {
	pthread_mutex_t lock;
	struct gate gate;
	int epoll;
	struct egress_watch exec_reports;
	size_t relay_count;
	pthread_cond_t all_stopped;
	struct tree ports, connections; /* by the cookie of the Sentry's end */
	struct list lookups;            /* oldest first */
	uint8_t buffer[RELAY_BUFFER_SIZE];
};

/* The two ends of a relay. */
struct relay {
	struct egress_watch inner; /* to the Sentry */
	struct egress_watch outer; /* to the network; its fd is -1 in a relay of DNS queries */
	struct endpoint peer;
};

static inline bool egress_is_full(const struct egress *egress)
{
	return egress->relay_count >= EGRESS_RELAYS_MAX;
}

/* How any thread but the relays' own gives up the lock. */
void egress_unlock(struct egress *egress);

must_check int egress_watch_start(struct egress *egress, struct egress_watch *watch);
void egress_watch_close(struct egress *egress, struct egress_watch *watch);

/* Has `ready` called again, after the others, if the descriptor is still ready. */
void egress_watch_repeat(struct egress *egress, struct egress_watch *watch);

/*
 * Returns a non-blocking socket that is connected there, or on its way to be. The route chooses its address
 * if `from` is NULL.
 */
must_check int relay_dial(int type, struct endpoint to, const struct ip_address *from);

/*
 * Makes a socket pair of `type`, watches one end and relay->outer.fd, and returns the other. Set both
 * callbacks first. After a failure the outer socket is closed.
 */
must_check int relay_start(struct egress *egress, struct relay *relay, int type);
void relay_stop(struct egress *egress, struct relay *relay);

/* The kernel gives no two sockets the same cookie. It is 0 for what is not a socket. */
uint64_t relay_cookie_of(int fd);

/* Each returns a count or an errno, and does not block. The first reads into egress->buffer. */
long relay_receive(struct egress *egress, int fd, size_t size, int flags);
long relay_send(int fd, const void *bytes, size_t size);

/* The two kinds of egress_connect, under the lock. Each returns the Sentry's end. */
must_check int relay_stream_open(struct egress *egress, struct endpoint to, const struct ip_address *from);
must_check int relay_datagrams_open(struct egress *egress, struct endpoint to, const struct ip_address *from);

/* Relays a connection that a listener has accepted, and returns the Sentry's end. Takes `outer`. */
must_check int relay_stream_adopt(struct egress *egress, int outer, struct endpoint peer);

/* Each connection that is left will end in a reset. */
void relay_streams_abandon(struct egress *egress);

/* Answers a guest's DNS query with a packet on relay->inner, now or when the resolver has. */
void lookup_start(struct egress *egress, const struct relay *relay, struct buf query);

/* No answer will go to the relay, which is about to be freed. */
void lookups_forget(struct egress *egress, const struct relay *relay);
