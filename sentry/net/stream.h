/* A stream of bytes between a socket and its peer, as Unix sockets and TCP have it. */
#pragma once

#include "sentry/net/socket.h"

/* What travels beside the bytes of a Unix socket. */
struct enclosure {
	struct abi_ucred sender;
	struct rights *rights; /* the first packet takes them */
};

/* Each returns the count moved, or an errno if there is none. They can wait. */
long stream_send(struct socket *socket, struct message *message, struct enclosure *enclosure);
long stream_receive(struct socket *socket, struct message *message);

/* All poll bits, for a socket that is or was connected. */
uint32_t stream_poll(struct socket *socket);

/* SIOCINQ, SIOCOUTQ and SIOCATMARK. */
size_t stream_unread(const struct socket *socket);
size_t stream_unsent(const struct socket *socket);
bool stream_is_at_mark(const struct socket *socket);
