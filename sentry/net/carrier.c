#include "sentry/net/carrier.h"

#include "sentry/container.h"
#include "sentry/fs/host/host_events.h"
#include "sentry/net/inet.h"
#include "sentry/net/outside.h"
#include "sentry/system/budget.h"

enum { NOTICES_PER_READ = 256, WATCHED_EVENTS = POLLIN | POLLPRI | POLLOUT | POLLRDHUP };

/* What a socket that has polled as writable surely takes, and how much of that a small send uses. */
enum { SURE_ROOM = 8192, SEND_COST_MIN = 1024 };

static struct carrier *carrier_of(const struct socket *socket)
{
	return &inet_of(socket)->carrier;
}

static struct socket *owner_of(struct carrier *carrier)
{
	return &container_of(carrier, struct inet_socket, carrier)->base;
}

bool carrier_is_open(const struct socket *socket)
{
	return carrier_of(socket)->fd >= 0;
}

static struct net_endpoint to_wire(struct ip_endpoint endpoint)
{
	struct net_endpoint wire = {.port = htons(endpoint.port)};
	memcpy(&wire.address, &endpoint.address, sizeof(wire.address));
	return wire;
}

static struct ip_endpoint from_wire(struct net_endpoint wire)
{
	struct ip_endpoint endpoint = {.port = ntohs(wire.port)};
	memcpy(&endpoint.address, &wire.address, sizeof(endpoint.address));
	return endpoint;
}

static struct outside_call call_about(const struct socket *socket, enum net_operation operation)
{
	return (struct outside_call){
		.request = {operation, socket->kind.family, socket->kind.type,
	                    .is_echo = inet_is_echo(socket->kind), .local = to_wire(inet_of(socket)->local)},
		.fd = carrier_of(socket)->fd,
	};
}

static void put_option(struct buf *options, int level, int name, int value)
{
	if (net_option_is_forwarded(level, name))
		buf_put(options, &(struct net_option){level, name, value}, sizeof(struct net_option));
}

/* A new carrier gets the options that were set before it. */
static int call_or_open(struct socket *socket, struct outside_call *call)
{
	uint8_t storage[NET_REQUEST_MAX];
	call->options = buf_over(storage, sizeof(storage));
	struct changed_option option = {0};
	while (!carrier_is_open(socket) && options_next_changed(socket, &option))
		put_option(&call->options, option.level, option.name, option.value);
	int error = outside_call(socket->container->net, call);
	call->options = (struct buf){0};
	carrier_adopt(socket, call->fd);
	if (!error)
		carrier_of(socket)->is_handle =
			call->reply.is_relayed && call->request.operation != NET_CONNECT;
	return error;
}

/* A policy leaves only TCP its ports. The first reply is how the Sentry learns that there is one. */
static bool may_hold_ports(const struct socket *socket)
{
	const struct net_namespace *net = socket->container->net;
	return outside_exists(net) && !net->outside.is_outbound_only &&
	       (!net->outside.is_relayed || socket->kind.type == SOCK_STREAM);
}

int carrier_bind(struct socket *socket, struct ip_endpoint *local)
{
	struct outside_call call = call_about(socket, NET_BIND);
	call.request.local = to_wire(*local);
	int error = may_hold_ports(socket) ? call_or_open(socket, &call) : 0;
	if (!may_hold_ports(socket))
		return 0;
	if (!error)
		local->port = ntohs(call.reply.local.port);
	return error;
}

int carrier_listen(struct socket *socket, int backlog)
{
	struct outside_call call = call_about(socket, NET_LISTEN);
	call.request.number = backlog;
	int error = may_hold_ports(socket) ? call_or_open(socket, &call) : 0;
	if (!may_hold_ports(socket))
		return 0;
	return error ? error : carrier_start(socket);
}

