/* What the tests of pipes, polling and sockets share. Each helper fails the case if a call in it does. */
#pragma once

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "tests/syscalls/harness.h"

/* A pipe's reading and writing ends, in that order, or two connected sockets. */
struct pair {
	int in, out;
};

struct address {
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
		struct sockaddr_un local;
	};
	socklen_t size;
};

struct pair make_pipe(int flags);
struct pair make_unix_pair(int type);

/* `in` is the accepted end. */
struct pair make_tcp_pair(void);

/* An IPv4 or IPv6 address, by its spelling. */
struct address ip_address(const char *text, uint16_t port);

/* A leading @ makes it abstract. */
struct address unix_address(const char *name);

struct address own_address(int fd);
uint16_t own_port(int fd);

/* An IP address as "host:port". */
const char *address_text(struct address address);

int bound_socket(int type, struct address address);
int listening_socket(int type, struct address address, int backlog);
int connected_socket(int type, struct address address);

/* These return what the call does. */
int bind_to(int fd, struct address address);
int connect_to(int fd, struct address address);
ssize_t send_to(int fd, const char *text, struct address address);

void set_option(int fd, int level, int name, int value);
int get_option(int fd, int level, int name);
int int_ioctl(int fd, unsigned long request);

void put_text(int fd, const char *text);

/* What one read, or one recv, of up to `size` bytes gives. */
const char *get_text(int fd, size_t size);
const char *receive_text(int fd, size_t size, int flags);

/* Writes until a descriptor would block, and returns the count. The second reads in the same way. */
size_t fill(int fd);
size_t drain(int fd);

/* Which of POLLIN, POLLOUT, POLLPRI, POLLRDHUP, POLLHUP and POLLERR hold now. */
int ready_events(int fd);

/* Blocks until one of `events`, POLLHUP or POLLERR holds. */
void await_events(int fd, short events);

/* Installs a handler that only counts, and returns its counter. */
volatile sig_atomic_t *count_signal(int signal, int flags);
