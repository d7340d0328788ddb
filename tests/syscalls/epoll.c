/* epoll. */
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include "tests/syscalls/streams.h"

static int control(int set, int operation, int fd, uint32_t events)
{
	return epoll_ctl(set, operation, fd, &(struct epoll_event){events, {.fd = fd}});
}

static int watching(int fd, uint32_t events)
{
	int set = OK(epoll_create1(0));
	OK(control(set, EPOLL_CTL_ADD, fd, events));
	return set;
}

/* The next event that is there now, or one that is all zero. */
static struct epoll_event next_event(int set)
{
	struct epoll_event event = {0};
	OK(epoll_wait(set, &event, 1, 0));
	return event;
}

TEST(a_level_stays_until_the_data_goes)
{
	struct pair ends = make_pipe(0);
	int set = watching(ends.in, EPOLLIN);
	CHECK_EQ(next_event(set).events, 0);
	put_text(ends.out, "x");
	CHECK_EQ(next_event(set).events, EPOLLIN);
	CHECK_EQ(next_event(set).data.fd, ends.in);
	drain(ends.in);
	CHECK_EQ(next_event(set).events, 0);
	OK(close(ends.out));
	CHECK_EQ(next_event(set).events, EPOLLHUP);
}

TEST(an_edge_comes_with_each_write)
{
	const struct pair kinds[] = {make_pipe(0), make_unix_pair(SOCK_STREAM), make_unix_pair(SOCK_DGRAM)};
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		int set = watching(kinds[i].in, EPOLLIN | EPOLLET);
		for (int round = 0; round < 2; round++) {
			put_text(kinds[i].out, "x");
			CHECK_EQ(next_event(set).events, EPOLLIN);
			CHECK_EQ(next_event(set).events, 0);
		}
	}
}

TEST(an_edge_comes_when_there_is_room_again)
{
	const struct pair kinds[] = {make_pipe(0), make_unix_pair(SOCK_STREAM), make_unix_pair(SOCK_DGRAM)};
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		int set = watching(kinds[i].out, EPOLLOUT | EPOLLET);
		CHECK_EQ(next_event(set).events, EPOLLOUT);
		fill(kinds[i].out);
		CHECK_EQ(next_event(set).events, 0);
		drain(kinds[i].in);
		CHECK_EQ(next_event(set).events, EPOLLOUT);
	}
}

TEST(one_shot_is_silent_until_it_is_armed_again)
{
	struct pair ends = make_pipe(0);
	int set = watching(ends.in, EPOLLIN | EPOLLONESHOT);
	put_text(ends.out, "x");
	CHECK_EQ(next_event(set).events, EPOLLIN);
	OK(close(ends.out));
	CHECK_EQ(next_event(set).events, 0);
	OK(control(set, EPOLL_CTL_MOD, ends.in, EPOLLIN));
	CHECK_EQ(next_event(set).events, EPOLLIN | EPOLLHUP);
}

TEST(ready_files_take_turns)
{
	enum { COUNT = 300 };
	int set = OK(epoll_create1(0));
	for (int i = 0; i < COUNT; i++)
		OK(control(set, EPOLL_CTL_ADD, OK(eventfd(1, 0)), EPOLLIN));
	CHECK_EQ(next_event(set).data.fd, set + 1);
	CHECK_EQ(next_event(set).data.fd, set + 2);
	struct epoll_event events[COUNT + 1];
	CHECK_EQ(epoll_wait(set, events, COUNT + 1, -1), COUNT);
	CHECK_EQ(events[0].data.fd, set + 3);
	CHECK_EQ(events[COUNT - 1].data.fd, set + 2);
}

TEST(a_watch_lasts_until_the_last_close)
{
	int fd = OK(eventfd(1, 0));
	int copy = OK(dup(fd));
	int set = watching(fd, EPOLLIN);
	OK(close(fd));
	CHECK_EQ(next_event(set).data.fd, fd);
	FAILS(control(set, EPOLL_CTL_DEL, copy, 0), ENOENT);
	OK(close(copy));
	CHECK_EQ(next_event(set).events, 0);
}

TEST(refuses_bad_changes)
{
	int fd = OK(eventfd(0, 0));
	int set = watching(fd, EPOLLIN | EPOLLEXCLUSIVE);
	write_file("file", "");
	FAILS(control(set, EPOLL_CTL_ADD, fd, EPOLLIN), EEXIST);
	FAILS(control(set, EPOLL_CTL_MOD, fd, EPOLLIN), EINVAL);
	FAILS(control(set, EPOLL_CTL_MOD, make_pipe(0).in, EPOLLIN), ENOENT);
	FAILS(control(set, EPOLL_CTL_ADD, make_pipe(0).in, EPOLLEXCLUSIVE | EPOLLONESHOT), EINVAL);
	FAILS(control(set, EPOLL_CTL_ADD, set, EPOLLIN), EINVAL);
	FAILS(control(fd, EPOLL_CTL_ADD, set, EPOLLIN), EINVAL);
	FAILS(control(set, EPOLL_CTL_ADD, OK(open("file", O_RDONLY)), EPOLLIN), EPERM);
	FAILS(control(set, EPOLL_CTL_ADD, OK(open("/dev/null", O_RDONLY)), EPOLLIN), EPERM);
	FAILS(control(set, EPOLL_CTL_ADD, 99, EPOLLIN), EBADF);
	FAILS(epoll_create(0), EINVAL);
}

TEST(a_fault_loses_no_event)
{
	int set = watching(OK(eventfd(1, 0)), EPOLLIN | EPOLLET);
	FAILS(epoll_wait(set, bad_address, 1, 0), EFAULT);
	CHECK_EQ(next_event(set).events, EPOLLIN);
}

