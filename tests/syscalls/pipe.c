/* Pipes, FIFOs and eventfd. */
#include <limits.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "tests/syscalls/streams.h"

static char bytes[1 << 20];

TEST(carries_bytes_until_the_last_writer_closes)
{
	struct pair ends = make_pipe(0);
	int copy = OK(dup(ends.out));
	put_text(ends.out, "abc");
	put_text(copy, "def");
	CHECK_EQ(int_ioctl(ends.in, FIONREAD), 6);
	CHECK_STR(get_text(ends.in, 4), "abcd");
	OK(close(ends.out));
	CHECK_EQ(ready_events(ends.in), POLLIN);
	OK(close(copy));
	CHECK_EQ(ready_events(ends.in), POLLIN | POLLHUP);
	CHECK_STR(get_text(ends.in, 9), "ef");
	CHECK_STR(get_text(ends.in, 9), "");
}

TEST(is_one_fifo_without_offsets)
{
	struct pair ends = make_pipe(O_CLOEXEC);
	struct stat in;
	struct stat out;
	OK(fstat(ends.in, &in));
	OK(fstat(ends.out, &out));
	CHECK_EQ(in.st_mode, S_IFIFO | 0600);
	CHECK_EQ(in.st_ino, out.st_ino);
	CHECK_EQ(fcntl(ends.out, F_GETFD), FD_CLOEXEC);
	FAILS(lseek(ends.in, 0, SEEK_SET), ESPIPE);
	FAILS(write(ends.in, "x", 1), EBADF);
}

TEST(a_failed_call_leaves_no_descriptor)
{
	int fds[2];
	FAILS(pipe2(fds, O_APPEND), EINVAL);
	FAILS(pipe(bad_address), EFAULT);
	OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){4, 4}));
	FAILS(pipe(fds), EMFILE);
	CHECK_EQ(dup(0), 3);
}

TEST(a_write_without_readers_raises_sigpipe)
{
	struct pair ends = make_pipe(0);
	OK(close(ends.in));
	CHECK_EQ(ready_events(ends.out), POLLOUT | POLLERR);
	CHECK_KILLED(SPAWN(put_text(ends.out, "x")), SIGPIPE);
	volatile sig_atomic_t *raised = count_signal(SIGPIPE, 0);
	FAILS(write(ends.out, "x", 1), EPIPE);
	CHECK_EQ(*raised, 1);
}

TEST(fills_by_pages)
{
	struct pair ends = make_pipe(O_NONBLOCK);
	CHECK_EQ(write(ends.out, bytes, sizeof(bytes)), 65536);
	CHECK_EQ(read(ends.in, bytes, PIPE_BUF - 1), PIPE_BUF - 1);
	CHECK_EQ(ready_events(ends.out), 0);
	FAILS(write(ends.out, "x", 1), EAGAIN);
	CHECK_EQ(read(ends.in, bytes, 1), 1);
	CHECK_EQ(write(ends.out, bytes, PIPE_BUF - 10), PIPE_BUF - 10);
	FAILS(write(ends.out, bytes, 11), EAGAIN);
	CHECK_EQ(write(ends.out, bytes, 10), 10);
}

TEST(a_large_write_blocks_until_all_is_read)
{
	struct pair ends = make_pipe(0);
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (char)(i % 251);
	pid_t writer = SPAWN(CHECK_EQ(write(ends.out, bytes, sizeof(bytes)), sizeof(bytes)));
	for (size_t done = 0; done < sizeof(bytes);) {
		char piece[5000];
		size_t count = (size_t)OK(read(ends.in, piece, sizeof(piece)));
		CHECK_MEM(piece, bytes + done, count);
		done += count;
	}
	CHECK_EXITS(writer, 0);
}

TEST(small_writes_of_rivals_stay_whole)
{
	enum { WRITERS = 3, RECORD = 3000, RECORDS = 100 };
	struct pair ends = make_pipe(0);
	for (int writer = 0; writer < WRITERS; writer++) {
		memset(bytes, 'a' + writer, RECORD);
		SPAWN(for (int i = 0; i < RECORDS; i++) CHECK_EQ(write(ends.out, bytes, RECORD), RECORD));
	}
	for (int i = 0; i < WRITERS * RECORDS; i++) {
		CHECK_EQ(read(ends.in, bytes, RECORD), RECORD);
		CHECK_MEM(bytes, bytes + 1, RECORD - 1);
	}
}

TEST(a_signal_ends_a_write_with_its_count)
{
	struct pair ends = make_pipe(0);
	count_signal(SIGUSR1, SA_RESTART);
	pid_t writer = SPAWN(CHECK_EQ(write(ends.out, bytes, sizeof(bytes)), 65536));
	await_events(ends.in, POLLIN);
	wait_until_asleep(writer);
	OK(kill(writer, SIGUSR1));
	CHECK_EXITS(writer, 0);
}

TEST(a_fault_loses_no_data)
{
	struct pair ends = make_pipe(0);
	FAILS(write(ends.out, bad_address, 3), EFAULT);
	put_text(ends.out, "abc");
	FAILS(read(ends.in, bad_address, 3), EFAULT);
	CHECK_STR(get_text(ends.in, 9), "abc");
}

