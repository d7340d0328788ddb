#include "gofer/net/server.h"

#include <sys/socket.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/net/listing.h"
#include "gofer/net/policy/policy.h"
#include "gofer/net/policy/ports.h"
#include "gofer/net/protocol.h"
#include "gofer/protocol.h"

struct call {
	struct net_request request;
	struct buf options;
	struct net_reply reply;
	struct buf listing;
	int fd;
	bool made_fd; /* so that it goes back with the reply */
};

static union inet_address host_address_of(int family, const struct net_endpoint *endpoint)
{
	union inet_address address = {
		.v6 = {.sin6_family = (sa_family_t)family, .sin6_port = endpoint->port}};
	if (family == AF_INET)
		address.v4.sin_addr.s_addr = endpoint->address.s6_addr32[3];
	else
		address.v6.sin6_addr = endpoint->address;
	return address;
}

static int report_name(struct call *call)
{
	union inet_address name = {.v6 = {0}};
	if (getsockname(call->fd, &name.any, &(socklen_t){sizeof(name)}) < 0)
		return host_errno();
	struct net_endpoint *local = &call->reply.local;
	local->port = name.v4.sin_port;
	if (name.any.sa_family == AF_INET) {
		local->address.s6_addr16[5] = UINT16_MAX;
		local->address.s6_addr32[3] = name.v4.sin_addr.s_addr;
	} else {
		local->address = name.v6.sin6_addr;
	}
	return 0;
}

static bool is_ip_family(int family)
{
	return family == AF_INET || family == AF_INET6;
}

/* An option of `size` bytes, or -1. */
static int64_t socket_option(int fd, int name, socklen_t size)
{
	int64_t value = 0;
	return getsockopt(fd, SOL_SOCKET, name, &value, &size) < 0 ? -1 : value;
}

static int64_t network_of(int fd)
{
	return socket_option(fd, SO_NETNS_COOKIE, sizeof(int64_t));
}

/* The Sentry holds Unix sockets too, and must not get one connected to a name in this namespace. */
static int check_socket(const struct call *call)
{
	return is_ip_family((int)socket_option(call->fd, SO_DOMAIN, sizeof(int))) ? 0 : -EPERM;
}

/* The log, which the Gofers share with the Sentry, is no stream. */
static int end_sending(int fd)
{
	if (socket_option(fd, SO_TYPE, sizeof(int)) != SOCK_STREAM)
		return -EPERM;
	return (int)host_result(shutdown(fd, SHUT_WR));
}

static int make_socket(struct call *call)
{
	if (call->request.operation > NET_LISTEN)
		return -EBADF;
	const struct net_request *request = &call->request;
	int icmp = request->family == AF_INET ? IPPROTO_ICMP : IPPROTO_ICMPV6;
	call->fd = socket(request->family, request->type | SOCK_NONBLOCK | SOCK_CLOEXEC,
	                  request->is_echo ? icmp : 0);
	call->made_fd = true;
	return call->fd < 0 ? host_errno() : 0;
}

static int set_options(struct call *call)
{
	while (buf_left(&call->options)) {
		struct net_option option;
		buf_get(&call->options, &option, sizeof(option));
		if (call->options.error || !net_option_is_forwarded(option.level, option.name))
			return -ENOPROTOOPT;
		if (setsockopt(call->fd, option.level, option.name, &option.value, sizeof(option.value)) < 0)
			return host_errno();
	}
	return 0;
}

static int bind_new_socket(const struct call *call)
{
	const struct net_request *request = &call->request;
	union inet_address local = host_address_of(request->family, &request->local);
	bool is_chosen = local.v4.sin_port || local.v4.sin_addr.s_addr ||
	                 !IN6_IS_ADDR_UNSPECIFIED(&local.v6.sin6_addr);
	if (!call->made_fd || (request->operation == NET_CONNECT && !is_chosen))
		return 0;
	return (int)host_result(bind(call->fd, &local.any, sizeof(local)));
}

static int act(const struct call *call)
{
	const struct net_request *request = &call->request;
	union inet_address remote = host_address_of(request->family, &request->remote);
	static const struct linger at_once = {.l_onoff = 1};
	switch (request->operation) {
	case NET_CONNECT:
		return connect(call->fd, &remote.any, sizeof(remote)) < 0 && errno != EINPROGRESS
		               ? host_errno()
		               : 0;
	case NET_LISTEN:
		return (int)host_result(listen(call->fd, request->number));
	case NET_ABORT:
		return (int)host_result(
			setsockopt(call->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once)));
	default:
		return 0;
	}
}

static int serve_directly(struct call *call)
{
	int error = call->fd < 0 ? make_socket(call) : check_socket(call);
	if (!error)
		error = set_options(call);
	if (!error)
		error = bind_new_socket(call);
	if (!error)
		error = act(call);
	return error ? error : report_name(call);
}

/* Connecting a UDP socket chooses a route and sends nothing. Without one, the reply has the wildcard. */
static int report_source(struct call *call)
{
	int family = IN6_IS_ADDR_V4MAPPED(&call->request.remote.address) ? AF_INET : AF_INET6;
	struct call probe = {.request = {NET_CONNECT, family, SOCK_DGRAM, .remote = call->request.remote},
	                     .fd = -1};
	int error = serve_directly(&probe);
	if (error && probe.fd >= 0)
		report_name(&probe);
	host_close(&probe.fd);
	call->reply.local.address = probe.reply.local.address;
	/* A query may go to the configured resolver instead, so its own address needs no route. */
	return call->request.remote.port == htons(DNS_PORT) ? 0 : error;
}