TEST(sets_nest_five_deep_without_loops)
{
	struct pair ends = make_pipe(0);
	int innermost = watching(ends.in, EPOLLIN);
	int outermost = watching(innermost, EPOLLIN);
	FAILS(control(innermost, EPOLL_CTL_ADD, outermost, EPOLLIN), ELOOP);
	for (int depth = 2; depth < 5; depth++)
		outermost = watching(outermost, EPOLLIN);
	FAILS(control(OK(epoll_create1(0)), EPOLL_CTL_ADD, outermost, EPOLLIN), ELOOP);

	SPAWN(wait_until_asleep(getppid()); put_text(ends.out, "x"));
	await_events(outermost, POLLIN);
	drain(ends.in);
	CHECK_EQ(next_event(outermost).events, 0);
}

TEST(an_outer_set_gets_an_edge_for_each_event_of_an_inner_level)
{
	struct pair ends = make_pipe(0);
	int inner = watching(ends.in, EPOLLIN);
	int outer = watching(inner, EPOLLIN | EPOLLET);
	for (int round = 0; round < 3; round++) {
		put_text(ends.out, "x");
		CHECK_EQ(next_event(outer).events, EPOLLIN);
		CHECK_EQ(next_event(inner).events, EPOLLIN);
		drain(ends.in);
		CHECK_EQ(next_event(outer).events, 0);
	}
}

TEST(an_outer_set_gets_an_edge_for_each_file_that_becomes_ready)
{
	int inner = OK(epoll_create1(0)), outer = watching(inner, EPOLLIN | EPOLLET);
	struct epoll_event event;
	for (int round = 0; round < 4; round++) {
		for (int i = 0; i < 2; i++) {
			int counter = OK(eventfd(0, 0));
			OK(control(inner, EPOLL_CTL_ADD, counter, EPOLLIN | EPOLLET));
			OK(eventfd_write(counter, 1));
		}
		CHECK_EQ(epoll_wait(outer, &event, 1, 0), 1);
		CHECK_EQ(epoll_wait(outer, &event, 1, 0), 0);
		while (round % 2 && OK(epoll_wait(inner, &event, 1, 0)))
			continue;
	}
}

TEST(an_edge_passes_through_a_set_that_is_ready_anyway)
{
	int first = OK(eventfd(0, 0)), second = OK(eventfd(0, 0));
	int inner = watching(first, EPOLLIN), middle = watching(OK(eventfd(1, 0)), EPOLLIN);
	OK(control(inner, EPOLL_CTL_ADD, second, EPOLLIN));
	OK(control(middle, EPOLL_CTL_ADD, inner, EPOLLIN));
	int outer = watching(middle, EPOLLIN | EPOLLET);
	OK(eventfd_write(first, 1));
	CHECK_EQ(next_event(outer).events, EPOLLIN);
	CHECK_EQ(next_event(outer).events, 0);
	OK(eventfd_write(second, 1));
	CHECK_EQ(next_event(outer).events, EPOLLIN);
}

TEST(a_pending_signal_stays_ready_in_a_nested_set)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	OK(sigprocmask(SIG_BLOCK, &set, NULL));
	int inner = watching(OK(signalfd(-1, &set, 0)), EPOLLIN), outer = watching(inner, EPOLLIN);
	OK(raise(SIGUSR1));
	snapshot_point();
	CHECK_EQ(next_event(outer).events, EPOLLIN);
	CHECK_EQ(next_event(inner).events, EPOLLIN);
}

TEST(a_level_wakes_every_sleeper)
{
	int fd = OK(eventfd(0, 0));
	int set = watching(fd, EPOLLIN);
	pid_t sleepers[3];
	for (size_t i = 0; i < ARRAY_SIZE(sleepers); i++) {
		sleepers[i] = SPAWN(CHECK_EQ(epoll_wait(set, &(struct epoll_event){0}, 1, -1), 1));
		wait_until_asleep(sleepers[i]);
	}
	OK(eventfd_write(fd, 1));
	for (size_t i = 0; i < ARRAY_SIZE(sleepers); i++)
		CHECK_EXITS(sleepers[i], 0);
}

TEST(a_wait_ends_by_time_or_signal)
{
	int set = OK(epoll_create1(0));
	struct epoll_event event;
	CHECK_EQ(epoll_wait(set, &event, 1, 1), 0);
	CHECK_EQ(epoll_pwait2(set, &event, 1, &(struct timespec){0, 1000}, NULL), 0);
	FAILS(epoll_pwait2(set, &event, 1, &(struct timespec){0, -1}, NULL), EINVAL);

	volatile sig_atomic_t *handled = count_signal(SIGUSR1, SA_RESTART);
	sigset_t all;
	sigset_t before;
	sigfillset(&all);
	OK(sigprocmask(SIG_SETMASK, &all, &before));
	OK(raise(SIGUSR1));
	FAILS(epoll_pwait(set, &event, 1, -1, &before), EINTR);
	CHECK_EQ(*handled, 1);
}

TEST(no_signal_ends_a_wait_of_no_time)
{
	sigset_t blocked, none;
	sigemptyset(&none);
	sigfillset(&blocked);
	OK(sigprocmask(SIG_BLOCK, &blocked, NULL));
	OK(raise(SIGUSR1));
	int set = OK(epoll_create1(0));
	struct epoll_event event;
	CHECK_EQ(epoll_pwait(set, &event, 1, 0, &none), 0);
	CHECK_EQ(epoll_pwait2(set, &event, 1, &(struct timespec){0}, &none), 0);
}
