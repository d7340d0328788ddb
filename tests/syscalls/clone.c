/* What a new thread or process shares with its parent, and what it starts with. */
#include <asm/prctl.h>
#include <linux/futex.h>
#include <linux/kcmp.h>
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <xmmintrin.h>

#include "tests/syscalls/signal_helpers.h"

static _Alignas(16) char child_stack[1 << 16];
static volatile int shared_word;

#define STACK_TOP (child_stack + sizeof(child_stack))

static long clone3_with(struct clone_args arguments)
{
	return syscall(SYS_clone3, &arguments, sizeof(arguments));
}

static long compare(pid_t other, int type)
{
	return OK(syscall(SYS_kcmp, getpid(), other, type, 0, 0));
}

static int set_shared_word(void *unused)
{
	shared_word = 1;
	return 0;
}

static int sleep_for_ever(void *unused)
{
	return (int)syscall(SYS_pause);
}

TEST(bad_arguments)
{
	FAILS(clone3_with((struct clone_args){.flags = CLONE_THREAD | CLONE_VM}), EINVAL);
	FAILS(clone3_with((struct clone_args){.flags = CLONE_SIGHAND}), EINVAL);
	FAILS(clone3_with((struct clone_args){.flags = SIGCHLD}), EINVAL);
	FAILS(clone3_with((struct clone_args){.flags = CLONE_FS | CLONE_NEWNS}), EINVAL);
	FAILS(clone3_with((struct clone_args){.exit_signal = 65}), EINVAL);
	FAILS(clone3_with((struct clone_args){.stack_size = 4096}), EINVAL);
	FAILS(clone3_with((struct clone_args){.flags = CLONE_PIDFD, .pidfd = (uintptr_t)bad_address}),
	      EFAULT);
	FAILS(clone3_with((struct clone_args){.flags = CLONE_NEWNET}), EPERM);
	FAILS(syscall(SYS_clone3, &(struct clone_args){0}, 63), EINVAL);
	FAILS(syscall(SYS_clone3, bad_address, 64), EFAULT);
	FAILS(unshare(CLONE_NEWNS), EPERM);
	FAILS(unshare(CLONE_VFORK), EINVAL);
	FAILS(waitpid(-1, NULL, __WALL), ECHILD);
}

TEST(no_namespace_can_be_joined)
{
	int network = OK(open("/proc/self/ns/net", O_RDONLY));
	FAILS(setns(-1, 0), EBADF);
	FAILS(setns(STDIN_FILENO, 0), EINVAL);
	FAILS(setns(network, CLONE_NEWUTS), EINVAL);
	FAILS(setns(network, CLONE_NEWNET), EPERM);
	FAILS(setns((int)OK(syscall(SYS_pidfd_open, getpid(), 0)), CLONE_NEWNET), EPERM);
}

TEST(a_fork_keeps_masks_and_handlers_but_nothing_pending)
{
	catch_signal(SIGUSR1, 0);
	block_signal(SIGUSR2);
	raise(SIGUSR2);
	pid_t parent = getpid();
	pid_t child = SPAWN(CHECK_EQ(getppid(), parent); CHECK(is_blocked(SIGUSR2) && !is_pending(SIGUSR2));
	                    raise(SIGUSR1); CHECK_EQ(caught.count, 1));
	CHECK_EXITS(child, 0);
	CHECK_EQ(caught.count, 0);
}

TEST(clone3_clears_handlers_and_gives_a_pidfd)
{
	catch_signal(SIGUSR1, 0);
	int pidfd = -1;
	long child = OK(clone3_with((struct clone_args){.flags = CLONE_CLEAR_SIGHAND | CLONE_PIDFD,
	                                                .pidfd = (uintptr_t)&pidfd,
	                                                .exit_signal = SIGCHLD}));
	if (!child)
		_exit(kill(getpid(), SIGUSR1));
	siginfo_t info;
	OK(waitid(P_PIDFD, (id_t)pidfd, &info, WEXITED));
	CHECK_EQ(info.si_pid, child);
	CHECK_EQ(info.si_status, SIGUSR1);
}

