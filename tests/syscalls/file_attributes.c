/* Modes, owners, times and extended attributes. */
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <sys/xattr.h>

#include "tests/syscalls/harness.h"

#define UNCHANGED ((uid_t)-1)

static struct stat file_status(void)
{
	struct stat status;
	OK(stat("file", &status));
	return status;
}

FILE_TEST(only_the_owner_changes_the_mode)
{
	write_file("other", "");
	write_file("file", "");
	OK(chown("file", TEST_UID, 77));
	become_user(TEST_UID, TEST_GID);
	FAILS(chmod("other", 0600), EPERM);
	OK(chmod("file", 06755));
	CHECK_EQ(file_status().st_mode, S_IFREG | 04755);
	FAILS(chown("file", 0, UNCHANGED), EPERM);
	FAILS(chown("file", UNCHANGED, 78), EPERM);
	OK(chown("file", TEST_UID, TEST_GID));
	CHECK_EQ(file_status().st_gid, TEST_GID);
}

FILE_TEST(chown_clears_set_id_bits)
{
	write_file("file", "");
	OK(chmod("file", 06755));
	OK(chown("file", UNCHANGED, UNCHANGED));
	CHECK_EQ(file_status().st_mode, S_IFREG | 0755);
	OK(chmod("file", 06644));
	OK(chown("file", 1, 1));
	CHECK_EQ(file_status().st_mode, S_IFREG | 02644);
}

FILE_TEST(an_unprivileged_write_clears_set_id_bits)
{
	int fd = OK(open("file", O_CREAT | O_WRONLY, 0644));
	OK(fchmod(fd, 06777));
	CHECK_EQ(write(fd, "x", 1), 1);
	CHECK_EQ(file_status().st_mode, S_IFREG | 06777);
	become_user(TEST_UID, TEST_GID);
	CHECK_EQ(write(fd, "x", 1), 1);
	CHECK_EQ(file_status().st_mode, S_IFREG | 0777);
}

FILE_TEST(a_chmod_that_races_with_a_chown_makes_no_program_of_the_new_owner)
{
	int fd = OK(open("file", O_CREAT | O_WRONLY, 0755));
	pid_t racer = SPAWN(become_user(TEST_UID, TEST_GID); for (;;) fchmod(fd, 04755));
	for (int round = 0; round < 300; round++) {
		OK(fchown(fd, TEST_UID, UNCHANGED));
		OK(fchown(fd, 0, UNCHANGED));
		CHECK_EQ(file_status().st_mode, S_IFREG | 0755);
	}
	OK(kill(racer, SIGKILL));
	CHECK_KILLED(racer, SIGKILL);
}

FILE_TEST(setting_times)
{
	write_file("file", "");
	OK(utimensat(AT_FDCWD, "file", (struct timespec[]){{1, 2}, {3, 4}}, 0));
	OK(futimens(OK(open("file", O_RDONLY)), (struct timespec[]){{0, UTIME_OMIT}, {5, 6}}));
	CHECK_EQ(file_status().st_atim.tv_nsec, 2);
	CHECK_EQ(file_status().st_mtim.tv_sec, 5);
	OK(syscall(SYS_utimes, "file", (struct timeval[]){{7, 8}, {9, 10}}));
	CHECK_EQ(file_status().st_mtim.tv_nsec, 10000);
	FAILS(utimensat(AT_FDCWD, "file", (struct timespec[]){{0, -1}, {0, 0}}, 0), EINVAL);
	OK(utimensat(AT_FDCWD, "missing", (struct timespec[]){{0, UTIME_OMIT}, {0, UTIME_OMIT}}, 0));

	write_file("read_only", "");
	OK(chmod("file", 0666));
	become_user(TEST_UID, TEST_GID);
	FAILS(utimensat(AT_FDCWD, "file", (struct timespec[]){{1, 0}, {1, 0}}, 0), EPERM);
	FAILS(utimensat(AT_FDCWD, "read_only", NULL, 0), EACCES);
	OK(utimensat(AT_FDCWD, "file", NULL, 0));
	CHECK(file_status().st_mtim.tv_sec > 9);
}

