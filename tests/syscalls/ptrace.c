/* Tracing a process, and the other ways of looking into one. */
#include <elf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <time.h>

#include "tests/syscalls/signal_helpers.h"

enum { SYSCALL_STOP = SIGTRAP | 0x80, BREAKPOINT = 0xcc, ENOUGH_TO_PATCH = 200 };

static volatile long watched = 5;

#define EVENT(name) (SIGTRAP | PTRACE_EVENT_##name << 8)

/* Forks a traced child that has stopped just before the statements. */
#define SPAWN_TRACED(options, ...) \
	take_hold(SPAWN(OK(ptrace(PTRACE_TRACEME, 0, 0, 0)); raise(SIGSTOP); __VA_ARGS__), options)

#define CHECK_STOPS(pid, code) CHECK_EQ(await_status(pid, __WALL), W_STOPCODE(code))

static pid_t take_hold(pid_t child, long options)
{
	CHECK_STOPS(child, SIGSTOP);
	OK(ptrace(PTRACE_SETOPTIONS, child, 0, options));
	return child;
}

static void resume(pid_t child, enum __ptrace_request how, int expected_stop)
{
	OK(ptrace(how, child, 0, 0));
	CHECK_STOPS(child, expected_stop);
}

static void finish(pid_t child, int expected_code)
{
	OK(ptrace(PTRACE_CONT, child, 0, 0));
	CHECK_EXITS(child, expected_code);
}

static struct user_regs_struct registers_of(pid_t child)
{
	struct user_regs_struct regs;
	OK(ptrace(PTRACE_GETREGS, child, 0, &regs));
	return regs;
}

static long message_of(pid_t child)
{
	long message;
	OK(ptrace(PTRACE_GETEVENTMSG, child, 0, &message));
	return message;
}

static void run_to_syscall(pid_t child, unsigned long number)
{
	do
		resume(child, PTRACE_SYSCALL, SYSCALL_STOP);
	while (registers_of(child).orig_rax != number);
}

TEST(who_may_trace)
{
	pid_t child = SPAWN(pause());
	FAILS(ptrace(PTRACE_CONT, child, 0, 0), ESRCH);
	FAILS(ptrace(PTRACE_ATTACH, getpid(), 0, 0), EPERM);
	FAILS(ptrace(PTRACE_SEIZE, child, 1, 0), EIO);
	CHECK_EXITS(SPAWN(become_user(TEST_UID, TEST_GID); FAILS(ptrace(PTRACE_ATTACH, child, 0, 0), EPERM)),
	            0);
	OK(ptrace(PTRACE_SEIZE, child, 0, 0));
	FAILS(ptrace(PTRACE_SEIZE, child, 0, 0), EPERM);
	FAILS(ptrace(PTRACE_CONT, child, 0, 0), ESRCH);

	OK(prctl(PR_SET_DUMPABLE, 0));
	FAILS(ptrace(PTRACE_ATTACH, SPAWN(pause()), 0, 0), EPERM);
}

TEST(memory_that_may_not_be_dumped_is_hidden_from_the_tracer)
{
	pid_t child = SPAWN_TRACED(0, OK(prctl(PR_SET_DUMPABLE, 0)); raise(SIGSTOP));
	resume(child, PTRACE_CONT, SIGSTOP);
	FAILS(ptrace(PTRACE_PEEKDATA, child, &watched, 0), EIO);
	FAILS(ptrace(PTRACE_POKEDATA, child, &watched, 0), EIO);
}

TEST(a_tracer_drops_and_replaces_signals)
{
	pid_t child = SPAWN_TRACED(0, raise(SIGTERM); raise(SIGWINCH));
	resume(child, PTRACE_CONT, SIGTERM);
	siginfo_t info;
	OK(ptrace(PTRACE_GETSIGINFO, child, 0, &info));
	CHECK_EQ(info.si_pid, child);
	resume(child, PTRACE_CONT, SIGWINCH);
	FAILS(ptrace(PTRACE_CONT, child, 0, 65), EIO);
	OK(ptrace(PTRACE_CONT, child, 0, SIGHUP));
	CHECK_KILLED(child, SIGHUP);
}

static void hand_dup_to_the_tracer(void)
{
	struct sock_filter program[] = {
		BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_dup, 0, 1),
		BPF_STMT(BPF_RET, SECCOMP_RET_TRACE),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};
	OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ARRAY_SIZE(program), program}));
}

