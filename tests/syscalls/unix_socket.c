/* Unix sockets: names, connections, datagrams, descriptors and credentials. */
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "tests/syscalls/streams.h"

/* One byte, with room for one control message. */
struct parcel {
	struct msghdr header;
	struct iovec vector;
	char bytes[8];
	union {
		struct cmsghdr item;
		char space[CMSG_SPACE(254 * sizeof(int))];
	} control;
};

static void parcel_init(struct parcel *parcel, size_t size, size_t control_size)
{
	*parcel = (struct parcel){.vector = {parcel->bytes, size}, .bytes = "x"};
	parcel->header = (struct msghdr){NULL, 0, &parcel->vector, 1, &parcel->control, control_size, 0};
}

static ssize_t send_control(int fd, int type, const void *data, size_t size)
{
	struct parcel parcel;
	parcel_init(&parcel, 1, CMSG_SPACE(size));
	parcel.control.item = (struct cmsghdr){CMSG_LEN(size), SOL_SOCKET, type};
	memcpy(parcel.control.space + CMSG_LEN(0), data, size);
	return sendmsg(fd, &parcel.header, 0);
}

static ssize_t send_fd(int socket, int fd)
{
	return send_control(socket, SCM_RIGHTS, &fd, sizeof(fd));
}

static void receive_control(int fd, int type, void *data, size_t size, int flags)
{
	struct parcel parcel;
	parcel_init(&parcel, 1, sizeof(parcel.control));
	CHECK_EQ(recvmsg(fd, &parcel.header, flags), 1);
	CHECK_EQ(parcel.header.msg_controllen, CMSG_SPACE(size));
	CHECK_EQ(parcel.control.item.cmsg_type, type);
	memcpy(data, parcel.control.space + CMSG_LEN(0), size);
}

static int receive_fd(int socket, int flags)
{
	int fd = -1;
	receive_control(socket, SCM_RIGHTS, &fd, sizeof(fd), flags);
	return fd;
}

FILE_TEST(a_path_names_an_inode)
{
	int listener = listening_socket(SOCK_STREAM, unix_address("old"), 1);
	struct stat status;
	OK(stat("old", &status));
	CHECK_EQ(status.st_mode, S_IFSOCK | 0755);
	FAILS(open("old", O_RDONLY), ENXIO);
	FAILS(bind_to(OK(socket(AF_UNIX, SOCK_STREAM, 0)), unix_address("old")), EADDRINUSE);
	OK(rename("old", "new"));

	int client = connected_socket(SOCK_STREAM, unix_address("new"));
	struct address peer = {.size = sizeof(peer.local)};
	OK(getpeername(client, &peer.any, &peer.size));
	CHECK_STR(peer.local.sun_path, "old");
	CHECK_EQ(peer.size, sizeof(sa_family_t) + sizeof("old"));
	put_text(client, "early");
	CHECK_STR(get_text(OK(accept(listener, NULL, NULL)), 9), "early");
}

TEST(connect_says_what_is_wrong)
{
	int fd = OK(socket(AF_UNIX, SOCK_STREAM, 0));
	write_file("file", "");
	bound_socket(SOCK_STREAM, unix_address("deaf"));
	bound_socket(SOCK_DGRAM, unix_address("datagrams"));
	OK(close(listening_socket(SOCK_STREAM, unix_address("stale"), 1)));
	listening_socket(SOCK_STREAM, unix_address("open"), 9);
	FAILS(connect_to(fd, unix_address("missing")), ENOENT);
	FAILS(connect_to(fd, unix_address("file")), ECONNREFUSED);
	FAILS(connect_to(fd, unix_address("deaf")), ECONNREFUSED);
	FAILS(connect_to(fd, unix_address("stale")), ECONNREFUSED);
	FAILS(connect_to(fd, unix_address("datagrams")), EPROTOTYPE);
	FAILS(listen(fd, 1), EINVAL);
	FAILS(send(fd, "x", 1, 0), ENOTCONN);
	OK(connect_to(fd, unix_address("open")));
	FAILS(connect_to(fd, unix_address("open")), EISCONN);
	become_user(TEST_UID, TEST_GID);
	FAILS(connect_to(OK(socket(AF_UNIX, SOCK_STREAM, 0)), unix_address("open")), EACCES);
}

