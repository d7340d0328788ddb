#include "sentry/net/stream.h"

#include "sentry/net/rights.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"

/* A packet that joins a queue which is not empty gets spare room, since more small writes tend to follow. */
enum { PACKET_SIZE_MAX = 64 << 10, PACKET_SPARE_SIZE = 2 << 10 };

/* What a receive has got so far. */
struct reading {
	struct message *message;
	size_t count;
	struct abi_ucred sender;
	bool is_complete; /* it has met a boundary that one call does not cross */
};

#define WHOLE_WRITE_MAX ((size_t)32 << 10)

static bool is_tcp(const struct socket *socket)
{
	return socket->kind.family != AF_UNIX;
}

static bool same_sender(const struct abi_ucred *a, const struct abi_ucred *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

/* The peer's inbox stands for the buffers at both ends. A Unix socket has only the sender's. */
static size_t window(const struct socket *socket)
{
	return socket->options.send_buffer + (is_tcp(socket) ? socket->peer->options.receive_buffer : 0);
}

/* Waiting for half of the window spares a fast writer a wake-up for each small read. */
static bool is_writable(const struct socket *socket)
{
	const struct packet_queue *inbox = &socket->peer->inbox;
	return inbox->charge <= window(socket) / 2 && packet_queue_room(inbox, window(socket));
}

static long extend_last_packet(struct packet_queue *inbox, struct io *io, const struct enclosure *enclosure)
{
	struct packet *last = list_last(&inbox->packets, struct packet, link);
	if (!last || io->left > last->capacity - last->end || last == inbox->urgent)
		return 0;
	if (last->rights || enclosure->rights || !same_sender(&last->sender, &enclosure->sender))
		return 0;

	long count = io_take(io, last->bytes + last->end, io->left);
	if (count > 0) {
		last->end += (size_t)count;
		inbox->bytes += (size_t)count;
	}
	return count;
}

static long add_packet(struct packet_queue *inbox, struct io *io, size_t room, struct enclosure *enclosure)
{
	size_t size = MIN(MIN(io->left, room), PACKET_SIZE_MAX);
	size_t spare = inbox->bytes && !enclosure->rights ? MIN(room, PACKET_SPARE_SIZE) : 0;
	auto_packet struct packet *packet =
		fd_table_may_buffer(io->task->files, size) ? packet_create(MAX(size, spare)) : NULL;
	if (!packet)
		return -ENOBUFS;
	long count = io_take(io, packet->bytes, size);
	if (count < 0)
		return count;

	packet->end = (size_t)count;
	packet->sender = enclosure->sender;
	packet->rights = take(enclosure->rights);
	packet_queue_append(inbox, take(packet));
	return count;
}

/* A newer urgent byte turns an older one that was not received into plain data. */
static void mark_urgent(struct socket *receiver)
{
	struct packet_queue *inbox = &receiver->inbox;
	if (inbox->urgent && inbox->urgent_received)
		packet_queue_consume(inbox, inbox->urgent, 1);
	inbox->urgent = list_last(&inbox->packets, struct packet, link);
	inbox->urgent_received = false;
	socket_notify(receiver, POLLPRI);
	if (receiver->file)
		file_signal_urgent(receiver->file);
}

/* Returns 0 if the peer has no room. */
static long send_some(struct socket *socket, struct io *io, struct enclosure *enclosure, bool is_urgent)
{
	struct socket *peer = socket->peer;
	long count = is_urgent ? 0 : extend_last_packet(&peer->inbox, io, enclosure);
	size_t room = packet_queue_room(&peer->inbox, window(socket));
	/* Linux takes a small write whole, and processes that share a Unix socket count on that. */
	if (room && !is_tcp(socket) && peer->inbox.charge)
		room = MAX(room, MIN(window(socket) / 2, WHOLE_WRITE_MAX));
	if (!count && room)
		count = add_packet(&peer->inbox, io, room, enclosure);
	if (count > 0 && is_urgent)
		mark_urgent(peer);
	if (count > 0)
		socket_notify(peer, POLL_READABLE);
	return count;
}

static long send_all(struct socket *socket, struct message *message, struct enclosure *enclosure,
                     bool is_urgent)
{
	struct io *io = message->io;
	while (socket->peer && !(socket->shutdown & SHUT_SENDING)) {
		if (!io->left)
			return 0;
		long result = send_some(socket, io, enclosure, is_urgent);
		if (!result) {
			socket_watch_room(socket);
			result = socket_wait(socket, io->task, POLLOUT, message->deadline);
		}
		if (result < 0)
			return result;
	}
	return -EPIPE;
}

long stream_send(struct socket *socket, struct message *message, struct enclosure *enclosure)
{
	struct io *io = message->io;
	size_t before = io->done;
	size_t urgent_size = (message->flags & MSG_OOB) && io->left ? 1 : 0;

	io->left -= urgent_size;
	long error = send_all(socket, message, enclosure, false);
	io->left += urgent_size;
	if (!error && urgent_size)
		error = send_all(socket, message, enclosure, true);

	if (io->done)
		return (long)(io->done - before);
	return error == -EPIPE && is_tcp(socket) && socket->error ? socket_take_error(socket) : error;
}

static bool hides_urgent(const struct socket *socket)
{
	return socket->inbox.urgent && !socket_option(socket, SO_OOBINLINE);
}

static long receive_urgent(struct socket *socket, struct message *message)
{
	struct packet_queue *inbox = &socket->inbox;
	if (!hides_urgent(socket) || inbox->urgent_received)
		return -EINVAL;
	inbox->urgent_received = !(message->flags & MSG_PEEK);
	message->result_flags |= message->io->left ? MSG_OOB : MSG_OOB | MSG_TRUNC;
	return message->io->left ? io_put(message->io, inbox->urgent->bytes, 1) : 0;
}

/* MSG_TRUNC makes TCP drop what it would have copied. */
static long copy_out(const struct socket *socket, struct message *message, const uint8_t *bytes, size_t size)
{
	if (size && !(is_tcp(socket) && (message->flags & MSG_TRUNC)))
		return io_put(message->io, bytes, size);
	io_skip(message->io, size);
	return (long)size;
}

static bool ends_before(const struct socket *socket, const struct reading *reading,
                        const struct packet *packet)
{
	if (packet == socket->inbox.urgent)
		return true;
	return socket_option(socket, SO_PASSCRED) && !same_sender(&reading->sender, &packet->sender);
}

static int read_packet(struct socket *socket, struct reading *reading, struct packet *packet, size_t skip)
{
	struct message *message = reading->message;
	size_t held = packet_size(packet) - skip;
	long count =
		copy_out(socket, message, packet->bytes + packet->start + skip, MIN(held, message->io->left));
	if (count < 0)
		return (int)count;

	reading->sender = packet->sender;
	reading->is_complete = packet->rights || (size_t)count < held || !message->io->left;
	if (socket->ops->annotate && (!reading->count || packet->rights))
		socket->ops->annotate(socket, message, packet);
	reading->count += (size_t)count;
	if (!(message->flags & MSG_PEEK)) {
		rights_discard(take(packet->rights));
		packet_queue_consume(&socket->inbox, packet, (size_t)count);
	}
	return 0;
}

static int read_queued(struct socket *socket, struct reading *reading)
{
	bool peeks = reading->message->flags & MSG_PEEK;
	size_t skip = peeks ? reading->count : 0;
	list_for_each(packet, &socket->inbox.packets, struct packet, link) {
		bool is_hidden = packet == socket->inbox.urgent && hides_urgent(socket);
		if (!is_hidden && skip >= packet_size(packet)) {
			skip -= packet_size(packet);
			continue;
		}
		if (reading->count && ends_before(socket, reading, packet)) {
			reading->is_complete = true;
			return 0;
		}
		if (is_hidden) {
			if (!peeks)
				packet_queue_consume(&socket->inbox, packet, 1);
			continue;
		}
		int error = read_packet(socket, reading, packet, skip);
		if (error || reading->is_complete)
			return error;
		skip = 0;
	}
	return 0;
}

/* An EPIPE came after the peer's last byte, and is for a sender to find. */
static int take_receive_error(struct socket *socket)
{
	return socket->error == -EPIPE ? 0 : socket_take_error(socket);
}

/* Returns whether that brought more data, as it does from a carrier. */
static bool offer_room(struct socket *socket)
{
	size_t before = socket->inbox.bytes;
	if (!list_is_empty(&socket->room.waiters) && (!socket->peer || is_writable(socket->peer)))
		wait_queue_notify(&socket->room, POLLOUT);
	return socket->inbox.bytes > before;
}

/* A call that a snapshot cut has the bytes that it had read, but not their control message. */
static void resume_reading(const struct socket *socket, struct reading *reading)
{
	const struct io *io = reading->message->io;
	reading->count = io->done;
	memcpy(&reading->sender, io->task->replay.sender, sizeof(reading->sender));
	if (socket->ops->annotate)
		socket->ops->annotate(socket, reading->message, &(struct packet){.sender = reading->sender});
}

/* Returns 0 or the errno that ended it, which counts only if nothing was read. */
static int read_enough(struct socket *socket, struct reading *reading, size_t enough)
{
	const struct message *message = reading->message;
	struct task *task = message->io->task;
	for (;;) {
		int error = read_queued(socket, reading);
		bool was_refilled = offer_room(socket);
		if (error || reading->is_complete || reading->count >= MAX(enough, 1))
			return error;
		if (was_refilled)
			continue;
		if (socket->error || (socket->shutdown & SHUT_RECEIVING))
			return reading->count ? 0 : take_receive_error(socket);
		memcpy(task->replay.sender, &reading->sender, sizeof(reading->sender));
		error = socket_wait(socket, task, POLLIN, message->deadline);
		if (error)
			return error;
	}
}

long stream_receive(struct socket *socket, struct message *message)
{
	if (message->flags & MSG_OOB)
		return receive_urgent(socket, message);

	size_t before = message->io->done;
	size_t size = before + message->io->left;
	struct reading reading = {.message = message};
	if (before)
		resume_reading(socket, &reading);
	size_t enough = message->flags & MSG_WAITALL ? size : MIN(size, socket->options.receive_low_water);
	int error = read_enough(socket, &reading, enough);
	return reading.count ? (long)(reading.count - before) : error;
}

/* A full inbox is readable however high the low-water mark is, or nothing would ever move. */
static bool is_readable(const struct socket *socket)
{
	size_t bytes = socket->inbox.bytes - (hides_urgent(socket) && stream_is_at_mark(socket));
	if (!bytes || !is_tcp(socket) || bytes >= socket->options.receive_low_water)
		return bytes;
	/* Without a peer inside, only a paused carrier waits for room. */
	return socket->peer ? !is_writable(socket->peer) : !list_is_empty(&socket->room.waiters);
}

uint32_t stream_poll(struct socket *socket)
{
	uint32_t events = socket_poll_state(socket);
	if (is_readable(socket))
		events |= POLL_READABLE;
	if (socket->inbox.urgent && !socket->inbox.urgent_received)
		events |= POLLPRI;
	if (!socket->peer || (socket->shutdown & SHUT_SENDING) || is_writable(socket))
		return events | POLL_WRITABLE;
	socket_watch_room(socket);
	return events;
}

size_t stream_unread(const struct socket *socket)
{
	if (!hides_urgent(socket) || !is_tcp(socket))
		return socket->inbox.bytes - (hides_urgent(socket) && socket->inbox.urgent_received);
	size_t before_mark = 0;
	for (const struct packet *packet = packet_queue_first(&socket->inbox); packet != socket->inbox.urgent;
	     packet = list_next(packet, link))
		before_mark += packet_size(packet);
	return before_mark;
}

size_t stream_unsent(const struct socket *socket)
{
	if (!socket->peer)
		return 0;
	const struct socket *peer = socket->peer;
	if (!is_tcp(socket))
		return peer->inbox.charge;
	return peer->inbox.bytes - MIN(peer->inbox.bytes, peer->options.receive_buffer);
}

bool stream_is_at_mark(const struct socket *socket)
{
	return socket->inbox.urgent && socket->inbox.urgent == packet_queue_first(&socket->inbox);
}
