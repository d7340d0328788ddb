/* Floods of processes, threads, timers and signals. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "tests/endurance/flood.h"

/* Every process forks until it is refused. Only the first reports, and all end with its input. */
FLOOD(fork_bomb)
{
	/* Orphans too must be waited for. One that is late would take the task that this process leaves. */
	if (prctl(PR_SET_CHILD_SUBREAPER, 1))
		return false;
	pid_t child = fork();
	if (child != 0)
		return child > 0;
	struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
	while (poll(&input, 1, 0) == 0 && fork() >= 0)
		continue;
	_exit((int)read(STDIN_FILENO, flood_bytes, 1));
}

/* Each child costs the Sentry a table of descriptors. */
FLOOD(costly_forks)
{
	if (step == 0 && dup2(STDIN_FILENO, 1023) < 0)
		return false;
	pid_t child = fork();
	if (child == 0)
		_exit((int)read(STDIN_FILENO, flood_bytes, 1));
	return child > 0;
}

static void *rest(void *unused)
{
	pause();
	return NULL;
}

FLOOD(threads)
{
	pthread_t thread;
	errno = pthread_create(&thread, NULL, rest, NULL);
	return errno == 0;
}

/* Each step is a thread that makes `call`, and keeps what that took. Only a refusal is reported back. */
static volatile int refusal;

static bool start_hoarder(void *(*call)(void *unused))
{
	pthread_t thread;
	errno = pthread_create(&thread, NULL, call, NULL);
	if (errno)
		return false;
	usleep(10000);
	errno = refusal;
	return errno == 0;
}

static void *poll_nothing(void *unused)
{
	static struct pollfd entries[8000];
	memset(entries, -1, sizeof(entries));
	poll(entries, sizeof(entries) / sizeof(*entries), -1);
	refusal = errno;
	return NULL;
}

static void *join_groups(void *unused)
{
	if (syscall(SYS_setgroups, 65536, flood_bytes) == 0)
		pause();
	refusal = errno;
	return NULL;
}

static void *stack_filters(void *unused)
{
	struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	int stacked = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	while (stacked < 1000 &&
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}) == 0)
		stacked++;
	refusal = stacked < 1000 ? errno : refusal;
	return rest(NULL);
}

FLOOD(seccomp_filters)
{
	return start_hoarder(stack_filters);
}

FLOOD(polls)
{
	return start_hoarder(poll_nothing);
}

FLOOD(groups)
{
	return start_hoarder(join_groups);
}

FLOOD(timers)
{
	timer_t timer;
	return timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0 &&
	       timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = 3600}, NULL) == 0;
}

FLOOD(signals)
{
	sigset_t all;
	sigfillset(&all);
	return (step || sigprocmask(SIG_BLOCK, &all, NULL) == 0) &&
	       sigqueue(getpid(), SIGRTMAX, (union sigval){0}) == 0;
}
