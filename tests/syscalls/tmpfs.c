/* tmpfs's limits, and memfd_create with its seals. */
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <sys/xattr.h>

#include "tests/syscalls/harness.h"

static void enter_tmpfs(const char *options)
{
	OK(mkdir("mount", 0755));
	OK(mount("tmpfs", "mount", "tmpfs", 0, options));
	OK(chdir("mount"));
	OK(umount2(".", MNT_DETACH));
}

static struct statfs usage(void)
{
	struct statfs found;
	OK(statfs(".", &found));
	return found;
}

static void check_size_limit(size_t pages)
{
	static char bytes[2 << 20];
	enter_tmpfs(format("nr_blocks=%zu", pages));
	int fd = OK(open("file", O_RDWR | O_CREAT, 0644));
	CHECK_EQ(write(fd, bytes, sizeof(bytes)), pages * TEST_PAGE);
	FAILS(write(fd, bytes, 1), ENOSPC);
	FAILS(fallocate(fd, 0, 0, sizeof(bytes)), ENOSPC);
	CHECK_EQ(pwrite(fd, bytes, TEST_PAGE, 1), TEST_PAGE);
	OK(ftruncate(fd, 1 << 30));
	OK(unlink("file"));
	CHECK_EQ(usage().f_bfree, 0);
	OK(close(fd));
	CHECK_EQ(usage().f_bfree, pages);
}

PRIVILEGED_TEST(a_small_size_is_a_limit)
{
	check_size_limit(4);
}

PRIVILEGED_TEST(a_large_size_is_a_limit)
{
	check_size_limit(256);
}

PRIVILEGED_TEST(inodes_and_hard_links_are_limited)
{
	enter_tmpfs("nr_inodes=3");
	write_file("file", "");
	OK(link("file", "link"));
	FAILS(mkdir("folder", 0755), ENOSPC);
	FAILS(link("file", "another"), ENOSPC);
	OK(unlink("file"));
	CHECK_EQ(usage().f_ffree, 1);
	OK(mkdir("folder", 0755));
}

PRIVILEGED_TEST(options_give_the_root_its_mode_and_owner)
{
	struct stat status;
	FAILS(mount("tmpfs", ".", "tmpfs", 0, "colour=red"), EINVAL);
	enter_tmpfs("mode=750,uid=5,gid=6");
	OK(stat(".", &status));
	CHECK_EQ(status.st_mode, S_IFDIR | 0750);
	CHECK_EQ(status.st_uid, 5);
	CHECK_EQ(status.st_gid, 6);
}

PRIVILEGED_TEST(a_remount_changes_the_size_but_not_below_what_is_used)
{
	OK(mkdir("mount", 0755));
	OK(mount("tmpfs", "mount", "tmpfs", 0, "size=8k"));
	int fd = OK(open("mount/file", O_RDWR | O_CREAT, 0644));
	FAILS(fallocate(fd, 0, 0, 12288), ENOSPC);
	OK(mount(NULL, "mount", NULL, MS_REMOUNT, "size=12k"));
	OK(fallocate(fd, 0, 0, 12288));
	FAILS(mount(NULL, "mount", NULL, MS_REMOUNT, "size=8k"), EINVAL);
	OK(umount2("mount", MNT_DETACH));
}

static int sealed_page(int seals)
{
	int fd = OK(memfd_create("test", MFD_ALLOW_SEALING));
	OK(ftruncate(fd, TEST_PAGE));
	OK(fcntl(fd, F_ADD_SEALS, seals));
	CHECK_EQ(fcntl(fd, F_GET_SEALS), seals);
	return fd;
}

TEST(a_memfd_has_a_name_for_show_and_no_links)
{
	char text[64] = "";
	struct stat status;
	int fd = OK(memfd_create("test", MFD_CLOEXEC));
	OK(readlink(format("/proc/self/fd/%d", fd), text, sizeof(text) - 1));
	CHECK_STR(text, "/memfd:test (deleted)");
	OK(fstat(fd, &status));
	CHECK_EQ(status.st_nlink, 0);
	CHECK_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
	FAILS(fcntl(fd, F_ADD_SEALS, F_SEAL_GROW), EPERM);
	OK(memfd_create(format("%249s", ""), 0));
	FAILS(memfd_create(format("%250s", ""), 0), EINVAL);
	FAILS(memfd_create("test", 0x100), EINVAL);
	FAILS(memfd_create(bad_address, 0), EFAULT);
}

TEST(seals_fix_the_size)
{
	int fd = sealed_page(F_SEAL_GROW | F_SEAL_SHRINK);
	FAILS(ftruncate(fd, 1), EPERM);
	FAILS(ftruncate(fd, TEST_PAGE + 1), EPERM);
	FAILS(pwrite(fd, "a", 1, TEST_PAGE), EPERM);
	FAILS(fallocate(fd, 0, 0, TEST_PAGE + 1), EPERM);
	CHECK_EQ(pwrite(fd, "a", 1, TEST_PAGE - 1), 1);
}

