/* Process groups and sessions, and stopping and continuing. */
#include <pthread.h>
#include <sys/prctl.h>
#include <time.h>

#include "tests/syscalls/signal_helpers.h"

static void stop_and_confirm(pid_t pid, int number)
{
	OK(kill(pid, number));
	CHECK_EQ(await_status(pid, WUNTRACED), W_STOPCODE(number));
}

TEST(a_stop_and_a_continue_are_each_reported_once)
{
	sigset_t set = block_signal(SIGCHLD);
	pid_t child = SPAWN(pause());
	stop_and_confirm(child, SIGSTOP);
	CHECK_EQ(waitpid(child, NULL, WUNTRACED | WNOHANG), 0);
	siginfo_t info;
	OK(sigwaitinfo(&set, &info));
	CHECK_EQ(info.si_code, CLD_STOPPED);
	CHECK_EQ(info.si_status, SIGSTOP);

	OK(kill(child, SIGCONT));
	CHECK(WIFCONTINUED(await_status(child, WCONTINUED)));
	CHECK_EQ(waitpid(-1, NULL, WCONTINUED | WNOHANG), 0);
	OK(sigwaitinfo(&set, &info));
	CHECK_EQ(info.si_code, CLD_CONTINUED);
}

TEST(a_stopped_process_takes_only_sigkill)
{
	pid_t child = SPAWN(pause());
	stop_and_confirm(child, SIGSTOP);
	OK(kill(child, SIGTERM));
	sleep_ms(10);
	CHECK_EQ(waitpid(child, NULL, WNOHANG), 0);
	OK(kill(child, SIGCONT));
	CHECK_KILLED(child, SIGTERM);

	child = SPAWN(pause());
	stop_and_confirm(child, SIGSTOP);
	OK(kill(child, SIGKILL));
	CHECK_KILLED(child, SIGKILL);
}

TEST(sa_nocldstop_silences_stops)
{
	catch_signal(SIGCHLD, SA_NOCLDSTOP | SA_RESTART);
	stop_and_confirm(SPAWN(pause()), SIGSTOP);
	CHECK_EQ(caught.count, 0);
}

TEST(stop_and_continue_cancel_each_other_while_pending)
{
	block_signal(SIGTSTP);
	block_signal(SIGCONT);
	raise(SIGTSTP);
	OK(kill(getpid(), SIGCONT));
	CHECK(is_pending(SIGCONT) && !is_pending(SIGTSTP));
	raise(SIGTSTP);
	CHECK(!is_pending(SIGCONT) && is_pending(SIGTSTP));
}

TEST(a_sleep_goes_on_after_a_stop)
{
	pid_t child = SPAWN(OK(nanosleep(&(struct timespec){0, 100000000}, NULL)); pause());
	for (int round = 0; round < 3; round++) {
		wait_until_asleep(child);
		stop_and_confirm(child, SIGSTOP);
		OK(kill(child, SIGCONT));
	}
	OK(kill(child, SIGTERM));
	CHECK_KILLED(child, SIGTERM);
}

static void *spin(void *unused)
{
	for (;;)
		__asm__ volatile("pause");
	return NULL;
}

TEST(every_thread_stops)
{
	pthread_t thread;
	pid_t child = SPAWN(CHECK_EQ(pthread_create(&thread, NULL, spin, NULL), 0); raise(SIGSTOP); _exit(4));
	CHECK_EQ(await_status(child, WUNTRACED), W_STOPCODE(SIGSTOP));
	OK(kill(child, SIGCONT));
	CHECK_EXITS(child, 4);
}

TEST(a_terminal_stops_only_a_group_that_has_a_shell)
{
	/* The case leads a session, so its own group is an orphan. */
	CHECK_EXITS(SPAWN(raise(SIGTSTP)), 0);
	pid_t job = SPAWN(pause());
	OK(setpgid(job, job));
	stop_and_confirm(job, SIGTSTP);
}

TEST(a_stopped_job_is_hung_up_when_its_shell_exits)
{
	OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	pid_t shell = SPAWN(OK(setsid()); pid_t job = SPAWN(pause()); OK(setpgid(job, job));
	                    stop_and_confirm(job, SIGSTOP));
	CHECK_EXITS(shell, 0);
	int status;
	OK(wait(&status));
	CHECK_EQ(status, SIGHUP);
}

TEST(a_group_is_signalled_and_waited_for_as_one)
{
	pid_t leader = SPAWN(pause());
	pid_t member = SPAWN(pause());
	pid_t outsider = SPAWN(pause());
	OK(setpgid(leader, 0));
	OK(setpgid(member, leader));
	CHECK_EQ(getpgid(member), leader);
	OK(kill(-leader, SIGTERM));
	CHECK_EQ(OK(waitpid(-leader, NULL, 0)) + OK(waitpid(-leader, NULL, 0)), leader + member);
	FAILS(waitpid(-leader, NULL, 0), ECHILD);
	FAILS(kill(-leader, 0), ESRCH);
	CHECK_EQ(waitpid(outsider, NULL, WNOHANG), 0);
}

PROGRAM(stop_itself)
{
	return raise(SIGSTOP);
}

TEST(the_rules_of_setpgid_and_setsid)
{
	FAILS(setpgid(0, -1), EINVAL);
	FAILS(setpgid(0, 0), EPERM);
	FAILS(setpgid(getppid(), 0), ESRCH);
	FAILS(setsid(), EPERM);
	CHECK_EXITS(SPAWN(FAILS(setpgid(0, INT32_MAX), EPERM); OK(setpgid(0, 0)); FAILS(setsid(), EPERM)), 0);

	pid_t executed = SPAWN(execl(test_binary(), "stop_itself", NULL));
	CHECK(WIFSTOPPED(await_status(executed, WUNTRACED)));
	FAILS(setpgid(executed, 0), EACCES);

	pid_t apart = SPAWN(CHECK_EQ(setsid(), getpid()); raise(SIGSTOP));
	CHECK(WIFSTOPPED(await_status(apart, WUNTRACED)));
	CHECK_EQ(getsid(apart), apart);
	CHECK_EQ(getpgid(apart), apart);
	FAILS(setpgid(apart, getpgrp()), EPERM);
}
