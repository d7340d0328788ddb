/*
 * Relaying TCP. Bytes are only peeked at until the other side has taken them, so a connection needs no buffer
 * here, and the host's own buffers push back on whoever sends too fast.
 */
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/net/policy/inspector.h"
#include "gofer/net/policy/relay.h"

struct connection {
	struct relay relay;
	struct tree_node node; /* in egress->connections */
	bool connecting;
	bool ends_in_reset;
	bool guest_has_finished; /* though its bytes may not all be read */
	bool guest_has_closed;
	bool outward_done, inward_done;

	/* A connection that an address allows has all its bytes cleared from the start. */
	struct inspector inspector;
	uint64_t cleared;
	bool admitted;
	char name[HOST_NAME_SIZE]; /* the last that was allowed, which stays so when its address expires */
};

static long finish_direction(int to, bool *done)
{
	shutdown(to, SHUT_WR);
	*done = true;
	return -EAGAIN;
}

/* So that the peer does not take a cut stream for a whole one. */
static int arm_reset(struct connection *connection)
{
	static const struct linger at_once = {.l_onoff = 1};
	connection->ends_in_reset = true;
	return (int)host_result(
		setsockopt(connection->relay.outer.fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once)));
}

static int inspect(struct egress *egress, struct connection *connection, size_t size)
{
	struct inspection seen;
	int error = inspector_examine(&connection->inspector, egress->buffer, size, &seen);
	if (error == -EAGAIN && !connection->guest_has_finished)
		return error;
	bool continues = !error && (!seen.name[0] || !strcmp(seen.name, connection->name));
	if (!continues && !gate_judge_name(&egress->gate, connection->relay.peer, error ? NULL : seen.name))
		return -EACCES;
	if (!connection->admitted)
		gate_note_connection(&egress->gate, "named", connection->relay.peer, seen.name);
	if (seen.name[0])
		memcpy(connection->name, seen.name, sizeof(connection->name));
	connection->admitted = true;
	connection->cleared = seen.cleared;
	return 0;
}

/* These two return the bytes moved, -EAGAIN when there is nothing to do now, or what ends the connection. */
static long move_outward(struct egress *egress, struct connection *connection)
{
	const struct relay *relay = &connection->relay;
	if (connection->outward_done)
		return -EAGAIN;
	long size = relay_receive(egress, relay->inner.fd, RELAY_BUFFER_SIZE, MSG_PEEK);
	if (!size && connection->ends_in_reset)
		return -EAGAIN;
	if (size <= 0)
		return size ? size : finish_direction(relay->outer.fd, &connection->outward_done);
	int error = connection->cleared ? 0 : inspect(egress, connection, (size_t)size);
	if (error)
		return error;
	size_t allowed = gate_allowance(&egress->gate, connection->relay.peer,
	                                MIN((size_t)size, connection->cleared), 1);
	if (!allowed)
		return -EACCES;

	long sent = relay_send(relay->outer.fd, egress->buffer, allowed);
	if (sent <= 0)
		return sent;
	egress->gate.bytes_sent += (uint64_t)sent;
	connection->cleared -= (uint64_t)sent;
	return relay_receive(egress, relay->inner.fd, (size_t)sent, 0) == sent ? sent : -EIO;
}

static long move_inward(struct egress *egress, struct connection *connection)
{
	const struct relay *relay = &connection->relay;
	if (connection->inward_done)
		return -EAGAIN;
	long size = relay_receive(egress, relay->outer.fd, RELAY_BUFFER_SIZE, MSG_PEEK);
	if (size <= 0)
		return size ? size : finish_direction(relay->inner.fd, &connection->inward_done);
	/* In a protocol whose server speaks first, the client would wait for ever before it showed a name. */
	if (!connection->admitted && !gate_judge_name(&egress->gate, connection->relay.peer, NULL))
		return -EACCES;
	long sent = relay_send(relay->inner.fd, egress->buffer, (size_t)size);
	return sent > 0 ? relay_receive(egress, relay->outer.fd, (size_t)sent, 0) : sent;
}

/* Tells the Sentry how the connecting went, and returns that. */
static int finish_connecting(struct connection *connection)
{
	int32_t result = 0;
	getsockopt(connection->relay.outer.fd, SOL_SOCKET, SO_ERROR, &result, &(socklen_t){sizeof(result)});
	result = -result;
	connection->connecting = false;
	return relay_send(connection->relay.inner.fd, &result, sizeof(result)) == sizeof(result) ? result
	                                                                                         : -EPIPE;
}

