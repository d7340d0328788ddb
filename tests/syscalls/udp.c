/* UDP over loopback. */
#include <time.h>

#include <linux/errqueue.h>
#include <netinet/udp.h>
#include <sys/ioctl.h>

#include "tests/syscalls/streams.h"

static int udp_socket(const char *host)
{
	return bound_socket(SOCK_DGRAM, ip_address(host, 0));
}

/* An address that nothing listens on: its port is held for another of loopback's addresses. */
static struct address silent_address(void)
{
	return ip_address("127.0.0.1", own_port(udp_socket("127.0.0.2")));
}

/* Receives a datagram, and copies out the start of one of its control messages. */
static void receive_item(int fd, int flags, int level, int type, void *data, size_t size)
{
	_Alignas(struct cmsghdr) char control[256];
	struct msghdr header = {.msg_control = control, .msg_controllen = sizeof(control)};
	OK(recvmsg(fd, &header, flags));
	struct cmsghdr *item = CMSG_FIRSTHDR(&header);
	while (item && (item->cmsg_level != level || item->cmsg_type != type))
		item = CMSG_NXTHDR(&header, item);
	CHECK(item && item->cmsg_len >= CMSG_LEN(size));
	memcpy(data, CMSG_DATA(item), size);
}

TEST(a_datagram_can_be_answered)
{
	static const char *const cases[][3] = {{"127.0.0.1", "127.0.0.1", "127.0.0.1"},
	                                       {"::1", "::1", "::1"},
	                                       {"::", "127.0.0.1", "::ffff:127.0.0.1"}};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int server = udp_socket(cases[i][0]);
		struct address to = ip_address(cases[i][1], own_port(server));
		int client = OK(socket(to.any.sa_family, SOCK_DGRAM, 0));
		CHECK_EQ(send_to(client, "question", to), 8);

		struct address from = {.size = sizeof(from.v6)};
		CHECK_EQ(recvfrom(server, &(char){0}, 1, MSG_TRUNC, &from.any, &from.size), 8);
		CHECK_STR(address_text(from), format("%s:%d", cases[i][2], own_port(client)));
		OK(send_to(server, "answer", from));
		CHECK_STR(get_text(client, 99), "answer");
	}
}

TEST(refuses_what_it_cannot_send)
{
	static char bytes[65508];
	int fd = udp_socket("127.0.0.1");
	FAILS(send(fd, "x", 1, 0), EDESTADDRREQ);
	FAILS(send_to(fd, "x", ip_address("127.0.0.1", 0)), EINVAL);
	FAILS(listen(fd, 1), EOPNOTSUPP);
	OK(connect_to(fd, own_address(fd)));
	FAILS(send(fd, "x", 1, MSG_OOB), EOPNOTSUPP);
	FAILS(send(fd, bad_address, 1, 0), EFAULT);
	FAILS(send(fd, bytes, sizeof(bytes), 0), EMSGSIZE);
	CHECK_EQ(send(fd, bytes, sizeof(bytes) - 1, 0), sizeof(bytes) - 1);
	await_events(fd, POLLIN);
	CHECK_EQ(int_ioctl(fd, FIONREAD), sizeof(bytes) - 1);
}

TEST(a_connected_socket_hears_only_its_peer)
{
	int peer = udp_socket("127.0.0.1");
	int stranger = udp_socket("127.0.0.1");
	int fd = connected_socket(SOCK_DGRAM, own_address(peer));
	OK(send_to(stranger, "stranger", own_address(fd)));
	OK(send_to(peer, "peer", own_address(fd)));
	CHECK_STR(get_text(fd, 99), "peer");

	OK(connect_to(fd, (struct address){.size = sizeof(struct sockaddr)}));
	CHECK_STR(address_text(own_address(fd)), "0.0.0.0:0");
	FAILS(send(fd, "x", 1, 0), EDESTADDRREQ);
}

TEST(only_a_connected_socket_learns_of_a_refusal)
{
	struct address nobody = silent_address();
	int fd = udp_socket("127.0.0.1");
	OK(send_to(fd, "x", nobody));
	CHECK_EQ(ready_events(fd), POLLOUT);
	OK(connect_to(fd, nobody));
	put_text(fd, "x");
	FAILS(read(fd, &(char){0}, 1), ECONNREFUSED);
	CHECK_EQ(ready_events(fd), POLLOUT);
}