TEST(each_flag_shares_its_own_resource_until_unshare)
{
	pid_t child = OK(clone(sleep_for_ever, STACK_TOP, CLONE_FILES | CLONE_FS | SIGCHLD, NULL));
	CHECK(!compare(child, KCMP_FILES) && !compare(child, KCMP_FS) && !compare(child, KCMP_FILE));
	CHECK(compare(child, KCMP_VM) && compare(child, KCMP_SIGHAND));
	OK(unshare(CLONE_FILES));
	CHECK(compare(child, KCMP_FILES) && !compare(child, KCMP_FS));
	OK(unshare(CLONE_FS | CLONE_VM));
	CHECK(compare(child, KCMP_FS));

	child = OK(clone(sleep_for_ever, STACK_TOP, CLONE_VM | CLONE_SIGHAND | SIGCHLD, NULL));
	CHECK(!compare(child, KCMP_VM) && !compare(child, KCMP_SIGHAND));
	FAILS(unshare(CLONE_VM), EINVAL);
	OK(kill(child, SIGKILL));
	CHECK_KILLED(child, SIGKILL);
}

TEST(a_thread_has_its_tid_set_and_cleared)
{
	pid_t parent_tid = 0;
	volatile pid_t child_tid = -1;
	int flags = CLONE_VM | CLONE_SIGHAND | CLONE_THREAD | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID |
	            CLONE_CHILD_CLEARTID;
	pid_t tid = OK(clone(set_shared_word, STACK_TOP, flags, NULL, &parent_tid, NULL, &child_tid));
	CHECK_EQ(parent_tid, tid);
	while (child_tid)
		syscall(SYS_futex, &child_tid, FUTEX_WAIT, tid, NULL);
	CHECK_EQ(shared_word, 1);
}

TEST(clone_parent_makes_a_sibling)
{
	CHECK_EXITS(
		SPAWN(OK(clone(set_shared_word, STACK_TOP, CLONE_PARENT, NULL)); FAILS(wait(NULL), ECHILD)),
		0);
	OK(wait(NULL));
}

static int disturb_the_processor(void *unused)
{
	sleep_ms(5);
	_mm_setcsr(_mm_getcsr() | _MM_ROUND_UP);
	syscall(SYS_arch_prctl, ARCH_SET_GS, child_stack);
	return set_shared_word(NULL);
}

TEST(a_vfork_child_shares_memory_but_not_registers)
{
	unsigned control = _mm_getcsr();
	pid_t child = OK(clone(disturb_the_processor, STACK_TOP, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL));
	CHECK_EQ(shared_word, 1);
	CHECK_EQ(_mm_getcsr(), control);
	uint64_t base;
	OK(syscall(SYS_arch_prctl, ARCH_GET_GS, &base));
	CHECK_EQ(base, 0);
	CHECK_EXITS(child, 0);
}

/* The child runs until the parent closes its input. */
TEST(an_exec_releases_a_vfork_parent_that_shares_no_memory)
{
	int ends[2];
	OK(pipe2(ends, O_CLOEXEC));
	pid_t child = (pid_t)OK(syscall(SYS_clone, CLONE_VFORK | SIGCHLD, 0, 0, 0, 0));
	if (child == 0) {
		dup2(ends[0], STDIN_FILENO);
		_exit(execl("/bin/cat", "cat", NULL));
	}
	OK(close(ends[1]));
	CHECK_EXITS(child, 0);
}

static int kill_the_parent(void *unused)
{
	pid_t parent = getppid();
	kill(parent, SIGTERM);
	while (getppid() == parent)
		sleep_ms(1);
	return 8;
}

TEST(a_vfork_child_outlives_its_parent)
{
	OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	CHECK_KILLED(SPAWN(clone(kill_the_parent, STACK_TOP, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL)),
	             SIGTERM);
	int status;
	OK(wait(&status));
	CHECK_EQ(status, W_EXITCODE(8, 0));
}

