/* poll and select. */
#include <pthread.h>
#include <sys/resource.h>
#include <sys/select.h>

#include "tests/syscalls/streams.h"

TEST(reports_each_entry)
{
	struct pair ends = make_pipe(0);
	write_file("file", "");
	struct pollfd entries[] = {
		{ends.in, POLLIN, -1},
		{ends.out, POLLIN | POLLOUT, -1},
		{-1, POLLIN, -1},
		{99, 0, -1},
		{OK(open("file", O_RDONLY)), POLLIN | POLLOUT | POLLPRI, -1},
	};
	CHECK_EQ(poll(entries, ARRAY_SIZE(entries), -1), 3);
	static const short expected[] = {0, POLLOUT, 0, POLLNVAL, POLLIN | POLLOUT};
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		CHECK_EQ(entries[i].revents, expected[i]);
}

TEST(refuses_bad_arrays)
{
	struct pollfd entries[9] = {0};
	FAILS(poll(bad_address, 1, 0), EFAULT);
	OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){8, 8}));
	FAILS(poll(entries, ARRAY_SIZE(entries), 0), EINVAL);
	CHECK_EQ(poll(NULL, 0, 1), 0);
}

TEST(wakes_for_one_of_many)
{
	struct pollfd entries[100];
	struct pair ends = {0};
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		ends = make_pipe(0);
		entries[i] = (struct pollfd){ends.in, POLLIN, 0};
	}
	SPAWN(wait_until_asleep(getppid()); put_text(ends.out, "x"));
	CHECK_EQ(poll(entries, ARRAY_SIZE(entries), -1), 1);
	CHECK_EQ(entries[99].revents, POLLIN);
}

static struct pollfd shared_entry;
static struct pair shared_ends;

static void *edit_entry(void *unused)
{
	wait_until_asleep(getpid());
	shared_entry.fd = -7;
	shared_entry.events = POLLPRI;
	put_text(shared_ends.out, "x");
	return NULL;
}

TEST(writes_only_revents)
{
	shared_ends = make_pipe(0);
	shared_entry = (struct pollfd){shared_ends.in, POLLIN, 0};
	pthread_t editor = 0;
	CHECK_EQ(pthread_create(&editor, NULL, edit_entry, NULL), 0);
	CHECK_EQ(poll(&shared_entry, 1, -1), 1);
	CHECK_EQ(pthread_join(editor, NULL), 0);
	CHECK_MEM(&shared_entry, (&(struct pollfd){-7, POLLPRI, POLLIN}), sizeof(shared_entry));
}

TEST(a_handler_ends_the_wait_but_a_stop_does_not)
{
	count_signal(SIGUSR1, SA_RESTART);
	pid_t child = SPAWN(FAILS(poll(NULL, 0, 60000), EINTR); CHECK_EQ(*count_signal(SIGUSR1, 0), 1));
	wait_until_asleep(child);
	OK(kill(child, SIGSTOP));
	OK(waitpid(child, NULL, WUNTRACED));
	OK(kill(child, SIGCONT));
	wait_until_asleep(child);
	OK(kill(child, SIGUSR1));
	CHECK_EXITS(child, 0);
}

TEST(a_mask_holds_for_the_call_alone)
{
	volatile sig_atomic_t *handled = count_signal(SIGUSR1, 0);
	sigset_t none;
	sigset_t all;
	sigemptyset(&none);
	sigfillset(&all);
	OK(sigprocmask(SIG_SETMASK, &all, NULL));
	OK(raise(SIGUSR1));
	FAILS(ppoll(NULL, 0, NULL, &none), EINTR);
	CHECK_EQ(*handled, 1);

	OK(raise(SIGUSR1));
	CHECK_EQ(ppoll(&(struct pollfd){make_pipe(0).out, POLLOUT, 0}, 1, NULL, &none), 1);
	CHECK_EQ(*handled, 1);
	FAILS(pselect(0, NULL, NULL, NULL, NULL, &none), EINTR);
	CHECK_EQ(*handled, 2);
}

TEST(select_counts_each_set)
{
	struct pair idle = make_pipe(0);
	struct pair sockets = make_unix_pair(SOCK_STREAM);
	int high = OK(dup2(sockets.in, 700));
	put_text(sockets.out, "x");
	fd_set readable;
	FD_ZERO(&readable);
	FD_SET(idle.in, &readable);
	FD_SET(high, &readable);
	fd_set writable = readable;
	fd_set exceptional = readable;
	CHECK_EQ(select(high + 1, &readable, &writable, &exceptional, NULL), 2);
	CHECK(FD_ISSET(high, &readable) && FD_ISSET(high, &writable) && !FD_ISSET(high, &exceptional));
	CHECK(!FD_ISSET(idle.in, &readable) && !FD_ISSET(idle.in, &writable));
}

TEST(select_clears_the_sets_and_the_time_at_a_timeout)
{
	struct pair ends = make_pipe(0);
	fd_set readable;
	FD_ZERO(&readable);
	FD_SET(ends.in, &readable);
	struct timeval time = {0, 1000};
	CHECK_EQ(syscall(SYS_select, ends.in + 1, &readable, NULL, NULL, &time), 0);
	CHECK(!FD_ISSET(ends.in, &readable));
	CHECK_EQ(time.tv_usec, 0);
}

TEST(select_refuses_bad_arguments)
{
	fd_set readable;
	FD_ZERO(&readable);
	FD_SET(9, &readable);
	FAILS(select(10, &readable, NULL, NULL, NULL), EBADF);
	CHECK_EQ(select(9, &readable, NULL, NULL, &(struct timeval){0}), 0);
	FAILS(select(-1, NULL, NULL, NULL, NULL), EINVAL);
	FAILS(select(1, bad_address, NULL, NULL, NULL), EFAULT);
	FAILS(syscall(SYS_select, 0, NULL, NULL, NULL, (&(struct timeval){0, -1})), EINVAL);
}
