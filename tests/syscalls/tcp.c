/* TCP over loopback. */
#include <netinet/tcp.h>

#include "tests/syscalls/streams.h"

static int tcp_socket(int family)
{
	return OK(socket(family, SOCK_STREAM, 0));
}

static int socket_with(int family, int level, int option)
{
	int fd = tcp_socket(family);
	set_option(fd, level, option, 1);
	return fd;
}

static int local_listener(int backlog)
{
	return listening_socket(SOCK_STREAM, ip_address("127.0.0.1", 0), backlog);
}

static int start_connecting(struct address address)
{
	int fd = OK(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0));
	FAILS(connect_to(fd, address), EINPROGRESS);
	return fd;
}

static int state_of(int fd)
{
	struct tcp_info info;
	OK(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)}));
	return info.tcpi_state;
}

TEST(both_ends_know_both_addresses)
{
	static const struct {
		const char *listens, *called, *client, *server;
	} cases[] = {
		{"127.0.0.1", "127.0.0.1", "127.0.0.1", "127.0.0.1"},
		{"0.0.0.0", "127.0.0.9", "127.0.0.1", "127.0.0.9"},
		{"0.0.0.0", "::ffff:127.0.0.1", "127.0.0.1", "127.0.0.1"},
		{"::1", "::1", "::1", "::1"},
		{"::", "127.0.0.1", "::ffff:127.0.0.1", "::ffff:127.0.0.1"},
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int listener = listening_socket(SOCK_STREAM, ip_address(cases[i].listens, 0), 1);
		int client = connected_socket(SOCK_STREAM, ip_address(cases[i].called, own_port(listener)));
		struct address from = {.size = sizeof(from.v6)};
		int server = OK(accept(listener, &from.any, &from.size));
		CHECK_STR(address_text(from), format("%s:%d", cases[i].client, own_port(client)));
		CHECK_STR(address_text(own_address(server)),
		          format("%s:%d", cases[i].server, own_port(listener)));
	}
}

TEST(a_new_socket_is_not_connected)
{
	int fd = tcp_socket(AF_INET);
	struct address peer = {.size = sizeof(peer.v4)};
	CHECK_EQ(ready_events(fd), POLLOUT | POLLHUP);
	FAILS(recv(fd, &(char){0}, 1, 0), ENOTCONN);
	FAILS(send(fd, "x", 1, MSG_NOSIGNAL), EPIPE);
	FAILS(getpeername(fd, &peer.any, &peer.size), ENOTCONN);
	FAILS(accept(fd, NULL, NULL), EINVAL);
	FAILS(shutdown(fd, SHUT_RDWR), ENOTCONN);
}

TEST(bind_wants_a_free_local_address)
{
	uint16_t port = own_port(local_listener(1));
	int fd = tcp_socket(AF_INET);
	FAILS(bind_to(fd, ip_address("192.0.2.1", 0)), EADDRNOTAVAIL);
	FAILS(bind_to(fd, ip_address("::1", 0)), EAFNOSUPPORT);
	FAILS(bind_to(fd, ip_address("0.0.0.0", port)), EADDRINUSE);
	FAILS(bind_to(tcp_socket(AF_INET6), ip_address("::", port)), EADDRINUSE);
	OK(bind_to(socket_with(AF_INET6, IPPROTO_IPV6, IPV6_V6ONLY), ip_address("::", port)));
	bound_socket(SOCK_DGRAM, ip_address("127.0.0.1", port));
	OK(bind_to(fd, ip_address("127.0.0.2", port)));
	FAILS(bind_to(fd, ip_address("127.0.0.3", 0)), EINVAL);
}

