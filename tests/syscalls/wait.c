/* How processes end, whose children they become, and what waiting for them tells. */
#include <elf.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>

#include "tests/syscalls/signal_helpers.h"

static void start_thread(void *(*body)(void *), void *argument)
{
	pthread_t thread;
	CHECK_EQ(pthread_create(&thread, NULL, body, argument), 0);
}

TEST(bad_arguments)
{
	siginfo_t info;
	FAILS(wait(NULL), ECHILD);
	FAILS(waitpid(getppid(), NULL, WNOHANG), ECHILD);
	FAILS(waitpid(-1, NULL, WNOWAIT), EINVAL);
	FAILS(waitpid(INT32_MIN, NULL, 0), ESRCH);
	FAILS(waitid(P_ALL, 0, &info, WNOHANG), EINVAL);
	FAILS(waitid(P_PID, 0, &info, WEXITED), EINVAL);
	FAILS(waitid(P_PIDFD, STDIN_FILENO, &info, WEXITED), EBADF);
	FAILS(waitpid(SPAWN(), bad_address, 0), EFAULT);
}

TEST(waitid_can_look_without_reaping)
{
	pid_t child = SPAWN(_exit(0x107));
	siginfo_t info;
	OK(waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT));
	CHECK_EQ(info.si_signo, SIGCHLD);
	CHECK_EQ(info.si_code, CLD_EXITED);
	CHECK_EQ(info.si_pid, child);
	CHECK_EQ(info.si_status, 7);
	OK(kill(child, SIGKILL));
	FAILS(waitid(P_ALL, 0, &info, WSTOPPED), ECHILD);
	CHECK_EXITS(child, 7);
	FAILS(kill(child, 0), ESRCH);

	SPAWN(pause());
	info.si_pid = 1;
	OK(waitid(P_ALL, 0, &info, WEXITED | WNOHANG));
	CHECK_EQ(info.si_pid, 0);
}

TEST(children_of_a_parent_that_does_not_care_leave_no_zombie)
{
	signal(SIGCHLD, SIG_IGN);
	SPAWN(sleep_ms(5));
	FAILS(wait(NULL), ECHILD);
	catch_signal(SIGCHLD, SA_NOCLDWAIT | SA_RESTART);
	pid_t child = SPAWN(sleep_ms(5));
	FAILS(wait(NULL), ECHILD);
	CHECK_EQ(caught.info.si_pid, child);
}

TEST(a_child_with_another_exit_signal_must_be_asked_for)
{
	sigset_t set = block_signal(SIGUSR1);
	pid_t child = (pid_t)OK(syscall(SYS_clone, SIGUSR1, 0, 0, 0, 0));
	if (!child)
		_exit(0);
	CHECK_EQ(sigwaitinfo(&set, NULL), SIGUSR1);
	FAILS(wait(NULL), ECHILD);
	CHECK_EQ(await_status(child, (int)__WCLONE), 0);
}

static void abort_with_marker(rlim_t core_limit)
{
	OK(setrlimit(RLIMIT_CORE, &(struct rlimit){core_limit, core_limit}));
	const char *volatile marker = format("%s %d", "marker", 42);
	CHECK(marker);
	abort();
}

TEST(a_core_is_dumped_within_its_limit)
{
	struct rlimit limit;
	OK(getrlimit(RLIMIT_CORE, &limit));
	if (limit.rlim_max < 64 << 20 || strcmp(read_file("/proc/sys/kernel/core_pattern"), "core\n") != 0 ||
	    strcmp(read_file("/proc/sys/kernel/core_uses_pid"), "0\n") != 0)
		skip("the host does not put cores in the working directory");
	CHECK_EQ(await_status(SPAWN(abort_with_marker(0)), 0), SIGABRT);
	FAILS(access("core", F_OK), ENOENT);
	pid_t undumpable = SPAWN(OK(prctl(PR_SET_DUMPABLE, 0)); abort_with_marker(limit.rlim_max));
	CHECK_EQ(await_status(undumpable, 0), SIGABRT);
	CHECK_EQ(await_status(SPAWN(abort_with_marker(limit.rlim_max)), 0), SIGABRT | WCOREFLAG);

	int fd = OK(open("core", O_RDONLY));
	size_t size = (size_t)OK(lseek(fd, 0, SEEK_END));
	const Elf64_Ehdr *header = OK(mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0));
	CHECK_EQ(header->e_type, ET_CORE);
	CHECK(memmem(header, size, "marker 42", strlen("marker 42")));
}