TEST(can_be_resized)
{
	struct pair ends = make_pipe(0);
	CHECK_EQ(fcntl(ends.in, F_GETPIPE_SZ), 65536);
	CHECK_EQ(fcntl(ends.in, F_SETPIPE_SZ, 1), TEST_PAGE);
	CHECK_EQ(fcntl(ends.out, F_SETPIPE_SZ, 3 * TEST_PAGE), 4 * TEST_PAGE);
	CHECK_EQ(fill(ends.out), 4 * TEST_PAGE);
	FAILS(fcntl(ends.in, F_SETPIPE_SZ, TEST_PAGE), EBUSY);
	FAILS(fcntl(ends.in, F_SETPIPE_SZ, 2 << 20), EPERM);
	FAILS(fcntl(OK(eventfd(0, 0)), F_GETPIPE_SZ), EBADF);
}

TEST(keeps_packets_apart)
{
	struct pair ends = make_pipe(O_DIRECT);
	put_text(ends.out, "first");
	put_text(ends.out, "second");
	CHECK_EQ(write(ends.out, bytes, PIPE_BUF + 1), PIPE_BUF + 1);
	CHECK_STR(get_text(ends.in, 2), "fi");
	CHECK_STR(get_text(ends.in, 99), "second");
	CHECK_EQ(read(ends.in, bytes, sizeof(bytes)), PIPE_BUF);
	CHECK_EQ(read(ends.in, bytes, sizeof(bytes)), 1);
}

TEST(reopens_through_proc_without_a_partner)
{
	struct pair ends = make_pipe(0);
	put_text(ends.out, "kept");
	OK(close(ends.out));
	CHECK_STR(get_text(OK(open(format("/proc/self/fd/%d", ends.in), O_RDONLY)), 9), "kept");
}

FILE_TEST(a_fifo_waits_for_its_other_end)
{
	OK(mkfifo("fifo", 0600));
	FAILS(open("fifo", O_WRONLY | O_NONBLOCK), ENXIO);
	pid_t writer = SPAWN(put_text(OK(open("fifo", O_WRONLY)), "hello"));
	int in = OK(open("fifo", O_RDONLY));
	CHECK_EXITS(writer, 0);
	CHECK_STR(get_text(in, 9), "hello");
	CHECK_STR(get_text(in, 9), "");
}

FILE_TEST(a_fifo_hangs_up_only_after_a_writer_came)
{
	OK(mkfifo("fifo", 0600));
	int in = OK(open("fifo", O_RDONLY | O_NONBLOCK));
	CHECK_EQ(ready_events(in), 0);
	OK(close(OK(open("fifo", O_WRONLY))));
	CHECK_EQ(ready_events(in), POLLHUP);
}

FILE_TEST(a_fifo_forgets_its_data_at_the_last_close)
{
	OK(mkfifo("fifo", 0600));
	int both = OK(open("fifo", O_RDWR));
	put_text(both, "lost");
	OK(close(both));
	FAILS(read(OK(open("fifo", O_RDWR | O_NONBLOCK)), bytes, 1), EAGAIN);
}

FILE_TEST(the_close_of_a_fifo_counts_at_once)
{
	OK(mkfifo("fifo", 0600));
	int in = OK(open("fifo", O_RDONLY | O_NONBLOCK));
	for (int round = 0; round < 500; round++) {
		OK(close(OK(open("fifo", O_WRONLY | O_NONBLOCK))));
		CHECK_EQ(read(in, bytes, 1), 0);
	}
}

FILE_TEST(a_fifo_has_a_size_and_splices_into_a_file)
{
	OK(mkfifo("fifo", 0600));
	int both = OK(open("fifo", O_RDWR));
	CHECK_EQ(fcntl(both, F_SETPIPE_SZ, 5000), 8192);
	CHECK_EQ(fcntl(both, F_GETPIPE_SZ), 8192);
	int file = OK(open("file", O_WRONLY | O_CREAT, 0600));
	FAILS(splice(both, NULL, file, NULL, 9, SPLICE_F_NONBLOCK), EAGAIN);
	put_text(both, "moved");
	CHECK_EQ(splice(both, NULL, file, NULL, 9, 0), 5);
	CHECK_STR(read_file("file"), "moved");
}

TEST(eventfd_counts)
{
	int fd = OK(eventfd(2, EFD_NONBLOCK));
	eventfd_t value = 0;
	OK(eventfd_write(fd, 3));
	FAILS(read(fd, &value, 4), EINVAL);
	OK(eventfd_read(fd, &value));
	CHECK_EQ(value, 5);
	FAILS(eventfd_read(fd, &value), EAGAIN);
	FAILS(eventfd_write(fd, UINT64_MAX), EINVAL);
	OK(eventfd_write(fd, UINT64_MAX - 1));
	CHECK_EQ(ready_events(fd), POLLIN);
	FAILS(eventfd_write(fd, 1), EAGAIN);
}

TEST(eventfd_is_a_semaphore)
{
	int fd = OK(eventfd(0, EFD_SEMAPHORE));
	eventfd_t value = 0;
	pid_t taker = SPAWN(OK(eventfd_read(fd, &value)); CHECK_EQ(value, 1));
	OK(eventfd_write(fd, 2));
	CHECK_EXITS(taker, 0);
	OK(eventfd_read(fd, &value));
	CHECK_EQ(ready_events(fd), POLLOUT);
}