TEST(reuseaddr_allows_all_but_a_second_listener)
{
	int first = socket_with(AF_INET, SOL_SOCKET, SO_REUSEADDR);
	int second = socket_with(AF_INET, SOL_SOCKET, SO_REUSEADDR);
	OK(bind_to(first, ip_address("127.0.0.1", 0)));
	OK(bind_to(second, own_address(first)));
	OK(listen(first, 1));
	FAILS(listen(second, 1), EADDRINUSE);

	connected_socket(SOCK_STREAM, own_address(first));
	OK(accept(first, NULL, NULL));
	OK(close(first));
	OK(listen(second, 1));
}

TEST(reuseport_spreads_connections)
{
	int listeners[2];
	struct address address = ip_address("127.0.0.1", 0);
	for (size_t i = 0; i < ARRAY_SIZE(listeners); i++) {
		listeners[i] = socket_with(AF_INET, SOL_SOCKET, SO_REUSEPORT);
		OK(bind_to(listeners[i], address));
		OK(listen(listeners[i], 99));
		address = own_address(listeners[i]);
	}
	for (int i = 0; i < 64; i++)
		connected_socket(SOCK_STREAM, address);
	CHECK_EQ(ready_events(listeners[0]), POLLIN);
	CHECK_EQ(ready_events(listeners[1]), POLLIN);
	become_user(TEST_UID, TEST_GID);
	FAILS(bind_to(socket_with(AF_INET, SOL_SOCKET, SO_REUSEPORT), address), EADDRINUSE);
}

TEST(v6only_keeps_ipv4_out)
{
	int listener = socket_with(AF_INET6, IPPROTO_IPV6, IPV6_V6ONLY);
	OK(bind_to(listener, ip_address("::", 0)));
	OK(listen(listener, 1));
	FAILS(setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int)), EINVAL);
	FAILS(connect_to(tcp_socket(AF_INET), ip_address("127.0.0.1", own_port(listener))), ECONNREFUSED);
}

TEST(a_refused_socket_can_try_again)
{
	int server = bound_socket(SOCK_STREAM, ip_address("127.0.0.1", 0));
	int client = tcp_socket(AF_INET);
	FAILS(connect_to(client, own_address(server)), ECONNREFUSED);
	OK(listen(server, 1));
	OK(connect_to(client, own_address(server)));
	FAILS(connect_to(client, own_address(server)), EISCONN);
}

TEST(loopback_has_refused_when_a_nonblocking_connect_returns)
{
	struct address closed = own_address(bound_socket(SOCK_STREAM, ip_address("127.0.0.1", 0)));
	for (int i = 0; i < 200; i++) {
		int client = start_connecting(closed);
		FAILS(connect_to(client, closed), ECONNREFUSED);
		OK(close(client));
	}
}

