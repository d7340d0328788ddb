/* What waits in a socket to be received: datagrams, or the pieces of a stream. Nothing here waits. */
#pragma once

#include "sentry/mm/io.h"
#include "sentry/net/address.h"
#include "sentry/net/namespace.h"

/* What a packet costs beside its bytes. It is near Linux's figure, so that as many fit in a buffer. */
enum { PACKET_OVERHEAD = 768 };

struct packet {
	struct list_link link;
	size_t start, end, capacity; /* the unread bytes lie between the first two */
	struct socket_address from;  /* of a datagram */
	int64_t arrived;             /* on the real-time clock, if the receiver asked for that */
	union {
		struct abi_ucred sender; /* Unix */
		struct ip_header ip;     /* UDP */
	};
	struct rights *rights; /* owned, or NULL */
	uint8_t bytes[];
};

struct packet_queue {
	struct net_namespace *net;
	struct list packets;
	size_t bytes;  /* unread */
	size_t charge; /* what counts against a buffer's size */

	/* The one byte of a stream that was sent out of band. It stays, as the mark, once it was received. */
	struct packet *urgent;
	bool urgent_received;
};

/* An empty packet, or NULL. */
must_check struct packet *packet_create(size_t capacity);

/* A packet that holds a copy of `bytes`, or all that is left of `io`. */
must_check int packet_from_bytes(const void *bytes, size_t size, struct packet **out);
must_check int packet_from_io(struct io *io, struct packet **out);

/* Takes NULL. Its descriptors are closed by the next rights_settle. */
void packet_free(struct packet *packet);

DEFINE_CLEANUP(packet, struct packet, packet_free)
#define auto_packet __attribute__((cleanup(packet_cleanup)))

static inline size_t packet_size(const struct packet *packet)
{
	return packet->end - packet->start;
}

static inline struct packet *packet_queue_first(const struct packet_queue *queue)
{
	return list_first(&queue->packets, struct packet, link);
}

/* How much more may be charged to a queue whose buffer has this size. */
size_t packet_queue_room(const struct packet_queue *queue, size_t buffer_size);

/* Takes the packet. */
void packet_queue_append(struct packet_queue *queue, struct packet *packet);

/* Drops the first `size` bytes of a packet in the queue, and the packet itself if that is all of it. */
void packet_queue_consume(struct packet_queue *queue, struct packet *packet, size_t size);

void packet_queue_clear(struct packet_queue *queue);
