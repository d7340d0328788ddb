/*
 * Syscall tests: one binary whose assertions must hold both on Linux and in the sandbox.
 *
 * Each case runs in a new process and session, as root with Docker's default capabilities, with umask 022,
 * only descriptors 0 to 2 open, and an empty scratch folder (mode 0777) as its working directory. When it
 * returns or times out, every process that it started is killed. So a case need not clean up, except for
 * named objects outside its folder (System V IPC, POSIX queues). A check may fail in any thread or forked
 * child; that ends the whole case.
 */
#pragma once

#include "base/compiler.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* OK and SPAWN nest, and their temporaries then shadow each other. */
#pragma GCC diagnostic ignored "-Wshadow"

/* Defines the case `<file name>.<name>`, with its scratch folder on tmpfs. */
#define TEST(name) DEFINE_CASE(name, 0)

/* Also runs as `<file name>.<name>@volume`, with its scratch folder on a bind mount from the host. */
#define FILE_TEST(name) DEFINE_CASE(name, CASE_ON_VOLUME_TOO)

/*
 * Runs in a mount, UTS and IPC namespace shared only with other such cases, and also has CAP_SYS_ADMIN,
 * SYS_PTRACE, SYS_NICE, SYS_RESOURCE, IPC_LOCK, IPC_OWNER and DAC_READ_SEARCH, where the host has them.
 * On Linux these are real: change nothing that a namespace does not contain.
 */
#define PRIVILEGED_TEST(name) DEFINE_CASE(name, CASE_PRIVILEGED)

/* Defines a program for tests of exec: `execl(test_binary(), "name", ...)` runs it as its `main`. */
#define PROGRAM(name)                                                             \
	static int program_##name(int argc, char **argv);                         \
	__attribute__((constructor)) static void add_program_##name(void)         \
	{                                                                         \
		static struct test_program entry = {#name, program_##name, NULL}; \
		harness_add_program(&entry);                                      \
	}                                                                         \
	static int program_##name(int argc, char **argv)

#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))

/* For integers, enums and pointers. */
#define CHECK_EQ(actual, expected) check_equal(HERE, #actual, (long)(actual), (long)(expected))
#define CHECK_RANGE(actual, low, high) check_range(HERE, #actual, (long)(actual), (long)(low), (long)(high))
#define CHECK_STR(actual, expected) check_string(HERE, #actual, actual, expected)
#define CHECK_CONTAINS(text, part) check_contains(HERE, #text, text, part)
#define CHECK_MEM(actual, expected, size) check_memory(HERE, #actual, actual, expected, size)

/* The call does not return -1 (or MAP_FAILED). Yields its result: `int fd = OK(open(...));`. */
#define OK(call)                                        \
	({                                              \
		__auto_type ok_result = (call);         \
		check_ok(HERE, #call, (long)ok_result); \
		ok_result;                              \
	})

/* The call returns -1 (or MAP_FAILED) with this errno. */
#define FAILS(call, error) check_fails(HERE, #call, (long)(call), error)

/* Each waits for the child. */
#define CHECK_EXITS(pid, code) check_child(HERE, pid, W_EXITCODE(code, 0))
#define CHECK_KILLED(pid, signal) check_child(HERE, pid, W_EXITCODE(0, signal))

/* Forks a child that runs the statements and exits with 0. Yields its pid. */
#define SPAWN(...)                                  \
	({                                          \
		pid_t spawned = fork_or_fail(HERE); \
		if (spawned == 0) {                 \
			__VA_ARGS__;                \
			_exit(0);                   \
		}                                   \
		spawned;                            \
	})

#define FAIL(...) harness_fail(HERE, __VA_ARGS__)

/* Ends the case as skipped. For what the host lacks, never for what the sandbox gets wrong. */
_Noreturn void skip(const char *reason);

/* An address that is never mapped, for EFAULT. The compiler cannot see its value, so it does not warn. */
extern void *volatile bad_address;

enum { TEST_PAGE = 4096, TEST_UID = 1000, TEST_GID = 1000 };

/* The helpers below fail the case if a call in them does. */

/* Creates or truncates a file of mode 0644. */
void write_file(const char *path, const char *text);

/* The file's whole contents with a NUL after them, in memory that lasts until the case ends. */
const char *read_file(const char *path);

/* Formats into memory that lasts until the case ends. */
printf_like(1, 2) const char *format(const char *pattern, ...);

/* Drops all groups, sets all ids, and so loses every capability. */
void become_user(uid_t uid, gid_t gid);

/* Skips the case unless this capability is effective. */
void require_capability(int capability);

/* It changes at each restore. */
const char *boot_id(void);

/* With SNAPSHOT_POINTS in the environment, asks the host for a snapshot and waits. Otherwise does nothing. */
void snapshot_point(void);

/* Returns once /proc shows this process or thread in an interruptible sleep. That is a snapshot point. */
void wait_until_asleep(pid_t id);

void sleep_ms(long milliseconds);

/* The absolute path of this binary. */
const char *test_binary(void);

/* Writes this binary into an open file, and sets its mode. Returns the same descriptor. */
int copy_test_binary(int to, mode_t mode);

/* What follows is only for the macros above. */

#define HERE __FILE__, __LINE__

enum { CASE_ON_VOLUME_TOO = 1, CASE_PRIVILEGED = 2 };

struct test_case {
	const char *file;
	const char *name;
	void (*run)(void);
	int flags;
	struct test_case *next;
};

struct test_program {
	const char *name;
	int (*run)(int argc, char **argv);
	struct test_program *next;
};

#define DEFINE_CASE(name, flags)                                                             \
	static void case_##name(void);                                                       \
	__attribute__((constructor)) static void add_case_##name(void)                       \
	{                                                                                    \
		static struct test_case entry = {__FILE__, #name, case_##name, flags, NULL}; \
		harness_add_case(&entry);                                                    \
	}                                                                                    \
	static void case_##name(void)

void harness_add_case(struct test_case *entry);
void harness_add_program(struct test_program *entry);
_Noreturn printf_like(3, 4) void harness_fail(const char *file, int line, const char *pattern, ...);
pid_t fork_or_fail(const char *file, int line);
void check_ok(const char *file, int line, const char *call, long result);
void check_fails(const char *file, int line, const char *call, long result, int error);
void check_equal(const char *file, int line, const char *what, long actual, long expected);
void check_range(const char *file, int line, const char *what, long actual, long low, long high);
void check_string(const char *file, int line, const char *what, const char *actual, const char *expected);
void check_contains(const char *file, int line, const char *what, const char *text, const char *part);
void check_memory(const char *file, int line, const char *what, const void *actual, const void *expected,
                  size_t size);
void check_child(const char *file, int line, pid_t pid, int expected_status);