TEST(a_nonblocking_connect_reports_later)
{
	int server = bound_socket(SOCK_STREAM, ip_address("127.0.0.1", 0));
	int refused = start_connecting(own_address(server));
	await_events(refused, POLLOUT);
	CHECK_EQ(ready_events(refused), POLLIN | POLLOUT | POLLRDHUP | POLLHUP | POLLERR);
	CHECK_EQ(get_option(refused, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
	CHECK_EQ(get_option(refused, SOL_SOCKET, SO_ERROR), 0);

	OK(listen(server, 1));
	int client = start_connecting(own_address(server));
	await_events(client, POLLOUT);
	OK(connect_to(client, own_address(server)));
	FAILS(connect_to(client, own_address(server)), EISCONN);
}

TEST(a_full_backlog_delays_a_connection)
{
	int listener = local_listener(1);
	for (int i = 0; i < 2; i++)
		connected_socket(SOCK_STREAM, own_address(listener));
	int late = start_connecting(own_address(listener));
	CHECK_EQ(ready_events(late), 0);
	FAILS(connect_to(late, own_address(listener)), EALREADY);
	OK(accept(listener, NULL, NULL));
	await_events(late, POLLOUT);
	CHECK_EQ(state_of(late), TCP_ESTABLISHED);
}

TEST(a_listener_that_stops_resets_and_wakes)
{
	int listener = local_listener(1);
	int client = connected_socket(SOCK_STREAM, own_address(listener));
	await_events(listener, POLLIN);
	OK(close(listener));
	FAILS(read(client, &(char){0}, 1), ECONNRESET);

	listener = local_listener(1);
	pid_t acceptor = SPAWN(FAILS(accept(listener, NULL, NULL), EINVAL));
	wait_until_asleep(acceptor);
	OK(shutdown(listener, SHUT_RDWR));
	CHECK_EXITS(acceptor, 0);
}

TEST(the_second_write_to_a_closed_peer_fails)
{
	struct pair ends = make_tcp_pair();
	OK(close(ends.in));
	CHECK_STR(get_text(ends.out, 1), "");
	CHECK_EQ(state_of(ends.out), TCP_CLOSE_WAIT);
	put_text(ends.out, "x");
	await_events(ends.out, 0);
	CHECK_STR(get_text(ends.out, 1), "");
	FAILS(send(ends.out, "x", 1, MSG_NOSIGNAL), EPIPE);
}

TEST(a_linger_of_zero_resets)
{
	struct pair ends = make_tcp_pair();
	OK(setsockopt(ends.in, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)));
	OK(close(ends.in));
	await_events(ends.out, 0);
	FAILS(send(ends.out, "x", 1, MSG_NOSIGNAL), ECONNRESET);
	FAILS(send(ends.out, "x", 1, MSG_NOSIGNAL), EPIPE);
	FAILS(shutdown(ends.out, SHUT_WR), ENOTCONN);
}

TEST(a_reset_wakes_a_blocked_writer)
{
	struct pair ends = make_tcp_pair();
	static char bytes[32 << 20];
	pid_t writer = SPAWN(OK(close(ends.in));
	                     CHECK_RANGE(write(ends.out, bytes, sizeof(bytes)), 1, sizeof(bytes) - 1));
	await_events(ends.in, POLLIN);
	OK(close(ends.in));
	CHECK_EXITS(writer, 0);
}

TEST(trunc_drops_data)
{
	struct pair ends = make_tcp_pair();
	put_text(ends.out, "skipkeep");
	CHECK_EQ(recv(ends.in, NULL, 4, MSG_TRUNC), 4);
	CHECK_STR(get_text(ends.in, 9), "keep");
}

TEST(a_connection_inherits_what_servers_set)
{
	static const struct {
		int level, name, value;
	} options[] = {
		{SOL_SOCKET, SO_KEEPALIVE, 1},     {IPPROTO_TCP, TCP_NODELAY, 1},
		{IPPROTO_TCP, TCP_KEEPIDLE, 300},  {IPPROTO_TCP, TCP_KEEPCNT, 3},
		{IPPROTO_TCP, TCP_KEEPINTVL, 100}, {IPPROTO_IP, IP_TTL, 9},
		{IPPROTO_TCP, TCP_CORK, 1},        {IPPROTO_TCP, TCP_USER_TIMEOUT, 500},
		{IPPROTO_IP, IP_TOS, 16},
	};
	int listener = local_listener(1);
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		set_option(listener, options[i].level, options[i].name, options[i].value);
	connected_socket(SOCK_STREAM, own_address(listener));
	int server = OK(accept(listener, NULL, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		CHECK_EQ(get_option(server, options[i].level, options[i].name), options[i].value);

	FAILS(setsockopt(server, IPPROTO_TCP, TCP_KEEPIDLE, &(int){0}, sizeof(int)), EINVAL);
	FAILS(setsockopt(server, IPPROTO_IPV6, IPV6_V6ONLY, &(int){1}, sizeof(int)), ENOPROTOOPT);
	FAILS(setsockopt(server, IPPROTO_TCP, TCP_CONGESTION, "none", 4), ENOENT);
	OK(setsockopt(server, IPPROTO_TCP, TCP_CONGESTION, "reno", 4));
}
