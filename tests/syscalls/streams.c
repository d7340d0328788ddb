#include "tests/syscalls/streams.h"

#include <arpa/inet.h>
#include <sys/ioctl.h>

struct pair make_pipe(int flags)
{
	int fds[2];
	OK(pipe2(fds, flags));
	return (struct pair){fds[0], fds[1]};
}

struct pair make_unix_pair(int type)
{
	int fds[2];
	OK(socketpair(AF_UNIX, type, 0, fds));
	return (struct pair){fds[0], fds[1]};
}

struct pair make_tcp_pair(void)
{
	int listener = listening_socket(SOCK_STREAM, ip_address("127.0.0.1", 0), 1);
	int client = connected_socket(SOCK_STREAM, own_address(listener));
	int server = OK(accept(listener, NULL, NULL));
	OK(close(listener));
	return (struct pair){server, client};
}

struct address ip_address(const char *text, uint16_t port)
{
	struct address address = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
	address.size = sizeof(address.v6);
	if (inet_pton(AF_INET6, text, &address.v6.sin6_addr) == 1)
		return address;
	address.any.sa_family = AF_INET;
	address.size = sizeof(address.v4);
	CHECK_EQ(inet_pton(AF_INET, text, &address.v4.sin_addr), 1);
	return address;
}

struct address unix_address(const char *name)
{
	struct address address = {.local.sun_family = AF_UNIX};
	memcpy(address.local.sun_path, name, strlen(name));
	address.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name));
	if (name[0] == '@')
		address.local.sun_path[0] = '\0';
	return address;
}

struct address own_address(int fd)
{
	struct address address = {.size = sizeof(address.local)};
	OK(getsockname(fd, &address.any, &address.size));
	return address;
}

uint16_t own_port(int fd)
{
	return ntohs(own_address(fd).v4.sin_port);
}

const char *address_text(struct address address)
{
	char host[INET6_ADDRSTRLEN];
	const void *bytes =
		address.any.sa_family == AF_INET ? (void *)&address.v4.sin_addr : &address.v6.sin6_addr;
	CHECK(inet_ntop(address.any.sa_family, bytes, host, sizeof(host)));
	return format("%s:%d", host, ntohs(address.v4.sin_port));
}

int bind_to(int fd, struct address address)
{
	return bind(fd, &address.any, address.size);
}

int connect_to(int fd, struct address address)
{
	return connect(fd, &address.any, address.size);
}

ssize_t send_to(int fd, const char *text, struct address address)
{
	return sendto(fd, text, strlen(text), 0, &address.any, address.size);
}

int bound_socket(int type, struct address address)
{
	int fd = OK(socket(address.any.sa_family, type, 0));
	OK(bind_to(fd, address));
	return fd;
}

int listening_socket(int type, struct address address, int backlog)
{
	int fd = bound_socket(type, address);
	OK(listen(fd, backlog));
	return fd;
}

int connected_socket(int type, struct address address)
{
	int fd = OK(socket(address.any.sa_family, type, 0));
	OK(connect_to(fd, address));
	return fd;
}

void set_option(int fd, int level, int name, int value)
{
	OK(setsockopt(fd, level, name, &value, sizeof(value)));
}

int get_option(int fd, int level, int name)
{
	int value = 0;
	socklen_t size = sizeof(value);
	OK(getsockopt(fd, level, name, &value, &size));
	CHECK_EQ(size, sizeof(value));
	return value;
}

int int_ioctl(int fd, unsigned long request)
{
	int value = -1;
	OK(ioctl(fd, request, &value));
	return value;
}

void put_text(int fd, const char *text)
{
	CHECK_EQ(OK(write(fd, text, strlen(text))), strlen(text));
}

static char scratch[1 << 16];

const char *get_text(int fd, size_t size)
{
	return format("%.*s", (int)OK(read(fd, scratch, size)), scratch);
}

const char *receive_text(int fd, size_t size, int flags)
{
	return format("%.*s", (int)OK(recv(fd, scratch, size, flags)), scratch);
}

static size_t move_until_blocked(int fd, bool writes)
{
	int flags = OK(fcntl(fd, F_GETFL));
	OK(fcntl(fd, F_SETFL, flags | O_NONBLOCK));
	size_t total = 0;
	ssize_t count = 0;
	while ((count = writes ? write(fd, scratch, TEST_PAGE) : read(fd, scratch, sizeof(scratch))) > 0)
		total += (size_t)count;
	FAILS(count, EAGAIN);
	OK(fcntl(fd, F_SETFL, flags));
	return total;
}

size_t fill(int fd)
{
	return move_until_blocked(fd, true);
}

size_t drain(int fd)
{
	return move_until_blocked(fd, false);
}

int ready_events(int fd)
{
	struct pollfd entry = {.fd = fd, .events = POLLIN | POLLOUT | POLLPRI | POLLRDHUP};
	OK(poll(&entry, 1, 0));
	return entry.revents;
}

void await_events(int fd, short events)
{
	struct pollfd entry = {.fd = fd, .events = events};
	while (poll(&entry, 1, -1) != 1)
		CHECK_EQ(errno, EINTR);
}

static volatile sig_atomic_t signal_counts[NSIG];

static void on_signal(int signal)
{
	signal_counts[signal]++;
}

volatile sig_atomic_t *count_signal(int signal, int flags)
{
	OK(sigaction(signal, &(struct sigaction){.sa_handler = on_signal, .sa_flags = flags}, NULL));
	return &signal_counts[signal];
}
