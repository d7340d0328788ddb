/* Sending, masking, queueing and waiting for signals. */
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "tests/syscalls/signal_helpers.h"

static const struct timespec no_wait = {0, 0};

TEST(kill_runs_the_handler_before_it_returns)
{
	catch_signal(SIGUSR1, 0);
	OK(kill(getpid(), SIGUSR1));
	CHECK_EQ(caught.count, 1);
	CHECK_EQ(caught.info.si_code, SI_USER);
	CHECK_EQ(caught.info.si_pid, getpid());
	CHECK_EQ(caught.info.si_uid, getuid());
	OK(tgkill(getpid(), gettid(), SIGUSR1));
	CHECK_EQ(caught.info.si_code, SI_TKILL);
}

TEST(bad_arguments)
{
	struct sigaction action = {.sa_handler = SIG_IGN};
	sigset_t set = set_of(SIGUSR1);
	FAILS(sigaction(SIGKILL, &action, NULL), EINVAL);
	OK(sigaction(SIGKILL, NULL, &action));
	FAILS(syscall(SYS_rt_sigaction, 65, NULL, NULL, 8), EINVAL);
	FAILS(syscall(SYS_rt_sigaction, SIGUSR1, NULL, NULL, 4), EINVAL);
	FAILS(syscall(SYS_rt_sigaction, SIGUSR1, bad_address, NULL, 8), EFAULT);
	FAILS(sigprocmask(99, &set, NULL), EINVAL);
	OK(sigprocmask(99, NULL, &set));
	FAILS(syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, bad_address, 8), EFAULT);
	FAILS(syscall(SYS_rt_sigsuspend, NULL, 8), EFAULT);
	FAILS(kill(getpid(), 65), EINVAL);
	FAILS(kill(INT32_MAX, 0), ESRCH);
	FAILS(kill(INT32_MIN, 0), ESRCH);
	FAILS(tgkill(getpid(), 0, 0), EINVAL);
	FAILS(tgkill(getppid(), gettid(), 0), ESRCH);
}

TEST(another_user_may_only_continue)
{
	pid_t parent = getpid();
	CHECK_EXITS(SPAWN(become_user(TEST_UID, TEST_GID); FAILS(kill(parent, 0), EPERM);
	                  OK(kill(parent, SIGCONT))),
	            0);
}

TEST(only_the_kernel_speaks_as_the_kernel)
{
	pid_t child = SPAWN(pause());
	siginfo_t info = {.si_code = SI_USER};
	FAILS(syscall(SYS_rt_sigqueueinfo, child, SIGTERM, &info), EPERM);
	OK(sigqueue(child, SIGTERM, (union sigval){0}));
	CHECK_KILLED(child, SIGTERM);
}

TEST(init_takes_no_signal_that_it_has_not_asked_for)
{
	CHECK_EQ(getppid(), 1);
	OK(kill(1, SIGSTOP));
	OK(kill(1, SIGKILL));
	const char *pending = strstr(read_file("/proc/1/status"), "ShdPnd:");
	CHECK(pending);
	/* It may not have taken the SIGCHLD of the case before. */
	CHECK_EQ(strtoull(pending + strlen("ShdPnd:"), NULL, 16) & ~(1ULL << (SIGCHLD - 1)), 0);
}

TEST(ordinary_signals_merge_and_realtime_ones_queue)
{
	sigset_t set = set_of(SIGUSR1);
	sigaddset(&set, SIGRTMIN);
	OK(sigprocmask(SIG_BLOCK, &set, NULL));
	for (int value = 1; value <= 3; value++) {
		OK(sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = value}));
		OK(sigqueue(getpid(), SIGUSR1, (union sigval){.sival_int = value}));
	}
	siginfo_t info;
	CHECK_EQ(sigwaitinfo(&set, &info), SIGUSR1);
	CHECK_EQ(info.si_int, 1);
	for (int value = 1; value <= 3; value++) {
		CHECK_EQ(sigwaitinfo(&set, &info), SIGRTMIN);
		CHECK_EQ(info.si_int, value);
	}
	FAILS(sigtimedwait(&set, NULL, &no_wait), EAGAIN);
}