TEST(the_write_seal_waits_for_shared_mappings_to_go)
{
	int fd = sealed_page(0);
	char *page = OK(mmap(NULL, TEST_PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
	FAILS(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE), EBUSY);
	OK(munmap(page, TEST_PAGE));
	OK(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE));
	FAILS(write(fd, "a", 1), EPERM);
	FAILS(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 1), EPERM);
	FAILS(mmap(NULL, TEST_PAGE, PROT_WRITE, MAP_SHARED, fd, 0), EPERM);
	OK(mmap(NULL, TEST_PAGE, PROT_WRITE, MAP_PRIVATE, fd, 0));
}

TEST(the_write_seal_does_not_mind_the_mapping_of_an_ended_process)
{
	int fd = sealed_page(0);
	CHECK_EXITS(SPAWN(OK(mmap(NULL, TEST_PAGE, PROT_WRITE, MAP_SHARED, fd, 0))), 0);
	OK(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE));
	CHECK_EQ(*(char *)OK(mmap(NULL, TEST_PAGE, PROT_READ, MAP_SHARED, fd, 0)), 0);
}

TEST(the_future_write_seal_spares_older_mappings)
{
	int fd = sealed_page(0);
	char *older = OK(mmap(NULL, TEST_PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
	OK(fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE));
	char *newer = OK(mmap(NULL, TEST_PAGE, PROT_READ, MAP_SHARED, fd, 0));
	FAILS(mprotect(newer, TEST_PAGE, PROT_WRITE), EACCES);
	older[0] = 'a';
	CHECK_STR(newer, "a");
}

/* In the sandbox a mapped file needs a host descriptor, which it gives back once there are many. */
TEST(many_files_keep_what_was_written_through_mappings)
{
	enum { COUNT = 1100 };
	for (int i = 0; i < COUNT; i++) {
		int fd = OK(open(format("%d", i), O_RDWR | O_CREAT, 0644));
		OK(ftruncate(fd, TEST_PAGE));
		char *page = OK(mmap(NULL, TEST_PAGE, PROT_WRITE, MAP_SHARED, fd, 0));
		snprintf(page, TEST_PAGE, "%d", i);
		OK(munmap(page, TEST_PAGE));
		OK(close(fd));
	}
	for (int i = 0; i < COUNT; i++)
		CHECK_STR(read_file(format("%d", i)), format("%d", i));
}

static int open_on_a_mebibyte(const char *name)
{
	if (mkdir("small", 0755) == 0)
		OK(mount("tmpfs", "small", "tmpfs", 0, "size=1m"));
	return OK(open(format("small/%s", name), O_RDWR | O_CREAT, 0600));
}

static long fill_with_pages(int fd, const char *boot)
{
	static const char page[TEST_PAGE];
	long count = 0;
	for (long written; count < 1000 && (written = write(fd, page, sizeof(page))) >= 0; count++)
		CHECK_EQ(written, sizeof(page));
	if (strcmp(boot_id(), boot) != 0)
		skip("it was restored meanwhile, without the pages that were only allocated");
	return count;
}

PRIVILEGED_TEST(pages_beyond_the_end_buy_no_room_before_it)
{
	const char *boot = boot_id();
	int fd = open_on_a_mebibyte("file");
	OK(fallocate(fd, FALLOC_FL_KEEP_SIZE, 1L << 30, 16L * TEST_PAGE));
	CHECK_EQ(fill_with_pages(fd, boot), 256 - 16);
}

PRIVILEGED_TEST(an_allocated_range_can_be_written_on_a_full_filesystem)
{
	const char *boot = boot_id();
	int fd = open_on_a_mebibyte("file");
	OK(ftruncate(fd, 1L << 30));
	OK(fallocate(fd, 0, 0, 16L * TEST_PAGE));
	OK(fallocate(fd, 0, 16L * TEST_PAGE, 16L * TEST_PAGE));
	OK(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 24L * TEST_PAGE, 8L * TEST_PAGE));
	CHECK_EQ(fill_with_pages(open_on_a_mebibyte("filler"), boot), 256 - 24);
	CHECK_EQ(fill_with_pages(fd, boot), 24);
}

TEST(a_change_to_a_file_takes_its_capabilities)
{
	struct vfs_cap_data caps = {VFS_CAP_REVISION_2, {{1 << CAP_KILL, 0}}};
	int fd = OK(open("program", O_RDWR | O_CREAT, 0755));
	for (int change = 0; change < 4; change++) {
		OK(fsetxattr(fd, "security.capability", &caps, sizeof(caps), 0));
		OK(fchmod(fd, 0700));
		OK(fgetxattr(fd, "security.capability", NULL, 0));
		OK(change == 0   ? write(fd, "a", 1)
		   : change == 1 ? ftruncate(fd, 0)
		   : change == 2 ? fallocate(fd, 0, 0, 1)
		                 : fchown(fd, 0, 0));
		FAILS(fgetxattr(fd, "security.capability", NULL, 0), ENODATA);
	}
}