static int open_port(struct egress *egress, struct call *call)
{
	int error = serve_directly(call);
	if (error)
		return error;
	call->fd = ports_hold(egress, call->fd);
	return MIN(call->fd, 0);
}

static int serve_port(int socket, void *context)
{
	struct call direct = *(const struct call *)context;
	direct.fd = socket;
	return serve_directly(&direct);
}

static struct net_endpoint to_wire(struct endpoint endpoint)
{
	struct net_endpoint wire = {.port = htons(endpoint.port)};
	memcpy(&wire.address, endpoint.address.bytes, sizeof(wire.address));
	return wire;
}

static int accept_at_port(struct egress *egress, struct call *call)
{
	struct endpoint local;
	struct endpoint peer;
	int relay = ports_accept(egress, call->fd, &local, &peer);
	if (relay < 0)
		return relay;
	host_close(&call->fd);
	call->fd = relay;
	call->made_fd = true;
	call->reply.local = to_wire(local);
	call->reply.remote = to_wire(peer);
	return 0;
}

/* A port's socket is never connected, so it can send only to those who come to it. */
static int serve_listener(struct egress *egress, struct call *call)
{
	switch (call->request.operation) {
	case NET_BIND:
	case NET_LISTEN:
	case NET_CONFIGURE:
		return call->fd < 0 ? open_port(egress, call) : ports_use(egress, call->fd, serve_port, call);
	case NET_ACCEPT:
		return accept_at_port(egress, call);
	case NET_RELEASE:
		return ports_release(egress, call->fd);
	default:
		return -EPERM;
	}
}

static int serve_by_policy(const struct net_config *config, struct call *call)
{
	call->reply.is_relayed = true;
	if (call->request.operation == NET_ROUTE)
		return report_source(call);
	if (call->request.operation == NET_ABORT && call->fd >= 0)
		return egress_abort(config->egress, call->fd);
	if (call->request.operation != NET_CONNECT && call->request.type == SOCK_STREAM &&
	    !config->outbound_only)
		return serve_listener(config->egress, call);
	if (call->request.operation != NET_CONNECT || call->request.is_echo || call->fd >= 0)
		return -EPERM;
	union inet_address remote = host_address_of(AF_INET6, &call->request.remote);
	call->made_fd = true;
	int error = config->connect(config->egress, call->request.type, &remote.v6,
	                            &call->request.local.address, &call->fd);
	if (!error && call->request.type == SOCK_STREAM)
		report_source(call);
	return error;
}

static int serve(const struct net_config *config, struct call *call)
{
	const struct net_request *request = &call->request;
	if (call->options.error == -ENFILE)
		return -ENFILE; /* there was no room for the request's socket */
	if (call->options.error || request->operation >= NET_OPERATION_COUNT)
		return -EINVAL;
	if (request->operation == NET_LIST)
		return net_list(request->number, &call->listing);
	if (request->operation == NET_SHUTDOWN)
		return end_sending(call->fd);
	if (!is_ip_family(request->family) || (request->type != SOCK_STREAM && request->type != SOCK_DGRAM))
		return -EINVAL;
	if (request->is_echo && request->type != SOCK_DGRAM)
		return -EINVAL;
	return config->connect ? serve_by_policy(config, call) : serve_directly(call);
}

/* The caller may have passed on a socket of its own network. That keeps the peer or the port that it has. */
static bool leaves_network(const struct call *call, int64_t own_network)
{
	uint32_t operation = call->request.operation;
	return (operation == NET_CONNECT || operation == NET_LISTEN) && call->fd >= 0 &&
	       network_of(call->fd) != own_network;
}

static int answer_one(const struct net_config *config, int64_t own_network, uint8_t *reply_storage)
{
	uint8_t request_storage[NET_REQUEST_MAX];
	struct call call = {.options = buf_over(request_storage, sizeof(request_storage))};
	call.listing = buf_over(reply_storage + sizeof(call.reply), NET_REPLY_MAX - sizeof(call.reply));
	int error = gofer_message_receive(config->channel, &call.options, &call.fd);
	if (error)
		return error;
	buf_get(&call.options, &call.request, sizeof(call.request));

	int result = leaves_network(&call, own_network) ? -EPERM : serve(config, &call);
	call.reply.result = result == -EMFILE ? -ENFILE : result;
	memcpy(reply_storage, &call.reply, sizeof(call.reply));
	struct buf reply = buf_reading(reply_storage, sizeof(call.reply) + call.listing.size);

	/* A socket that the Sentry sent must be the Sentry's alone again by the time that it may close it. */
	if (result || !call.made_fd)
		host_close(&call.fd);
	error = gofer_message_send(config->channel, &reply, call.fd, 0);
	host_close(&call.fd);
	return error;
}

static int64_t find_own_network(void)
{
	auto_close int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int64_t network = fd < 0 ? -1 : network_of(fd);
	return network < 0 ? host_errno() : network;
}

int net_serve(const struct net_config *config)
{
	int64_t own_network = find_own_network();
	if (own_network < 0)
		return (int)own_network;
	auto_free uint8_t *reply_storage = alloc_bytes(NET_REPLY_MAX);
	int error = reply_storage ? 0 : -ENOMEM;
	while (!error)
		error = answer_one(config, own_network, reply_storage);
	return error == -EPIPE || error == -ECONNRESET ? 0 : error;
}
