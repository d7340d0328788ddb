/* Floods of descriptors, of what queues behind them, and of names. */
#include <dirent.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "tests/endurance/flood.h"

enum { FIRST_PORT = 20000 };

FLOOD(descriptors)
{
	return eventfd(0, 0) >= 0;
}

FLOOD(descriptor_table)
{
	return dup2(STDIN_FILENO, 1024 << step) >= 0;
}

FLOOD(host_files)
{
	return open("/mnt/file", O_RDWR | O_CREAT, 0600) >= 0;
}

FLOOD(host_directories)
{
	return mkdir(flood_name("/mnt", step), 0700) == 0 && open(flood_name("/mnt", step), O_RDONLY) >= 0;
}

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

FLOOD(terminals)
{
	return open("/dev/ptmx", O_RDWR | O_NOCTTY) >= 0;
}

FLOOD(pipes)
{
	int ends[2];
	return pipe2(ends, O_NONBLOCK) == 0 && flood_fill(ends[1]);
}

static bool make_stream_pair(int ends[2])
{
	return socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0;
}

FLOOD(stream_sockets)
{
	int ends[2];
	return make_stream_pair(ends) && flood_fill(ends[0]);
}

/* All are made while there is room, and filled afterwards. */
static bool fill_later(long step, bool (*make)(int ends[2]))
{
	enum { PAIRS = 4000 };
	static int ends[PAIRS][2];
	return step < PAIRS ? make(ends[step]) : step < 2L * PAIRS && flood_fill(ends[step - PAIRS][1]);
}

static bool make_pipe(int ends[2])
{
	return pipe2(ends, O_NONBLOCK) == 0;
}

static bool make_datagram_pair(int ends[2])
{
	return socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends) == 0;
}

FLOOD(streams_filled_later)
{
	return fill_later(step, make_stream_pair);
}

FLOOD(pipes_filled_later)
{
	return fill_later(step, make_pipe);
}

FLOOD(datagrams_sent_later)
{
	return fill_later(step, make_datagram_pair);
}

/* Each socket takes its first message however short the room is. */
FLOOD(small_datagrams_sent_later)
{
	enum { PAIRS = 4000 };
	static int ends[PAIRS][2];
	errno = ENODATA;
	return step < PAIRS ? make_datagram_pair(ends[step])
	                    : step < 2L * PAIRS && write(ends[step - PAIRS][1], flood_bytes, PAGE) > 0;
}

/* The Sentry keeps what it has shown to each open file. All are opened first. */
static bool read_later(long step, const char *path, ssize_t (*read_some)(int fd, void *to, size_t size))
{
	enum { FILES = 1500 };
	static int files[FILES];
	if (step < FILES)
		return (files[step] = open(path, O_RDONLY)) >= 0;
	return step < 2L * FILES && read_some(files[step - FILES], flood_bytes, PAGE) > 0;
}

FLOOD(proc_files_read_later)
{
	return read_later(step, "/proc/self/smaps", read);
}

/* It has few descriptors, and each of them much to show. */
FLOOD(large_proc_files)
{
	return read(open("/proc/self/maps", O_RDONLY), flood_bytes, 1) > 0;
}

/* After a change, the directory's files no longer share one listing. */
static ssize_t change_and_list(int fd, void *to, size_t size)
{
	if (mkdir("/mnt/change", 0700) < 0 || rmdir("/mnt/change") < 0)
		return -1;
	return getdents64(fd, to, size) < 0 ? -1
	                                    : getdents64(fd, to, size); /* the first may have only the dots */
}

FLOOD(directories_read_later)
{
	enum { NAMES = 64 };
	return step < NAMES ? mkdir(flood_name("/mnt", step), 0700) == 0
	                    : read_later(step - NAMES, "/mnt", change_and_list);
}

/* It is filled at once. Each step then takes out a page, or a message. */
static bool count_contents(long step, bool (*make)(int ends[2]))
{
	static int ends[2];
	return (step || (make(ends) && flood_fill(ends[1]))) && read(ends[0], flood_bytes, PAGE) > 0;
}

