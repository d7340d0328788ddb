/* Sending and receiving on Unix sockets, with descriptors and credentials. */
#include "sentry/identity/creds.h"
#include "sentry/net/control.h"
#include "sentry/net/datagram.h"
#include "sentry/net/rights.h"
#include "sentry/net/stream.h"
#include "sentry/net/unix.h"
#include "sentry/system/sysctl.h"
#include "sentry/task/pids.h"
#include "sentry/task/process.h"

enum { DATAGRAM_HEADROOM = 32 };

static bool is_among(const struct id_set *ids, uint32_t id)
{
	return id == ids->real || id == ids->effective || id == ids->saved;
}

static int read_claimed_sender(const struct task *task, struct buf *data, struct abi_ucred *sender)
{
	const struct creds *creds = task->creds;
	if (data->size != sizeof(*sender))
		return -EINVAL;
	buf_get(data, sender, sizeof(*sender));
	if (sender->uid == CREDS_NO_ID || sender->gid == CREDS_NO_ID)
		return -EINVAL;
	if ((sender->pid != task->process->pid && !creds_capable(creds, CAP_SYS_ADMIN)) ||
	    (!is_among(&creds->uid, sender->uid) && !creds_capable(creds, CAP_SETUID)) ||
	    (!is_among(&creds->gid, sender->gid) && !creds_capable(creds, CAP_SETGID)))
		return -EPERM;
	return pids_find_task(task->container, sender->pid) ? 0 : -ESRCH;
}

static int read_enclosure(struct message *message, struct enclosure *enclosure)
{
	struct task *task = message->io->task;
	struct control_item item;
	int result = 0;
	while ((result = control_next(message, &item)) > 0) {
		if (item.level != SOL_SOCKET)
			continue;
		if (item.type == SCM_RIGHTS) /* they go with the first byte */
			result = message->io->done ? 0 : rights_add(&enclosure->rights, task, &item.data);
		else if (item.type == SCM_CREDENTIALS)
			result = read_claimed_sender(task, &item.data, &enclosure->sender);
		else
			result = -EINVAL;
		if (result)
			break;
	}
	return result;
}

/* A receiver that is not accepted yet may still come to ask who sent what. */
static void sign(struct enclosure *enclosure, const struct task *task, const struct socket *socket,
                 const struct socket *receiver)
{
	if (enclosure->sender.pid)
		return;
	if (socket_option(socket, SO_PASSCRED) || socket_option(receiver, SO_PASSCRED) || !receiver->file)
		enclosure->sender =
			(struct abi_ucred){task->process->pid, task->creds->uid.real, task->creds->gid.real};
	else
		enclosure->sender = UNIX_UNKNOWN_SENDER;
}

static void enclosure_release(struct enclosure *enclosure)
{
	rights_discard(enclosure->rights);
}

#define auto_enclosure __attribute__((cleanup(enclosure_release)))

long unix_send_stream(struct socket *socket, struct message *message)
{
	auto_enclosure struct enclosure enclosure = {0};
	int error = read_enclosure(message, &enclosure);
	if (error)
		return error;
	if ((message->flags & MSG_OOB) && !message->io->left)
		return -EOPNOTSUPP;
	if (message->address)
		return socket->peer ? -EISCONN : -EOPNOTSUPP;
	if (!socket->peer)
		return -ENOTCONN;
	if (unix_of(socket)->to_peer.host)
		return bridge_send(socket, message, enclosure.rights);
	sign(&enclosure, message->io->task, socket, socket->peer);
	return stream_send(socket, message, &enclosure);
}

bool unix_may_send(const struct socket *sender, const struct socket *receiver)
{
	return !receiver->peer || receiver->peer == sender;
}

static bool has_room(const struct socket *receiver, const struct socket *sender)
{
	size_t queue_limit = (size_t)receiver->container->sysctls->unix_max_dgram_qlen;
	if (receiver->peer != sender && receiver->inbox.packets.count > queue_limit)
		return false;
	return packet_queue_room(&receiver->inbox, sender->options.send_buffer);
}

static int check_receiver(struct socket *socket, const struct socket *receiver)
{
	if (socket->shutdown & SHUT_SENDING)
		return -EPIPE;
	if (socket_is_closed(receiver)) {
		if (socket->peer == receiver)
			socket_set_peer(socket, NULL);
		return -ECONNREFUSED;
	}
	if (!unix_may_send(socket, receiver))
		return -EPERM;
	return receiver->shutdown & SHUT_RECEIVING ? -EPIPE : 0;
}