TEST(an_abstract_name_goes_with_its_socket)
{
	struct address name = unix_address(format("@glacis-%d", getpid()));
	int listener = listening_socket(SOCK_SEQPACKET, name, 1);
	CHECK_EQ(own_address(listener).size, name.size);
	FAILS(bind_to(OK(socket(AF_UNIX, SOCK_SEQPACKET, 0)), name), EADDRINUSE);
	bound_socket(SOCK_DGRAM, name);
	connected_socket(SOCK_SEQPACKET, name);
	OK(close(listener));
	FAILS(connect_to(OK(socket(AF_UNIX, SOCK_SEQPACKET, 0)), name), ECONNREFUSED);
}

TEST(an_empty_name_gets_one_made_up)
{
	int fd = bound_socket(SOCK_DGRAM, unix_address(""));
	struct address name = own_address(fd);
	CHECK_EQ(name.size, sizeof(sa_family_t) + 6);
	CHECK_EQ(strspn(name.local.sun_path + 1, "0123456789abcdef"), 5);
	FAILS(bind_to(fd, unix_address("second")), EINVAL);
	FAILS(access("second", F_OK), ENOENT);
}

TEST(a_full_backlog_holds_clients_back)
{
	int listener = listening_socket(SOCK_STREAM, unix_address("socket"), 0);
	connected_socket(SOCK_STREAM, unix_address("socket"));
	FAILS(connect_to(OK(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0)), unix_address("socket")),
	      EAGAIN);
	pid_t client = SPAWN(connected_socket(SOCK_STREAM, unix_address("socket")));
	wait_until_asleep(client);
	OK(accept(listener, NULL, NULL));
	CHECK_EXITS(client, 0);
}

TEST(a_closed_listener_resets_those_that_wait)
{
	int listener = listening_socket(SOCK_STREAM, unix_address("socket"), 1);
	int client = connected_socket(SOCK_STREAM, unix_address("socket"));
	OK(close(listener));
	FAILS(read(client, &(char){0}, 1), ECONNRESET);
}

TEST(packets_keep_their_bounds)
{
	static const int types[] = {SOCK_DGRAM, SOCK_SEQPACKET};
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		struct pair ends = make_unix_pair(types[i]);
		put_text(ends.out, "first");
		CHECK_EQ(send(ends.out, "", 0, 0), 0);
		put_text(ends.out, "third");
		CHECK_EQ(recv(ends.in, NULL, 0, MSG_PEEK | MSG_TRUNC), 5);
		CHECK_STR(get_text(ends.in, 2), "fi");
		CHECK_STR(get_text(ends.in, 9), "");
		CHECK_STR(get_text(ends.in, 9), "third");

		static char large[1 << 20];
		set_option(ends.out, SOL_SOCKET, SO_SNDBUF, 1 << 16);
		FAILS(send(ends.out, large, sizeof(large), 0), EMSGSIZE);
	}
}

TEST(a_datagram_tells_its_source)
{
	int server = bound_socket(SOCK_DGRAM, unix_address("server"));
	int client = bound_socket(SOCK_DGRAM, unix_address("client"));
	OK(send_to(client, "x", unix_address("server")));
	struct address from = {.size = sizeof(from.local)};
	OK(recvfrom(server, &(char){0}, 1, 0, &from.any, &from.size));
	CHECK_STR(from.local.sun_path, "client");

	OK(connect_to(server, from));
	FAILS(send_to(OK(socket(AF_UNIX, SOCK_DGRAM, 0)), "x", unix_address("server")), EPERM);
	OK(close(client));
	FAILS(send(server, "x", 1, 0), ECONNREFUSED);
	FAILS(send(server, "x", 1, 0), ENOTCONN);
}

