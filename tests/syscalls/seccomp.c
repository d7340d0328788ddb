/* A guest's own seccomp filters. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <ucontext.h>

#include "tests/syscalls/harness.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define INSTALL(flags, ...) \
	install(flags, (struct sock_filter[]){__VA_ARGS__}, sizeof((struct sock_filter[]){__VA_ARGS__}))

static long install(unsigned flags, struct sock_filter *program, size_t size)
{
	OK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}));
	OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	struct sock_fprog header = {(unsigned short)(size / sizeof(*program)), program};
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &header);
}

/* Every case filters getsid, which nothing else in it calls. */
static long filter_getsid(unsigned flags, uint32_t verdict)
{
	return INSTALL(flags, LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getsid, 0, 1),
	               RETURN(verdict), RETURN(SECCOMP_RET_ALLOW));
}

TEST(a_filter_needs_no_new_privs)
{
	struct sock_fprog header = {1, &(struct sock_filter)RETURN(SECCOMP_RET_ALLOW)};
	FAILS(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &header), EACCES);
	OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &header));
	CHECK_EQ(prctl(PR_GET_SECCOMP), SECCOMP_MODE_FILTER);
}

TEST(bad_programs_are_refused)
{
	FAILS(INSTALL(0, LOAD(nr)), EINVAL);
	FAILS(INSTALL(0, BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 64), RETURN(0)), EINVAL);
	FAILS(INSTALL(0, BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 2), RETURN(0)), EINVAL);
	FAILS(INSTALL(0, BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 0), RETURN(0)), EINVAL);
	FAILS(INSTALL(0, BPF_STMT(BPF_JMP | BPF_JA, 1), RETURN(0)), EINVAL);
	FAILS(INSTALL(0, BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1), RETURN(0)), EINVAL);
	FAILS(INSTALL(0, BPF_STMT(BPF_ALU | BPF_DIV | BPF_K, 0), RETURN(0)), EINVAL);
	FAILS(INSTALL(0, BPF_STMT(BPF_ST, BPF_MEMWORDS), RETURN(0)), EINVAL);
	FAILS(INSTALL(0, BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1), BPF_STMT(BPF_ST, 3),
	              BPF_STMT(BPF_LD | BPF_MEM, 3), RETURN(0)),
	      EINVAL);
}

TEST(a_program_computes_with_arguments)
{
	OK(INSTALL(0, LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getsid, 1, 0),
	           RETURN(SECCOMP_RET_ALLOW), LOAD(args[0]), BPF_STMT(BPF_ST, 5), LOAD(args[5]),
	           BPF_STMT(BPF_LDX | BPF_MEM, 5), BPF_STMT(BPF_ALU | BPF_DIV | BPF_X, 0),
	           BPF_STMT(BPF_ALU | BPF_LSH | BPF_K, 1),
	           BPF_STMT(BPF_ALU | BPF_OR | BPF_K, SECCOMP_RET_ERRNO), BPF_STMT(BPF_RET | BPF_A, 0)));
	FAILS(syscall(SYS_getsid, 3, 0, 0, 0, 0, 21L), 14);
	CHECK_KILLED(SPAWN(syscall(SYS_getsid, 0, 0, 0, 0, 0, 21L)), SIGSYS);
}

PROGRAM(expect_filter)
{
	FAILS(getsid(0), EDOM);
	return 0;
}

TEST(the_strictest_verdict_wins_and_is_inherited)
{
	OK(filter_getsid(0, SECCOMP_RET_TRACE));
	FAILS(getsid(0), ENOSYS);
	OK(filter_getsid(0, SECCOMP_RET_ERRNO | EBUSY));
	OK(filter_getsid(0, SECCOMP_RET_ERRNO | EDOM));
	OK(filter_getsid(0, SECCOMP_RET_LOG));
	CHECK_EXITS(SPAWN(OK(execl(test_binary(), "expect_filter", NULL))), 0);
	CHECK_KILLED(SPAWN(OK(filter_getsid(0, SECCOMP_RET_KILL_PROCESS)); getsid(0)), SIGSYS);
}

static int status_after(uint32_t verdict)
{
	pid_t child = SPAWN({
		OK(setrlimit(RLIMIT_CORE, &(struct rlimit){1 << 24, 1 << 24}));
		OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
		struct sock_filter refuse_all = RETURN(verdict);
		OK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){1, &refuse_all}));
	});
	int status;
	OK(waitpid(child, &status, 0));
	return status;
}

TEST(a_kill_dumps_core_as_an_unhandled_trap_does)
{
	int status = status_after(SECCOMP_RET_TRAP);
	CHECK_EQ(WTERMSIG(status), SIGSYS);
	CHECK_EQ(status_after(SECCOMP_RET_KILL_PROCESS), status);
	CHECK_EQ(status_after(SECCOMP_RET_KILL_THREAD), status);
}

