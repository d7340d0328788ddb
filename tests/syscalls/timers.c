/* Clocks, sleeps, interval timers, POSIX timers and timerfds. */
#include <poll.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/times.h>
#include <sys/timex.h>

#include "tests/syscalls/harness.h"

#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

static int64_t nanoseconds(struct timespec time)
{
	return time.tv_sec * SECOND + time.tv_nsec;
}

static int64_t now(clockid_t clock)
{
	struct timespec time;
	OK(clock_gettime(clock, &time));
	return nanoseconds(time);
}

static sigset_t block(int signal)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, signal);
	OK(sigprocmask(SIG_BLOCK, &set, NULL));
	return set;
}

static volatile sig_atomic_t caught;

static void note_signal(int signal)
{
	caught = signal;
}

/* Makes no syscall while it waits, so that the signal has to interrupt guest code. */
static void spin_until_signal(int expected)
{
	while (!caught)
		continue;
	CHECK_EQ(caught, expected);
	caught = 0;
}

static timer_t make_timer(clockid_t clock, int signal, struct itimerspec setting)
{
	timer_t timer;
	struct sigevent event = {
		.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal, .sigev_value.sival_int = 42};
	OK(timer_create(clock, &event, &timer));
	OK(timer_settime(timer, 0, &setting, NULL));
	return timer;
}

TEST(the_syscall_agrees_with_the_vdso)
{
	const clockid_t clocks[] = {CLOCK_REALTIME,           CLOCK_MONOTONIC,        CLOCK_MONOTONIC_RAW,
	                            CLOCK_MONOTONIC_COARSE,   CLOCK_BOOTTIME,         CLOCK_TAI,
	                            CLOCK_PROCESS_CPUTIME_ID, CLOCK_THREAD_CPUTIME_ID};
	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++) {
		int64_t before = now(clocks[i]);
		struct timespec time;
		OK(syscall(SYS_clock_gettime, clocks[i], &time));
		CHECK_RANGE(nanoseconds(time), before, now(clocks[i]));
		OK(clock_getres(clocks[i], &time));
		CHECK_RANGE(nanoseconds(time), 1, 10 * MILLISECOND);
	}
	FAILS(clock_gettime(99, &(struct timespec){0}), EINVAL);
	FAILS(syscall(SYS_clock_gettime, CLOCK_REALTIME, bad_address), EFAULT);
}

TEST(adjtimex_reads)
{
	struct timex state = {0};
	int64_t before = now(CLOCK_REALTIME) / SECOND;
	OK(adjtimex(&state));
	CHECK_RANGE(state.time.tv_sec, before, now(CLOCK_REALTIME) / SECOND);
	CHECK_RANGE(state.tick, 9000, 11000);
}

TEST(a_sleep_is_never_short)
{
	int64_t start = now(CLOCK_MONOTONIC);
	OK(nanosleep(&(struct timespec){.tv_nsec = 5 * MILLISECOND}, NULL));
	CHECK(now(CLOCK_MONOTONIC) - start >= 5 * MILLISECOND);
	int64_t until = now(CLOCK_REALTIME) + 5 * MILLISECOND;
	CHECK_EQ(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME,
	                         &(struct timespec){until / SECOND, until % SECOND}, NULL),
	         0);
	CHECK(now(CLOCK_REALTIME) >= until);
	FAILS(nanosleep(&(struct timespec){.tv_nsec = SECOND}, NULL), EINVAL);
	CHECK_EQ(clock_nanosleep(CLOCK_MONOTONIC_RAW, 0, &(struct timespec){0}, NULL), EOPNOTSUPP);
}

TEST(an_interrupted_sleep_tells_what_is_left)
{
	signal(SIGALRM, note_signal);
	OK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL));
	struct timespec left;
	FAILS(nanosleep(&(struct timespec){.tv_sec = 100}, &left), EINTR);
	CHECK_RANGE(left.tv_sec, 80, 100);
	FAILS(nanosleep(&(struct timespec){.tv_sec = INT64_MAX}, &left), EINTR);
	CHECK(left.tv_sec > INT32_MAX);
}