TEST(a_full_receiver_blocks_a_sender_of_datagrams)
{
	int server = bound_socket(SOCK_DGRAM, unix_address("server"));
	int client = connected_socket(SOCK_DGRAM, unix_address("server"));
	fill(client);
	CHECK_EQ(ready_events(client), 0);
	pid_t sender = SPAWN(put_text(client, "x"));
	wait_until_asleep(sender);
	drain(server);
	CHECK_EXITS(sender, 0);
}

TEST(an_unconnected_sender_gets_an_edge_from_each_receiver_that_was_full)
{
	struct address names[] = {unix_address("first"), unix_address("second")};
	int servers[] = {bound_socket(SOCK_DGRAM, names[0]), bound_socket(SOCK_DGRAM, names[1])};
	int client = OK(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0));
	int epoll = OK(epoll_create1(0));
	struct epoll_event event = {.events = EPOLLOUT | EPOLLET};
	OK(epoll_ctl(epoll, EPOLL_CTL_ADD, client, &event));
	for (size_t drained = 0; drained < ARRAY_SIZE(servers); drained++) {
		for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
			while (send_to(client, "x", names[i]) == 1)
				continue;
			CHECK_EQ(errno, EAGAIN);
		}
		OK(epoll_wait(epoll, &event, 1, 0));
		snapshot_point();
		drain(servers[drained]);
		CHECK_EQ(epoll_wait(epoll, &event, 1, 0), 1);
	}
}

TEST(passes_a_descriptor)
{
	static const int types[] = {SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET};
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		struct pair ends = make_unix_pair(types[i]);
		struct pair cargo = make_pipe(0);
		OK(send_fd(ends.out, cargo.out));
		OK(close(cargo.out));
		int peeked = receive_fd(ends.in, MSG_PEEK);
		int received = receive_fd(ends.in, MSG_CMSG_CLOEXEC);
		CHECK_EQ(fcntl(received, F_GETFD), FD_CLOEXEC);
		put_text(peeked, "a");
		put_text(received, "b");
		CHECK_STR(get_text(cargo.in, 9), "ab");
	}
}

TEST(a_read_stops_after_descriptors_and_closes_them)
{
	struct pair ends = make_unix_pair(SOCK_STREAM);
	struct pair cargo = make_pipe(0);
	put_text(ends.out, "a");
	OK(send_fd(ends.out, cargo.out));
	put_text(ends.out, "b");
	OK(close(cargo.out));
	CHECK_EQ(ready_events(cargo.in), 0);
	CHECK_STR(get_text(ends.in, 9), "ax");
	CHECK_EQ(ready_events(cargo.in), POLLHUP);
}

TEST(descriptors_that_do_not_fit_are_cut)
{
	struct pair ends = make_unix_pair(SOCK_STREAM);
	int fds[254] = {0};
	FAILS(send_control(ends.out, SCM_RIGHTS, fds, sizeof(fds)), EINVAL);
	FAILS(send_fd(ends.out, 99), EBADF);
	OK(send_control(ends.out, SCM_RIGHTS, fds, 3 * sizeof(int)));

	struct parcel parcel;
	parcel_init(&parcel, 1, CMSG_LEN(sizeof(int)));
	OK(recvmsg(ends.in, &parcel.header, 0));
	CHECK_EQ(parcel.header.msg_flags, MSG_CTRUNC);
	CHECK_EQ(parcel.control.item.cmsg_len, CMSG_LEN(sizeof(int)));
	CHECK_EQ(dup(0), ends.out + 2);
}

