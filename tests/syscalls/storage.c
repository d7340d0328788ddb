/* What a filesystem keeps: bytes, holes, sizes, owners and entries, through each way of reaching them. */
#include <dirent.h>
#include <sys/mman.h>
#include <sys/xattr.h>

#include "tests/syscalls/harness.h"

enum { MEBIBYTE = 1 << 20 };

static int create(const char *path)
{
	return OK(open(path, O_RDWR | O_CREAT | O_EXCL, 0644));
}

static struct stat status_of(int fd)
{
	struct stat status;
	OK(fstat(fd, &status));
	return status;
}

static struct stat status_at(const char *path)
{
	struct stat status;
	OK(lstat(path, &status));
	return status;
}

static char *map_page(int fd, int protection, int flags)
{
	return OK(mmap(NULL, TEST_PAGE, protection, flags, fd, 0));
}

FILE_TEST(a_file_keeps_its_bytes_as_it_grows)
{
	static char written[MEBIBYTE], back[MEBIBYTE];
	for (size_t i = 0; i < sizeof(written); i++)
		written[i] = (char)(i % 251);
	int fd = create("file");
	size_t size = 0;
	for (size_t step = 1; size + step <= sizeof(written); size += step, step = step * 3 / 2 + 1) {
		CHECK_EQ(write(fd, written + size, step), step);
		CHECK_EQ(status_at("file").st_size, size + step);
	}
	CHECK_EQ(pread(fd, back, sizeof(back), 0), size);
	CHECK_MEM(back, written, size);
}

FILE_TEST(bytes_that_were_cut_off_come_back_as_zeroes)
{
	int fd = create("file");
	char back[16];
	CHECK_EQ(write(fd, "abcdefgh", 8), 8);
	OK(ftruncate(fd, 2));
	OK(truncate("file", 8));
	OK(pwrite(fd, "x", 1, 5));
	CHECK_EQ(pread(fd, back, sizeof(back), 0), 8);
	CHECK_MEM(back, "ab\0\0\0x\0\0", 8);
}

FILE_TEST(a_hole_takes_no_space)
{
	const off_t far = (off_t)5 << 30;
	int fd = create("file");
	OK(write(fd, "a", 1));
	OK(pwrite(fd, "z", 1, far));
	CHECK_EQ(status_of(fd).st_size, far + 1);
	CHECK_RANGE(status_of(fd).st_blocks, 1, 2048);
	CHECK_RANGE(lseek(fd, 0, SEEK_HOLE), 1, MEBIBYTE);
	CHECK_EQ(lseek(fd, MEBIBYTE, SEEK_DATA), far);
	FAILS(lseek(fd, far + 1, SEEK_DATA), ENXIO);
}

FILE_TEST(a_small_file_can_end_in_a_hole)
{
	int fd = create("file");
	OK(write(fd, "a", 1));
	OK(ftruncate(fd, MEBIBYTE));
	CHECK_EQ(lseek(fd, 0, SEEK_DATA), 0);
	CHECK_RANGE(lseek(fd, 0, SEEK_HOLE), 1, MEBIBYTE / 2);
	FAILS(lseek(fd, MEBIBYTE / 2, SEEK_DATA), ENXIO);
}

FILE_TEST(fallocate_adds_and_frees_space)
{
	int fd = create("file");
	char byte;
	OK(write(fd, "a", 1));
	OK(fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, MEBIBYTE));
	CHECK_EQ(status_of(fd).st_size, 1);
	CHECK(status_of(fd).st_blocks >= MEBIBYTE / 512);
	OK(fallocate(fd, 0, 0, MEBIBYTE));
	OK(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, MEBIBYTE));
	CHECK_EQ(status_of(fd).st_size, MEBIBYTE);
	CHECK_RANGE(status_of(fd).st_blocks, 0, 16);
	CHECK_EQ(pread(fd, &byte, 1, 0), 1);
	CHECK_EQ(byte, 0);
}

static void append_lines(const char *line)
{
	int fd = OK(open("log", O_WRONLY | O_APPEND | O_CREAT, 0644));
	for (int i = 0; i < 200; i++)
		CHECK_EQ(write(fd, line, 4), 4);
	CHECK_RANGE(lseek(fd, 0, SEEK_CUR), 800, 1600);
}

FILE_TEST(appends_from_two_processes_do_not_overwrite)
{
	pid_t child = SPAWN(append_lines("aaa\n"));
	append_lines("bbb\n");
	CHECK_EXITS(child, 0);
	CHECK_EQ(strlen(read_file("log")), 1600);
}

FILE_TEST(mappings_and_calls_see_the_same_bytes)
{
	write_file("file", "first");
	int reader = OK(open("file", O_RDONLY)), writer = OK(open("file", O_RDWR));
	char *view = map_page(reader, PROT_READ, MAP_SHARED);
	char *shared = map_page(writer, PROT_READ | PROT_WRITE, MAP_SHARED);
	char *private = map_page(writer, PROT_READ | PROT_WRITE, MAP_PRIVATE);
	private[0] = 'p';
	CHECK_EXITS(SPAWN(shared[0] = 'F'), 0);
	OK(pwrite(writer, "T", 1, 4));
	CHECK_STR(view, "FirsT");
	CHECK_STR(read_file("file"), "FirsT");
	CHECK_STR(private, "pirst");
	OK(ftruncate(writer, 0));
	CHECK_KILLED(SPAWN(*(volatile char *)shared = 1), SIGBUS);
}

