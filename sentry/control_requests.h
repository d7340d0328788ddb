/* What each request of the control protocol does to the container. Private to control*.c. */
#pragma once

#include "sentry/control_connection.h"
#include "sentry/control_protocol.h"

/* An error ends the connection. Can wait. */
must_check int control_request_obey(struct connection *connection, struct control_message *message);
