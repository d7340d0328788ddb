/* open's flags, and the descriptors that it makes. */
#include <linux/close_range.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>

#include "tests/syscalls/harness.h"

enum { KERNEL_O_LARGEFILE = 0100000 };

FILE_TEST(creating)
{
	int fd = OK(open("file", O_CREAT | O_EXCL | O_RDWR, 0466));
	CHECK_EQ(write(fd, "text", 4), 4);
	struct stat status;
	OK(fstat(fd, &status));
	CHECK_EQ(status.st_mode, S_IFREG | 0444);
	FAILS(open("file", O_CREAT | O_EXCL, 0644), EEXIST);
	OK(open("file", O_CREAT, 0644));
	CHECK_STR(read_file("file"), "text");
	OK(open("file", O_CREAT | O_TRUNC | O_WRONLY, 0644));
	CHECK_STR(read_file("file"), "");

	FAILS(open("new/", O_CREAT, 0644), EISDIR);
	FAILS(open(".", O_CREAT, 0644), EISDIR);
	FAILS(open(".", O_CREAT | O_EXCL, 0644), EEXIST);
	FAILS(open(".", O_WRONLY), EISDIR);
	FAILS(open("missing/file", O_CREAT, 0644), ENOENT);
}

FILE_TEST(creating_through_a_dangling_link)
{
	OK(symlink("target", "link"));
	FAILS(open("link", O_CREAT | O_EXCL, 0644), EEXIST);
	FAILS(open("link", O_CREAT | O_NOFOLLOW, 0644), ELOOP);
	FAILS(access("target", F_OK), ENOENT);
	OK(open("link", O_CREAT, 0644));
	OK(access("target", F_OK));
}

FILE_TEST(directory_and_nofollow_on_a_link)
{
	OK(symlink(".", "link"));
	OK(open("link", O_DIRECTORY));
	FAILS(open("link", O_NOFOLLOW), ELOOP);
	FAILS(open("link", O_DIRECTORY | O_NOFOLLOW), ENOTDIR);
	OK(open("link/", O_DIRECTORY | O_NOFOLLOW));
}

FILE_TEST(permissions)
{
	OK(mkdir("closed", 0755));
	write_file("closed/readable", "text");
	write_file("closed/writable", "");
	OK(chmod("closed/writable", 0666));
	become_user(TEST_UID, TEST_GID);
	FAILS(open("closed/readable", O_WRONLY), EACCES);
	FAILS(open("closed/readable", O_RDONLY | O_TRUNC), EACCES);
	FAILS(open("closed/readable", O_NOATIME), EPERM);
	FAILS(open("closed/new", O_CREAT, 0644), EACCES);
	FAILS(open("closed/writable", O_CREAT | O_EXCL, 0644), EEXIST);
	OK(open("closed/writable", O_CREAT | O_WRONLY, 0644));
	CHECK_EQ(write(OK(open("own", O_CREAT | O_WRONLY, 0)), "x", 1), 1);
}

FILE_TEST(path_only)
{
	OK(symlink("nowhere", "link"));
	int fd = OK(open("link", O_PATH | O_NOFOLLOW | O_RDWR));
	CHECK_EQ(fcntl(fd, F_GETFL), O_PATH | O_NOFOLLOW);
	struct stat status;
	OK(fstat(fd, &status));
	CHECK(S_ISLNK(status.st_mode));
	char text[16] = {0};
	CHECK_EQ(readlinkat(fd, "", text, sizeof(text)), 7);
	FAILS(read(fd, text, 1), EBADF);
	FAILS(fchmod(fd, 0600), EBADF);
	FAILS(ioctl(fd, FIOCLEX), EBADF);
	FAILS(fcntl(fd, F_SETFL, O_NONBLOCK), EBADF);
	OK(dup(fd));
}

TEST(unnamed_file)
{
	FAILS(open(".", O_TMPFILE | O_RDONLY, 0600), EINVAL);
	int fd = OK(open(".", O_TMPFILE | O_RDWR, 0600));
	CHECK_EQ(write(fd, "text", 4), 4);
	struct stat status;
	OK(fstat(fd, &status));
	CHECK_EQ(status.st_nlink, 0);
	OK(linkat(AT_FDCWD, format("/proc/self/fd/%d", fd), AT_FDCWD, "named", AT_SYMLINK_FOLLOW));
	CHECK_STR(read_file("named"), "text");

	fd = OK(open(".", O_TMPFILE | O_RDWR | O_EXCL, 0600));
	FAILS(linkat(AT_FDCWD, format("/proc/self/fd/%d", fd), AT_FDCWD, "other", AT_SYMLINK_FOLLOW), ENOENT);
}

FILE_TEST(a_removed_file_lives_while_it_is_open)
{
	write_file("file", "text");
	const char *link = format("/proc/self/fd/%d", OK(open("file", O_RDONLY)));
	OK(unlink("file"));
	write_file("file", "other");
	CHECK_STR(read_file(link), "text");
	char target[256] = {0};
	OK(readlink(link, target, sizeof(target) - 1));
	CHECK_STR(target, format("%s/file (deleted)", get_current_dir_name()));
}