TEST(a_call_changed_at_a_seccomp_stop_stays_so_when_the_tracer_leaves)
{
	pid_t child = SPAWN_TRACED(PTRACE_O_TRACESECCOMP, hand_dup_to_the_tracer(); FAILS(dup(1), EBADF));
	resume(child, PTRACE_CONT, EVENT(SECCOMP));
	OK(ptrace(PTRACE_POKEUSER, child, offsetof(struct user, regs.rdi), -1L));
	OK(ptrace(PTRACE_DETACH, child, 0, 0));
	CHECK_EXITS(child, 0);
}

TEST(syscalls_stop_twice_and_can_be_changed)
{
	for (int round = 0; round < ENOUGH_TO_PATCH; round++)
		getppid();
	pid_t child = SPAWN_TRACED(PTRACE_O_TRACESYSGOOD, CHECK_EQ(getppid(), getpid()); _exit(dup(77)));
	run_to_syscall(child, SYS_getppid);
	CHECK_EQ(registers_of(child).rax, -ENOSYS);
	OK(ptrace(PTRACE_POKEUSER, child, offsetof(struct user, regs.orig_rax), SYS_getpid));

	run_to_syscall(child, SYS_dup);
	struct __ptrace_syscall_info info;
	OK(ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof(info), &info));
	CHECK_EQ(info.op, PTRACE_SYSCALL_INFO_ENTRY);
	CHECK_EQ(info.entry.args[0], 77);
	resume(child, PTRACE_SYSCALL, SYSCALL_STOP);
	OK(ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof(info), &info));
	CHECK_EQ(info.op, PTRACE_SYSCALL_INFO_EXIT);
	CHECK_EQ(info.exit.rval, -EBADF);
	OK(ptrace(PTRACE_POKEUSER, child, offsetof(struct user, regs.rax), 33));
	finish(child, 33);
}

static __attribute__((noinline)) int read_watched(void)
{
	return (int)watched;
}

TEST(a_breakpoint_in_code_and_a_change_to_data)
{
	pid_t child = SPAWN_TRACED(0, _exit(read_watched()));
	long code = ptrace(PTRACE_PEEKTEXT, child, read_watched, 0);
	OK(ptrace(PTRACE_POKETEXT, child, read_watched, (code & ~0xffL) | BREAKPOINT));
	resume(child, PTRACE_CONT, SIGTRAP);
	struct user_regs_struct regs = registers_of(child);
	CHECK_EQ(--regs.rip, read_watched);
	OK(ptrace(PTRACE_SETREGS, child, 0, &regs));
	OK(ptrace(PTRACE_POKETEXT, child, read_watched, code));
	CHECK_EQ(ptrace(PTRACE_PEEKDATA, child, &watched, 0), 5);
	OK(ptrace(PTRACE_POKEDATA, child, &watched, 6));
	FAILS(ptrace(PTRACE_POKEDATA, child, bad_address, 0), EIO);
	finish(child, 6);
}

static __attribute__((naked)) void three_steps(void)
{
	__asm__("mov $39, %eax; syscall; ret");
}

TEST(stepping_through_a_hot_call_site_shows_the_original_code)
{
	for (int round = 0; round < ENOUGH_TO_PATCH; round++)
		three_steps();
	pid_t child = SPAWN_TRACED(0, three_steps());
	while (registers_of(child).rip != (uintptr_t)three_steps)
		resume(child, PTRACE_SINGLESTEP, SIGTRAP);
	resume(child, PTRACE_SINGLESTEP, SIGTRAP);
	CHECK_EQ(registers_of(child).rip, (uintptr_t)three_steps + 5);
	resume(child, PTRACE_SINGLESTEP, SIGTRAP);
	CHECK_EQ(registers_of(child).rip, (uintptr_t)three_steps + 7);
	CHECK_EQ(registers_of(child).rax, child);
	finish(child, 0);
}

TEST(stepping_goes_through_the_vdso_and_into_a_handler)
{
	catch_signal(SIGUSR1, 0);
	struct timespec now;
	OK(clock_gettime(CLOCK_MONOTONIC, &now));
	pid_t child =
		SPAWN_TRACED(0, clock_gettime(CLOCK_MONOTONIC, &now); three_steps(); _exit(caught.count));
	while (registers_of(child).rip != (uintptr_t)three_steps)
		resume(child, PTRACE_SINGLESTEP, SIGTRAP);
	OK(kill(child, SIGUSR1));
	resume(child, PTRACE_SINGLESTEP, SIGUSR1);
	OK(ptrace(PTRACE_SINGLESTEP, child, 0, SIGUSR1));
	CHECK_STOPS(child, SIGTRAP);
	CHECK_EQ(registers_of(child).rip, record_signal);
	while (registers_of(child).rip != (uintptr_t)three_steps)
		resume(child, PTRACE_SINGLESTEP, SIGTRAP);
	finish(child, 1);
}

