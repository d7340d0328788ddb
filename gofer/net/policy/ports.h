/*
 * The TCP ports that a guest has bound under a policy. The real socket stays here. The Sentry holds a handle:
 * a Unix socket that names the port in its requests, and gets a byte whenever a connection arrives.
 * Connections wait in the host's backlog until the Sentry asks for one, so nothing is queued here.
 *
 * Each function that takes a handle fails with -EPERM for any other descriptor.
 */
#pragma once

#include "gofer/net/policy/egress.h"

/* Takes a bound socket, and returns its handle. A port counts as one of EGRESS_RELAYS_MAX. */
must_check int ports_hold(struct egress *egress, int socket);

/* Returns what `use` does with the real socket, which is valid only meanwhile. */
must_check int ports_use(struct egress *egress, int handle, int (*use)(int socket, void *context),
                         void *context);

/* Returns the Sentry's end of a relay for the next connection, which needs no handshake, or -EAGAIN. */
must_check int ports_accept(struct egress *egress, int handle, struct endpoint *local, struct endpoint *peer);

/* Frees the port at once. Closing the handle does so too, but only when the relays' thread notices. */
must_check int ports_release(struct egress *egress, int handle);
