/* inotify and F_NOTIFY. */
#include <sys/inotify.h>
#include <sys/ioctl.h>

#include "tests/syscalls/harness.h"

static int watch(const char *path, uint32_t mask)
{
	int fd = OK(inotify_init1(IN_NONBLOCK));
	CHECK_EQ(inotify_add_watch(fd, path, mask), 1);
	return fd;
}

/* Takes the next event, checks it, and returns its cookie. */
static uint32_t expect(int fd, uint32_t mask, const char *name)
{
	union {
		struct inotify_event event;
		char with_name[2 * sizeof(struct inotify_event)];
	} got = {.with_name = ""};
	size_t size = *name ? sizeof(got) : sizeof(got.event);
	CHECK_EQ(read(fd, &got, size), size);
	CHECK_EQ(got.event.mask, mask);
	CHECK_STR(got.with_name + sizeof(got.event), name);
	return got.event.cookie;
}

static void expect_none(int fd)
{
	char bytes[64];
	FAILS(read(fd, bytes, sizeof(bytes)), EAGAIN);
}

FILE_TEST(the_life_of_a_file_in_a_watched_directory)
{
	int fd = watch(".", IN_ALL_EVENTS);
	int file = OK(open("a", O_CREAT | O_RDWR, 0644));
	char byte = 0;
	CHECK_EQ(write(file, &byte, 1), 1);
	CHECK_EQ(write(file, &byte, 1), 1);
	CHECK_EQ(pread(file, &byte, 1, 0), 1);
	OK(fchmod(file, 0600));
	OK(close(file));
	OK(rename("a", "b"));
	OK(unlink("b"));
	OK(mkdir("c", 0755));

	const uint32_t masks[] = {IN_CREATE, IN_OPEN, IN_MODIFY, IN_ACCESS, IN_ATTRIB, IN_CLOSE_WRITE};
	for (size_t i = 0; i < ARRAY_SIZE(masks); i++)
		expect(fd, masks[i], "a");
	uint32_t cookie = expect(fd, IN_MOVED_FROM, "a");
	CHECK(cookie != 0);
	CHECK_EQ(expect(fd, IN_MOVED_TO, "b"), cookie);
	expect(fd, IN_DELETE, "b");
	expect(fd, IN_CREATE | IN_ISDIR, "c");
	expect_none(fd);
}

FILE_TEST(a_watched_file_goes_at_its_last_close)
{
	write_file("a", "");
	int file = OK(open("a", O_RDONLY));
	int fd = watch("a", IN_ATTRIB | IN_MOVE_SELF | IN_DELETE_SELF);
	OK(rename("a", "b"));
	OK(unlink("b"));
	expect(fd, IN_MOVE_SELF, "");
	expect(fd, IN_ATTRIB, "");
	expect_none(fd);
	OK(close(file));
	expect(fd, IN_DELETE_SELF, "");
	expect(fd, IN_IGNORED, "");
	FAILS(inotify_rm_watch(fd, 1), EINVAL);
}

FILE_TEST(a_watched_directory_is_removed)
{
	OK(mkdir("a", 0755));
	FAILS(access("a/missing", F_OK), ENOENT);
	int fd = watch("a", IN_DELETE_SELF);
	OK(rmdir("a"));
	expect(fd, IN_DELETE_SELF, "");
	expect(fd, IN_IGNORED, "");
}

TEST(changing_a_watch)
{
	write_file("file", "");
	int fd = watch(".", IN_CREATE);
	FAILS(inotify_add_watch(fd, ".", IN_DELETE | IN_MASK_CREATE), EEXIST);
	FAILS(inotify_add_watch(fd, "file", IN_DELETE | IN_ONLYDIR), ENOTDIR);
	FAILS(inotify_add_watch(fd, ".", 0), EINVAL);
	CHECK_EQ(inotify_add_watch(fd, ".", IN_DELETE | IN_MASK_ADD | IN_ONESHOT), 1);
	write_file("new", "");
	OK(unlink("new"));

	int queued;
	struct inotify_event too_small;
	OK(ioctl(fd, FIONREAD, &queued));
	CHECK_EQ(queued, 3 * sizeof(struct inotify_event));
	FAILS(read(fd, &too_small, sizeof(too_small)), EINVAL);
	expect(fd, IN_CREATE, "new");
	expect(fd, IN_IGNORED, "");
	expect_none(fd);
}

TEST(a_full_queue_ends_in_one_overflow)
{
	long limit = strtol(read_file("/proc/sys/fs/inotify/max_queued_events"), NULL, 10);
	if (limit > 100000)
		skip("the queue is too long to fill");
	int file = OK(open("file", O_CREAT | O_RDWR, 0644));
	int fd = watch("file", IN_MODIFY | IN_ATTRIB);
	for (long i = 0; i < limit + 10; i++)
		OK(i % 2 ? fchmod(file, 0644) : ftruncate(file, i));
	for (long i = 0; i < limit; i++)
		expect(fd, i % 2 ? IN_ATTRIB : IN_MODIFY, "");
	expect(fd, IN_Q_OVERFLOW, "");
	expect_none(fd);
}

TEST(directory_notification_is_sent_once)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGIO);
	OK(sigprocmask(SIG_BLOCK, &set, NULL));
	if (fcntl(OK(open(".", O_RDONLY)), F_NOTIFY, DN_CREATE) < 0 && errno == EINVAL)
		skip("the host is built without dnotify");
	write_file("a", "");
	CHECK_EQ(sigtimedwait(&set, NULL, &(struct timespec){0}), SIGIO);
	write_file("b", "");
	FAILS(sigtimedwait(&set, NULL, &(struct timespec){0}), EAGAIN);
}