TEST(the_queue_has_a_limit_that_kill_gets_past)
{
	sigset_t set = block_signal(SIGRTMIN);
	OK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, 0}));
	FAILS(sigqueue(getpid(), SIGRTMIN, (union sigval){0}), EAGAIN);
	OK(kill(getpid(), SIGRTMIN));
	CHECK_EQ(sigtimedwait(&set, NULL, &no_wait), SIGRTMIN);
}

TEST(ignoring_discards_what_is_pending)
{
	block_signal(SIGUSR1);
	signal(SIGUSR1, SIG_IGN);
	raise(SIGUSR1);
	CHECK(is_pending(SIGUSR1));
	signal(SIGUSR1, SIG_IGN);
	CHECK(!is_pending(SIGUSR1));
}

TEST(a_handler_runs_with_its_signal_blocked_unless_it_asks)
{
	catch_signal(SIGUSR1, 0);
	raise(SIGUSR1);
	CHECK(sigismember(&caught.mask, SIGUSR1));
	CHECK(!is_blocked(SIGUSR1));
	catch_signal(SIGUSR1, SA_NODEFER | (int)SA_RESETHAND);
	raise(SIGUSR1);
	CHECK(!sigismember(&caught.mask, SIGUSR1));
	CHECK_KILLED(SPAWN(raise(SIGUSR1)), SIGUSR1);
}

TEST(a_temporary_mask_lasts_until_the_handler_returns)
{
	catch_signal(SIGUSR1, 0);
	block_signal(SIGUSR1);
	sigset_t temporary = set_of(SIGUSR2);
	raise(SIGUSR1);
	FAILS(sigsuspend(&temporary), EINTR);
	CHECK(sigismember(&caught.mask, SIGUSR2));
	raise(SIGUSR1);
	FAILS(ppoll(NULL, 0, NULL, &temporary), EINTR);
	raise(SIGUSR1);
	FAILS(epoll_pwait(OK(epoll_create1(0)), &(struct epoll_event){0}, 1, -1, &temporary), EINTR);
	CHECK_EQ(caught.count, 3);
	CHECK_EQ(ppoll(NULL, 0, &no_wait, &temporary), 0);
	CHECK(is_blocked(SIGUSR1) && !is_blocked(SIGUSR2));
}

/* Interrupts a read of a pipe, and then feeds the pipe. */
static long read_across_signal(int flags)
{
	int ends[2];
	OK(pipe(ends));
	catch_signal(SIGUSR1, flags);
	pid_t reader = getpid();
	pid_t child = SPAWN(wait_until_asleep(reader); OK(kill(reader, SIGUSR1)); wait_until_asleep(reader);
	                    OK(write(ends[1], "x", 1)));
	long result = read(ends[0], &(char){0}, 1);
	result = result < 0 ? -errno : result;
	CHECK_EXITS(child, 0);
	return result;
}

TEST(sa_restart_decides_whether_a_read_fails)
{
	CHECK_EQ(read_across_signal(0), -EINTR);
	CHECK_EQ(read_across_signal(SA_RESTART), 1);
	CHECK_EQ(caught.count, 2);
}

TEST(a_thread_that_makes_no_syscall_is_interrupted)
{
	catch_signal(SIGUSR1, 0);
	pid_t spinner = getpid();
	pid_t child = SPAWN(sleep_ms(5); OK(kill(spinner, SIGUSR1)));
	while (!caught.count)
		continue;
	CHECK_EXITS(child, 0);
}

static volatile pid_t pausing_thread;

static void *unblock_and_pause(void *unused)
{
	sigset_t none = {0};
	pausing_thread = gettid();
	sigsuspend(&none);
	return NULL;
}

