/* The receiving side of every socket that keeps messages apart. */
#pragma once

#include "sentry/net/socket.h"

/* Gives the packet to `receiver`, whose room the caller has checked. Never waits. */
void datagram_deliver(struct socket *receiver, struct packet *packet);

/* Receives the next packet of the inbox. Can wait. */
long datagram_receive(struct socket *socket, struct message *message);

/* Receives the first packet of `queue`, which must have one. It stays there after a fault. Never waits. */
long datagram_read(struct socket *socket, struct packet_queue *queue, struct message *message);

/* The poll bits, but for those of writing. */
uint32_t datagram_poll(const struct socket *socket);
