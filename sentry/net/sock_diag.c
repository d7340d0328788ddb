/* The list of sockets that `ss` asks netlink for. */
#include <linux/sock_diag.h>

#include "sentry/net/inet.h"
#include "sentry/net/netlink_answer.h"
#include "sentry/net/stream.h"
#include "sentry/task/task.h"

static void copy_address(uint32_t to[4], int family, struct ip_address address)
{
	if (family == AF_INET)
		to[0] = address.words[3];
	else
		memcpy(to, address.words, sizeof(address.words));
}

static void put_socket(struct buf *answer, const struct socket *socket)
{
	const struct inet_socket *inet = inet_of(socket);
	bool is_listening = socket->backlog.is_listening;
	struct abi_inet_diag_msg entry = {
		.family = (uint8_t)socket->kind.family,
		.state = (uint8_t)inet_state(socket),
		.local_port = htons(inet->local.port),
		.remote_port = htons(inet->remote.port),
		.cookie = {(uint32_t)socket->cookie, (uint32_t)(socket->cookie >> 32)},
		.received =
			(uint32_t)(is_listening ? socket->backlog.connections.count : socket->inbox.bytes),
		.unsent = (uint32_t)(is_listening ? socket->backlog.limit : stream_unsent(socket)),
		.uid = socket->uid,
		.inode = (uint32_t)socket_inode_number(socket),
	};
	copy_address(entry.local, socket->kind.family, inet->local.address);
	copy_address(entry.remote, socket->kind.family, inet->remote.address);
	netlink_end(answer, netlink_begin(answer, SOCK_DIAG_BY_FAMILY, &entry, sizeof(entry)));
}

int sock_diag_answer(struct task *task, struct netlink_message *question, struct buf *answer)
{
	struct abi_inet_diag_request wanted;
	buf_get(&question->payload, &wanted, sizeof(wanted));
	if (question->header.type != SOCK_DIAG_BY_FAMILY || question->payload.error)
		return -EINVAL;
	if ((wanted.family != AF_INET && wanted.family != AF_INET6) || !netlink_is_dump(question))
		return -ENOENT;
	list_for_each(socket, &task->container->net->sockets, struct socket, link)
		if (inet_is_listed(socket, wanted.family, wanted.protocol) &&
		    (wanted.states >> inet_state(socket) & 1))
			put_socket(answer, socket);
	return 0;
}
