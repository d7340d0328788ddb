/* What sockets of every family share: creation, options, timeouts, batches, and streams of bytes. */
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "tests/syscalls/streams.h"

/* Defines one case over a Unix stream and one over TCP. */
#define STREAM_TEST(name)                          \
	static void name(struct pair ends);        \
	TEST(unix_##name)                          \
	{                                          \
		name(make_unix_pair(SOCK_STREAM)); \
	}                                          \
	TEST(tcp_##name)                           \
	{                                          \
		name(make_tcp_pair());             \
	}                                          \
	static void name(struct pair ends)

TEST(refuses_unknown_kinds)
{
	int fds[2];
	FAILS(socket(AF_UNSPEC, SOCK_STREAM, 0), EAFNOSUPPORT);
	FAILS(socket(AF_INET, 75, 0), EINVAL);
	FAILS(socket(AF_INET, SOCK_DGRAM, IPPROTO_TCP), EPROTONOSUPPORT);
	FAILS(socket(AF_UNIX, SOCK_RDM, 0), ESOCKTNOSUPPORT);
	FAILS(socketpair(AF_INET, SOCK_STREAM, 0, fds), EOPNOTSUPP);
	FAILS(listen(make_pipe(0).in, 1), ENOTSOCK);
	FAILS(listen(99, 1), EBADF);
}

TEST(describes_itself)
{
	int fd = OK(socket(AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
	struct stat status;
	OK(fstat(fd, &status));
	CHECK_EQ(status.st_mode, S_IFSOCK | 0777);
	CHECK_EQ(fcntl(fd, F_GETFL), O_RDWR | O_NONBLOCK);
	CHECK_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
	CHECK_EQ(get_option(fd, SOL_SOCKET, SO_DOMAIN), AF_INET6);
	CHECK_EQ(get_option(fd, SOL_SOCKET, SO_TYPE), SOCK_STREAM);
	CHECK_EQ(get_option(fd, SOL_SOCKET, SO_PROTOCOL), IPPROTO_TCP);
	CHECK_EQ(get_option(fd, SOL_SOCKET, SO_ACCEPTCONN), 0);
}

TEST(checks_and_keeps_options)
{
	int fd = OK(socket(AF_UNIX, SOCK_STREAM, 0));
	int one = 1;
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 7);
	CHECK_EQ(get_option(fd, SOL_SOCKET, SO_KEEPALIVE), 1);
	set_option(fd, SOL_SOCKET, SO_SNDBUF, 10000);
	CHECK_EQ(get_option(fd, SOL_SOCKET, SO_SNDBUF), 20000);
	set_option(fd, SOL_SOCKET, SO_RCVBUF, 1);
	CHECK_EQ(get_option(fd, SOL_SOCKET, SO_RCVBUF), 2304);
	FAILS(setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &one, 1), EINVAL);
	FAILS(setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, bad_address, sizeof(one)), EFAULT);
	FAILS(setsockopt(fd, SOL_SOCKET, SO_TYPE, &one, sizeof(one)), ENOPROTOOPT);
	FAILS(setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &one, sizeof(one)), EPERM);
	FAILS(setsockopt(fd, IPPROTO_TCP, 1, &one, sizeof(one)), EOPNOTSUPP);
	FAILS(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 1000000}, sizeof(struct timeval)),
	      EDOM);
}

TEST(cuts_an_address_to_its_buffer)
{
	int fd = bound_socket(SOCK_DGRAM, ip_address("127.0.0.1", 0));
	struct address address = {.size = 4};
	OK(getsockname(fd, &address.any, &address.size));
	CHECK_EQ(address.size, sizeof(address.v4));
	CHECK_STR(address_text(address), format("0.0.0.0:%d", own_port(fd)));
	FAILS(getsockname(fd, &address.any, &(socklen_t){(socklen_t)-1}), EINVAL);
}

TEST(a_full_table_leaves_a_connection_waiting)
{
	int listener = listening_socket(SOCK_STREAM, unix_address("socket"), 1);
	int client = connected_socket(SOCK_STREAM, unix_address("socket"));
	put_text(client, "still here");
	OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)client + 1, 99}));
	FAILS(accept(listener, NULL, NULL), EMFILE);
	OK(close(client));
	CHECK_STR(get_text(OK(accept(listener, NULL, NULL)), 99), "still here");
}

TEST(moves_batches_of_messages)
{
	struct pair ends = make_unix_pair(SOCK_DGRAM);
	char texts[3][8] = {"one", "three"};
	struct iovec vectors[3] = {{texts[0], 3}, {texts[1], 5}, {texts[2], 8}};
	struct mmsghdr batch[3] = {0};
	for (size_t i = 0; i < ARRAY_SIZE(batch); i++)
		batch[i].msg_hdr = (struct msghdr){.msg_iov = &vectors[i], .msg_iovlen = 1};
	CHECK_EQ(sendmmsg(ends.out, batch, 2, 0), 2);
	CHECK_EQ(batch[1].msg_len, 5);

	memset(texts, 0, sizeof(texts));
	CHECK_EQ(recvmmsg(ends.in, batch, 3, MSG_WAITFORONE, NULL), 2);
	CHECK_STR(texts[0], "one");
	CHECK_STR(texts[1], "three");
	FAILS(recvmmsg(ends.in, batch, 3, MSG_DONTWAIT, NULL), EAGAIN);
}

