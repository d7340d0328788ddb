/* Floods of descriptors, of what queues behind them, and of names. */
#include <dirent.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "tests/endurance/flood.h"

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

/* It ends at the first socket that takes less than the others did. */
FLOOD(full_sockets)
{
	int ends[2];
	if (!make_stream_pair(ends))
		return false;
	errno = ENODATA;
	return write(ends[0], flood_bytes, MEBIBYTE) >= 200000;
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

FLOOD(inotify_instances)
{
	return inotify_init() >= 0;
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

static const char *const watched[] = {"/tmp", "/dev/shm"};
static int watcher;

FLOOD(two_watches)
{
	watcher = watcher ?: inotify_init();
	errno = ENODATA;
	return step < 2 && inotify_add_watch(watcher, watched[step], IN_ATTRIB) >= 0;
}

/* After two_watches. It ends once the queue no longer grows. */
FLOOD(unread_events)
{
	static int queued;
	int before = queued;
	if (chmod(watched[step % 2], 01777) || ioctl(watcher, FIONREAD, &queued))
		return false;
	errno = ENODATA;
	return queued > before;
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

FLOOD(mounts)
{
	const char *name = flood_name("/tmp", step);
	return mkdir(name, 0700) == 0 && mount("flood", name, "tmpfs", 0, NULL) == 0;
}

FLOOD(deep_path)
{
	return (step || chdir("/tmp") == 0) && mkdir("deeper", 0700) == 0 && chdir("deeper") == 0;
}