FILE_TEST(statx_agrees_with_stat)
{
	write_file("file", "text");
	struct statx extended;
	OK(statx(AT_FDCWD, "file", 0, STATX_BASIC_STATS, &extended));
	struct stat status = file_status();
	CHECK_EQ(extended.stx_mask & STATX_BASIC_STATS, STATX_BASIC_STATS);
	CHECK_EQ(extended.stx_size, 4);
	CHECK_EQ(extended.stx_ino, status.st_ino);
	CHECK_EQ(extended.stx_mtime.tv_nsec, status.st_mtim.tv_nsec);
	CHECK_EQ(makedev(extended.stx_dev_major, extended.stx_dev_minor), status.st_dev);
	CHECK(!(extended.stx_attributes & STATX_ATTR_MOUNT_ROOT));
	OK(statx(AT_FDCWD, "/proc", 0, 0, &extended));
	CHECK(extended.stx_attributes & STATX_ATTR_MOUNT_ROOT);
	FAILS(statx(AT_FDCWD, "file", 0, STATX__RESERVED, &extended), EINVAL);
	FAILS(syscall(SYS_statx, 0, NULL, 0, STATX_ALL, NULL), EFAULT);
}

TEST(statfs_shows_the_flags_of_the_mount)
{
	struct statvfs status;
	OK(statvfs("/sys", &status));
	CHECK(status.f_flag & ST_RDONLY);
	OK(statvfs(".", &status));
	CHECK(!(status.f_flag & ST_RDONLY));
	CHECK_EQ(status.f_namemax, 255);
}

FILE_TEST(extended_attributes)
{
	write_file("file", "");
	if (setxattr("file", "user.a", "value", 5, XATTR_CREATE) < 0 && errno == EOPNOTSUPP)
		skip("the host's filesystem has no user attributes");
	FAILS(setxattr("file", "user.a", "", 0, XATTR_CREATE), EEXIST);
	FAILS(setxattr("file", "user.b", "", 0, XATTR_REPLACE), ENODATA);
	FAILS(setxattr("file", "", "", 0, 0), ERANGE);
	FAILS(setxattr("file", "unknown.a", "", 0, 0), EOPNOTSUPP);
	FAILS(setxattr("file", "trusted.a", "", 0, 0), EPERM);
	OK(symlink("file", "link"));
	FAILS(lsetxattr("link", "user.a", "", 0, 0), EPERM);

	char text[256];
	CHECK_EQ(getxattr("link", "user.a", NULL, 0), 5);
	FAILS(getxattr("file", "user.a", text, 4), ERANGE);
	CHECK_EQ(getxattr("file", "user.a", text, sizeof(text)), 5);
	CHECK_MEM(text, "value", 5);
	CHECK(memmem(text, (size_t)OK(listxattr("file", text, sizeof(text))), "user.a", sizeof("user.a")));
	CHECK_EXITS(SPAWN(become_user(TEST_UID, TEST_GID); FAILS(removexattr("file", "user.a"), EACCES)), 0);
	OK(removexattr("file", "user.a"));
	FAILS(getxattr("file", "user.a", NULL, 0), ENODATA);
}

/* Gives the first bytes of the handle, after asking how long it is. */
static uint64_t handle_of(const char *path)
{
	struct {
		struct file_handle header;
		uint64_t words[MAX_HANDLE_SZ / sizeof(uint64_t)];
	} handle = {0};
	int mount_id;
	FAILS(name_to_handle_at(AT_FDCWD, path, &handle.header, &mount_id, 0), EOVERFLOW);
	OK(name_to_handle_at(AT_FDCWD, path, &handle.header, &mount_id, 0));
	CHECK_CONTAINS(read_file("/proc/self/mountinfo"), format("\n%d ", mount_id));
	return handle.words[0];
}

TEST(a_handle_tells_files_apart)
{
	write_file("file", "");
	write_file("other", "");
	OK(link("file", "twin"));
	CHECK_EQ(handle_of("file"), handle_of("twin"));
	CHECK(handle_of("file") != handle_of("other"));
}

TEST(filesystems_by_index_and_by_device)
{
	long index = syscall(SYS_sysfs, 1, "tmpfs");
	if (index < 0 && errno == ENOSYS)
		skip("the host is built without this call");
	char name[32];
	OK(syscall(SYS_sysfs, 2, index, name));
	CHECK_STR(name, "tmpfs");
	FAILS(syscall(SYS_sysfs, 2, syscall(SYS_sysfs, 3), name), EINVAL);

	write_file("file", "");
	uint64_t usage[4] = {0};
	OK(syscall(SYS_ustat, file_status().st_dev, usage));
	CHECK(usage[1] > 0);
	FAILS(syscall(SYS_ustat, -1, usage), EINVAL);
}
