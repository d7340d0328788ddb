/* Making, removing, moving and listing names. */
#include <dirent.h>
#include <ftw.h>

#include "tests/syscalls/harness.h"

static struct stat status_of(const char *path)
{
	struct stat status;
	OK(lstat(path, &status));
	return status;
}

FILE_TEST(making_and_removing_directories)
{
	OK(mkdir("a/", 07777));
	CHECK_EQ(status_of("a").st_mode, S_IFDIR | 01755);
	FAILS(mkdir("a", 0755), EEXIST);
	FAILS(mkdir("/", 0755), EEXIST);
	FAILS(mkdir("/proc", 0755), EEXIST);
	write_file("a/file", "");
	FAILS(rmdir("a"), ENOTEMPTY);
	FAILS(rmdir("a/."), EINVAL);
	FAILS(rmdir("a/.."), ENOTEMPTY);
	FAILS(rmdir("a/file"), ENOTDIR);
	FAILS(unlink("a"), EISDIR);
	FAILS(unlink("a/file/"), ENOTDIR);
	OK(unlink("a/file"));
	OK(rmdir("a/"));
	FAILS(rmdir("a"), ENOENT);
	OK(mkdir("a", 0755));
	FAILS(access("a/file", F_OK), ENOENT);
}

FILE_TEST(making_nodes)
{
	OK(mkfifo("fifo", 0666));
	CHECK_EQ(status_of("fifo").st_mode, S_IFIFO | 0644);
	OK(mknod("plain", 0600, 0));
	CHECK_EQ(status_of("plain").st_mode, S_IFREG | 0600);
	OK(mknod("socket", S_IFSOCK | 0600, 0));
	FAILS(open("socket", O_RDONLY), ENXIO);
	FAILS(mknod("directory", S_IFDIR, 0), EPERM);
	FAILS(mknod("link", S_IFLNK, 0), EINVAL);
	FAILS(mkfifo("slash/", 0600), ENOENT);
	become_user(TEST_UID, TEST_GID);
	FAILS(mknod("device", S_IFCHR, 0x103), EPERM);
	FAILS(mknod("fifo", S_IFCHR, 0x103), EEXIST);
}

FILE_TEST(links)
{
	write_file("file", "text");
	OK(symlink("file", "soft"));
	OK(link("soft", "same_link"));
	OK(linkat(AT_FDCWD, "soft", AT_FDCWD, "same_file", AT_SYMLINK_FOLLOW));
	CHECK_EQ(status_of("same_link").st_ino, status_of("soft").st_ino);
	CHECK_EQ(status_of("same_file").st_ino, status_of("file").st_ino);
	CHECK_EQ(status_of("file").st_nlink, 2);
	FAILS(link("file", "soft"), EEXIST);
	FAILS(link(".", "directory"), EPERM);
	FAILS(link("/dev/null", "null"), EXDEV);
	FAILS(symlink("", "empty"), ENOENT);

	char target[3];
	CHECK_EQ(readlink("soft", target, sizeof(target)), 3);
	CHECK_MEM(target, "fil", 3);
	FAILS(readlink("file", target, sizeof(target)), EINVAL);
	FAILS(readlink("", target, sizeof(target)), ENOENT);
}

FILE_TEST(rename_checks)
{
	OK(mkdir("a", 0755));
	OK(mkdir("a/b", 0755));
	OK(mkdir("empty", 0755));
	write_file("file", "");
	FAILS(rename("missing", "new"), ENOENT);
	FAILS(rename("a", "a/b/c"), EINVAL);
	FAILS(rename("a/b", "a"), ENOTEMPTY);
	FAILS(rename("empty", "a"), ENOTEMPTY);
	FAILS(rename("file", "empty"), EISDIR);
	FAILS(rename("empty", "file"), ENOTDIR);
	FAILS(rename("file", "new/"), ENOTDIR);
	FAILS(rename("a/.", "new"), EBUSY);
	FAILS(rename("file", "/dev/file"), EXDEV);
	OK(rename("a", "empty"));
	OK(access("empty/b", F_OK));
	FAILS(access("a", F_OK), ENOENT);

	OK(link("file", "twin"));
	OK(rename("file", "twin"));
	OK(access("file", F_OK));
}

FILE_TEST(rename_flags)
{
	OK(mkdir("a", 0755));
	OK(mkdir("a/directory", 0755));
	write_file("a/directory/inner", "inner");
	write_file("file", "outer");
	FAILS(renameat2(AT_FDCWD, "file", AT_FDCWD, "a", RENAME_NOREPLACE), EEXIST);
	FAILS(renameat2(AT_FDCWD, "file", AT_FDCWD, "missing", RENAME_EXCHANGE), ENOENT);
	FAILS(renameat2(AT_FDCWD, "file", AT_FDCWD, "a", RENAME_EXCHANGE | RENAME_NOREPLACE), EINVAL);
	OK(renameat2(AT_FDCWD, "file", AT_FDCWD, "a/directory", RENAME_EXCHANGE));
	CHECK_STR(read_file("file/inner"), "inner");
	CHECK_STR(read_file("file/../a/directory"), "outer");
}

