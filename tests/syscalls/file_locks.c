/* POSIX and open-file locks, flock and leases. */
#include <sys/file.h>

#include "tests/syscalls/harness.h"

static int open_file(void)
{
	return OK(open("file", O_CREAT | O_RDWR, 0644));
}

static int lock_range(int fd, int command, short type, off_t start, off_t length)
{
	return fcntl(fd, command, &(struct flock){.l_type = type, .l_start = start, .l_len = length});
}

/* What keeps `observer` from writing at `from` or beyond. */
static const char *blocker(int observer, off_t from)
{
	struct flock lock = {.l_type = F_WRLCK, .l_start = from};
	OK(fcntl(observer, F_OFD_GETLK, &lock));
	if (lock.l_type == F_UNLCK)
		return "none";
	return format("%s %ld+%ld", lock.l_type == F_WRLCK ? "write" : "read", lock.l_start, lock.l_len);
}

FILE_TEST(ranges_merge_and_split)
{
	int fd = open_file(), observer = open_file();
	OK(lock_range(fd, F_SETLK, F_WRLCK, 10, 10));
	OK(lock_range(fd, F_SETLK, F_WRLCK, 30, -10));
	CHECK_STR(blocker(observer, 0), "write 10+20");
	OK(lock_range(fd, F_SETLK, F_RDLCK, 15, 5));
	CHECK_STR(blocker(observer, 0), "write 10+5");
	CHECK_STR(blocker(observer, 15), "read 15+5");
	CHECK_STR(blocker(observer, 20), "write 20+10");
	OK(lock_range(fd, F_SETLK, F_UNLCK, 0, 25));
	CHECK_STR(blocker(observer, 0), "write 25+5");
	OK(lock_range(fd, F_SETLK, F_RDLCK, 5, 0));
	CHECK_STR(blocker(observer, 100), "read 5+0");
}

FILE_TEST(bad_requests)
{
	int fd = open_file();
	FAILS(lock_range(fd, F_SETLK, F_WRLCK, -1, 1), EINVAL);
	FAILS(lock_range(fd, F_SETLK, F_WRLCK, 1, -2), EINVAL);
	FAILS(lock_range(fd, F_SETLK, F_WRLCK, INT64_MAX, 2), EOVERFLOW);
	FAILS(lock_range(fd, F_SETLK, 9, 0, 0), EINVAL);
	FAILS(lock_range(OK(open("file", O_RDONLY)), F_SETLK, F_WRLCK, 0, 0), EBADF);
	FAILS(fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK, .l_pid = 1}), EINVAL);
	FAILS(flock(fd, LOCK_SH | LOCK_EX), EINVAL);
}

FILE_TEST(a_posix_lock_belongs_to_the_process)
{
	int fd = open_file(), observer = open_file();
	OK(lock_range(fd, F_SETLK, F_WRLCK, 0, 0));
	pid_t child = SPAWN({
		FAILS(lock_range(fd, F_SETLK, F_RDLCK, 0, 1), EAGAIN);
		struct flock lock = {.l_type = F_RDLCK};
		OK(fcntl(fd, F_GETLK, &lock));
		CHECK_EQ(lock.l_pid, getppid());
	});
	CHECK_EXITS(child, 0);
	CHECK_STR(blocker(observer, 0), "write 0+0");
	CHECK_CONTAINS(read_file("/proc/locks"), format("POSIX  ADVISORY  WRITE %d ", getpid()));
	OK(close(open_file()));
	CHECK_STR(blocker(observer, 0), "none");
}

FILE_TEST(an_open_file_lock_lasts_until_the_last_close)
{
	int fd = open_file(), copy = OK(dup(fd)), observer = open_file();
	OK(lock_range(fd, F_OFD_SETLK, F_WRLCK, 0, 1));
	FAILS(lock_range(fd, F_SETLK, F_WRLCK, 0, 1), EAGAIN);
	OK(close(fd));
	CHECK_STR(blocker(observer, 0), "write 0+1");
	OK(close(copy));
	CHECK_STR(blocker(observer, 0), "none");
}

FILE_TEST(waiting_and_deadlock)
{
	int fd = open_file();
	OK(lock_range(fd, F_SETLK, F_WRLCK, 0, 1));
	pid_t child = SPAWN(OK(lock_range(fd, F_SETLK, F_WRLCK, 1, 1));
	                    OK(lock_range(fd, F_SETLKW, F_WRLCK, 0, 1)));
	wait_until_asleep(child);
	FAILS(lock_range(fd, F_SETLKW, F_WRLCK, 1, 1), EDEADLK);
	OK(lock_range(fd, F_SETLK, F_UNLCK, 0, 1));
	CHECK_EXITS(child, 0);
}

FILE_TEST(whole_file_locks)
{
	int first = open_file(), second = open_file();
	OK(flock(first, LOCK_SH));
	OK(flock(second, LOCK_SH));
	OK(lock_range(second, F_SETLK, F_WRLCK, 0, 0));
	FAILS(flock(second, LOCK_EX | LOCK_NB), EWOULDBLOCK);
	OK(flock(first, LOCK_EX | LOCK_NB));
	pid_t child = SPAWN(OK(flock(second, LOCK_EX)));
	wait_until_asleep(child);
	OK(flock(first, LOCK_UN));
	CHECK_EXITS(child, 0);
	FAILS(flock(first, LOCK_SH | LOCK_NB), EWOULDBLOCK);
}

TEST(an_open_breaks_a_lease)
{
	int writer = open_file();
	int fd = OK(open("file", O_RDONLY));
	FAILS(fcntl(fd, F_SETLEASE, F_RDLCK), EAGAIN);
	OK(close(writer));
	OK(fcntl(fd, F_SETLEASE, F_RDLCK));
	CHECK_EQ(fcntl(fd, F_GETLEASE), F_RDLCK);
	OK(open("file", O_RDONLY));

	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGIO);
	OK(sigprocmask(SIG_BLOCK, &set, NULL));
	pid_t child = SPAWN(FAILS(open("file", O_WRONLY | O_NONBLOCK), EWOULDBLOCK); open_file());
	CHECK_EQ(sigwaitinfo(&set, NULL), SIGIO);
	CHECK_EQ(fcntl(fd, F_GETLEASE), F_UNLCK);
	wait_until_asleep(child);
	OK(fcntl(fd, F_SETLEASE, F_UNLCK));
	CHECK_EXITS(child, 0);
}
