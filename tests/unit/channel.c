/* Sending on a channel while the host is short of memory, which only a stand-in for sendmsg can arrange. */
#include "base/channel.h"

#include <limits.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/unit/unit.h"

static int refusals_left, refusal;

/* It takes the place of libc's in all unit tests. Each has a process of its own, so the others get no
 * refusal. */
ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
	if (!refusals_left)
		return syscall(SYS_sendmsg, fd, message, flags);
	refusals_left--;
	errno = refusal;
	return -1;
}

static const int passing_errors[] = {ENOBUFS, ENOMEM, EINTR};

UNIT_LOOP_TEST(a_passing_refusal_loses_no_message, ARRAY_SIZE(passing_errors))
{
	int ends[2];
	char received[8];
	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends), 0);
	refusal = passing_errors[_i];
	refusals_left = 3;
	ck_assert_int_eq(channel_send_bytes(ends[0], "once", 4, 0), 0);
	ck_assert_int_eq(read(ends[1], received, sizeof(received)), 4);
	ck_assert_int_eq(read(ends[1], received, sizeof(received)), -1);
}

UNIT_TEST(a_lasting_shortage_is_reported)
{
	refusal = ENOBUFS;
	refusals_left = INT_MAX;
	ck_assert_int_eq(channel_send_bytes(-1, "never", 5, 0), -ENOBUFS);
}