FILE_TEST(a_removed_file_lives_while_it_is_open)
{
	int fd = create("file");
	CHECK_EQ(write(fd, "old", 3), 3);
	OK(unlink("file"));
	write_file("file", "new");
	OK(fchmod(fd, 0600));
	CHECK_EQ(status_of(fd).st_mode, S_IFREG | 0600);
	CHECK_EQ(status_of(fd).st_nlink, 0);
	CHECK_EQ(status_at("file").st_mode, S_IFREG | 0644);
	CHECK_STR(read_file(format("/proc/self/fd/%d", fd)), "old");
}

FILE_TEST(a_file_is_reached_by_the_name_that_is_left)
{
	write_file("first", "text");
	OK(link("first", "second"));
	CHECK_EQ(status_at("first").st_nlink, 2);
	OK(unlink("second"));
	OK(chmod("first", 0600));
	CHECK_EQ(status_at("first").st_nlink, 1);
	CHECK_STR(read_file("first"), "text");
}

FILE_TEST(a_file_without_a_name_can_be_given_one)
{
	int fd = OK(open(".", O_TMPFILE | O_WRONLY, 0640));
	CHECK_EQ(write(fd, "text", 4), 4);
	CHECK_EQ(status_of(fd).st_nlink, 0);
	OK(linkat(AT_FDCWD, format("/proc/self/fd/%d", fd), AT_FDCWD, "named", AT_SYMLINK_FOLLOW));
	OK(close(fd));
	CHECK_EQ(status_at("named").st_nlink, 1);
	CHECK_STR(read_file("named"), "text");
}

FILE_TEST(each_kind_of_node_belongs_to_its_maker)
{
	become_user(TEST_UID, TEST_GID + 1);
	CHECK_EQ(write(OK(open("file", O_WRONLY | O_CREAT, 0444)), "a", 1), 1);
	OK(mkdir("folder", 0777));
	OK(mkfifo("fifo", 0666));
	OK(mknod("socket", S_IFSOCK | 0600, 0));
	OK(symlink("nowhere", "link"));
	const char *names[] = {"file", "folder", "fifo", "socket", "link"};
	const mode_t modes[] = {S_IFREG | 0444, S_IFDIR | 0755, S_IFIFO | 0644, S_IFSOCK | 0600,
	                        S_IFLNK | 0777};
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		CHECK_EQ(status_at(names[i]).st_mode, modes[i]);
		CHECK_EQ(status_at(names[i]).st_uid, TEST_UID);
		CHECK_EQ(status_at(names[i]).st_gid, TEST_GID + 1);
	}
}

FILE_TEST(a_change_moves_the_times_of_file_and_folder)
{
	const struct timespec long_ago[] = {{1, 2}, {3, 4}};
	int fd = create("file");
	OK(futimens(fd, long_ago));
	OK(utimensat(AT_FDCWD, ".", long_ago, 0));
	CHECK_EQ(status_at("file").st_mtim.tv_nsec, 4);
	OK(write(fd, "a", 1));
	CHECK(status_of(fd).st_mtime > 3);
	CHECK_EQ(status_at(".").st_mtime, 3);
	OK(mkdir("folder", 0755));
	CHECK(status_at(".").st_mtime > 3);
	CHECK_EQ(status_at(".").st_nlink, 3);
}

FILE_TEST(extended_attributes_follow_the_file)
{
	char value[8];
	int fd = create("file");
	FAILS(fgetxattr(fd, "user.key", value, sizeof(value)), ENODATA);
	OK(setxattr("file", "user.key", "one", 4, XATTR_CREATE));
	FAILS(setxattr("file", "user.key", "two", 4, XATTR_CREATE), EEXIST);
	OK(rename("file", "moved"));
	CHECK_EQ(getxattr("moved", "user.key", value, sizeof(value)), 4);
	CHECK_STR(value, "one");
	OK(fremovexattr(fd, "user.key"));
	FAILS(getxattr("moved", "user.key", value, sizeof(value)), ENODATA);
}

FILE_TEST(a_long_listing_survives_removals_as_it_goes)
{
	enum { COUNT = 1500 };
	for (int i = 0; i < COUNT; i++)
		OK(mknod(format("entry-%d", i), S_IFREG | 0644, 0));
	DIR *folder = opendir(".");
	int removed = 0;
	for (struct dirent *entry; (entry = readdir(folder));)
		removed += entry->d_type == DT_REG && OK(unlink(entry->d_name)) == 0;
	CHECK_EQ(removed, COUNT);
	rewinddir(folder);
	int left = 0;
	while (readdir(folder))
		left++;
	CHECK_EQ(left, 2);
}

/* There are more folders than the sandbox keeps host descriptors for. */
FILE_TEST(a_working_folder_is_found_again_after_a_move_and_long_disuse)
{
	int top = OK(open(".", O_PATH));
	OK(mkdir("a", 0755));
	OK(mkdir("a/b", 0755));
	OK(chdir("a/b"));
	OK(renameat(top, "a", top, "moved"));
	for (int i = 0; i < 1100; i++)
		OK(mkdirat(top, format("other-%d", i), 0755));
	write_file("file", "text");
	OK(faccessat(top, "moved/b/file", R_OK, 0));
}
