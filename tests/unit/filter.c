/* The filters of the Sentry and the Gofers, loaded into a child that then makes one call. */
#include "oci/sandbox/filter.h"

#include <fcntl.h>
#include <linux/futex.h>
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
#include "gofer/net/protocol.h"
#include "tests/unit/unit.h"

enum { QUIET = SOCK_NONBLOCK | SOCK_CLOEXEC };
enum outcome { ALLOWED = 10, DECLINED, FORBIDDEN };

/* The arguments are such that no call would do anything if it were let through. */
static const struct attempt {
	long number;
	long args[4];
	enum outcome sentry, gofer, network;
} attempts[] = {
	{SYS_close, {-1}, ALLOWED, ALLOWED, ALLOWED},
	{SYS_openat, {-1}, FORBIDDEN, ALLOWED, FORBIDDEN},
	{SYS_openat, {-1, 0, O_TRUNC}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_open, {0}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_execve, {0}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_socket, {AF_UNIX, -1}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_socket, {AF_UNIX, SOCK_STREAM | QUIET}, FORBIDDEN, ALLOWED, FORBIDDEN},
	{SYS_setresuid, {0, -1, -1}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_socket, {AF_INET, SOCK_STREAM | QUIET}, FORBIDDEN, FORBIDDEN, ALLOWED},
	{SYS_socket, {AF_INET, SOCK_RAW | QUIET, IPPROTO_ICMP}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_socket, {AF_INET, SOCK_STREAM | QUIET, IPPROTO_ICMP}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_socket, {AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, -1}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_socketpair, {AF_UNIX, SOCK_DGRAM | QUIET}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_setsockopt, {-1, SOL_SOCKET, SO_ATTACH_FILTER}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_setsockopt, {-1, SOL_IP, SO_KEEPALIVE}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_getsockopt, {-1, SOL_SOCKET, SO_PEERCRED}, FORBIDDEN, ALLOWED, FORBIDDEN},
	{SYS_shutdown, {-1, SHUT_RD}, FORBIDDEN, ALLOWED, ALLOWED},
	{SYS_shutdown, {-1, SHUT_RDWR}, FORBIDDEN, ALLOWED, FORBIDDEN},
	{SYS_sendmsg, {-1, 0, MSG_FASTOPEN}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_sendmsg, {-1, 0, MSG_OOB}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_ptrace, {-1}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_mount, {0}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_unshare, {0}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_clone, {CLONE_SIGHAND | SIGCHLD}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_clone3, {0}, DECLINED, DECLINED, DECLINED},
	{SYS_mprotect, {1, 0, PROT_READ}, ALLOWED, ALLOWED, ALLOWED},
	{SYS_mprotect, {1, 0, PROT_READ | PROT_EXEC}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_mmap, {0, 0, PROT_EXEC, MAP_PRIVATE}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_mmap, {0, 0, PROT_READ, MAP_SHARED}, ALLOWED, FORBIDDEN, FORBIDDEN},
	{SYS_mmap, {0, 0, PROT_READ, MAP_PRIVATE | MAP_HUGETLB}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_futex, {0, FUTEX_WAKE_PRIVATE}, ALLOWED, ALLOWED, ALLOWED},
	{SYS_futex, {0, FUTEX_WAKE}, ALLOWED, FORBIDDEN, FORBIDDEN},
	{SYS_futex, {0, FUTEX_LOCK_PI_PRIVATE}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_ioctl, {-1, FIONREAD}, ALLOWED, FORBIDDEN, FORBIDDEN},
	{SYS_ioctl, {-1, TIOCSTI}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_fcntl, {-1, F_SETOWN}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_kill, {INT32_MAX, SIGKILL}, ALLOWED, FORBIDDEN, FORBIDDEN},
	{SYS_kill, {INT32_MAX, SIGSTOP}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_madvise, {1, 0, MADV_PAGEOUT}, FORBIDDEN, DECLINED, DECLINED},
	{SYS_madvise, {1, 0, 102}, DECLINED, DECLINED, DECLINED}, /* MADV_GUARD_INSTALL, by a new glibc */
	{SYS_madvise, {1, 0, MADV_HUGEPAGE}, DECLINED, DECLINED, DECLINED},
	{SYS_mknodat, {-1, 0, S_IFIFO | 0600}, FORBIDDEN, ALLOWED, FORBIDDEN},
	{SYS_mknodat, {-1, 0, S_IFSOCK | 0600}, FORBIDDEN, ALLOWED, FORBIDDEN},
	{SYS_mknodat, {-1, 0, S_IFCHR | 0600}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_mknodat, {-1, 0, S_IFBLK | 0600}, FORBIDDEN, FORBIDDEN, FORBIDDEN},
	{SYS_process_vm_readv, {0}, ALLOWED, FORBIDDEN, FORBIDDEN},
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
	ck_assert_int_eq(try_under(&network_filter, &attempts[_i]), attempts[_i].network);
}

UNIT_TEST(the_network_filter_allows_each_forwarded_option)
{
	static const int levels[] = {SOL_SOCKET, SOL_IP, SOL_IPV6, IPPROTO_TCP, IPPROTO_UDP};
	for (size_t i = 0; i < ARRAY_SIZE(levels); i++)
		for (int name = 0; name < UINT8_MAX; name++) {
			struct attempt attempt = {.number = SYS_setsockopt, .args = {-1, levels[i], name}};
			if (net_option_is_forwarded(levels[i], name))
				ck_assert_int_eq(try_under(&network_filter, &attempt), ALLOWED);
		}
}