FILE_TEST(sticky_directory)
{
	OK(chmod(".", 01777));
	write_file("theirs", "");
	become_user(TEST_UID, TEST_GID);
	write_file("mine", "");
	FAILS(unlink("theirs"), EPERM);
	FAILS(rename("theirs", "new"), EPERM);
	FAILS(rename("mine", "theirs"), EPERM);
	OK(unlink("mine"));
}

FILE_TEST(set_gid_directory)
{
	OK(chown(".", 0, 77));
	OK(chmod(".", 02777));
	become_user(TEST_UID, TEST_GID);
	OK(mkdir("directory", 0755));
	OK(open("file", O_CREAT, 02755));
	CHECK_EQ(status_of("directory").st_mode, S_IFDIR | 02755);
	CHECK_EQ(status_of("file").st_mode, S_IFREG | 0755);
	CHECK_EQ(status_of("file").st_gid, 77);
	CHECK_EQ(status_of("file").st_uid, TEST_UID);
}

FILE_TEST(listing_gives_each_name_once_while_names_go)
{
	enum { NAMES = 100 };
	for (int i = 0; i < NAMES; i++)
		write_file(format("%d", i), "");
	int fd = OK(open(".", O_RDONLY));
	_Alignas(struct dirent64) char records[sizeof(struct dirent64)];
	FAILS(read(fd, records, 1), EISDIR);
	FAILS(getdents64(fd, records, 8), EINVAL);
	int files = 0, directories = 0;
	for (ssize_t size; (size = OK(getdents64(fd, records, sizeof(records))));) {
		for (char *at = records; at < records + size; at += ((struct dirent64 *)at)->d_reclen) {
			const struct dirent64 *entry = (struct dirent64 *)at;
			directories += entry->d_type == DT_DIR;
			files += entry->d_type == DT_REG && OK(unlink(entry->d_name)) == 0;
		}
	}
	CHECK_EQ(files, NAMES);
	CHECK_EQ(directories, 2);
	FAILS(getdents64(OK(open("/dev/null", O_RDONLY)), records, sizeof(records)), ENOTDIR);
}

FILE_TEST(listing_can_be_resumed_and_rewound)
{
	write_file("a", "");
	write_file("b", "");
	DIR *directory = opendir(".");
	for (int i = 0; i < 3; i++)
		CHECK(readdir(directory));
	long position = telldir(directory);
	const char *last = format("%s", readdir(directory)->d_name);
	seekdir(directory, position);
	CHECK_STR(readdir(directory)->d_name, last);
	CHECK(!readdir(directory));

	write_file("c", "");
	rewinddir(directory);
	int count = 0;
	while (readdir(directory))
		count++;
	CHECK_EQ(count, 5);
	OK(closedir(directory));
}

/* One random change to a small tree. Most fail, as other processes change the same names. */
static void shuffle_names(unsigned *seed)
{
	static const char *const names[] = {"a", "b", "c", "a/a", "a/b", "b/a", "b/b", "a/a/a", "a/../b/a"};
	const char *first = names[(size_t)rand_r(seed) % ARRAY_SIZE(names)];
	const char *second = names[(size_t)rand_r(seed) % ARRAY_SIZE(names)];
	switch (rand_r(seed) % 8) {
	case 0:
	case 1:
		mkdir(first, 0755);
		break;
	case 2:
		close(open(first, O_CREAT | O_WRONLY, 0644));
		break;
	case 3:
		ignore_result(link(first, second));
		break;
	case 4:
		rename(first, second);
		break;
	case 5:
		renameat2(AT_FDCWD, first, AT_FDCWD, second, RENAME_EXCHANGE);
		break;
	default:
		remove(first);
	}
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *where)
{
	return where->level ? OK(remove(path)) : 0;
}

FILE_TEST(racing_changes_leave_names_that_agree_with_listings)
{
	pid_t children[4];
	for (unsigned seed = 0; seed < ARRAY_SIZE(children); seed++)
		children[seed] = SPAWN(for (int i = 0; i < 1000; i++) shuffle_names(&seed));
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		CHECK_EXITS(children[i], 0);
	OK(nftw(".", remove_entry, 16, FTW_DEPTH | FTW_PHYS));
	OK(mkdir("a", 0755));
	OK(mkdir("b", 0755));
	OK(mkdir("c", 0755));
	FAILS(access("a/a", F_OK), ENOENT);
}

FILE_TEST(a_removed_parent_opens)
{
	OK(mkdir("a", 0755));
	OK(mkdir("a/b", 0755));
	int top = OK(open(".", O_PATH));
	OK(chdir("a/b"));
	OK(unlinkat(top, "a/b", AT_REMOVEDIR));
	OK(unlinkat(top, "a", AT_REMOVEDIR));
	FAILS(openat(OK(open("..", O_RDONLY)), "b", O_RDONLY), ENOENT);
}