TEST(descriptors_in_flight_are_limited)
{
	become_user(TEST_UID, TEST_GID);
	struct pair ends = make_unix_pair(SOCK_STREAM);
	OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){16, 16}));
	int sent = 0;
	while (sent < 99 && send_fd(ends.out, 0) == 1)
		sent++;
	CHECK_EQ(errno, ETOOMANYREFS);
	CHECK_RANGE(sent, 1, 17);
}

TEST(sockets_that_only_hold_each_other_are_freed)
{
	struct pair ends = make_unix_pair(SOCK_STREAM);
	struct pair keeper = make_unix_pair(SOCK_STREAM);
	struct pair witness = make_pipe(0);
	OK(send_fd(ends.out, ends.in));
	OK(send_fd(ends.out, witness.out));
	OK(send_fd(keeper.out, ends.in));
	OK(close(witness.out));
	OK(close(ends.in));
	OK(close(ends.out));
	CHECK_EQ(ready_events(witness.in), 0);

	OK(close(receive_fd(keeper.in, 0)));
	/* Linux looks for cycles when a Unix socket is freed, and does so in the background. */
	while (!ready_events(witness.in)) {
		OK(close(OK(socket(AF_UNIX, SOCK_STREAM, 0))));
		sleep_ms(1);
	}
	CHECK_EQ(ready_events(witness.in), POLLHUP);
}

TEST(a_long_chain_of_sockets_is_freed)
{
	struct pair witness = make_pipe(0);
	int held = witness.out;
	for (int i = 0; i < 900; i++) {
		struct pair ends = make_unix_pair(SOCK_DGRAM);
		OK(send_fd(ends.out, held));
		OK(close(ends.out));
		OK(close(held));
		held = ends.in;
	}
	CHECK_EQ(ready_events(witness.in), 0);
	OK(close(held));
	await_events(witness.in, 0);
}

TEST(tells_who_connected)
{
	int listener = listening_socket(SOCK_STREAM, unix_address("socket"), 1);
	OK(chmod("socket", 0777));
	struct ucred peer;
	pid_t client = SPAWN({
		become_user(TEST_UID, TEST_GID);
		int fd = connected_socket(SOCK_STREAM, unix_address("socket"));
		OK(getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}));
		CHECK_EQ(peer.pid, getppid());
	});
	CHECK_EXITS(client, 0);
	OK(getsockopt(OK(accept(listener, NULL, NULL)), SOL_SOCKET, SO_PEERCRED, &peer,
	              &(socklen_t){sizeof(peer)}));
	CHECK_MEM(&peer, (&(struct ucred){client, TEST_UID, TEST_GID}), sizeof(peer));
}

TEST(credentials_are_passed_and_cannot_be_forged)
{
	struct pair ends = make_unix_pair(SOCK_STREAM);
	set_option(ends.in, SOL_SOCKET, SO_PASSCRED, 1);
	struct ucred claimed = {getpid(), 5, 6};
	struct ucred seen;
	OK(send_control(ends.out, SCM_CREDENTIALS, &claimed, sizeof(claimed)));
	receive_control(ends.in, SCM_CREDENTIALS, &seen, sizeof(seen), 0);
	CHECK_MEM(&seen, &claimed, sizeof(seen));

	put_text(ends.out, "as root");
	become_user(TEST_UID, TEST_GID);
	FAILS(send_control(ends.out, SCM_CREDENTIALS, &claimed, sizeof(claimed)), EPERM);
	put_text(ends.out, "x");
	CHECK_STR(get_text(ends.in, 99), "as root");
	receive_control(ends.in, SCM_CREDENTIALS, &seen, sizeof(seen), 0);
	CHECK_MEM(&seen, (&(struct ucred){getpid(), TEST_UID, TEST_GID}), sizeof(seen));
}

TEST(a_small_write_to_a_stream_is_taken_whole_or_not_at_all)
{
	int ends[2];
	static const char record[3000];
	OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
	long count;
	while ((count = write(ends[0], record, sizeof(record))) == sizeof(record))
		continue;
	FAILS(count, EAGAIN);
}