TEST(the_main_thread_takes_a_signal_unless_it_blocks_it)
{
	catch_signal(SIGUSR1, 0);
	pthread_t thread;
	CHECK_EQ(pthread_create(&thread, NULL, unblock_and_pause, NULL), 0);
	/* A thread that is still changing its mask can take the signal first. */
	while (!pausing_thread)
		sleep_ms(1);
	wait_until_asleep(pausing_thread);
	OK(kill(getpid(), SIGUSR1));
	while (!caught.count)
		sleep_ms(1);
	CHECK_EQ(caught.tid, getpid());
	block_signal(SIGUSR2);
	catch_signal(SIGUSR2, 0);
	CHECK_EQ(pthread_cancel(thread), 0);
	CHECK_EQ(pthread_join(thread, NULL), 0);

	CHECK_EQ(pthread_create(&thread, NULL, unblock_and_pause, NULL), 0);
	OK(kill(getpid(), SIGUSR2));
	CHECK_EQ(pthread_join(thread, NULL), 0);
	CHECK(caught.tid != getpid());
}

TEST(sigwait_wakes_for_its_set_and_fails_for_a_handler)
{
	sigset_t set = block_signal(SIGUSR1);
	catch_signal(SIGUSR2, SA_RESTART);
	pid_t waiter = getpid();
	pid_t child = SPAWN(wait_until_asleep(waiter); OK(kill(waiter, SIGUSR1)));
	siginfo_t info;
	CHECK_EQ(sigwaitinfo(&set, &info), SIGUSR1);
	CHECK_EQ(info.si_pid, child);
	CHECK_EXITS(child, 0);
	SPAWN(wait_until_asleep(waiter); OK(kill(waiter, SIGUSR2)));
	FAILS(sigwaitinfo(&set, NULL), EINTR);
	FAILS(sigtimedwait(&set, NULL, &(struct timespec){0, -1}), EINVAL);
}

TEST(signalfd_reads_details)
{
	sigset_t set = block_signal(SIGRTMIN);
	int fd = OK(signalfd(-1, &set, SFD_NONBLOCK));
	struct signalfd_siginfo records[3];
	FAILS(read(fd, records, sizeof(records)), EAGAIN);
	OK(sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = 7}));
	OK(kill(getpid(), SIGRTMIN));
	FAILS(read(fd, records, 127), EINVAL);
	CHECK_EQ(read(fd, records, sizeof(records)), 2 * sizeof(records[0]));
	CHECK_EQ(records[0].ssi_int, 7);
	CHECK_EQ(records[0].ssi_code, SI_QUEUE);
	CHECK_EQ(records[1].ssi_pid, getpid());

	set = block_signal(SIGCHLD);
	CHECK_EQ(signalfd(fd, &set, 0), fd);
	pid_t child = SPAWN(_exit(3));
	CHECK_EQ(poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1), 1);
	CHECK_EQ(read(fd, records, sizeof(records)), sizeof(records[0]));
	CHECK_EQ(records[0].ssi_pid, child);
	CHECK_EQ(records[0].ssi_status, 3);
	FAILS(signalfd(STDIN_FILENO, &set, 0), EINVAL);
}

TEST(an_inherited_signalfd_reads_the_signals_of_the_child)
{
	sigset_t set = block_signal(SIGUSR1);
	int fd = OK(signalfd(-1, &set, 0));
	struct signalfd_siginfo record;
	pid_t child = SPAWN(OK(read(fd, &record, sizeof(record))); _exit((int)record.ssi_signo));
	wait_until_asleep(child);
	OK(kill(child, SIGUSR1));
	CHECK_EXITS(child, SIGUSR1);
}

static volatile bool was_sent, child_got_it;

static void note_in_a_child(int signal)
{
	child_got_it = getpid() != getsid(0);
}

static void *fork_again_and_again(void *unused)
{
	for (int later = 0; later < 10;) {
		bool is_later = was_sent;
		pid_t child = (pid_t)OK(syscall(SYS_fork));
		if (child == 0)
			_exit(is_later && child_got_it);
		CHECK_EXITS(child, 0);
		later += is_later;
	}
	return NULL;
}

TEST(a_groups_signal_reaches_no_child_that_is_forked_later)
{
	pthread_t threads[8];
	OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note_in_a_child, .sa_flags = SA_RESTART},
	             NULL));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		CHECK_EQ(pthread_create(&threads[i], NULL, fork_again_and_again, NULL), 0);
	sleep_ms(20);
	OK(kill(0, SIGUSR1));
	was_sent = true;
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		CHECK_EQ(pthread_join(threads[i], NULL), 0);
}
