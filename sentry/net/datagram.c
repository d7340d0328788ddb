#include "sentry/net/datagram.h"

#include "sentry/net/control.h"
#include "sentry/time/clock.h"

static bool wants_time(const struct socket *socket)
{
	return socket_option(socket, SO_TIMESTAMP) || socket_option(socket, SO_TIMESTAMPNS);
}

void datagram_deliver(struct socket *receiver, struct packet *packet)
{
	if (wants_time(receiver))
		packet->arrived = clock_realtime();
	packet_queue_append(&receiver->inbox, packet);
	socket_notify(receiver, POLL_READABLE);
}

static void put_time(const struct socket *socket, struct message *message, const struct packet *packet)
{
	int64_t arrived = packet->arrived ? packet->arrived : clock_realtime();
	if (socket_option(socket, SO_TIMESTAMPNS)) {
		struct abi_timespec time = timespec_from_ns(arrived);
		control_put(message, SOL_SOCKET, SCM_TIMESTAMPNS, &time, sizeof(time));
	} else {
		struct abi_timeval time = timeval_from_ns(arrived);
		control_put(message, SOL_SOCKET, SCM_TIMESTAMP, &time, sizeof(time));
	}
}

long datagram_read(struct socket *socket, struct packet_queue *queue, struct message *message)
{
	struct packet *packet = packet_queue_first(queue);
	size_t size = packet_size(packet);
	size_t kept = MIN(size, message->io->left);
	if (kept && io_put(message->io, packet->bytes, kept) != (long)kept)
		return -EFAULT;

	if (kept < size)
		message->result_flags |= MSG_TRUNC;
	if (message->address)
		*message->address = packet->from;
	if (wants_time(socket))
		put_time(socket, message, packet);
	if (socket->ops->annotate)
		socket->ops->annotate(socket, message, packet);
	if (!(message->flags & MSG_PEEK)) {
		packet_queue_consume(queue, packet, size);
		socket_announce_room(socket);
	}
	return (long)(message->flags & MSG_TRUNC ? size : kept);
}

long datagram_receive(struct socket *socket, struct message *message)
{
	for (;;) {
		if (socket->error)
			return socket_take_error(socket);
		if (packet_queue_first(&socket->inbox))
			return datagram_read(socket, &socket->inbox, message);

		/* Without a connection, a shutdown only ends a wait. */
		bool tells_end =
			socket->kind.type == SOCK_SEQPACKET || message->deadline != DEADLINE_NONBLOCKING;
		if ((socket->shutdown & SHUT_RECEIVING) && tells_end)
			return 0;
		int error = socket_wait(socket, message->io->task, POLLIN, message->deadline);
		if (error)
			return error;
	}
}

uint32_t datagram_poll(const struct socket *socket)
{
	return socket_poll_state(socket) | (packet_queue_first(&socket->inbox) ? POLL_READABLE : 0);
}