static void check_changeable(int fd)
{
	struct stat status;
	OK(fchmod(fd, 0751));
	OK(futimens(fd, (struct timespec[]){{.tv_sec = 1}, {.tv_sec = 2}}));
	OK(fstat(fd, &status));
	CHECK_EQ(status.st_mode & ALLPERMS, 0751);
	CHECK_EQ(status.st_mtime, 2);
	CHECK_EQ(status.st_nlink, 0);
}

FILE_TEST(a_removed_fifo_or_directory_can_be_changed_while_it_is_open)
{
	OK(mkfifo("removed", 0600));
	OK(mkfifo("replaced", 0600));
	OK(mkdir("directory", 0700));
	const int held[] = {OK(open("removed", O_RDWR)), OK(open("replaced", O_RDWR)),
	                    OK(open("directory", O_RDONLY))};
	write_file("file", "text");
	OK(unlink("removed"));
	OK(rename("file", "replaced"));
	OK(rmdir("directory"));
	for (size_t i = 0; i < sizeof(held) / sizeof(held[0]); i++)
		check_changeable(held[i]);
}

PROGRAM(copy_that_waits)
{
	return write(STDOUT_FILENO, "x", 1) == 1 ? pause() : 1;
}

FILE_TEST(a_program_is_not_written_while_it_runs)
{
	int source = OK(open(test_binary(), O_RDONLY));
	int copy = OK(open("program", O_CREAT | O_WRONLY, 0755));
	while (OK(sendfile(copy, source, NULL, 1 << 24)) > 0)
		;
	FAILS(execl("./program", "copy_that_waits", NULL), ETXTBSY);
	OK(close(copy));

	int ends[2];
	char byte;
	OK(pipe(ends));
	pid_t child =
		SPAWN(OK(dup2(ends[1], STDOUT_FILENO)); OK(execl("./program", "copy_that_waits", NULL)));
	CHECK_EQ(read(ends[0], &byte, 1), 1);
	FAILS(open("program", O_WRONLY), ETXTBSY);
	FAILS(truncate("program", 0), ETXTBSY);
	OK(kill(child, SIGKILL));
	CHECK_KILLED(child, SIGKILL);
	OK(open("program", O_WRONLY));
}

TEST(descriptors_are_the_lowest_free)
{
	for (int fd = 3; fd < 200; fd++)
		CHECK_EQ(dup(0), fd);
	OK(close(130));
	OK(close(7));
	CHECK_EQ(fcntl(0, F_DUPFD, 64), 130);
	CHECK_EQ(dup(0), 7);
	CHECK_EQ(dup(0), 200);
	FAILS(close(201), EBADF);
	FAILS(close(-1), EBADF);
}

TEST(duplicates_share_all_but_close_on_exec)
{
	int fd = OK(open("file", O_CREAT | O_RDWR | O_CLOEXEC, 0644));
	CHECK_EQ(dup2(fd, 50), 50);
	CHECK_EQ(dup2(fd, fd), fd);
	CHECK_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
	CHECK_EQ(fcntl(50, F_GETFD), 0);
	OK(fcntl(fd, F_SETFL, O_APPEND | O_WRONLY | O_SYNC));
	CHECK_EQ(fcntl(50, F_GETFL), O_RDWR | O_APPEND | KERNEL_O_LARGEFILE);
	CHECK_EQ(lseek(fd, 5, SEEK_SET), 5);
	CHECK_EQ(lseek(50, 0, SEEK_CUR), 5);
	FAILS(dup3(fd, fd, 0), EINVAL);
	FAILS(dup3(fd, 51, O_NONBLOCK), EINVAL);
	FAILS(dup2(99, 50), EBADF);
	FAILS(dup2(fd, -1), EBADF);
}

TEST(descriptor_limit)
{
	OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){4, 4}));
	CHECK_EQ(dup(0), 3);
	FAILS(dup(0), EMFILE);
	FAILS(dup2(0, 4), EBADF);
	FAILS(fcntl(0, F_DUPFD, 4), EINVAL);
	FAILS(open("file", O_CREAT, 0644), EMFILE);
	FAILS(access("file", F_OK), ENOENT);
}

TEST(closing_a_range)
{
	for (int fd = 10; fd < 14; fd++)
		OK(dup2(0, fd));
	OK(close_range(11, 12, 0));
	OK(close_range(13, ~0U, CLOSE_RANGE_CLOEXEC));
	CHECK_EQ(fcntl(10, F_GETFD), 0);
	FAILS(fcntl(11, F_GETFD), EBADF);
	FAILS(fcntl(12, F_GETFD), EBADF);
	CHECK_EQ(fcntl(13, F_GETFD), FD_CLOEXEC);
	FAILS(close_range(5, 4, 0), EINVAL);
}
