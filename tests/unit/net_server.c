/* The network Gofer against a Sentry that asks for what it must not have. No request here sends a packet. */
#include <linux/rtnetlink.h>
#include <sys/socket.h>
#include <unistd.h>

#include "gofer/net/policy/ports.h"
#include "gofer/net/protocol.h"
#include "gofer/net/server.h"
#include "gofer/protocol.h"
#include "tests/unit/unit.h"

static int channel = -1;

static void start(struct net_config config)
{
	int ends[2];
	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
	if (fork() == 0) {
		close(ends[0]);
		config.channel = ends[1];
		_exit(net_serve(&config) ? EXIT_FAILURE : EXIT_SUCCESS);
	}
	close(ends[1]);
	channel = ends[0];
}

/* Returns the reply's result. Nothing that is asked here may bring a descriptor. */
static int ask_raw(const void *bytes, size_t size, int fd)
{
	static uint8_t storage[NET_REPLY_MAX];
	struct buf request = buf_reading(bytes, size);
	struct buf reply = buf_over(storage, sizeof(storage));
	int received = -1;
	ck_assert_int_eq(gofer_message_send(channel, &request, fd, 0), 0);
	ck_assert_int_eq(gofer_message_receive(channel, &reply, &received), 0);
	ck_assert_int_lt(received, 0);
	return (int)buf_get_u32(&reply);
}

static int ask(enum net_operation operation, int family, int type, int fd)
{
	struct net_request request = {operation, family, type, .local.address = IN6ADDR_LOOPBACK_INIT,
	                              .remote.address = IN6ADDR_LOOPBACK_INIT};
	return ask_raw(&request, sizeof(request), fd);
}

UNIT_TEST(makes_only_tcp_udp_and_echo_sockets)
{
	start((struct net_config){0});
	ck_assert_int_eq(ask(NET_BIND, AF_UNIX, SOCK_STREAM, -1), -EINVAL);
	ck_assert_int_eq(ask(NET_BIND, AF_PACKET, SOCK_DGRAM, -1), -EINVAL);
	ck_assert_int_eq(ask(NET_BIND, AF_INET, SOCK_RAW, -1), -EINVAL);
	ck_assert_int_eq(ask(NET_CONFIGURE, AF_INET, SOCK_STREAM, -1), -EBADF);
	ck_assert_int_eq(ask(NET_OPERATION_COUNT, AF_INET, SOCK_STREAM, -1), -EINVAL);
	struct net_request echo = {NET_BIND, AF_INET, SOCK_STREAM, .is_echo = true};
	ck_assert_int_eq(ask_raw(&echo, sizeof(echo), -1), -EINVAL);
	ck_assert_int_eq(ask_raw("short", 5, -1), -EINVAL);
}

UNIT_TEST(acts_on_no_other_descriptor)
{
	start((struct net_config){0});
	int local = socket(AF_UNIX, SOCK_STREAM, 0);
	ck_assert_int_eq(ask(NET_CONNECT, AF_INET6, SOCK_STREAM, local), -EPERM);
	ck_assert_int_eq(ask(NET_LISTEN, AF_INET6, SOCK_STREAM, local), -EPERM);
}

UNIT_TEST(sets_only_listed_options)
{
	start((struct net_config){0});
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	struct {
		struct net_request request;
		struct net_option option;
	} message = {{.operation = NET_CONFIGURE, .family = AF_INET, .type = SOCK_STREAM},
	             {SOL_SOCKET, SO_MARK, 1}};
	ck_assert_int_eq(ask_raw(&message, sizeof(message), fd), -ENOPROTOOPT);
	message.option.name = SO_KEEPALIVE;
	ck_assert_int_eq(ask_raw(&message, sizeof(message) - 1, fd), -ENOPROTOOPT);
	ck_assert_int_eq(ask_raw(&message, sizeof(message), fd), 0);

	int value = 0;
	getsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &value, &(socklen_t){sizeof(value)});
	ck_assert_int_eq(value, 1);
}

UNIT_TEST(asks_netlink_only_for_lists)
{
	start((struct net_config){0});
	struct net_request request = {.operation = NET_LIST, .number = RTM_GETNEIGH};
	ck_assert_int_eq(ask_raw(&request, sizeof(request), -1), -EINVAL);
	request.number = RTM_GETLINK;
	ck_assert_int_eq(ask_raw(&request, sizeof(request), -1), 0);
}

static int deny(struct egress *egress, int type, const struct sockaddr_in6 *to, const struct in6_addr *from,
                int *fd)
{
	return -EACCES;
}

UNIT_TEST(under_a_policy_only_the_policy_gives_sockets)
{
	start((struct net_config){.connect = deny});
	ck_assert_int_eq(ask(NET_CONNECT, AF_INET6, SOCK_STREAM, -1), -EACCES);
	ck_assert_int_eq(ask(NET_BIND, AF_INET6, SOCK_DGRAM, -1), -EPERM);
	ck_assert_int_eq(ask(NET_LISTEN, AF_INET6, SOCK_DGRAM, -1), -EPERM);
	ck_assert_int_eq(ask(NET_ABORT, AF_INET6, SOCK_STREAM, -1), -EPERM);
	ck_assert_int_eq(ask(NET_CONNECT, AF_INET6, SOCK_STREAM, socket(AF_INET6, SOCK_STREAM, 0)), -EPERM);
	struct net_request echo = {NET_CONNECT, AF_INET, SOCK_DGRAM, .is_echo = true};
	ck_assert_int_eq(ask_raw(&echo, sizeof(echo), -1), -EPERM);
	ck_assert_int_eq(ask(NET_ROUTE, AF_INET6, SOCK_DGRAM, -1), 0);
}

UNIT_TEST(an_outbound_only_sandbox_gets_no_port)
{
	start((struct net_config){.connect = deny, .outbound_only = true});
	ck_assert_int_eq(ask(NET_BIND, AF_INET6, SOCK_STREAM, -1), -EPERM);
	ck_assert_int_eq(ask(NET_LISTEN, AF_INET6, SOCK_STREAM, -1), -EPERM);
	ck_assert_int_eq(ask(NET_CONNECT, AF_INET6, SOCK_STREAM, -1), -EACCES);
}

UNIT_TEST(a_port_answers_only_to_its_handle)
{
	static const struct policy policy = {.capped = true};
	struct egress *egress = NULL;
	ck_assert_int_eq(egress_start(&(struct egress_config){&policy, -1, -1}, &egress), 0);
	int handle = ports_hold(egress, socket(AF_INET6, SOCK_STREAM, 0));
	ck_assert_int_ge(handle, 0);
	ck_assert_int_eq(ports_release(egress, socket(AF_UNIX, SOCK_STREAM, 0)), -EPERM);
	ck_assert_int_eq(ports_release(egress, -1), -EPERM);
	ck_assert_int_eq(ports_release(egress, handle), 0);
	ck_assert_int_eq(ports_release(egress, handle), -EPERM);
}