static int vfork_a_killer(void *unused)
{
	char *other_stack = child_stack + sizeof(child_stack) / 2;
	return clone(kill_the_parent, other_stack, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
}

TEST(a_vfork_child_is_killed_in_a_vfork_of_its_own)
{
	OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	CHECK_KILLED(OK(clone(vfork_a_killer, STACK_TOP, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL)), SIGTERM);
	int status;
	OK(wait(&status));
	CHECK_EQ(status, W_EXITCODE(8, 0));
}

static int spin_until_the_alarm(void *unused)
{
	ualarm(2000, 0);
	while (!shared_word)
		continue;
	return 0;
}

TEST(a_vfork_parent_outlives_its_killed_child)
{
	CHECK_KILLED(OK(clone(spin_until_the_alarm, STACK_TOP, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL)),
	             SIGALRM);
}

static void *use_cpu_and_sleep(void *unused)
{
	struct timespec used = {0};
	while (used.tv_nsec < 20000000)
		OK(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used));
	shared_word = gettid();
	pause();
	return NULL;
}

TEST(a_thread_can_read_the_cpu_clock_of_another)
{
	pthread_t thread;
	clockid_t clock;
	CHECK_EQ(pthread_create(&thread, NULL, use_cpu_and_sleep, NULL), 0);
	CHECK_EQ(pthread_getcpuclockid(thread, &clock), 0);
	while (!shared_word)
		sleep_ms(1);
	wait_until_asleep(shared_word);
	struct timespec used;
	OK(clock_gettime(clock, &used));
	CHECK(used.tv_sec || used.tv_nsec >= 10000000);
}

static void *use_cpu_and_vfork(void *pipe_end)
{
	for (struct timespec used = {0}; !used.tv_sec && used.tv_nsec < 10000000;)
		OK(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used));
	/* NOLINTBEGIN(clang-analyzer-*): the child only waits */
	if (vfork() == 0) {
		shared_word = 1;
		_exit(read(*(int *)pipe_end, &(char){0}, 1) != 1);
	}
	/* NOLINTEND(clang-analyzer-*) */
	return NULL;
}

TEST(a_thread_s_cpu_clock_holds_during_its_vfork)
{
	pthread_t thread;
	clockid_t clock;
	int ends[2];
	OK(pipe(ends));
	CHECK_EQ(pthread_create(&thread, NULL, use_cpu_and_vfork, ends), 0);
	CHECK_EQ(pthread_getcpuclockid(thread, &clock), 0);
	while (!shared_word)
		sleep_ms(1);
	struct timespec used;
	OK(clock_gettime(clock, &used));
	CHECK(used.tv_sec || used.tv_nsec >= 5000000);
	OK(write(ends[1], "", 1));
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

TEST(rlimit_nproc_binds_all_but_root)
{
	OK(setrlimit(RLIMIT_NPROC, &(struct rlimit){1, 1}));
	CHECK_EXITS(SPAWN(become_user(TEST_UID, TEST_GID); FAILS(fork(), EAGAIN)), 0);
}

TEST(a_change_to_a_user_past_the_limit_fails_the_next_exec)
{
	enum { LONE_UID = 4321 };
	OK(setrlimit(RLIMIT_NPROC, &(struct rlimit){1, 1}));
	for (int i = 0; i < 2; i++)
		wait_until_asleep(SPAWN(become_user(LONE_UID, LONE_UID); pause()));
	CHECK_EXITS(
		SPAWN(become_user(LONE_UID, LONE_UID); FAILS(execl("/missing", "", (char *)NULL), EAGAIN)),
		0);
}

TEST(gs_is_the_programs_own)
{
	static const uint64_t block = 0x1234;
	OK(syscall(SYS_arch_prctl, ARCH_SET_GS, &block));
	/* Often enough for the call's site to be patched. */
	for (int round = 0; round < 200; round++) {
		uint64_t base, word;
		OK(syscall(SYS_arch_prctl, ARCH_GET_GS, &base));
		CHECK_EQ(base, &block);
		__asm__ volatile("mov %%gs:0, %0" : "=r"(word));
		CHECK_EQ(word, block);
	}
	FAILS(syscall(SYS_arch_prctl, ARCH_SET_GS, UINT64_C(1) << 63), EPERM);
	FAILS(syscall(SYS_arch_prctl, 0, 0), EINVAL);
}