TEST(vector_registers_can_be_read_and_written)
{
	int lane = 10;
	pid_t child = SPAWN_TRACED(0, __asm__ volatile("movd %0, %%xmm2; int3; movd %%xmm2, %0"
	                                               : "+r"(lane)
	                                               :
	                                               : "xmm2");
	                           _exit(lane));
	resume(child, PTRACE_CONT, SIGTRAP);
	struct user_fpregs_struct state[2];
	struct iovec buffer = {state, sizeof(state)};
	OK(ptrace(PTRACE_GETREGSET, child, NT_FPREGSET, &buffer));
	CHECK_EQ(buffer.iov_len, sizeof(state[0]));
	CHECK_EQ(state[0].xmm_space[8]++, 10);
	OK(ptrace(PTRACE_SETFPREGS, child, 0, state));
	finish(child, 11);
}

PROGRAM(exit_with_12)
{
	return 12;
}

TEST(exec_traps_or_is_an_event)
{
	pid_t child = SPAWN_TRACED(0, execl(test_binary(), "exit_with_12", NULL));
	resume(child, PTRACE_CONT, SIGTRAP);
	finish(child, 12);

	child = SPAWN_TRACED(PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT,
	                     execl(test_binary(), "exit_with_12", NULL));
	resume(child, PTRACE_CONT, EVENT(EXEC));
	CHECK_EQ(registers_of(child).orig_rax, SYS_execve);
	resume(child, PTRACE_CONT, EVENT(EXIT));
	CHECK_EQ(message_of(child), W_EXITCODE(12, 0));
	finish(child, 12);
}

TEST(a_traced_grandchild_is_reaped_by_tracer_and_then_parent)
{
	pid_t child =
		SPAWN_TRACED(PTRACE_O_TRACEFORK, block_signal(SIGCHLD); CHECK_EXITS(SPAWN(_exit(3)), 3));
	resume(child, PTRACE_CONT, EVENT(FORK));
	pid_t grandchild = (pid_t)message_of(child);
	CHECK_STOPS(grandchild, SIGSTOP);
	finish(grandchild, 3);
	finish(child, 0);
}

static void *return_at_once(void *unused)
{
	return NULL;
}

static int leave_at_once(void *unused)
{
	return 5;
}

TEST(a_vfork_and_an_exit_are_events)
{
	static char stack[1 << 16];
	int flags = CLONE_VM | CLONE_VFORK | SIGCHLD;
	pid_t child = SPAWN_TRACED(
		PTRACE_O_TRACEVFORK | PTRACE_O_TRACEVFORKDONE | PTRACE_O_TRACEEXIT, block_signal(SIGCHLD);
		CHECK_EXITS(OK(clone(leave_at_once, stack + sizeof(stack), flags, NULL)), 5));
	resume(child, PTRACE_CONT, EVENT(VFORK));
	pid_t grandchild = (pid_t)message_of(child);
	CHECK_STOPS(grandchild, SIGSTOP);
	OK(ptrace(PTRACE_CONT, child, 0, 0));
	resume(grandchild, PTRACE_CONT, EVENT(EXIT));
	CHECK_EQ(message_of(grandchild), W_EXITCODE(5, 0));
	OK(ptrace(PTRACE_DETACH, grandchild, 0, 0));
	CHECK_STOPS(child, EVENT(VFORK_DONE));
	CHECK_EQ(message_of(child), grandchild);
	resume(child, PTRACE_CONT, EVENT(EXIT));
	finish(child, 0);
}

TEST(a_new_thread_is_traced)
{
	pthread_t thread;
	pid_t child = SPAWN_TRACED(PTRACE_O_TRACECLONE, pthread_create(&thread, NULL, return_at_once, NULL);
	                           pthread_join(thread, NULL));
	resume(child, PTRACE_CONT, EVENT(CLONE));
	pid_t tid = (pid_t)message_of(child);
	CHECK_STOPS(tid, SIGSTOP);
	finish(tid, 0);
	finish(child, 0);
}