static int await_receiver(struct socket *socket, struct socket *receiver, const struct message *message)
{
	int error = check_receiver(socket, receiver);
	while (!error && !has_room(receiver, socket)) {
		if (receiver == socket->peer)
			socket_watch_room(socket);
		error = socket_wait_for_room(socket, receiver, message->io->task, message->deadline);
		if (!error)
			error = check_receiver(socket, receiver);
	}
	if (error == -EAGAIN && receiver != socket->peer && socket_is_unix_datagram(socket))
		socket_watch_any_room(socket);
	return error;
}

/* -ECONNREFUSED if no socket of the sandbox is meant. */
static int find_receiver(struct socket *socket, const struct message *message, struct socket **out)
{
	if (message->address && socket->kind.type == SOCK_DGRAM)
		return unix_find(message->io->task, message->address, SOCK_DGRAM, out);
	if (!socket->peer)
		return -ENOTCONN;
	if (unix_of(socket)->to_peer.host)
		return -ECONNREFUSED;
	*out = socket_get(socket->peer);
	return 0;
}

static int check_packet(struct socket *socket, const struct message *message)
{
	if (socket->error)
		return socket_take_error(socket);
	if (message->flags & MSG_OOB)
		return -EOPNOTSUPP;
	if (message->io->left + DATAGRAM_HEADROOM > socket->options.send_buffer)
		return -EMSGSIZE;
	return unix_bind_if_passing_credentials(socket);
}

long unix_send_packet(struct socket *socket, struct message *message)
{
	auto_enclosure struct enclosure enclosure = {0};
	auto_socket struct socket *receiver = NULL;
	struct packet *packet = NULL;
	int error = read_enclosure(message, &enclosure);
	if (!error)
		error = check_packet(socket, message);
	if (error)
		return error;
	error = find_receiver(socket, message, &receiver);
	if (error == -ECONNREFUSED)
		return bridge_send(socket, message, enclosure.rights);
	if (!error)
		error = await_receiver(socket, receiver, message);
	if (!error)
		error = packet_from_io(message->io, &packet);
	if (error)
		return error;

	long size = (long)packet_size(packet);
	sign(&enclosure, message->io->task, socket, receiver);
	packet->sender = enclosure.sender;
	packet->rights = take(enclosure.rights);
	if (unix_has_name(socket))
		packet->from = unix_of(socket)->name;
	datagram_deliver(receiver, packet);
	return size;
}

long unix_receive(struct socket *socket, struct message *message)
{
	if (socket->kind.type == SOCK_STREAM) {
		if (!socket->peer)
			return -EINVAL;
		if (message->address && unix_has_name(socket->peer))
			*message->address = unix_of(socket->peer)->name;
		return stream_receive(socket, message);
	}
	if (socket->kind.type == SOCK_SEQPACKET && !socket->peer)
		return -ENOTCONN;
	return message->flags & MSG_OOB ? -EOPNOTSUPP : datagram_receive(socket, message);
}

/* A stream calls this for its first packet, and again if a later one brings descriptors. */
void unix_annotate(const struct socket *socket, struct message *message, const struct packet *packet)
{
	if (socket_option(socket, SO_PASSCRED) && !message->has_credentials) {
		control_put(message, SOL_SOCKET, SCM_CREDENTIALS, &packet->sender, sizeof(packet->sender));
		message->has_credentials = true;
	}
	if (packet->rights)
		rights_deliver(packet->rights, message);
}

uint32_t unix_poll(struct socket *socket)
{
	if (socket->backlog.is_listening)
		return socket_poll_state(socket) |
		       (list_is_empty(&socket->backlog.connections) ? 0 : POLL_READABLE);
	uint32_t unconnected = !socket->peer && socket->kind.type != SOCK_DGRAM ? POLLHUP : 0;
	if (socket->kind.type == SOCK_STREAM)
		return bridge_poll(socket, unconnected | stream_poll(socket));

	uint32_t events = unconnected | datagram_poll(socket);
	if (!socket->peer || has_room(socket->peer, socket))
		return bridge_poll(socket, events | POLL_WRITABLE);
	socket_watch_room(socket);
	return events;
}
