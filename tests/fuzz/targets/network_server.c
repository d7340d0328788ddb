/* The network Gofer against a hostile Sentry. A record is a request, or traffic on a socket that it gave. */
#include <linux/rtnetlink.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/net/protocol.h"
#include "gofer/protocol.h"
#include "tests/fuzz/gofers.h"
#include "tests/fuzz/servants.h"
#include "tests/fuzz/target.h"

enum { REQUEST_SIZE = 48, SOCKETS_MAX = 16 };

struct session {
	int channel;
	int sockets[SOCKETS_MAX];
	size_t socket_count;
};

static struct net_endpoint choose_endpoint(struct buf *choices)
{
	static const uint16_t ports[] = {5000, 5000, 5001, 53, 0};
	static const struct in6_addr addresses[] = {
		{.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}},
		{.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 2}},
		{.s6_addr = {[10] = 0xff, 0xff}},
		IN6ADDR_LOOPBACK_INIT,
		IN6ADDR_ANY_INIT,
	};
	return (struct net_endpoint){FUZZ_PICK(choices, addresses), htons(FUZZ_PICK(choices, ports))};
}

static int choose_socket(const struct session *session, struct buf *choices)
{
	size_t age = fuzz_choose(choices, session->socket_count + 2);
	return age < session->socket_count ? session->sockets[session->socket_count - 1 - age] : -1;
}

static void exchange(struct session *session, const struct buf *request, int sent)
{
	static uint8_t storage[NET_REPLY_MAX];
	struct buf reply = buf_over(storage, sizeof(storage));
	int received = -1;
	INVARIANT(gofer_message_send(session->channel, request, sent, 0) == 0);
	INVARIANT(gofer_message_receive(session->channel, &reply, &received) == 0);
	if (received >= 0)
		session->sockets[session->socket_count++] = received;
}

static void ask(struct session *session, struct buf *choices)
{
	static const int families[] = {AF_INET, AF_INET6, AF_INET, AF_INET6, AF_UNIX, AF_PACKET};
	static const int types[] = {SOCK_STREAM, SOCK_DGRAM, SOCK_STREAM, SOCK_DGRAM, SOCK_RAW};
	static const int levels[] = {SOL_SOCKET, SOL_IP, SOL_IPV6, SOL_TCP};
	struct net_request request = {.operation = (uint32_t)fuzz_choose(choices, NET_OPERATION_COUNT + 1)};
	request.family = FUZZ_PICK(choices, families);
	request.type = FUZZ_PICK(choices, types);
	request.number = (int32_t)fuzz_number(choices);
	request.is_echo = fuzz_choose(choices, 16) == 1;
	request.local = choose_endpoint(choices);
	request.remote = choose_endpoint(choices);
	int sent = choose_socket(session, choices);

	uint8_t storage[NET_REQUEST_MAX];
	struct buf message = buf_over(storage, sizeof(storage));
	buf_put(&message, &request, sizeof(request));
	for (size_t left = fuzz_choose(choices, 8) / 3; left; left--) {
		buf_put_u32(&message, (uint32_t)FUZZ_PICK(choices, levels));
		buf_put_u32(&message, (uint32_t)fuzz_number(choices));
		buf_put_u32(&message, (uint32_t)fuzz_number(choices));
	}
	if (fuzz_choose(choices, 32) == 1)
		message.size = 1 + fuzz_choose(choices, message.size);
	exchange(session, &message, sent);
}

static void make_traffic(struct session *session, struct buf *choices)
{
	static const char query[] = "\0\1\1\0\0\1\0\0\0\0\0\0\1a\7example\4test\0\0\1\0\1";
	static char bulk[1 << 16];
	int fd = choose_socket(session, choices);
	size_t kind = fuzz_choose(choices, 5);
	if (kind == 0)
		recv(fd, bulk, sizeof(bulk), MSG_DONTWAIT);
	else if (kind == 1)
		shutdown(fd, (int)fuzz_choose(choices, 3));
	else if (kind == 2)
		send(fd, query, sizeof(query) - 1, MSG_DONTWAIT);
	else if (kind == 3)
		send(fd, bulk, fuzz_number(choices) % (sizeof(bulk) + 1), MSG_DONTWAIT);
	else
		send(fd, choices->data + choices->position, buf_left(choices), MSG_DONTWAIT);
	servants_run();
}

FUZZ_TARGET(fuzz_network_server, .name = "network-server", .prepare = gofers_prepare,
            .record_size = REQUEST_SIZE)
{
	bool has_policy = input->size && input->data[0] & 4;
	struct session session = {gofers_start_network(has_policy ? NETWORK_UNDER_POLICY : NETWORK_DIRECT)};
	while (buf_left(input) && session.socket_count < SOCKETS_MAX) {
		struct buf choices = fuzz_take(input, REQUEST_SIZE);
		(fuzz_choose(&choices, 4) ? ask : make_traffic)(&session, &choices);
	}
	/* A port is held until it is released. */
	const struct net_request release = {NET_RELEASE, AF_INET, SOCK_STREAM};
	struct buf message = buf_reading(&release, sizeof(release));
	while (session.socket_count) {
		auto_close int fd = session.sockets[--session.socket_count];
		exchange(&session, &message, fd);
	}
	close(session.channel);
	gofers_stop(false);
}