FLOOD(one_pipe)
{
	return count_contents(step, make_pipe);
}

FLOOD(one_socket)
{
	return count_contents(step, make_datagram_pair);
}

/* It holds few at any time: each is sent and closed. */
FLOOD(descriptors_in_flight)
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
	int fd = control.words[CMSG_LEN(0) / sizeof(int)] = open("/mnt/file", O_RDWR | O_CREAT, 0600);
	return fd >= 0 && sendmsg(ends[0], &message, 0) > 0 && close(fd) == 0;
}

FLOOD(epoll_watches)
{
	enum { WATCHED = 1000 };
	static int watched[WATCHED], set;
	if (step < WATCHED)
		watched[step] = eventfd(0, 0);
	if (step % WATCHED == 0)
		set = epoll_create1(0);
	return epoll_ctl(set, EPOLL_CTL_ADD, watched[step % WATCHED],
	                 &(struct epoll_event){.events = EPOLLIN}) == 0;
}

FLOOD(nested_epoll)
{
	static int inner = STDIN_FILENO;
	int watched = inner;
	inner = epoll_create1(0);
	return epoll_ctl(inner, EPOLL_CTL_ADD, watched, &(struct epoll_event){.events = EPOLLIN}) == 0;
}

FLOOD(inotify_watches)
{
	enum { INSTANCES = 100 };
	static int instances[INSTANCES];
	if (step < INSTANCES)
		instances[step] = inotify_init();
	const char *name = flood_name("/mnt", step / INSTANCES);
	return (step % INSTANCES || mkdir(name, 0700) == 0) &&
	       inotify_add_watch(instances[step % INSTANCES], name, IN_MODIFY) >= 0;
}

/* Queues overflow in silence, so it ends once they would have held many times the memory. */
FLOOD(inotify_events)
{
	enum { INSTANCES = 100, FILES = 2 };
	const char *name = flood_name("/tmp", step % FILES);
	if (step < FILES)
		return mkdir(name, 0700) == 0;
	if (step < INSTANCES)
		return inotify_add_watch(inotify_init(), "/tmp", IN_ATTRIB) >= 0;
	errno = ENODATA;
	return step < 3000 && chmod(name, 0700) == 0;
}

FLOOD(locks)
{
	static int fd;
	if (step % 200 == 0)
		fd = memfd_create("locked", 0);
	return fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_start = 2 * step, .l_len = 1}) == 0;
}

FLOOD(names)
{
	return mkdir(flood_name("/tmp", step), 0700) == 0;
}

/* A change to a file of the image moves its name into the overlay's layer. */
FLOOD(overlay_names)
{
	static DIR *programs;
	if (!programs && !(programs = opendir("/usr/bin")))
		return false;
	errno = ENODATA;
	const struct dirent *entry = readdir(programs);
	return entry && utimensat(dirfd(programs), entry->d_name, NULL, AT_SYMLINK_NOFOLLOW) == 0;
}

FLOOD(hard_links)
{
	return (step || creat("/tmp/file", 0600) >= 0) && link("/tmp/file", flood_name("/tmp", step)) == 0;
}

/* The cache of names must give way, so it ends once that would have filled the heap. */
FLOOD(missing_names)
{
	if (access(flood_name(step % 2 ? "/mnt" : "/usr", step), F_OK) < 0 && errno != ENOENT)
		return false;
	errno = ENODATA;
	return step < 50000;
}

FLOOD(xattrs)
{
	enum { FILES = 100 };
	if (step < FILES)
		return mkdir(flood_name("/tmp", step), 0700) == 0;
	char name[32];
	snprintf(name, sizeof(name), "user.%ld", step);
	return setxattr(flood_name("/tmp", step % FILES), name, flood_bytes, PAGE, 0) == 0;
}

FLOOD(deep_path)
{
	return (step || chdir("/tmp") == 0) && mkdir("deeper", 0700) == 0 && chdir("deeper") == 0;
}
