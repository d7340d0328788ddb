/* Reading, writing and resizing files, and the requests that hold for every file. */
#include <linux/fs.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "tests/syscalls/harness.h"

static int open_with_text(const char *text, int flags)
{
	write_file("file", text);
	return OK(open("file", flags));
}

static sigset_t block_signal(int signal)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, signal);
	OK(sigprocmask(SIG_BLOCK, &set, NULL));
	return set;
}

FILE_TEST(positional_calls_leave_the_offset)
{
	int fd = open_with_text("abcdef", O_RDWR);
	char text[4] = {0};
	CHECK_EQ(read(fd, text, 1), 1);
	CHECK_EQ(pwrite(fd, "XY", 2, 4), 2);
	CHECK_EQ(pread(fd, text, 3, 3), 3);
	CHECK_STR(text, "dXY");
	CHECK_EQ(lseek(fd, 0, SEEK_CUR), 1);
	CHECK_EQ(pread(fd, text, 3, 100), 0);
	FAILS(pread(fd, text, 1, -1), EINVAL);
	FAILS(pwrite(fd, text, 2, INT64_MAX), EINVAL);
	FAILS(read(fd, bad_address, 1), EFAULT);
	CHECK_EQ(lseek(fd, 0, SEEK_CUR), 1);
}

FILE_TEST(vectors)
{
	int fd = open_with_text("", O_RDWR);
	CHECK_EQ(writev(fd, (struct iovec[]){{"ab", 2}, {NULL, 0}, {"cde", 3}}, 3), 5);
	char first[2], second[8];
	struct iovec parts[] = {{first, sizeof(first)}, {second, sizeof(second)}};
	CHECK_EQ(preadv(fd, parts, 2, 1), 4);
	CHECK_MEM(second, "de", 2);
	CHECK_EQ(pwritev2(fd, &(struct iovec){"f", 1}, 1, 0, RWF_APPEND), 1);
	CHECK_EQ(preadv2(fd, parts, 1, -1, 0), 1);
	CHECK_EQ(first[0], 'f');
	FAILS(preadv2(fd, parts, 1, 0, 1 << 20), EOPNOTSUPP);
	FAILS(syscall(SYS_readv, fd, parts, 1025), EINVAL);
}

FILE_TEST(appending_and_a_shared_offset)
{
	int appender = open_with_text("a", O_WRONLY | O_APPEND);
	CHECK_EQ(pwrite(appender, "b", 1, 0), 1);
	CHECK_EQ(write(appender, "c", 1), 1);
	CHECK_EQ(lseek(appender, 0, SEEK_CUR), 3);

	int fd = OK(open("file", O_WRONLY));
	CHECK_EXITS(SPAWN(CHECK_EQ(write(dup(fd), "1", 1), 1)), 0);
	CHECK_EQ(write(fd, "2", 1), 1);
	CHECK_STR(read_file("file"), "12c");
}

TEST(one_write_can_decline_to_append)
{
	enum { NO_APPEND = 0x20 };
	int fd = open_with_text("abc", O_WRONLY | O_APPEND);
	if (pwritev2(fd, &(struct iovec){"X", 1}, 1, 1, NO_APPEND) < 0 && errno == EOPNOTSUPP)
		skip("the host's Linux is older than 6.9");
	CHECK_STR(read_file("file"), "aXc");
}

FILE_TEST(access_modes)
{
	char byte = 0;
	int reader = open_with_text("text", O_RDONLY);
	FAILS(write(reader, &byte, 1), EBADF);
	FAILS(ftruncate(reader, 0), EINVAL);
	FAILS(fallocate(reader, 0, 0, 1), EBADF);
	FAILS(read(OK(open("file", O_WRONLY)), &byte, 1), EBADF);
}

FILE_TEST(seeking)
{
	int fd = open_with_text("text", O_RDONLY);
	CHECK_EQ(lseek(fd, -1, SEEK_END), 3);
	CHECK_EQ(lseek(fd, 10, SEEK_CUR), 13);
	FAILS(lseek(fd, -14, SEEK_CUR), EINVAL);
	FAILS(lseek(fd, 0, 5), EINVAL);
	CHECK_EQ(lseek(fd, 1, SEEK_DATA), 1);
	CHECK_EQ(lseek(fd, 1, SEEK_HOLE), 4);
	FAILS(lseek(fd, 4, SEEK_DATA), ENXIO);
}

TEST(a_pipe_has_no_offset_or_storage)
{
	int ends[2];
	OK(pipe(ends));
	FAILS(lseek(ends[0], 0, SEEK_CUR), ESPIPE);
	FAILS(pwrite(ends[1], "x", 1, 0), ESPIPE);
	FAILS(fallocate(ends[1], 0, 0, 1), ESPIPE);
	FAILS(fsync(ends[1]), EINVAL);
	CHECK_EQ(posix_fadvise(ends[0], 0, 0, POSIX_FADV_NORMAL), ESPIPE);
}