static void use_memory(void)
{
	/* What was written before a restore stays in the image, and so is not resident with the rest. */
	for (const char *boot = ""; strcmp(boot, boot_id()) != 0;) {
		boot = boot_id();
		char *memory =
			OK(mmap(NULL, 64 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
		memset(memory, 1, 64 << 20);
		OK(munmap(memory, 64 << 20));
	}
}

static void use_cpu(void)
{
	while (clock() < CLOCKS_PER_SEC / 50)
		continue;
}

static long microseconds_used(const struct rusage *usage)
{
	return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1000000 + usage->ru_utime.tv_usec +
	       usage->ru_stime.tv_usec;
}

TEST(usage_adds_up_through_the_generations)
{
	struct rusage of_child, of_all;
	OK(wait4(SPAWN(CHECK_EXITS(SPAWN(use_memory(); use_cpu()), 0)), NULL, 0, &of_child));
	CHECK(microseconds_used(&of_child) >= 19000);
	CHECK(of_child.ru_maxrss >= 60 << 10);
	OK(getrusage(RUSAGE_CHILDREN, &of_all));
	CHECK(microseconds_used(&of_all) >= 19000);
}

static void wait_for_new_parent(pid_t old)
{
	while (getppid() == old)
		sleep_ms(1);
}

TEST(orphans_go_to_the_nearest_subreaper)
{
	OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	pid_t reaper = getpid();
	CHECK_EXITS(SPAWN(pid_t parent = getpid();
	                  SPAWN(wait_for_new_parent(parent); _exit(getppid() == reaper ? 5 : 6))),
	            0);
	int status;
	OK(wait(&status));
	CHECK_EQ(status, W_EXITCODE(5, 0));
}

TEST(orphans_go_to_init_otherwise)
{
	int ends[2];
	OK(pipe(ends));
	pid_t adopter;
	CHECK_EXITS(SPAWN(pid_t parent = getpid(); SPAWN(wait_for_new_parent(parent); adopter = getppid();
	                                                 OK(write(ends[1], &adopter, sizeof(adopter))))),
	            0);
	OK(read(ends[0], &adopter, sizeof(adopter)));
	CHECK_EQ(adopter, 1);
}

static void *fork_and_leave(void *child)
{
	*(pid_t *)child = SPAWN(OK(prctl(PR_SET_PDEATHSIG, SIGTERM)); raise(SIGSTOP); pause());
	CHECK(WIFSTOPPED(await_status(*(pid_t *)child, WUNTRACED)));
	OK(kill(*(pid_t *)child, SIGCONT));
	return NULL;
}

TEST(the_parent_death_signal_follows_the_thread_that_forked)
{
	pthread_t thread;
	pid_t child;
	CHECK_EQ(pthread_create(&thread, NULL, fork_and_leave, &child), 0);
	CHECK_EQ(pthread_join(thread, NULL), 0);
	CHECK_KILLED(child, SIGTERM);
}

static void *exit_at_end_of_input(void *fd)
{
	OK(read(*(int *)fd, &(char){0}, 1));
	_exit(9);
}

TEST(a_process_outlives_its_first_thread)
{
	int ends[2];
	OK(pipe(ends));
	pid_t child = SPAWN(close(ends[1]); start_thread(exit_at_end_of_input, ends); syscall(SYS_exit, 1));
	while (!strstr(read_file(format("/proc/%d/stat", child)), ") Z "))
		sleep_ms(1);
	CHECK_EQ(waitpid(child, NULL, WNOHANG), 0);
	close(ends[1]);
	CHECK_EXITS(child, 9);
}

static void *spin_or_sleep(void *sleeps)
{
	for (;;)
		if (sleeps)
			pause();
	return NULL;
}

TEST(exit_group_ends_busy_and_sleeping_threads)
{
	CHECK_EXITS(SPAWN(start_thread(spin_or_sleep, NULL); start_thread(spin_or_sleep, &caught);
	                  sleep_ms(2); _exit(3)),
	            3);
}

TEST(a_pidfd_follows_a_process_to_its_end)
{
	pid_t child = SPAWN(pause());
	struct pollfd watch = {.fd = OK(pidfd_open(child, O_NONBLOCK)), .events = POLLIN};
	CHECK_EQ(fcntl(watch.fd, F_GETFD), FD_CLOEXEC);
	CHECK_EQ(poll(&watch, 1, 0), 0);
	siginfo_t info;
	FAILS(waitid(P_PIDFD, (id_t)watch.fd, &info, WEXITED), EAGAIN);
	FAILS(pidfd_send_signal(watch.fd, SIGTERM, NULL, 1U << 20), EINVAL);
	OK(pidfd_send_signal(watch.fd, SIGTERM, NULL, 0));
	CHECK_EQ(poll(&watch, 1, -1), 1);
	OK(waitid(P_PIDFD, (id_t)watch.fd, &info, WEXITED));
	CHECK_EQ(info.si_code, CLD_KILLED);
	CHECK_EQ(info.si_status, SIGTERM);
	FAILS(pidfd_send_signal(watch.fd, 0, NULL, 0), ESRCH);
	FAILS(pidfd_open(child, 0), ESRCH);
}

TEST(a_pidfd_tells_the_status_to_one_who_did_not_wait)
{
	enum { WANT_EXIT = 8 };
	struct {
		uint64_t mask, cgroup;
		int32_t tid, pid, parent, ids[8], status;
	} info = {.mask = WANT_EXIT};
	pid_t child = SPAWN(pause());
	int pidfd = OK(pidfd_open(child, 0));
	if (ioctl(pidfd, _IOWR(0xff, 11, info), &info) < 0)
		skip("the host is older than Linux 6.13");
	CHECK_EQ(info.pid, child);
	CHECK_EQ(info.parent, getpid());
	CHECK(!(info.mask & WANT_EXIT));
	OK(kill(child, SIGTERM));
	CHECK_KILLED(child, SIGTERM);
	FAILS(ioctl(pidfd, _IOWR(0xff, 11, info), &info), ESRCH);
	info.mask = WANT_EXIT;
	if (ioctl(pidfd, _IOWR(0xff, 11, info), &info) < 0)
		skip("the host is older than Linux 6.15");
	CHECK_EQ(info.status, SIGTERM);
}

TEST(a_folder_of_proc_serves_to_send_a_signal)
{
	pid_t child = SPAWN(pause());
	FAILS(pidfd_send_signal(OK(open("/proc", O_RDONLY)), SIGTERM, NULL, 0), EBADF);
	OK(pidfd_send_signal(OK(open(format("/proc/%d", child), O_RDONLY)), SIGTERM, NULL, 0));
	CHECK_KILLED(child, SIGTERM);
}

TEST(an_exit_wakes_a_poll_for_normal_data)
{
	pid_t parent = getpid();
	struct pollfd child = {OK(pidfd_open(SPAWN(wait_until_asleep(parent)), 0)), POLLRDNORM, 0};
	CHECK_EQ(poll(&child, 1, -1), 1);
}
