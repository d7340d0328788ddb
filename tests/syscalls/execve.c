/* What execve hands to the new program, what it keeps of the process, and how it fails. */
#include <pthread.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "tests/syscalls/signal_helpers.h"

enum { STRING_MAX = 32 * TEST_PAGE };

static char *repeated(size_t length)
{
	char *text = OK(mmap(NULL, length + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	return memset(text, 'x', length);
}

PROGRAM(measure_strings)
{
	CHECK_EQ(argc, 4);
	CHECK_STR(argv[1], "");
	CHECK_EQ(strspn(argv[2], "x"), STRING_MAX - 1);
	CHECK_STR(argv[3], "last");
	CHECK_STR(environ[0], "A=b");
	CHECK_EQ(environ[1], NULL);
	return 21;
}

TEST(strings_arrive_whole)
{
	char *arguments[] = {"measure_strings", "", repeated(STRING_MAX - 1), "last", NULL};
	CHECK_EXITS(SPAWN(OK(execve(test_binary(), arguments, (char *[]){"A=b", NULL}))), 21);
}

TEST(a_failure_leaves_the_old_program_running)
{
	char *fine[] = {"measure_strings", NULL};
	char *longest = repeated(STRING_MAX);
	FAILS(execve("missing", fine, NULL), ENOENT);
	FAILS(execve(".", fine, NULL), EACCES);
	FAILS(execve(test_binary(), bad_address, NULL), EFAULT);
	FAILS(execve(test_binary(), fine, (char *[]){bad_address, NULL}), EFAULT);
	FAILS(execve(test_binary(), fine, (char *[]){longest, NULL}), E2BIG);
	char *many[64] = {0};
	for (size_t i = 0; i + 1 < ARRAY_SIZE(many); i++)
		many[i] = longest + 1;
	FAILS(execve(test_binary(), fine, many), E2BIG);
	FAILS(execveat(AT_FDCWD, test_binary(), fine, environ, AT_SYMLINK_FOLLOW), EINVAL);
}

TEST(strings_may_fill_a_quarter_of_the_stack)
{
	char *longest = repeated(STRING_MAX - 1);
	char *arguments[] = {"measure_strings", "", longest, "last", NULL};
	OK(setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20}));
	FAILS(execve(test_binary(), arguments, (char *[]){longest, NULL}), E2BIG);
	CHECK_EXITS(SPAWN(OK(execve(test_binary(), arguments, (char *[]){"A=b", NULL}))), 21);
}

PROGRAM(check_inheritance)
{
	stack_t stack;
	OK(sigaltstack(NULL, &stack));
	CHECK_EQ(stack.ss_flags, SS_DISABLE);
	CHECK_EQ(signal(SIGUSR1, SIG_DFL), SIG_DFL);
	CHECK_EQ(signal(SIGUSR2, SIG_DFL), SIG_IGN);
	CHECK(is_blocked(SIGTERM) && is_pending(SIGTERM));
	OK(fcntl(10, F_GETFD));
	FAILS(fcntl(11, F_GETFD), EBADF);
	char name[16];
	OK(prctl(PR_GET_NAME, name));
	CHECK_STR(name, "a-name-that-is-");
	return 22;
}

static void exec_with_state(void)
{
	OK(sigaltstack(&(stack_t){.ss_sp = repeated(STRING_MAX), .ss_size = STRING_MAX}, NULL));
	catch_signal(SIGUSR1, 0);
	signal(SIGUSR2, SIG_IGN);
	block_signal(SIGTERM);
	raise(SIGTERM);
	OK(dup3(STDIN_FILENO, 10, 0));
	OK(dup3(STDIN_FILENO, 11, O_CLOEXEC));
	OK(symlink(test_binary(), "a-name-that-is-too-long"));
	OK(execl("./a-name-that-is-too-long", "check_inheritance", NULL));
}

TEST(what_survives)
{
	CHECK_EXITS(SPAWN(exec_with_state()), 22);
}

PROGRAM(check_alone)
{
	CHECK_EQ(gettid(), getpid());
	CHECK_CONTAINS(read_file("/proc/self/status"), "Threads:\t1\n");
	return 23;
}

static void *exec_check_alone(void *unused)
{
	execl(test_binary(), "check_alone", NULL);
	return NULL;
}

static void exec_from_threads(int count, bool leader_stays)
{
	pthread_t thread;
	while (count--)
		pthread_create(&thread, NULL, exec_check_alone, NULL);
	if (!leader_stays)
		syscall(SYS_exit, 0);
	for (;;)
		continue;
}

TEST(a_thread_that_execs_becomes_the_only_one)
{
	CHECK_EXITS(SPAWN(exec_from_threads(1, true)), 23);
	CHECK_EXITS(SPAWN(exec_from_threads(1, false)), 23);
	CHECK_EXITS(SPAWN(exec_from_threads(4, true)), 23);
}

TEST(a_program_can_be_named_by_a_descriptor)
{
	char *arguments[] = {"check_alone", NULL};
	CHECK_EXITS(SPAWN(OK(fexecve(OK(open(test_binary(), O_PATH | O_CLOEXEC)), arguments, environ))), 23);

	write_file("script", "#!/bin/sh\ncase $0 in /dev/fd/*/script) exit 24;; esac\n");
	OK(chmod("script", 0755));
	FAILS(execveat(OK(open(".", O_PATH | O_CLOEXEC)), "script", arguments, environ, 0), ENOENT);
	CHECK_EXITS(SPAWN(OK(execveat(OK(open(".", O_PATH)), "script", arguments, environ, 0))), 24);
}

TEST(posix_spawn_reports_either_outcome)
{
	pid_t child;
	char *arguments[] = {"check_alone", NULL};
	CHECK_EQ(posix_spawn(&child, "missing", NULL, NULL, arguments, environ), ENOENT);
	CHECK_EQ(posix_spawn(&child, test_binary(), NULL, NULL, arguments, environ), 0);
	CHECK_EXITS(child, 23);
}
