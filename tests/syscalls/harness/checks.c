/* The assertions, and how a failure in any process of a case reaches the runner. */
#include "tests/syscalls/harness.h"
#include "tests/syscalls/harness/verdict.h"

#include <stdarg.h>

struct verdict *verdict;

static _Noreturn void end_case(enum outcome outcome, const char *reason)
{
	if (!verdict) {
		dprintf(STDERR_FILENO, "%s\n", reason);
		_exit(EXIT_FAILURE);
	}
	enum outcome undecided = OUTCOME_NONE;
	if (atomic_compare_exchange_strong(&verdict->outcome, &undecided, outcome)) {
		snprintf(verdict->reason, sizeof(verdict->reason), "%s", reason);
		/* The leader may be waiting for something that this process will now never do. */
		if (getpid() != verdict->leader)
			kill(verdict->leader, SIGKILL);
	}
	_exit(EXIT_FAILURE);
}

void skip(const char *reason)
{
	end_case(OUTCOME_SKIPPED, reason);
}

void harness_fail(const char *file, int line, const char *pattern, ...)
{
	char reason[sizeof(verdict->reason)];
	int used = snprintf(reason, sizeof(reason), "%s:%d: ", basename(file), line);
	va_list arguments;
	va_start(arguments, pattern);
	vsnprintf(reason + used, sizeof(reason) - (size_t)used, pattern, arguments);
	va_end(arguments);
	end_case(OUTCOME_FAILED, reason);
}

static const char *error_name(int error)
{
	const char *name = strerrorname_np(error);
	return name ? name : "an unknown errno";
}

static const char *describe_status(int status)
{
	if (WIFEXITED(status))
		return format("exit code %d", WEXITSTATUS(status));
	return format("death by signal %d", WTERMSIG(status));
}

pid_t fork_or_fail(const char *file, int line)
{
	pid_t pid = fork();
	check_ok(file, line, "fork()", pid);
	return pid;
}

void check_ok(const char *file, int line, const char *call, long result)
{
	if (result == -1)
		harness_fail(file, line, "%s failed with %s", call, error_name(errno));
}

void check_fails(const char *file, int line, const char *call, long result, int error)
{
	if (result != -1)
		harness_fail(file, line, "%s returned %ld, expected %s", call, result, error_name(error));
	if (errno != error)
		harness_fail(file, line, "%s failed with %s, expected %s", call, error_name(errno),
		             error_name(error));
}

void check_equal(const char *file, int line, const char *what, long actual, long expected)
{
	if (actual == expected)
		return;
	if (actual == -1)
		harness_fail(file, line, "%s is -1 (%s), expected %ld", what, error_name(errno), expected);
	harness_fail(file, line, "%s is %ld (%#lx), expected %ld (%#lx)", what, actual, actual, expected,
	             expected);
}

void check_range(const char *file, int line, const char *what, long actual, long low, long high)
{
	if (actual < low || actual > high)
		harness_fail(file, line, "%s is %ld, expected %ld to %ld", what, actual, low, high);
}

void check_string(const char *file, int line, const char *what, const char *actual, const char *expected)
{
	if (!actual || strcmp(actual, expected) != 0)
		harness_fail(file, line, "%s is \"%s\", expected \"%s\"", what, actual ? actual : "(null)",
		             expected);
}

void check_contains(const char *file, int line, const char *what, const char *text, const char *part)
{
	if (!text || !strstr(text, part))
		harness_fail(file, line, "%s lacks \"%s\": \"%s\"", what, part, text ? text : "(null)");
}

void check_memory(const char *file, int line, const char *what, const void *actual, const void *expected,
                  size_t size)
{
	const uint8_t *got = actual;
	const uint8_t *wanted = expected;
	for (size_t i = 0; i < size; i++) {
		if (got[i] != wanted[i])
			harness_fail(file, line, "byte %zu of %s is %#x, expected %#x", i, what, got[i],
			             wanted[i]);
	}
}

void check_child(const char *file, int line, pid_t pid, int expected_status)
{
	int status = 0;
	check_ok(file, line, "waitpid", TEMP_FAILURE_RETRY(waitpid(pid, &status, __WALL)));
	if ((status & ~WCOREFLAG) != expected_status)
		harness_fail(file, line, "the child ended with %s, expected %s", describe_status(status),
		             describe_status(expected_status));
}