TEST(a_sleep_goes_on_after_a_stop)
{
	pid_t child = SPAWN(OK(nanosleep(&(struct timespec){.tv_sec = 100}, NULL)));
	wait_until_asleep(child);
	OK(kill(child, SIGSTOP));
	OK(waitpid(child, NULL, WUNTRACED));
	OK(kill(child, SIGCONT));
	wait_until_asleep(child);
	OK(kill(child, SIGTERM));
	CHECK_KILLED(child, SIGTERM);
}

PROGRAM(expect_only_the_alarm)
{
	CHECK_RANGE(alarm(0), 80, 100);
	FAILS(syscall(SYS_timer_gettime, 0, &(struct itimerspec){0}), EINVAL);
	return 0;
}

TEST(fork_keeps_no_timer_and_exec_keeps_the_alarm)
{
	alarm(100);
	CHECK_EXITS(SPAWN(CHECK_EQ(alarm(100), 0);
	                  make_timer(CLOCK_MONOTONIC, SIGUSR1, (struct itimerspec){.it_value.tv_sec = 100});
	                  OK(execl(test_binary(), "expect_only_the_alarm", NULL))),
	            0);
}

TEST(interval_timers_on_cpu_time)
{
	signal(SIGPROF, note_signal);
	signal(SIGVTALRM, note_signal);
	int64_t start = now(CLOCK_PROCESS_CPUTIME_ID);
	OK(setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = 20000}, NULL));
	sleep_ms(40);
	spin_until_signal(SIGPROF);
	CHECK(now(CLOCK_PROCESS_CPUTIME_ID) - start >= 10 * MILLISECOND);

	OK(setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL));
	spin_until_signal(SIGVTALRM);
	spin_until_signal(SIGVTALRM);
}

static void *spin_for_own_timer(void *unused)
{
	make_timer(CLOCK_THREAD_CPUTIME_ID, SIGUSR1,
	           (struct itimerspec){.it_value.tv_nsec = 20 * MILLISECOND});
	spin_until_signal(SIGUSR1);
	CHECK(now(CLOCK_THREAD_CPUTIME_ID) >= 20 * MILLISECOND);
	return NULL;
}

TEST(a_thread_has_a_clock_of_its_own)
{
	signal(SIGUSR1, note_signal);
	pthread_t thread;
	CHECK_EQ(pthread_create(&thread, NULL, spin_for_own_timer, NULL), 0);
	struct timespec until = {.tv_nsec = 10 * MILLISECOND};
	while (clock_nanosleep(CLOCK_PROCESS_CPUTIME_ID, TIMER_ABSTIME, &until, NULL) == EINTR)
		continue;
	CHECK(now(CLOCK_PROCESS_CPUTIME_ID) >= 10 * MILLISECOND);
	CHECK_EQ(pthread_join(thread, NULL), 0);
	int64_t own = now(CLOCK_THREAD_CPUTIME_ID);
	CHECK(now(CLOCK_PROCESS_CPUTIME_ID) - own >= 10 * MILLISECOND);
}

TEST(children_count_once_waited_for)
{
	CHECK_EXITS(SPAWN(while (now(CLOCK_PROCESS_CPUTIME_ID) < 40 * MILLISECOND) continue), 0);
	struct rusage usage;
	OK(getrusage(RUSAGE_CHILDREN, &usage));
	timeradd(&usage.ru_utime, &usage.ru_stime, &usage.ru_utime);
	CHECK(usage.ru_utime.tv_sec > 0 || usage.ru_utime.tv_usec >= 30000);
	struct tms ticks;
	OK(times(&ticks));
	CHECK(ticks.tms_cutime + ticks.tms_cstime >= 2);
	FAILS(syscall(SYS_getrusage, 7, &usage), EINVAL);
}

TEST(a_posix_timer_counts_overruns)
{
	sigset_t set = block(SIGRTMIN);
	timer_t timer = make_timer(CLOCK_MONOTONIC, SIGRTMIN,
	                           (struct itimerspec){{0, MILLISECOND}, {0, MILLISECOND}});
	sleep_ms(20);
	siginfo_t info;
	OK(sigwaitinfo(&set, &info));
	CHECK_EQ(info.si_code, SI_TIMER);
	CHECK_EQ(info.si_value.sival_int, 42);
	CHECK(info.si_overrun >= 18);
	CHECK_EQ(timer_getoverrun(timer), info.si_overrun);
	OK(timer_delete(timer));
	FAILS(timer_getoverrun(timer), EINVAL);
}

