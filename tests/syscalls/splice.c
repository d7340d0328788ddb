/* splice, tee, vmsplice, sendfile and copy_file_range. */
#include <limits.h>
#include <sys/eventfd.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "tests/syscalls/streams.h"

static int source_file(const char *text)
{
	write_file("source", text);
	return OK(open("source", O_RDWR));
}

static int target_file(int flags)
{
	return OK(open("target", O_CREAT | O_WRONLY | flags, 0644));
}

FILE_TEST(moves_a_file_through_a_pipe)
{
	int source = source_file("0123456789");
	struct pair ends = make_pipe(0);
	loff_t offset = 4;
	CHECK_EQ(splice(source, &offset, ends.out, NULL, 3, 0), 3);
	CHECK_EQ(offset, 7);
	CHECK_EQ(splice(source, NULL, ends.out, NULL, 2, 0), 2);
	CHECK_EQ(lseek(source, 0, SEEK_CUR), 2);
	CHECK_EQ(splice(ends.in, NULL, target_file(0), NULL, 4, 0), 4);
	CHECK_STR(read_file("target"), "4560");
	CHECK_STR(get_text(ends.in, 9), "1");
}

TEST(moves_between_sockets_and_pipes)
{
	struct pair sockets = make_unix_pair(SOCK_STREAM);
	struct pair first = make_pipe(0);
	struct pair second = make_pipe(0);
	put_text(sockets.out, "echo");
	CHECK_EQ(splice(sockets.in, NULL, first.out, NULL, 99, 0), 4);
	CHECK_EQ(splice(first.in, NULL, second.out, NULL, 99, 0), 4);
	CHECK_EQ(splice(second.in, NULL, sockets.in, NULL, 99, 0), 4);
	CHECK_STR(get_text(sockets.out, 9), "echo");
	FAILS(splice(first.in, NULL, second.out, NULL, 1, SPLICE_F_NONBLOCK), EAGAIN);
	OK(close(first.out));
	CHECK_EQ(splice(first.in, NULL, second.out, NULL, 1, 0), 0);
}

TEST(a_refused_write_leaves_the_data_in_the_pipe)
{
	struct pair sockets = make_unix_pair(SOCK_STREAM | SOCK_NONBLOCK);
	struct pair ends = make_pipe(0);
	fill(sockets.out);
	put_text(ends.out, "kept");
	FAILS(splice(ends.in, NULL, sockets.out, NULL, 9, 0), EAGAIN);
	CHECK_STR(get_text(ends.in, 9), "kept");
}

TEST(refuses_what_cannot_be_spliced)
{
	int source = source_file("x");
	struct pair ends = make_pipe(0);
	loff_t offset = 0;
	put_text(ends.out, "x");
	FAILS(splice(source, NULL, target_file(0), NULL, 1, 0), EINVAL);
	FAILS(splice(ends.in, &offset, source, NULL, 1, 0), ESPIPE);
	FAILS(splice(ends.in, NULL, ends.out, NULL, 1, 0), EINVAL);
	FAILS(splice(ends.out, NULL, source, NULL, 1, 0), EBADF);
	FAILS(splice(ends.in, NULL, target_file(O_APPEND), NULL, 1, 0), EINVAL);
	FAILS(splice(ends.in, NULL, OK(eventfd(0, 0)), NULL, 8, 0), EINVAL);
	OK(close(ends.in));
	CHECK_KILLED(SPAWN(splice(source, NULL, ends.out, NULL, 1, 0)), SIGPIPE);
}

TEST(tee_keeps_the_source)
{
	struct pair first = make_pipe(0);
	struct pair second = make_pipe(0);
	put_text(first.out, "twice");
	CHECK_EQ(tee(first.in, second.out, 3, 0), 3);
	CHECK_STR(get_text(first.in, 9), "twice");
	CHECK_STR(get_text(second.in, 9), "twi");
	FAILS(tee(first.in, source_file(""), 1, 0), EINVAL);
}

TEST(vmsplice_goes_both_ways)
{
	struct pair ends = make_pipe(0);
	char first[] = "ab";
	char second[] = "cd";
	char received[8] = "";
	CHECK_EQ(vmsplice(ends.out, (struct iovec[]){{first, 2}, {second, 2}}, 2, 0), 4);
	CHECK_EQ(vmsplice(ends.in, &(struct iovec){received, sizeof(received)}, 1, 0), 4);
	CHECK_STR(received, "abcd");
	FAILS(vmsplice(source_file(""), &(struct iovec){first, 2}, 1, 0), EBADF);
}

