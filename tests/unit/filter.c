/* The filters of the Sentry and the Gofer, loaded into a child that then makes one call. */
#include "oci/sandbox/filter.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "tests/unit/unit.h"

enum outcome { ALLOWED = 10, DECLINED, FORBIDDEN };

/* The arguments are such that no call would do anything if it were let through. */
static const struct attempt {
	long number;
	long args[4];
	enum outcome sentry, gofer;
} attempts[] = {
	{SYS_close, {-1}, ALLOWED, ALLOWED},
	{SYS_openat, {-1}, FORBIDDEN, ALLOWED},
	{SYS_open, {0}, FORBIDDEN, FORBIDDEN},
	{SYS_execve, {0}, FORBIDDEN, FORBIDDEN},
	{SYS_socket, {AF_UNIX, -1}, FORBIDDEN, FORBIDDEN},
	{SYS_ptrace, {-1}, FORBIDDEN, FORBIDDEN},
	{SYS_mount, {0}, FORBIDDEN, FORBIDDEN},
	{SYS_unshare, {0}, FORBIDDEN, FORBIDDEN},
	{SYS_clone, {CLONE_SIGHAND | SIGCHLD}, FORBIDDEN, FORBIDDEN},
	{SYS_clone3, {0}, DECLINED, DECLINED},
	{SYS_mprotect, {1, 0, PROT_READ}, ALLOWED, ALLOWED},
	{SYS_mprotect, {1, 0, PROT_READ | PROT_EXEC}, FORBIDDEN, FORBIDDEN},
	{SYS_mmap, {0, 0, PROT_EXEC, MAP_PRIVATE}, FORBIDDEN, FORBIDDEN},
	{SYS_ioctl, {-1, FIONREAD}, ALLOWED, FORBIDDEN},
	{SYS_ioctl, {-1, TIOCSTI}, FORBIDDEN, FORBIDDEN},
	{SYS_fcntl, {-1, F_SETOWN}, FORBIDDEN, FORBIDDEN},
	{SYS_mknodat, {-1, 0, S_IFIFO | 0600}, FORBIDDEN, ALLOWED},
	{SYS_mknodat, {-1, 0, S_IFCHR | 0600}, FORBIDDEN, FORBIDDEN},
	{SYS_process_vm_readv, {0}, ALLOWED, FORBIDDEN},
};

static void exit_if_named(enum log_level level, const char *message)
{
	if (strstr(message, "filter forbids host syscall "))
		_exit(FORBIDDEN);
}

static int try_under(const struct filter *filter, const struct attempt *attempt)
{
	pid_t child = fork();
	if (!child) {
		log_configure(LOG_ERROR, exit_if_named);
		if (filter_load(filter))
			_exit(EXIT_FAILURE);
		const long *args = attempt->args;
		long result = syscall(attempt->number, args[0], args[1], args[2], args[3], 0, 0);
		_exit(result < 0 && errno == ENOSYS ? DECLINED : ALLOWED);
	}
	int status;
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	return WEXITSTATUS(status);
}

UNIT_LOOP_TEST(each_call_meets_its_verdict, ARRAY_SIZE(attempts))
{
	ck_assert_int_eq(try_under(&sentry_filter, &attempts[_i]), attempts[_i].sentry);
	ck_assert_int_eq(try_under(&gofer_filter, &attempts[_i]), attempts[_i].gofer);
}

static size_t count_allowed(const struct filter_rule *rule)
{
	size_t count = 0;
	for (; rule->reason; rule++)
		count += *rule->reason && !rule->declined;
	return count;
}

UNIT_TEST(each_filter_allows_fewer_than_sixty_calls)
{
	const struct filter *filters[] = {&sentry_filter, &gofer_filter, &network_filter};
	for (size_t i = 0; i < ARRAY_SIZE(filters); i++)
		ck_assert_uint_lt(count_allowed(shared_rules) + count_allowed(filters[i]->rules), 60);
}
