/*
 * Times one path through the kernel from inside a container, and prints the nanoseconds that one pass takes.
 * Without an argument it lists the paths. Its working directory is a volume.
 */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/compiler.h"

#define MUST(condition) ((condition) ? (void)0 : (perror(#condition), exit(EXIT_FAILURE)))

enum { PAGE = 4096, CHUNK = 64 << 10, LARGE = 32 << 20, MEASURED_NS = 200000000 };

static const char root_file[] = "/usr/lib/x86_64-linux-gnu/libc.so.6";
static char data[CHUNK];

/* Each function below makes `count` passes, after a setup that is negligible beside them. */

static void plain_syscall(long count)
{
	/* The Sentry must see this one: it changes state, so neither libc nor the stub can answer it. */
	while (count--)
		umask(count & 1 ? 022 : 077);
}

static int64_t now_ns(void)
{
	struct timespec now;
	MUST(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void read_clock(long count)
{
	while (count--)
		now_ns();
}

static void stat_file(long count)
{
	struct stat status;
	while (count--)
		MUST(stat(root_file, &status) == 0);
}

static void stat_missing(long count)
{
	struct stat status;
	while (count--)
		MUST(stat("/usr/lib/x86_64-linux-gnu/libnothing.so", &status) < 0 && errno == ENOENT);
}

static void open_close(long count)
{
	while (count--)
		MUST(close(open(root_file, O_RDONLY)) == 0);
}

static void read_page(long count)
{
	int fd = open(root_file, O_RDONLY);
	while (count--)
		MUST(pread(fd, data, PAGE, count % 64 * PAGE) == PAGE);
	close(fd);
}

static void write_page(long count)
{
	int fd = creat("written", 0600);
	while (count--)
		MUST(pwrite(fd, data, PAGE, count % 64 * PAGE) == PAGE);
	close(fd);
}

static void create_unlink(long count)
{
	while (count--)
		MUST(close(creat("fleeting", 0600)) == 0 && unlink("fleeting") == 0);
}

static void wait_for(pid_t child)
{
	int status = 0;
	MUST(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

/* Sends `size` bytes to a child, which answers with one, over two pipes or one pair of sockets. */
static void exchange(long count, size_t size, const int there[2], const int back[2])
{
	pid_t child = fork();
	while (count--) {
		if (child == 0) {
			for (ssize_t left = (ssize_t)size, got; left > 0; left -= got)
				MUST((got = read(there[0], data, (size_t)left)) > 0);
			MUST(write(back[1], data, 1) == 1);
		} else {
			MUST(write(there[1], data, size) == (ssize_t)size && read(back[0], data, 1) == 1);
		}
	}
	if (child == 0)
		_exit(0);
	wait_for(child);
}

static void exchange_by_pipes(long count, size_t size)
{
	int there[2];
	int back[2];
	MUST(pipe(there) == 0 && pipe(back) == 0);
	exchange(count, size, there, back);
}

static void pipe_round_trip(long count)
{
	exchange_by_pipes(count, 1);
}

static void pipe_chunk(long count)
{
	exchange_by_pipes(count, CHUNK);
}

static void socket_round_trip(long count)
{
	int ends[2];
	MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	exchange(count, 1, ends, (const int[]){ends[1], ends[0]});
}

static void epoll_ready(long count)
{
	int poller = epoll_create1(0);
	struct epoll_event event = {.events = EPOLLIN};
	MUST(epoll_ctl(poller, EPOLL_CTL_ADD, eventfd(1, 0), &event) == 0);
	while (count--)
		MUST(epoll_wait(poller, &event, 1, -1) == 1);
}

static sem_t turns[2];

static void *return_turns(void *count)
{
	for (long left = *(const long *)count; left; left--)
		MUST(sem_wait(&turns[1]) == 0 && sem_post(&turns[0]) == 0);
	return NULL;
}

static void futex_round_trip(long count)
{
	pthread_t partner;
	MUST(sem_init(&turns[0], 0, 0) == 0 && sem_init(&turns[1], 0, 0) == 0);
	MUST(pthread_create(&partner, NULL, return_turns, &count) == 0);
	for (long left = count; left; left--)
		MUST(sem_post(&turns[1]) == 0 && sem_wait(&turns[0]) == 0);
	MUST(pthread_join(partner, NULL) == 0);
}

static void do_nothing(int number)
{
}

static void handle_signal(long count)
{
	pid_t self = getpid();
	MUST(signal(SIGUSR2, do_nothing) != SIG_ERR);
	while (count--)
		MUST(kill(self, SIGUSR2) == 0);
}

static void map_and_fill(long count, size_t size)
{
	while (count--) {
		char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		MUST(memory != MAP_FAILED && munmap(memset(memory, 1, size), size) == 0);
	}
}

static void map_page(long count)
{
	map_and_fill(count, PAGE);
}

static void map_large(long count)
{
	map_and_fill(count, LARGE);
}

static void start_thread(long count)
{
	long no_turns = 0;
	for (pthread_t thread; count--;)
		MUST(pthread_create(&thread, NULL, return_turns, &no_turns) == 0 &&
		     pthread_join(thread, NULL) == 0);
}

static void fork_child(long count)
{
	while (count--) {
		pid_t child = fork();
		if (child == 0)
			_exit(0);
		wait_for(child);
	}
}

static void spawn_program(long count)
{
	char *const argv[] = {"/usr/bin/true", NULL};
	for (pid_t child; count--; wait_for(child))
		MUST(posix_spawn(&child, argv[0], NULL, NULL, argv, environ) == 0);
}

static const struct path {
	const char *name;
	void (*run)(long count);
} paths[] = {
	{"syscall", plain_syscall},
	{"clock", read_clock},
	{"stat", stat_file},
	{"stat-missing", stat_missing},
	{"open-close", open_close},
	{"read-4k", read_page},
	{"write-4k", write_page},
	{"create-unlink", create_unlink},
	{"pipe-round-trip", pipe_round_trip},
	{"pipe-64k", pipe_chunk},
	{"socket-round-trip", socket_round_trip},
	{"futex-round-trip", futex_round_trip},
	{"epoll-ready", epoll_ready},
	{"signal", handle_signal},
	{"map-fill-4k", map_page},
	{"map-fill-32m", map_large},
	{"thread", start_thread},
	{"fork", fork_child},
	{"spawn", spawn_program},
};

/* The shorter runs that lead up to the one that counts also warm the caches and let hot sites be patched. */
static double measure(const struct path *path)
{
	for (long count = 1;; count *= 2) {
		int64_t start = now_ns();
		path->run(count);
		int64_t elapsed = now_ns() - start;
		if (elapsed >= MEASURED_NS)
			return (double)elapsed / (double)count;
	}
}

int main(int argc, char **argv)
{
	for (const struct path *path = paths; path < paths + ARRAY_SIZE(paths); path++) {
		if (argc == 1)
			puts(path->name);
		else if (strcmp(argv[1], path->name) == 0)
			printf("%f\n", measure(path));
	}
	return EXIT_SUCCESS;
}
