#include "sentry/net/socket_snapshot.h"

#include "sentry/net/rights.h"
#include "sentry/net/socket_file.h"
#include "sentry/snapshot/snapshot.h"
#include "sentry/task/task.h"

static bool is_unclaimed(const struct socket *socket)
{
	return socket->backlog_link.list == &socket->container->net->unclaimed;
}

/* Passes the owner's reference to the caller. */
static bool claim(struct loader *loader, struct socket *socket)
{
	if (!socket || !load_check(loader, is_unclaimed(socket)))
		return false;
	list_remove(&socket->backlog_link);
	return true;
}

void load_socket_closed(struct socket *socket)
{
	list_remove(&socket->backlog_link);
	socket_close(socket);
}

/* Only an image that was refused leaves one unclaimed. Can wait. */
static void release_socket(struct socket *socket)
{
	if (is_unclaimed(socket)) {
		load_socket_closed(socket);
		rights_settle(socket->container->net);
	}
	socket_put(socket);
}

SNAPSHOT_TYPE(socket_type, "socket", socket_get, release_socket);

void save_socket(struct saver *saver, struct socket *socket)
{
	save_ref(saver, socket ? socket->ops->snapshot : NULL, socket);
}

void save_socket_base(struct saver *saver, const struct socket *socket)
{
	save_i32(saver, socket->kind.family);
	save_i32(saver, socket->kind.type);
	save_i32(saver, socket->kind.protocol);
	save_u32(saver, socket->uid);
	save_u64(saver, socket->cookie);
	save_options(saver, socket);
	save_u32(saver, socket->shutdown);
	save_i32(saver, socket->error);
	save_identity(saver, socket->peer_identity);
	save_bool(saver, socket->backlog.is_listening);
	save_u32(saver, (uint32_t)socket->backlog.limit);
}

static struct socket *create_unclaimed(struct loader *loader)
{
	struct socket_kind kind;
	kind.family = load_i32(loader);
	kind.type = load_i32_in(loader, SOCK_STREAM, SOCK_PACKET);
	kind.protocol = load_i32(loader);
	struct socket *socket = NULL;
	int error = loader->error ?: socket_create(loader->request->starter, kind, &socket);
	if (error == -EACCES)
		return load_fail(loader, error, "the bundle's network allows no ICMP echo socket");
	if (!load_try(loader, error))
		return NULL;
	list_append(&loader->container->net->unclaimed, &socket->backlog_link);
	return socket_get(socket);
}

struct socket *load_socket_base(struct loader *loader, const struct snapshot_kind *kind)
{
	struct socket *socket = create_unclaimed(loader);
	if (!socket)
		return NULL;
	socket->uid = load_u32(loader);
	socket->cookie = load_u64(loader);
	load_options(loader, socket);
	socket->shutdown = load_flags(loader, SHUT_BOTH);
	socket->error = load_i32_in(loader, -EHWPOISON, 0);
	socket->peer_identity = load_identity(loader);
	socket->backlog.is_listening = load_bool(loader);
	socket->backlog.limit = load_u32_max(loader, INT32_MAX);
	if (load_check(loader, socket->ops->snapshot == kind &&
	                               (socket->ops->listen || !socket->backlog.is_listening)))
		return socket;
	release_socket(socket);
	return NULL;
}

/* Outsiders may join the backlog while this waits. They stay out of the image. */
void save_socket_links(struct saver *saver, void *object)
{
	const struct socket *socket = object;
	save_socket(saver, socket->peer);
	save_bool(saver, list_is_linked(&socket->room_waiter.link));

	size_t count = socket->backlog.connections.count;
	save_count(saver, count);
	for (struct list_link *link = socket->backlog.connections.first; count; count--, link = link->next)
		save_socket(saver, container_of(link, struct socket, backlog_link));
	save_packets(saver, socket, &socket->inbox);
}

static void load_peer(struct loader *loader, struct socket *socket)
{
	struct socket *peer = load_optional_any(loader, &socket_type);
	bool awaits_room = load_bool(loader);
	if (peer && load_check(loader, peer->ops == socket->ops && !socket->backlog.is_listening))
		socket_set_peer(socket, peer);
	if (awaits_room && socket_is_unix_datagram(socket)) /* an image does not say whose */
		socket_watch_any_room(socket);
	else if (awaits_room && socket->peer)
		socket_watch_room(socket);
}

static void load_connection(struct loader *loader, struct socket *listener)
{
	struct socket *connection = load_any(loader, &socket_type);
	load_check(loader,
	           connection && connection->ops == listener->ops && !connection->backlog.is_listening);
	if (claim(loader, connection))
		list_append(&listener->backlog.connections, &connection->backlog_link);
}

void load_socket_links(struct loader *loader, void *object)
{
	struct socket *socket = object;
	load_peer(loader, socket);
	load_each(loader, socket->backlog.is_listening ? SIZE_MAX : 0)
		load_connection(loader, socket);
	load_packets(loader, socket, &socket->inbox);
}

void check_socket(struct loader *loader, void *object)
{
	const struct socket *socket = object;
	const struct socket *peer = socket->peer;
	load_check(loader, !is_unclaimed(socket));
	if (peer && socket->kind.type != SOCK_DGRAM)
		load_check(loader, socket_is_closed(peer) || peer->peer == socket);
}

static void save_socket_file(struct saver *saver, void *file)
{
	save_socket(saver, socket_of(file));
}

static void *load_socket_file(struct loader *loader)
{
	struct socket *socket = load_any(loader, &socket_type);
	struct file *file = NULL;
	if (claim(loader, socket))
		load_try(loader, socket_file_create(loader->task, socket, 0, &file));
	return file;
}

SNAPSHOT_KIND(socket_file_kind) = {
	.name = "open socket", .type = &file_type, .save = save_socket_file, .load = load_socket_file};