STREAM_TEST(peeks_and_waits_for_all)
{
	FAILS(recv(ends.in, &(char){0}, 1, MSG_DONTWAIT), EAGAIN);
	put_text(ends.out, "abc");
	CHECK_STR(receive_text(ends.in, 2, MSG_PEEK), "ab");
	CHECK_EQ(int_ioctl(ends.in, FIONREAD), 3);
	FAILS(recv(ends.in, bad_address, 3, 0), EFAULT);
	SPAWN(wait_until_asleep(getppid()); put_text(ends.out, "defg"));
	CHECK_STR(receive_text(ends.in, 6, MSG_WAITALL), "abcdef");
	CHECK_STR(get_text(ends.in, 9), "g");
}

STREAM_TEST(keeps_order_across_full_buffers)
{
	static uint32_t words[2 << 20];
	static uint32_t received[ARRAY_SIZE(words)];
	for (uint32_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = i;
	pid_t sender = SPAWN(CHECK_EQ(send(ends.out, words, sizeof(words), 0), sizeof(words)));
	CHECK_EQ(recv(ends.in, received, sizeof(received), MSG_WAITALL), sizeof(received));
	CHECK_MEM(received, words, sizeof(words));
	CHECK_EXITS(sender, 0);
}

STREAM_TEST(closes_by_halves)
{
	put_text(ends.out, "last");
	OK(shutdown(ends.out, SHUT_WR));
	await_events(ends.in, POLLRDHUP);
	CHECK_EQ(ready_events(ends.in), POLLIN | POLLOUT | POLLRDHUP);
	CHECK_STR(receive_text(ends.in, 9, MSG_WAITALL), "last");
	CHECK_STR(get_text(ends.in, 9), "");
	FAILS(send(ends.out, "x", 1, MSG_NOSIGNAL), EPIPE);
	CHECK_KILLED(SPAWN(put_text(ends.out, "x")), SIGPIPE);

	put_text(ends.in, "reply");
	OK(shutdown(ends.in, SHUT_WR));
	CHECK_STR(receive_text(ends.out, 9, MSG_WAITALL), "reply");
	CHECK_EQ(ready_events(ends.out), POLLIN | POLLOUT | POLLRDHUP | POLLHUP);
}

STREAM_TEST(is_reset_by_a_close_with_unread_data)
{
	put_text(ends.in, "answer");
	put_text(ends.out, "unread");
	await_events(ends.in, POLLIN);
	OK(close(ends.in));
	await_events(ends.out, 0);
	CHECK_EQ(ready_events(ends.out), POLLIN | POLLOUT | POLLRDHUP | POLLHUP | POLLERR);
	CHECK_STR(get_text(ends.out, 9), "answer");
	FAILS(read(ends.out, &(char){0}, 1), ECONNRESET);
	CHECK_STR(get_text(ends.out, 9), "");
}

STREAM_TEST(times_out_and_is_not_restarted)
{
	struct timeval time = {0, 4000};
	OK(setsockopt(ends.in, SOL_SOCKET, SO_RCVTIMEO, &time, sizeof(time)));
	FAILS(read(ends.in, &(char){0}, 1), EAGAIN);

	time.tv_sec = 60;
	OK(setsockopt(ends.in, SOL_SOCKET, SO_RCVTIMEO, &time, sizeof(time)));
	count_signal(SIGUSR1, SA_RESTART);
	SPAWN(wait_until_asleep(getppid()); OK(kill(getppid(), SIGUSR1)));
	FAILS(read(ends.in, &(char){0}, 1), EINTR);
}

STREAM_TEST(wakes_a_reader_at_a_shutdown)
{
	pid_t reader = SPAWN(CHECK_STR(get_text(ends.in, 1), ""));
	wait_until_asleep(reader);
	OK(shutdown(ends.in, SHUT_RD));
	CHECK_EXITS(reader, 0);
}

/* Linux can be built without this for Unix sockets. */
TEST(tcp_carries_an_urgent_byte)
{
	struct pair ends = make_tcp_pair();
	volatile sig_atomic_t *told = count_signal(SIGURG, SA_RESTART);
	OK(fcntl(ends.in, F_SETOWN, getpid()));
	FAILS(recv(ends.in, &(char){0}, 1, MSG_OOB), EINVAL);
	CHECK_EQ(send(ends.out, "ab!", 3, MSG_OOB), 3);
	put_text(ends.out, "cd");
	await_events(ends.in, POLLPRI);
	CHECK_EQ(*told, 1);
	CHECK_EQ(sockatmark(ends.in), 0);
	CHECK_STR(get_text(ends.in, 9), "ab");
	CHECK_EQ(sockatmark(ends.in), 1);
	CHECK_STR(receive_text(ends.in, 9, MSG_OOB), "!");
	CHECK_STR(get_text(ends.in, 9), "cd");

	set_option(ends.in, SOL_SOCKET, SO_OOBINLINE, 1);
	CHECK_EQ(send(ends.out, "?", 1, MSG_OOB), 1);
	CHECK_STR(get_text(ends.in, 9), "?");
}

STREAM_TEST(raises_sigio)
{
	volatile sig_atomic_t *told = count_signal(SIGIO, SA_RESTART);
	OK(ioctl(ends.in, FIOASYNC, &(int){1}));
	OK(ioctl(ends.in, FIOSETOWN, &(int){getpid()}));
	put_text(ends.out, "x");
	await_events(ends.in, POLLIN);
	CHECK_EQ(*told, 1);
}
