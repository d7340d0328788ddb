#include "sentry/net/rights.h"

#include "base/alloc.h"
#include "sentry/identity/creds.h"
#include "sentry/net/control.h"
#include "sentry/net/socket_file.h"
#include "sentry/system/budget.h"
#include "sentry/system/rlimits.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"

/* Only a Unix socket can hold descriptors, and so be part of a cycle. */
static struct socket *holder_of(const struct file *file)
{
	struct socket *socket = socket_of(file);
	return socket && socket->kind.family == AF_UNIX ? socket : NULL;
}

/* Takes the reference, for which there is room. */
static void take_off(struct rights *rights, struct file *file)
{
	struct net_namespace *net = rights->net;
	struct socket *socket = holder_of(file);
	rights->files[rights->count++] = file;
	net->flight.count++;
	if (socket && socket->flight.count++ == 0)
		list_append(&net->flight.sockets, &socket->flight.link);
}

static void land(struct net_namespace *net, const struct file *file)
{
	struct socket *socket = holder_of(file);
	net->flight.count--;
	if (socket && --socket->flight.count == 0)
		list_remove(&socket->flight.link);
}

static bool is_over_limit(const struct task *task)
{
	size_t count = task->container->net->flight.count;
	if (count > RIGHTS_IN_FLIGHT_MAX ||
	    (count > RIGHTS_PER_MESSAGE_MAX && !budget_has_descriptor(BUDGET_HOARD)))
		return true;
	return count > task_rlimit(task, RLIMIT_NOFILE) && !creds_capable(task->creds, CAP_SYS_RESOURCE) &&
	       !creds_capable(task->creds, CAP_SYS_ADMIN);
}

static int make_room(struct rights **rights, struct net_namespace *net, size_t added)
{
	if (!*rights)
		*rights = alloc_new(struct rights);
	if (!*rights)
		return -ENOMEM;
	size_t count = (*rights)->count;
	(*rights)->net = net;
	if (count + added > RIGHTS_PER_MESSAGE_MAX)
		return -EINVAL;
	struct file **files = alloc_resize((*rights)->files, count, count + added, sizeof(struct file *));
	if (!files)
		return -ENOMEM;
	(*rights)->files = files;
	return 0;
}

int rights_add(struct rights **rights, struct task *task, struct buf *fds)
{
	struct net_namespace *net = task->container->net;
	size_t added = buf_left(fds) / sizeof(int32_t);
	if (!added)
		return 0;
	int error = make_room(rights, net, added);
	if (error)
		return error;
	if (is_over_limit(task)) {
		rights_suspect_cycles(net);
		return -ETOOMANYREFS;
	}

	for (size_t i = 0; i < added; i++) {
		struct file *file = fd_table_get_any(task->files, (int)buf_get_u32(fds));
		if (!file)
			return -EBADF;
		take_off(*rights, file);
	}
	return 0;
}

int rights_add_file(struct rights **rights, struct net_namespace *net, struct file *file)
{
	if (net->flight.count > RIGHTS_IN_FLIGHT_MAX + RIGHTS_PER_MESSAGE_MAX)
		return -ETOOMANYREFS;
	int error = make_room(rights, net, 1);
	if (!error)
		take_off(*rights, file_get(file));
	return error;
}

void rights_deliver(const struct rights *rights, struct message *message)
{
	int32_t fds[RIGHTS_PER_MESSAGE_MAX];
	size_t most = MIN(rights->count, control_room(message) / sizeof(*fds));
	size_t count = 0;
	for (; count < most; count++) {
		fds[count] = fd_install(message->io->task, rights->files[count],
		                        message->flags & MSG_CMSG_CLOEXEC);
		if (fds[count] < 0)
			break;
	}
	if (count)
		control_put(message, SOL_SOCKET, SCM_RIGHTS, fds, count * sizeof(*fds));
	if (count < rights->count)
		message->result_flags |= MSG_CTRUNC;
}

void rights_discard(struct rights *rights)
{
	if (rights)
		list_append(&rights->net->flight.discarded, &rights->link);
}

typedef void visitor(struct socket *held, struct list *reached);

static void visit_inbox(const struct socket *socket, visitor *visit, struct list *reached)
{
	list_for_each(packet, &socket->inbox.packets, struct packet, link)
		for (size_t i = 0; packet->rights && i < packet->rights->count; i++)
			if (holder_of(packet->rights->files[i]))
				visit(holder_of(packet->rights->files[i]), reached);
}

/* A listener holds what was sent to the connections that it has not accepted. */
static void visit_held(const struct socket *socket, visitor *visit, struct list *reached)
{
	visit_inbox(socket, visit, reached);
	list_for_each(connection, &socket->backlog.connections, struct socket, backlog_link)
		visit_inbox(connection, visit, reached);
}

static void discount(struct socket *held, struct list *reached)
{
	held->flight.outside--;
}

static void reach(struct socket *held, struct list *reached)
{
	if (held->flight.link.list == reached)
		return;
	list_remove(&held->flight.link);
	list_append(reached, &held->flight.link);
}

static bool has_socket_only_in_flight(const struct net_namespace *net)
{
	list_for_each(socket, &net->flight.sockets, struct socket, flight.link)
		if (socket->file->ref.count == socket->flight.count)
			return true;
	return false;
}

/*
 * A socket in flight is alive if anything but the inbox of a socket in flight refers to it, or if a live one
 * holds it. No process can ever get at the others, and emptying their inboxes frees them.
 */
static void collect_cycles(struct net_namespace *net)
{
	struct list *unreached = &net->flight.sockets;
	struct list reached = {0};
	list_for_each(socket, unreached, struct socket, flight.link)
		socket->flight.outside = socket->file->ref.count;
	list_for_each(socket, unreached, struct socket, flight.link)
		visit_held(socket, discount, NULL);
	list_for_each(socket, unreached, struct socket, flight.link)
		if (socket->flight.outside)
			reach(socket, &reached);
	for (const struct list_link *link = reached.first; link; link = link->next)
		visit_held(container_of(link, struct socket, flight.link), reach, &reached);

	list_for_each(socket, unreached, struct socket, flight.link) {
		packet_queue_clear(&socket->inbox);
		list_for_each(connection, &socket->backlog.connections, struct socket, backlog_link)
			packet_queue_clear(&connection->inbox);
	}
	while (!list_is_empty(&reached))
		list_append(&net->flight.sockets, list_pop_link(&reached));
}

void rights_suspect_cycles(struct net_namespace *net)
{
	net->flight.collection_due = !list_is_empty(&net->flight.sockets);
}

static void close_rights(struct rights *rights)
{
	for (size_t i = 0; i < rights->count; i++) {
		land(rights->net, rights->files[i]);
		file_put(rights->files[i]);
	}
	alloc_free(rights->files);
	alloc_free(rights);
}

void rights_settle(struct net_namespace *net)
{
	if (net->flight.closing)
		return;
	net->flight.closing = true;
	for (;;) {
		struct rights *rights = list_pop(&net->flight.discarded, struct rights, link);
		if (rights) {
			close_rights(rights);
		} else if (net->flight.collection_due) {
			net->flight.collection_due = false;
			if (has_socket_only_in_flight(net))
				collect_cycles(net);
		} else {
			break;
		}
	}
	net->flight.closing = false;
}