static void emulate_getsid(int signal, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	CHECK_EQ(info->si_syscall, SYS_getsid);
	CHECK_EQ(info->si_call_addr, registers[REG_RIP]);
	CHECK_EQ(registers[REG_RAX], SYS_getsid);
	registers[REG_RAX] = registers[REG_RDI] + info->si_errno;
}

TEST(a_trap_lets_a_handler_answer)
{
	OK(sigaction(SIGSYS, &(struct sigaction){.sa_sigaction = emulate_getsid, .sa_flags = SA_SIGINFO},
	             NULL));
	OK(filter_getsid(0, SECCOMP_RET_TRAP | 100));
	for (int i = 0; i < 200; i++)
		CHECK_EQ(getsid(i), i + 100);
}

/* Makes getsid at an address that is known, in the shape that a sandbox might patch. */
long labelled_getsid(void);
extern const char after_labelled_getsid[];
__asm__(".text\n"
        "labelled_getsid: mov $124, %eax\n"
        "	syscall\n"
        "after_labelled_getsid: ret\n");

TEST(a_filter_sees_where_a_hot_call_is_made)
{
	uint32_t address = (uint32_t)(uintptr_t)after_labelled_getsid;
	OK(INSTALL(0, LOAD(instruction_pointer), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, address, 0, 1),
	           RETURN(SECCOMP_RET_ERRNO | EDOM), RETURN(SECCOMP_RET_ALLOW)));
	for (int i = 0; i < 200; i++)
		CHECK_EQ(labelled_getsid(), -EDOM);
}

static pthread_barrier_t step;

/* Filters itself with `verdict` unless that is NULL, and later expects EDOM from getsid. */
static void *call_getsid_later(void *verdict)
{
	if (verdict)
		OK(filter_getsid(0, *(uint32_t *)verdict));
	pthread_barrier_wait(&step);
	pthread_barrier_wait(&step);
	FAILS(getsid(0), EDOM);
	return &step;
}

static pthread_t start_thread(uint32_t *verdict)
{
	pthread_t thread;
	pthread_barrier_init(&step, NULL, 2);
	CHECK_EQ(pthread_create(&thread, NULL, call_getsid_later, verdict), 0);
	pthread_barrier_wait(&step);
	return thread;
}

/* Whether the thread lived through its call. */
static bool finish_thread(pthread_t thread)
{
	void *result = NULL;
	pthread_barrier_wait(&step);
	CHECK_EQ(pthread_join(thread, &result), 0);
	return result == &step;
}

TEST(tsync_reaches_other_threads)
{
	pthread_t thread = start_thread(NULL);
	CHECK_EQ(filter_getsid(SECCOMP_FILTER_FLAG_TSYNC, SECCOMP_RET_ERRNO | EDOM), 0);
	CHECK(finish_thread(thread));
}

PROGRAM(expect_no_new_privs_with_filter)
{
	if (getsid(0) < 0)
		CHECK_EQ(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0), 1);
	return 0;
}

static atomic_bool race_has_begun;

static void *filter_all_threads_after(void *microseconds)
{
	while (!race_has_begun)
		sched_yield();
	usleep(*(unsigned *)microseconds);
	CHECK_EQ(filter_getsid(SECCOMP_FILTER_FLAG_TSYNC, SECCOMP_RET_ERRNO | EDOM), 0);
	return NULL;
}

static void race_tsync_with_exec(unsigned delay, bool forking)
{
	pthread_t thread;
	CHECK_EQ(pthread_create(&thread, NULL, filter_all_threads_after, &delay), 0);
	race_has_begun = true;
	pid_t child = forking ? (pid_t)OK(syscall(SYS_fork)) : 0;
	if (!child)
		OK(execl(test_binary(), "expect_no_new_privs_with_filter", NULL));
	CHECK_EXITS(child, 0);
}

/* Or else a set-id program could be run under a filter of its caller's choice. */
TEST(tsync_gives_no_new_privs_to_a_fork_or_exec_under_way)
{
	for (unsigned delay = 0; delay < 400; delay += 20) {
		CHECK_EXITS(SPAWN(race_tsync_with_exec(delay, false)), 0);
		CHECK_EXITS(SPAWN(race_tsync_with_exec(delay, true)), 0);
	}
}

TEST(a_thread_with_its_own_filter_stops_tsync_and_dies_alone)
{
	uint32_t verdict = SECCOMP_RET_KILL_THREAD;
	pthread_t thread = start_thread(&verdict);
	CHECK(filter_getsid(SECCOMP_FILTER_FLAG_TSYNC, SECCOMP_RET_ERRNO | EDOM) > 0);
	CHECK(!finish_thread(thread));
	OK(getsid(0));
}

TEST(strict_mode)
{
	if (prctl(PR_GET_SECCOMP) != SECCOMP_MODE_DISABLED)
		skip("the host has filtered this process already");
	CHECK_EXITS(SPAWN(OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT)); syscall(SYS_exit, 3)), 3);
	CHECK_KILLED(SPAWN(OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT)); getsid(0)), SIGKILL);
}