FILE_TEST(sendfile_moves_one_offset)
{
	int source = source_file("0123456789");
	struct pair sockets = make_tcp_pair();
	off_t offset = 7;
	CHECK_EQ(sendfile(sockets.out, source, &offset, 99), 3);
	CHECK_EQ(offset, 10);
	CHECK_EQ(sendfile(sockets.out, source, NULL, 2), 2);
	CHECK_EQ(lseek(source, 0, SEEK_CUR), 2);
	CHECK_STR(receive_text(sockets.in, 5, MSG_WAITALL), "78901");
	CHECK_EQ(sendfile(target_file(0), source, NULL, 99), 8);
	CHECK_STR(read_file("target"), "23456789");

	offset = -1;
	FAILS(sendfile(sockets.out, source, &offset, 1), EINVAL);
	FAILS(sendfile(sockets.out, source, bad_address, 1), EFAULT);
	FAILS(sendfile(sockets.out, target_file(0), NULL, 1), EBADF);
}

TEST(a_short_sendfile_advances_by_what_was_sent)
{
	enum { SIZE = 4 << 20 };
	int source = source_file("");
	OK(ftruncate(source, SIZE));
	struct pair sockets = make_unix_pair(SOCK_STREAM | SOCK_NONBLOCK);
	ssize_t sent = OK(sendfile(sockets.out, source, NULL, SIZE));
	CHECK_RANGE(sent, 1, SIZE - 1);
	CHECK_EQ(lseek(source, 0, SEEK_CUR), sent);
	CHECK_EQ(drain(sockets.in), sent);
}

FILE_TEST(copy_file_range_copies)
{
	int source = source_file("0123456789");
	int target = target_file(0);
	loff_t from = 6;
	CHECK_EQ(copy_file_range(source, NULL, target, NULL, 3, 0), 3);
	CHECK_EQ(copy_file_range(source, &from, target, NULL, SSIZE_MAX, 0), 4);
	CHECK_EQ(copy_file_range(source, &from, target, NULL, 1, 0), 0);
	CHECK_STR(read_file("target"), "0126789");
	CHECK_EQ(lseek(source, 0, SEEK_CUR), 3);
}

TEST(copy_file_range_wants_two_ranges_of_regular_files)
{
	int source = source_file("0123456789");
	loff_t from = 0;
	loff_t to = 2;
	FAILS(copy_file_range(source, &from, source, &to, 3, 0), EINVAL);
	CHECK_EQ(copy_file_range(source, &from, source, &to, 2, 0), 2);
	FAILS(copy_file_range(source, NULL, make_pipe(0).out, NULL, 1, 0), EINVAL);
	FAILS(copy_file_range(OK(open(".", O_RDONLY)), NULL, source, NULL, 1, 0), EISDIR);
	FAILS(copy_file_range(source, NULL, target_file(O_APPEND), NULL, 1, 0), EBADF);
	FAILS(copy_file_range(source, NULL, target_file(0), NULL, 1, 1), EINVAL);
	FAILS(copy_file_range(OK(open("/proc/self/stat", O_RDONLY)), NULL, source, NULL, 1, 0), EXDEV);
}

TEST(a_unix_socket_follows_the_calls_flag)
{
	int sockets[2], ends[2];
	OK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
	OK(pipe(ends));
	FAILS(splice(sockets[0], NULL, ends[1], NULL, 9, SPLICE_F_NONBLOCK), EAGAIN);
	CHECK_EQ(write(sockets[1], "x", 1), 1);
	CHECK_EQ(splice(sockets[0], NULL, ends[1], NULL, 9, SPLICE_F_NONBLOCK), 1);
	OK(close(ends[0]));
	signal(SIGPIPE, SIG_IGN);
	FAILS(splice(sockets[0], NULL, ends[1], NULL, 9, SPLICE_F_NONBLOCK), EPIPE);
}

FILE_TEST(a_fifo_takes_what_fits_and_has_ended_without_a_writer)
{
	static char bytes[1 << 20];
	int ends[2];
	OK(pipe(ends));
	OK(mkfifo("fifo", 0600));
	int reader = OK(open("fifo", O_RDONLY | O_NONBLOCK));
	CHECK_EQ(splice(reader, NULL, ends[1], NULL, 9, SPLICE_F_NONBLOCK), 0);
	struct iovec whole = {bytes, sizeof(bytes)};
	CHECK_RANGE(vmsplice(OK(open("fifo", O_WRONLY)), &whole, 1, 0), 1, sizeof(bytes) - 1);
}
