#include "gofer/net/policy/ports.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/net/policy/relay.h"

struct held_port {
	struct relay relay;
	struct tree_node node; /* in egress->ports */
};

static struct held_port *find_port(const struct egress *egress, int handle)
{
	uint64_t cookie = relay_cookie_of(handle);
	return cookie ? tree_item(tree_find(&egress->ports, cookie), struct held_port, node) : NULL;
}

static void inner_ready(struct egress *egress, struct egress_watch *watch, uint32_t events)
{
	struct held_port *port = container_of(watch, struct held_port, relay.inner);
	if (!(events & EPOLLHUP))
		return;
	tree_remove(&egress->ports, &port->node);
	relay_stop(egress, &port->relay);
	alloc_free(port);
}

/* A byte that does not fit is not missed, since the Sentry has others yet to read. */
static void outer_ready(struct egress *egress, struct egress_watch *watch, uint32_t events)
{
	if (events & EPOLLIN)
		relay_send(container_of(watch, struct relay, outer)->inner.fd, "", 1);
}

static int hold(struct egress *egress, int socket)
{
	auto_close int outer = socket;
	auto_free struct held_port *port = egress_is_full(egress) ? NULL : alloc_new(struct held_port);
	if (!port)
		return -ENOBUFS;
	port->relay = (struct relay){.inner.ready = inner_ready,
	                             .outer = {.fd = take_fd(&outer), .ready = outer_ready}};
	int handle = relay_start(egress, &port->relay, SOCK_STREAM);
	if (handle < 0)
		return handle;
	tree_insert(&egress->ports, &port->node, relay_cookie_of(handle));
	port = NULL; /* it is the thread's now */
	return handle;
}

int ports_hold(struct egress *egress, int socket)
{
	pthread_mutex_lock(&egress->lock);
	int result = hold(egress, socket);
	egress_unlock(egress);
	return result;
}

int ports_use(struct egress *egress, int handle, int (*use)(int socket, void *context), void *context)
{
	pthread_mutex_lock(&egress->lock);
	const struct held_port *port = find_port(egress, handle);
	int result = port ? use(port->relay.outer.fd, context) : -EPERM;
	egress_unlock(egress);
	return result;
}

static int accept_one(struct egress *egress, int listener, struct endpoint *local, struct endpoint *peer)
{
	if (egress_is_full(egress))
		return -ENOBUFS;
	union inet_address from = {.v6 = {0}};
	union inet_address to = from;
	auto_close int outer =
		accept4(listener, &from.any, &(socklen_t){sizeof(from)}, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (outer < 0 || getsockname(outer, &to.any, &(socklen_t){sizeof(to)}) < 0)
		return host_errno();
	*local = endpoint_from_socket(&to);
	*peer = endpoint_from_socket(&from);
	gate_note_inbound(&egress->gate, *peer, *local);
	return relay_stream_adopt(egress, take_fd(&outer), *peer);
}

int ports_accept(struct egress *egress, int handle, struct endpoint *local, struct endpoint *peer)
{
	pthread_mutex_lock(&egress->lock);
	const struct held_port *port = find_port(egress, handle);
	int result = port ? accept_one(egress, port->relay.outer.fd, local, peer) : -EPERM;
	egress_unlock(egress);
	return result;
}

int ports_release(struct egress *egress, int handle)
{
	pthread_mutex_lock(&egress->lock);
	struct held_port *port = find_port(egress, handle);
	if (port) {
		tree_remove(&egress->ports, &port->node);
		egress_watch_close(egress, &port->relay.outer);
	}
	egress_unlock(egress);
	return port ? 0 : -EPERM;
}