int carrier_connect(struct socket *socket, struct ip_endpoint remote, struct ip_endpoint *local)
{
	if (carrier_of(socket)->is_handle)
		carrier_close(socket); /* a relay has a port of its own */
	struct outside_call call = call_about(socket, NET_CONNECT);
	call.request.remote = to_wire(remote);
	int error = call_or_open(socket, &call);
	if (error)
		return error;
	carrier_of(socket)->peer = remote;
	if (!call.reply.is_relayed)
		*local = from_wire(call.reply.local);
	else if (ip_is_any(local->address))
		local->address = from_wire(call.reply.local).address;
	return carrier_start(socket);
}

int carrier_open_relay(const struct socket *socket, struct ip_endpoint remote)
{
	struct outside_call call = call_about(socket, NET_CONNECT);
	call.request.remote = to_wire(remote);
	/* One that `connect` chose may be gone after a restore. */
	if (!inet_of(socket)->address_was_given)
		call.request.local = (struct net_endpoint){0};
	call.fd = -1; /* or the carrier itself would come back as the relay */
	int error = outside_call(socket->container->net, &call);
	return error ? error : call.fd;
}

int carrier_find_source(const struct socket *socket, struct ip_endpoint remote, struct ip_address *source)
{
	struct outside_call call = call_about(socket, NET_ROUTE);
	call.request.remote = to_wire(remote);
	int error = outside_call(socket->container->net, &call);
	if (!error && ip_is_any(*source))
		*source = from_wire(call.reply.local).address;
	return error;
}

void carrier_adopt(struct socket *socket, int fd)
{
	budget_count_sockets((fd >= 0) - carrier_is_open(socket));
	carrier_of(socket)->fd = fd;
}

static void on_host_event(struct host_watch *watch, uint32_t events)
{
	struct carrier *carrier = container_of(watch, struct carrier, watch);
	struct socket *socket = owner_of(carrier);
	carrier->events |= events;
	if (carrier->is_full && (events & (POLLOUT | POLL_UNMASKABLE))) {
		carrier->is_full = false;
		socket_notify(socket, POLL_WRITABLE);
	}
	socket->ops->pull(socket, events);
}

static void on_room(struct waiter *waiter, uint32_t events)
{
	struct socket *socket = owner_of(container_of(waiter, struct carrier, resume));
	waiter_remove(waiter);
	socket->ops->pull(socket, POLLIN);
}

int carrier_start(struct socket *socket)
{
	struct carrier *carrier = carrier_of(socket);
	if (!carrier_is_open(socket) || carrier->watch.ready)
		return 0;
	carrier->watch.ready = on_host_event;
	carrier->resume = (struct waiter){.events = POLLOUT, .notify = on_room};
	if (!host_watch_start(&carrier->watch, carrier->fd, WATCHED_EVENTS))
		return 0;
	carrier_close(socket);
	return -ENOBUFS;
}

void carrier_catch_up(struct socket *socket)
{
	struct carrier *carrier = carrier_of(socket);
	uint32_t events = carrier_is_open(socket) ? host_poll(carrier->fd, WATCHED_EVENTS) : 0;
	if (events)
		on_host_event(&carrier->watch, events);
}

int carrier_hand_over(struct socket *from, struct socket *to)
{
	struct carrier *carrier = carrier_of(from);
	host_watch_stop(&carrier->watch);
	carrier_adopt(to, carrier->fd);
	carrier_adopt(from, -1);
	carrier_close(from);
	return carrier_start(to);
}

/* At the front, so that a notification which is under way does not come to it again. */
void carrier_pause(struct socket *socket)
{
	struct waiter *resume = &carrier_of(socket)->resume;
	if (!list_is_linked(&resume->link))
		list_prepend(&socket->room.waiters, &resume->link);
}

/* The guest's call was checked already, and a connection that has died reports that by itself. */
static void tell(const struct socket *socket, struct outside_call *call)
{
	bool is_relay = socket->container->net->outside.is_relayed && !carrier_of(socket)->is_handle;
	bool is_ending = call->request.operation == NET_SHUTDOWN || call->request.operation == NET_ABORT;
	if (carrier_is_open(socket) && (!is_relay || is_ending))
		ignore_result(outside_call(socket->container->net, call));
}