TEST(a_seized_task_is_interrupted_and_listened_to)
{
	pid_t child = SPAWN(pause(); FAIL("the pause was not restarted"));
	wait_until_asleep(child);
	OK(ptrace(PTRACE_SEIZE, child, 0, 0));
	resume(child, PTRACE_INTERRUPT, EVENT(STOP));
	CHECK_EQ(registers_of(child).orig_rax, SYS_pause);
	OK(kill(child, SIGSTOP));
	resume(child, PTRACE_CONT, SIGSTOP);
	OK(ptrace(PTRACE_CONT, child, 0, SIGSTOP));
	CHECK_STOPS(child, SIGSTOP | PTRACE_EVENT_STOP << 8);
	OK(ptrace(PTRACE_LISTEN, child, 0, 0));
	OK(kill(child, SIGCONT));
	CHECK_STOPS(child, EVENT(STOP));
	resume(child, PTRACE_CONT, SIGCONT);
	OK(ptrace(PTRACE_DETACH, child, 0, SIGCONT));
	wait_until_asleep(child);
}

TEST(a_call_that_a_tracer_interrupts_goes_on_after_it_leaves)
{
	int ends[2];
	OK(pipe(ends));
	pid_t child = SPAWN(CHECK_EQ(read(ends[0], &(char){0}, 1), 1));
	wait_until_asleep(child);
	OK(ptrace(PTRACE_SEIZE, child, 0, PTRACE_O_TRACESYSGOOD));
	resume(child, PTRACE_INTERRUPT, EVENT(STOP));
	resume(child, PTRACE_SYSCALL, SYSCALL_STOP);
	OK(ptrace(PTRACE_SYSCALL, child, 0, 0));
	wait_until_asleep(child);
	resume(child, PTRACE_INTERRUPT, SYSCALL_STOP);
	OK(ptrace(PTRACE_DETACH, child, 0, 0));
	wait_until_asleep(child);
	CHECK_EQ(write(ends[1], "x", 1), 1);
	CHECK_EXITS(child, 0);
}

TEST(a_stopped_process_is_stopped_again_after_its_tracer)
{
	pid_t child = SPAWN(raise(SIGSTOP));
	CHECK_EQ(await_status(child, WUNTRACED), W_STOPCODE(SIGSTOP));
	OK(ptrace(PTRACE_ATTACH, child, 0, 0));
	CHECK_STOPS(child, SIGSTOP);
	OK(ptrace(PTRACE_DETACH, child, 0, 0));
	while (!strstr(read_file(format("/proc/%d/stat", child)), ") T "))
		sleep_ms(1);
	OK(kill(child, SIGCONT));
	CHECK_EXITS(child, 0);
}

TEST(a_tracer_that_exits_frees_or_kills_its_tracees)
{
	OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	int status;
	CHECK_EXITS(SPAWN(SPAWN_TRACED(0, _exit(2))), 0);
	OK(wait(&status));
	CHECK_EQ(status, W_EXITCODE(2, 0));
	CHECK_EXITS(SPAWN(SPAWN_TRACED(PTRACE_O_EXITKILL, _exit(2))), 0);
	OK(wait(&status));
	CHECK_EQ(status, SIGKILL);
}

TEST(memory_is_copied_between_processes)
{
	pid_t child = SPAWN(raise(SIGSTOP); _exit(read_watched()));
	CHECK(WIFSTOPPED(await_status(child, WUNTRACED)));
	long words[2] = {0};
	struct iovec local = {words, sizeof(words)};
	struct iovec remote[] = {{(void *)&watched, sizeof(watched)}, {bad_address, sizeof(watched)}};
	CHECK_EQ(process_vm_readv(child, &local, 1, remote, 2, 0), sizeof(watched));
	CHECK_EQ(words[0]++, 5);
	CHECK_EQ(process_vm_writev(child, &local, 1, remote, 1, 0), sizeof(watched));
	FAILS(process_vm_readv(child, &local, 1, remote + 1, 1, 0), EFAULT);
	FAILS(process_vm_readv(child, &local, 1, remote, 1, 1), EINVAL);
	CHECK_EXITS(SPAWN(become_user(TEST_UID, TEST_GID);
	                  FAILS(process_vm_readv(child, &local, 1, remote, 1, 0), EPERM)),
	            0);
	OK(kill(child, SIGCONT));
	CHECK_EXITS(child, 6);
}

TEST(a_descriptor_is_taken_from_another_process)
{
	int ends[2];
	OK(pipe(ends));
	int pidfd = OK(pidfd_open(SPAWN(pause()), 0));
	close(ends[1]);
	FAILS(pidfd_getfd(pidfd, 99, 0), EBADF);
	CHECK_EQ(write(OK(pidfd_getfd(pidfd, ends[1], 0)), "x", 1), 1);
	CHECK_EQ(read(ends[0], &(char){0}, 1), 1);
}