FILE_TEST(resizing)
{
	int fd = open_with_text("text", O_RDWR);
	OK(truncate("file", 2));
	OK(ftruncate(fd, 4));
	CHECK_MEM(read_file("file"), "te\0\0", 4);
	OK(fallocate(fd, 0, 0, 10));
	OK(fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, 20));
	CHECK_EQ(lseek(fd, 0, SEEK_END), 10);
	FAILS(fallocate(fd, FALLOC_FL_PUNCH_HOLE, 0, 1), EOPNOTSUPP);
	FAILS(fallocate(fd, 0, 0, 0), EINVAL);
	FAILS(truncate("file", -1), EINVAL);
	FAILS(truncate(".", 0), EISDIR);
	OK(fsync(fd));
	OK(fdatasync(OK(open(".", O_RDONLY))));
}

FILE_TEST(size_limit)
{
	int fd = open_with_text("", O_WRONLY);
	sigset_t set = block_signal(SIGXFSZ);
	OK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){3, RLIM_INFINITY}));
	CHECK_EQ(write(fd, "abcde", 5), 3);
	FAILS(sigtimedwait(&set, NULL, &(struct timespec){0}), EAGAIN);
	FAILS(write(fd, "d", 1), EFBIG);
	CHECK_EQ(sigtimedwait(&set, NULL, &(struct timespec){0}), SIGXFSZ);
	FAILS(ftruncate(fd, 4), EFBIG);
	OK(ftruncate(fd, 3));
}

FILE_TEST(generic_ioctls)
{
	int fd = open_with_text("text", O_RDONLY);
	int value = 1;
	OK(ioctl(fd, FIONBIO, &value));
	CHECK(fcntl(fd, F_GETFL) & O_NONBLOCK);
	OK(ioctl(fd, FIOCLEX));
	CHECK_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
	OK(lseek(fd, 1, SEEK_SET));
	OK(ioctl(fd, FIONREAD, &value));
	CHECK_EQ(value, 3);
	FAILS(ioctl(fd, FIOASYNC, &value), ENOTTY);
	CHECK(!isatty(fd) && errno == ENOTTY);
}

TEST(cloning_fails_so_that_programs_copy)
{
	int source = open_with_text("text", O_RDONLY);
	int target = OK(open("copy", O_CREAT | O_WRONLY, 0644));
	FAILS(ioctl(target, FICLONE, source), EOPNOTSUPP);
	FAILS(ioctl(target, FICLONE, OK(open(test_binary(), O_RDONLY))), EXDEV);
	FAILS(ioctl(target, FICLONE, 99), EBADF);
}

TEST(fioasync_sends_sigio_to_the_owner)
{
	int ends[2];
	OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	sigset_t set = block_signal(SIGIO);
	OK(ioctl(ends[0], FIOASYNC, &(int){1}));
	OK(fcntl(ends[0], F_SETOWN, getpid()));
	CHECK_EQ(fcntl(ends[0], F_GETOWN), getpid());
	CHECK(fcntl(ends[0], F_GETFL) & O_ASYNC);
	CHECK_EQ(write(ends[1], "x", 1), 1);
	CHECK_EQ(sigwaitinfo(&set, NULL), SIGIO);
}

TEST(a_chosen_signal_names_the_descriptor)
{
	int ends[2];
	OK(pipe(ends));
	sigset_t set = block_signal(SIGRTMIN);
	OK(fcntl(ends[0], F_SETSIG, SIGRTMIN));
	OK(fcntl(ends[0], F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()}));
	OK(fcntl(ends[0], F_SETFL, O_ASYNC));
	CHECK_EQ(write(ends[1], "x", 1), 1);
	siginfo_t info;
	CHECK_EQ(sigwaitinfo(&set, &info), SIGRTMIN);
	CHECK_EQ(info.si_code, POLL_IN);
	CHECK_EQ(info.si_fd, ends[0]);
	CHECK(info.si_band & POLLIN);
}

FILE_TEST(large_appends_stay_whole)
{
	enum { WRITERS = 4, RECORDS = 8, SIZE = 1000000 };
	static char record[SIZE];
	pid_t writers[WRITERS];
	for (int i = 0; i < WRITERS; i++) {
		int fd = OK(open("log", O_WRONLY | O_CREAT | O_APPEND, 0600));
		memset(record, 'a' + i, SIZE);
		writers[i] = SPAWN(for (int j = 0; j < RECORDS; j++) CHECK_EQ(write(fd, record, SIZE), SIZE));
	}
	for (int i = 0; i < WRITERS; i++)
		CHECK_EXITS(writers[i], 0);
	int fd = OK(open("log", O_RDONLY));
	for (int i = 0; i < WRITERS * RECORDS; i++) {
		CHECK_EQ(read(fd, record, SIZE), SIZE);
		CHECK(memcmp(record, record + 1, SIZE - 1) == 0);
	}
}