void carrier_set_option(struct socket *socket, int level, int name, int value)
{
	struct net_option storage;
	struct outside_call call = call_about(socket, NET_CONFIGURE);
	call.options = buf_over(&storage, sizeof(storage));
	put_option(&call.options, level, name, value);
	if (call.options.size)
		tell(socket, &call);
}

void carrier_end_sending(struct socket *socket)
{
	struct outside_call call = call_about(socket, NET_SHUTDOWN);
	tell(socket, &call);
}

void carrier_abort(struct socket *socket)
{
	struct outside_call call = call_about(socket, NET_ABORT);
	tell(socket, &call);
	carrier_close(socket);
}

void carrier_close(struct socket *socket)
{
	struct carrier *carrier = carrier_of(socket);
	if (carrier->is_handle) {
		struct outside_call call = call_about(socket, NET_RELEASE);
		tell(socket, &call); /* so that the next bind finds the port free */
	}
	if (carrier->is_full && socket->kind.type == SOCK_DGRAM) {
		carrier->is_full = false;
		socket_notify(socket, POLL_WRITABLE);
	}
	host_watch_stop(&carrier->watch);
	waiter_remove(&carrier->resume);
	budget_count_sockets(-carrier_is_open(socket));
	host_close(&carrier->fd);
	*carrier = (struct carrier){.fd = -1};
}

void carrier_get_name(const struct socket *socket, struct ip_endpoint *local)
{
	struct outside_call call = call_about(socket, NET_CONFIGURE);
	tell(socket, &call);
	if (call.reply.local.port)
		*local = from_wire(call.reply.local);
}

static int accept_relayed(struct socket *socket, struct ip_endpoint *local, struct ip_endpoint *remote)
{
	/* The notices of arrivals are read only to leave room for the next. */
	uint8_t notices[NOTICES_PER_READ];
	ignore_result(carrier_receive(socket, notices, sizeof(notices), NULL));
	struct outside_call call = call_about(socket, NET_ACCEPT);
	int error = outside_call(socket->container->net, &call);
	if (error)
		return error;
	*local = from_wire(call.reply.local);
	*remote = from_wire(call.reply.remote);
	return call.fd;
}

int carrier_accept(struct socket *socket, struct ip_endpoint *local, struct ip_endpoint *remote)
{
	if (carrier_of(socket)->is_handle)
		return accept_relayed(socket, local, remote);
	struct socket_address from = {.size = sizeof(from.bytes)};
	auto_close int fd = accept4(carrier_of(socket)->fd, (struct sockaddr *)from.bytes, &from.size,
	                            SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (fd < 0)
		return host_errno();
	return endpoint_from_address(socket->kind.family, &from, remote) ? -ECONNABORTED : take_fd(&fd);
}

long carrier_send(struct socket *socket, const void *bytes, size_t size, struct socket_address *to)
{
	struct carrier *carrier = carrier_of(socket);
	long count = outside_send(carrier->fd, bytes, size, to);
	bool was_full = carrier->is_full;
	carrier->is_full = count == -EAGAIN || (count >= 0 && (size_t)count < size);
	carrier->sent_blindly += (size_t)MAX(count, SEND_COST_MIN);
	/* The host takes bytes before it reports room, and that report would now wake nobody. */
	if (was_full && !carrier->is_full)
		socket_notify(socket, POLL_WRITABLE);
	return count;
}

long carrier_receive(struct socket *socket, void *bytes, size_t size, struct socket_address *from)
{
	return outside_receive(carrier_of(socket)->fd, bytes, size, from);
}

/* Asking the host also makes sure that it will report when there is room. */
bool carrier_is_writable(struct socket *socket)
{
	struct carrier *carrier = carrier_of(socket);
	if (!carrier->is_full && carrier->sent_blindly < SURE_ROOM)
		return true;
	bool has_room = poll(&(struct pollfd){carrier->fd, POLLOUT, 0}, 1, 0) > 0;
	carrier->is_full |= !has_room;
	carrier->sent_blindly = 0;
	return has_room;
}