/* A guest that waits to send wakes only once there is room, and must then fail. */
static void refuse_output(struct egress *egress, struct connection *connection)
{
	connection->outward_done = true;
	if (shutdown(connection->relay.inner.fd, SHUT_RD) < 0)
		return;
	while (relay_receive(egress, connection->relay.inner.fd, RELAY_BUFFER_SIZE, 0) > 0)
		continue;
}

/* False once the connection is over. */
static bool advance(struct egress *egress, struct connection *connection)
{
	for (int turn = 0; turn < RELAY_TURN; turn++) {
		long outward = move_outward(egress, connection);
		long inward = outward == -EACCES ? outward : move_inward(egress, connection);
		if (inward == -EACCES) {
			arm_reset(connection);
			return false;
		}
		/* When one side has gone, what it sent before is still delivered. */
		if (outward < 0 && outward != -EAGAIN)
			refuse_output(egress, connection);
		if (inward < 0 && inward != -EAGAIN)
			finish_direction(connection->relay.inner.fd, &connection->inward_done);
		if (outward <= 0 && inward <= 0)
			return !(connection->outward_done && connection->inward_done);
	}
	egress_watch_repeat(egress, &connection->relay.inner);
	egress_watch_repeat(egress, &connection->relay.outer);
	return true;
}

static void close_connection(struct egress *egress, struct connection *connection)
{
	tree_remove(&egress->connections, &connection->node);
	relay_stop(egress, &connection->relay);
	alloc_free(connection);
}

static void serve(struct egress *egress, struct connection *connection)
{
	bool goes_on = connection->connecting || advance(egress, connection);
	/* A closed socket needs the relay only for what was sent before. A reset does not wait. */
	bool is_spent = connection->connecting || connection->outward_done || connection->ends_in_reset;
	if (!goes_on || (connection->guest_has_closed && is_spent))
		close_connection(egress, connection);
}

static void inner_ready(struct egress *egress, struct egress_watch *watch, uint32_t events)
{
	struct connection *connection = container_of(watch, struct connection, relay.inner);
	connection->guest_has_finished |= (events & EPOLLRDHUP) != 0;
	connection->guest_has_closed |= (events & EPOLLHUP) != 0;
	serve(egress, connection);
}

static void outer_ready(struct egress *egress, struct egress_watch *watch, uint32_t events)
{
	struct connection *connection = container_of(watch, struct connection, relay.outer);
	if (connection->connecting && finish_connecting(connection))
		close_connection(egress, connection);
	else
		serve(egress, connection);
}

/* Takes `outer`, and returns the Sentry's end. */
static int start(struct egress *egress, int outer, struct endpoint peer, enum passage passage,
                 bool connecting)
{
	auto_free struct connection *connection = alloc_new(struct connection);
	if (!connection) {
		host_close(&outer);
		return -ENOBUFS;
	}
	/* The guest's own writes are what is batched or not, so the relay adds no delay. */
	setsockopt(outer, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	connection->relay = (struct relay){
		.inner.ready = inner_ready, .outer = {.fd = outer, .ready = outer_ready}, .peer = peer};
	connection->connecting = connecting;
	connection->admitted = passage == PASSAGE_OPEN;
	connection->cleared = connection->admitted ? UINT64_MAX : 0;
	int sentry_end = relay_start(egress, &connection->relay, SOCK_STREAM);
	if (sentry_end < 0)
		return sentry_end;
	tree_insert(&egress->connections, &connection->node, relay_cookie_of(sentry_end));
	connection = NULL; /* it is the thread's now */
	return sentry_end;
}

int relay_stream_open(struct egress *egress, struct endpoint to, const struct ip_address *from)
{
	enum passage passage = gate_judge_connection(&egress->gate, to);
	if (passage == PASSAGE_DENIED)
		return -EACCES;
	gate_note_connection(&egress->gate, "tcp", to, NULL);
	int outer = relay_dial(SOCK_STREAM, to, from);
	return outer < 0 ? outer : start(egress, outer, to, passage, true);
}

int relay_stream_adopt(struct egress *egress, int outer, struct endpoint peer)
{
	return start(egress, outer, peer, PASSAGE_OPEN, false);
}

void relay_streams_abandon(struct egress *egress)
{
	for (struct tree_node *node = tree_first(&egress->connections); node; node = tree_next(node))
		arm_reset(container_of(node, struct connection, node));
}

int egress_abort(struct egress *egress, int fd)
{
	pthread_mutex_lock(&egress->lock);
	struct tree_node *node = tree_find(&egress->connections, relay_cookie_of(fd));
	int result = node ? arm_reset(container_of(node, struct connection, node)) : -EPERM;
	egress_unlock(egress);
	return result;
}
