/* The control messages of IPv4 and IPv6: the fields of a datagram's header, sent and received. */
#pragma once

#include "sentry/net/socket.h"

/* Completes a header that has its addresses, from the socket's options and the message's own. */
must_check int udp_read_control(const struct socket *socket, struct message *message,
                                struct ip_header *header);

/* For socket_ops. */
void udp_annotate(const struct socket *socket, struct message *message, const struct packet *packet);