TEST(a_posix_timer_outlasts_being_ignored)
{
	signal(SIGUSR1, SIG_IGN);
	make_timer(CLOCK_REALTIME, SIGUSR1, (struct itimerspec){{0, MILLISECOND}, {0, MILLISECOND}});
	sleep_ms(5);
	signal(SIGUSR1, note_signal);
	spin_until_signal(SIGUSR1);
}

TEST(timer_create_checks_its_event)
{
	int id;
	FAILS(syscall(SYS_timer_create, CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = 9}, &id), EINVAL);
	FAILS(syscall(SYS_timer_create, CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = 65}, &id), EINVAL);
	FAILS(syscall(SYS_timer_create, CLOCK_MONOTONIC_COARSE, NULL, &id), EOPNOTSUPP);
	FAILS(syscall(SYS_timer_create, CLOCK_MONOTONIC, NULL, bad_address), EFAULT);
}

static int create_timers(int wanted)
{
	int count = 0;
	for (timer_t timer; count < wanted && timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0;)
		count++;
	return count;
}

TEST(timers_count_as_pending_signals_until_exit)
{
	become_user(TEST_UID, TEST_GID);
	OK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){100, 100}));
	CHECK_EQ(create_timers(40), 40);
	CHECK_EXITS(SPAWN(CHECK_RANGE(create_timers(100), 40, 60)), 0);
	CHECK_EQ(create_timers(40), 40);
}

TEST(a_timerfd_counts_its_periods)
{
	int fd = OK(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK));
	uint64_t ticks;
	FAILS(read(fd, &ticks, sizeof(ticks)), EAGAIN);
	FAILS(read(fd, &ticks, 4), EINVAL);
	OK(timerfd_settime(fd, 0, &(struct itimerspec){{0, MILLISECOND}, {0, MILLISECOND}}, NULL));
	CHECK_EQ(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1), 1);
	sleep_ms(10);
	CHECK_EQ(read(fd, &ticks, sizeof(ticks)), sizeof(ticks));
	CHECK(ticks >= 11);

	struct itimerspec setting;
	OK(timerfd_settime(fd, 0, &(struct itimerspec){.it_value.tv_sec = 100}, &setting));
	CHECK_EQ(nanoseconds(setting.it_interval), MILLISECOND);
	FAILS(read(fd, &ticks, sizeof(ticks)), EAGAIN);
	OK(timerfd_gettime(fd, &setting));
	CHECK_RANGE(setting.it_value.tv_sec, 80, 100);
	FAILS(timerfd_gettime(0, &setting), EINVAL);
}

TEST(a_timerfd_set_in_the_past_expires_once)
{
	int fd = OK(timerfd_create(CLOCK_REALTIME, 0));
	OK(timerfd_settime(fd, TFD_TIMER_ABSTIME, &(struct itimerspec){.it_value.tv_sec = 1}, NULL));
	uint64_t ticks;
	OK(read(fd, &ticks, sizeof(ticks)));
	CHECK_EQ(ticks, 1);
	struct itimerspec setting;
	OK(timerfd_gettime(fd, &setting));
	CHECK_EQ(nanoseconds(setting.it_value), 0);
}

static volatile int ticks_in_main, ticks_elsewhere;

static void count_tick(int signal)
{
	++*(gettid() == getpid() ? &ticks_in_main : &ticks_elsewhere);
}

static void *work_for_ticks(void *unused)
{
	while (ticks_in_main + ticks_elsewhere < 10)
		continue;
	return NULL;
}

TEST(a_profiling_timer_signals_the_thread_that_works)
{
	pthread_t worker;
	OK(sigaction(SIGPROF, &(struct sigaction){.sa_handler = count_tick}, NULL));
	CHECK_EQ(pthread_create(&worker, NULL, work_for_ticks, NULL), 0);
	OK(setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL));
	CHECK_EQ(pthread_join(worker, NULL), 0);
	CHECK(ticks_elsewhere > ticks_in_main);
}
