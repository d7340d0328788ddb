/* Floods of ports, connections and datagrams, and of descriptors in flight. */
#include <netinet/in.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "tests/endurance/flood.h"

enum { FIRST_PORT = 20000 };

FLOOD(host_sockets)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	return fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0;
}

/* Under an egress policy, each peer of a socket takes a relay. When room is short, old ones give way. */
FLOOD(udp_peers)
{
	enum { PEERS = 32 };
	static int fd;
	if (step % PEERS == 0)
		fd = socket(AF_INET, SOCK_DGRAM, 0);
	struct sockaddr_in peer = {.sin_family = AF_INET,
	                           .sin_port = htons((uint16_t)(FIRST_PORT + step % PEERS)),
	                           .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	errno = ENODATA;
	return step < 40L * PEERS && sendto(fd, "", 1, 0, (struct sockaddr *)&peer, sizeof(peer)) > 0;
}

/* It accepts nobody. The flood comes from outside. */
FLOOD(deaf_listener)
{
	struct sockaddr_un name = {.sun_family = AF_UNIX, .sun_path = "/mnt/deaf"};
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);
	if (bind(fd, (struct sockaddr *)&name, sizeof(name)) == 0 && listen(fd, SOMAXCONN) == 0)
		errno = ENODATA;
	return false;
}

/* The client of each is closed, so no descriptor answers for them. */
static bool pile_up_connections(long step, int family)
{
	enum { BACKLOG = 4000 };
	static struct sockaddr_storage name;
	static socklen_t size;
	if (step % BACKLOG == 0) {
		int listener = socket(family, SOCK_STREAM, 0);
		struct sockaddr_in any = {.sin_family = (sa_family_t)family,
		                          .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
		size = sizeof(name);
		if (bind(listener, (struct sockaddr *)&any,
		         family == AF_UNIX ? sizeof(sa_family_t) : sizeof(any)) < 0 ||
		    listen(listener, BACKLOG) < 0 ||
		    getsockname(listener, (struct sockaddr *)&name, &size) < 0)
			return false;
	}
	int fd = socket(family, SOCK_STREAM, 0);
	return fd >= 0 && connect(fd, (struct sockaddr *)&name, size) == 0 && close(fd) == 0;
}

FLOOD(unix_backlogs)
{
	return pile_up_connections(step, AF_UNIX);
}

FLOOD(tcp_backlogs)
{
	return pile_up_connections(step, AF_INET);
}

enum { UDP_SOCKETS = 600 };

static struct sockaddr_in udp_name(long step)
{
	return (struct sockaddr_in){.sin_family = AF_INET,
	                            .sin_port = htons((uint16_t)(FIRST_PORT + step % UDP_SOCKETS)),
	                            .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static bool send_datagram(int fd, long step)
{
	struct sockaddr_in name = udp_name(step);
	return sendto(fd, flood_bytes, 60000, 0, (struct sockaddr *)&name, sizeof(name)) > 0;
}

/* Each socket sends to itself. All are bound first. */
FLOOD(udp_filled_later)
{
	static int sockets[UDP_SOCKETS];
	struct sockaddr_in name = udp_name(step);
	if (step < UDP_SOCKETS)
		return bind(sockets[step] = socket(AF_INET, SOCK_DGRAM, 0), (struct sockaddr *)&name,
		            sizeof(name)) == 0;
	return send_datagram(sockets[step % UDP_SOCKETS], step);
}

/* The sender has too few descriptors to be refused, so its datagrams are dropped in silence. */
FLOOD(udp_filled_by_another)
{
	if (step < UDP_SOCKETS)
		return udp_filled_later(step);
	pid_t child = fork();
	if (child == 0) {
		closefrom(STDERR_FILENO + 1);
		for (int fd = socket(AF_INET, SOCK_DGRAM, 0); step < 2L * UDP_SOCKETS; step++)
			if (!send_datagram(fd, step))
				_exit(errno);
		_exit(ENODATA);
	}
	int status;
	if (child > 0 && waitpid(child, &status, 0) == child)
		errno = WEXITSTATUS(status);
	return false;
}

/* It holds few at any time: each is sent and closed. */
static bool send_away(long step, int fd)
{
	static int ends[2];
	union {
		struct cmsghdr header;
		int words[CMSG_SPACE(sizeof(int)) / sizeof(int)];
	} control = {.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
	struct msghdr message = {.msg_iov = &(struct iovec){flood_bytes, 1},
	                         .msg_iovlen = 1,
	                         .msg_control = &control,
	                         .msg_controllen = sizeof(control)};
	if (step % 200 == 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) < 0)
		return false;
	control.words[CMSG_LEN(0) / sizeof(int)] = fd;
	return fd >= 0 && sendmsg(ends[0], &message, 0) > 0 && close(fd) == 0;
}

FLOOD(descriptors_in_flight)
{
	return send_away(step, open("/mnt/file", O_RDWR | O_CREAT, 0600));
}

/* These take no descriptor of the host's. */
FLOOD(events_in_flight)
{
	return send_away(step, eventfd(0, 0));
}