TEST(the_error_queue_keeps_refusals)
{
	int fd = connected_socket(SOCK_DGRAM, silent_address());
	set_option(fd, IPPROTO_IP, IP_RECVERR, 1);
	FAILS(recv(fd, NULL, 0, MSG_ERRQUEUE), EAGAIN);
	put_text(fd, "x");
	await_events(fd, 0);
	struct sock_extended_err error;
	receive_item(fd, MSG_ERRQUEUE, IPPROTO_IP, IP_RECVERR, &error, sizeof(error));
	CHECK_EQ(error.ee_errno, ECONNREFUSED);
	CHECK_EQ(error.ee_origin, SO_EE_ORIGIN_ICMP);
	CHECK_EQ(ready_events(fd), POLLOUT);
}

TEST(a_full_receiver_drops)
{
	int server = udp_socket("127.0.0.1");
	set_option(server, SOL_SOCKET, SO_RCVBUF, 4096);
	int client = connected_socket(SOCK_DGRAM, own_address(server));
	for (int i = 0; i < 100; i++)
		put_text(client, "x");
	await_events(server, POLLIN);
	CHECK_RANGE(drain(server), 1, 99);
}

TEST(corking_joins_writes)
{
	int server = udp_socket("127.0.0.1");
	int client = connected_socket(SOCK_DGRAM, own_address(server));
	OK(send(client, "a", 1, MSG_MORE));
	put_text(client, "b");
	CHECK_STR(get_text(server, 9), "ab");
	set_option(client, IPPROTO_UDP, UDP_CORK, 1);
	put_text(client, "c");
	put_text(client, "d");
	CHECK_EQ(ready_events(server), POLLOUT);
	set_option(client, IPPROTO_UDP, UDP_CORK, 0);
	CHECK_STR(get_text(server, 9), "cd");
}

TEST(tells_of_the_ipv4_header_and_the_time)
{
	int server = udp_socket("0.0.0.0");
	struct address to = ip_address("127.0.0.7", own_port(server));
	int client = connected_socket(SOCK_DGRAM, to);
	set_option(server, IPPROTO_IP, IP_PKTINFO, 1);
	set_option(server, IPPROTO_IP, IP_RECVTTL, 1);
	set_option(server, SOL_SOCKET, SO_TIMESTAMP, 1);
	set_option(client, IPPROTO_IP, IP_TTL, 5);
	time_t before = time(NULL);
	put_text(client, "x");

	struct in_pktinfo info;
	int ttl = 0;
	struct timeval arrived;
	receive_item(server, MSG_PEEK, IPPROTO_IP, IP_PKTINFO, &info, sizeof(info));
	receive_item(server, MSG_PEEK, IPPROTO_IP, IP_TTL, &ttl, sizeof(ttl));
	receive_item(server, 0, SOL_SOCKET, SCM_TIMESTAMP, &arrived, sizeof(arrived));
	CHECK_EQ(info.ipi_ifindex, 1);
	CHECK_EQ(info.ipi_addr.s_addr, to.v4.sin_addr.s_addr);
	CHECK_EQ(ttl, 5);
	CHECK_RANGE(arrived.tv_sec, before, time(NULL) + 1);
}

TEST(a_message_sets_its_own_hop_limit)
{
	int server = udp_socket("::1");
	int client = connected_socket(SOCK_DGRAM, own_address(server));
	set_option(server, IPPROTO_IPV6, IPV6_RECVHOPLIMIT, 1);
	struct {
		_Alignas(struct cmsghdr) size_t size;
		int level, type, hops;
	} item = {CMSG_LEN(sizeof(int)), IPPROTO_IPV6, IPV6_HOPLIMIT, 256};
	struct msghdr header = {.msg_control = &item, .msg_controllen = sizeof(item)};
	FAILS(sendmsg(client, &header, 0), EINVAL);
	item.hops = 3;
	OK(sendmsg(client, &header, 0));

	int hops = 0;
	receive_item(server, 0, IPPROTO_IPV6, IPV6_HOPLIMIT, &hops, sizeof(hops));
	CHECK_EQ(hops, 3);
	item.size = sizeof(item) + 1;
	FAILS(sendmsg(client, &header, 0), EINVAL);
}
