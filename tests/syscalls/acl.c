/* POSIX access control lists: what they allow, how they follow the mode, and what new files inherit. */
#include <linux/posix_acl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/xattr.h>

#include "tests/syscalls/harness.h"

#define ACCESS "system.posix_acl_access"
#define DEFAULT "system.posix_acl_default"

enum { VERSION = 2, ENTRIES_MAX = 8, OTHER_ID = 2000, ALL_ACCESS = R_OK | W_OK | X_OK };

struct entry {
	uint16_t tag, rights;
	uint32_t id;
};

struct list {
	uint32_t version;
	struct entry entries[ENTRIES_MAX];
};

#define LIST(...) ((struct list){VERSION, {__VA_ARGS__}})
#define OWNER(rights)                            \
	{                                        \
		ACL_USER_OBJ, rights, UINT32_MAX \
	}
#define USER(id, rights)             \
	{                            \
		ACL_USER, rights, id \
	}
#define OWN_GROUP(rights)                         \
	{                                         \
		ACL_GROUP_OBJ, rights, UINT32_MAX \
	}
#define GROUP(id, rights)             \
	{                             \
		ACL_GROUP, rights, id \
	}
#define MASK(rights)                         \
	{                                    \
		ACL_MASK, rights, UINT32_MAX \
	}
#define OTHERS(rights)                        \
	{                                     \
		ACL_OTHER, rights, UINT32_MAX \
	}

static size_t size_of(const struct list *list)
{
	size_t count = 0;
	while (count < ENTRIES_MAX && list->entries[count].tag)
		count++;
	return sizeof(list->version) + count * sizeof(struct entry);
}

static int put_list(const char *path, const char *name, struct list list)
{
	return setxattr(path, name, &list, size_of(&list), 0);
}

static void check_list(const char *path, const char *name, struct list expected)
{
	struct list found;
	CHECK_EQ(getxattr(path, name, &found, sizeof(found)), size_of(&expected));
	CHECK_MEM(&found, &expected, size_of(&expected));
}

static void require_lists(void)
{
	if (getxattr(".", ACCESS, NULL, 0) < 0 && errno == EOPNOTSUPP)
		skip("the host's filesystem has no access control lists");
}

static mode_t mode_of(const char *path)
{
	struct stat status;
	OK(lstat(path, &status));
	return status.st_mode & ALLPERMS;
}

static int rights_now(const char *path)
{
	int rights = 0;
	for (int right = X_OK; right <= R_OK; right <<= 1)
		if (access(path, right) == 0)
			rights |= right;
		else
			CHECK_EQ(errno, EACCES);
	return rights;
}

#define AS(uid, gid, ...) CHECK_EXITS(SPAWN(become_user(uid, gid); __VA_ARGS__), 0)
#define CHECK_RIGHTS(path, uid, gid, expected) AS(uid, gid, CHECK_EQ(rights_now(path), expected))

FILE_TEST(entries_grant_and_deny)
{
	require_lists();
	write_file("file", "text");
	CHECK_RIGHTS("file", TEST_UID, TEST_GID, R_OK);
	OK(put_list("file", ACCESS,
	            LIST(OWNER(6), USER(TEST_UID, 2), OWN_GROUP(0), GROUP(TEST_GID, 5), MASK(7), OTHERS(4))));
	snapshot_point();
	CHECK_RIGHTS("file", TEST_UID, TEST_GID, W_OK);
	CHECK_RIGHTS("file", OTHER_ID, TEST_GID, R_OK | X_OK);
	CHECK_RIGHTS("file", OTHER_ID, 0, 0);
	CHECK_RIGHTS("file", OTHER_ID, OTHER_ID, R_OK);
	AS(TEST_UID, TEST_GID, FAILS(open("file", O_RDONLY), EACCES); OK(open("file", O_WRONLY)));
	CHECK_STR(read_file("file"), "text");

	OK(removexattr("file", ACCESS));
	OK(removexattr("file", ACCESS));
	CHECK_RIGHTS("file", TEST_UID, TEST_GID, R_OK);
	CHECK_RIGHTS("file", OTHER_ID, 0, ALL_ACCESS);
}

FILE_TEST(one_group_must_give_all_that_is_asked)
{
	require_lists();
	write_file("file", "");
	OK(chown("file", 0, TEST_GID));
	OK(put_list("file", ACCESS, LIST(OWNER(6), OWN_GROUP(4), GROUP(TEST_GID, 2), MASK(6), OTHERS(6))));
	CHECK_RIGHTS("file", TEST_UID, TEST_GID, R_OK | W_OK);
	AS(TEST_UID, TEST_GID, FAILS(open("file", O_RDWR), EACCES));
}

FILE_TEST(a_list_opens_and_closes_a_directory)
{
	require_lists();
	OK(mkdir("folder", 0700));
	write_file("folder/file", "");
	OK(put_list("folder", ACCESS,
	            LIST(OWNER(7), USER(TEST_UID, 7), USER(OTHER_ID, 0), OWN_GROUP(0), MASK(7), OTHERS(7))));
	AS(OTHER_ID, OTHER_ID, FAILS(chdir("folder"), EACCES); FAILS(access("folder/file", F_OK), EACCES);
	   FAILS(mkdir("folder/new", 0777), EACCES); FAILS(rmdir("folder/."), EACCES));
	OK(chmod("folder", 0770));
	AS(TEST_UID, TEST_GID, OK(rename("folder/file", "folder/moved")); OK(mkdir("parent", 0777));
	   OK(rename("folder", "parent/folder")); OK(chdir("parent/folder")); OK(unlink("moved")));
}

FILE_TEST(the_mode_and_the_list_follow_each_other)
{
	require_lists();
	write_file("file", "");
	OK(put_list("file", ACCESS, LIST(OWNER(7), USER(TEST_UID, 7), OWN_GROUP(1), MASK(6), OTHERS(0))));
	CHECK_RIGHTS("file", OTHER_ID, OTHER_ID, 0);
	CHECK_EQ(mode_of("file"), 0760);
	CHECK_RIGHTS("file", TEST_UID, TEST_GID, R_OK | W_OK);
	OK(chmod("file", 0641));
	snapshot_point();
	check_list("file", ACCESS, LIST(OWNER(6), USER(TEST_UID, 7), OWN_GROUP(1), MASK(4), OTHERS(1)));
	CHECK_RIGHTS("file", TEST_UID, TEST_GID, R_OK);
	OK(chmod("file", 0604));
	CHECK_RIGHTS("file", TEST_UID, TEST_GID, R_OK);

	OK(put_list("file", ACCESS, LIST(OWNER(4), OWN_GROUP(2), OTHERS(1))));
	CHECK_RIGHTS("file", TEST_UID, TEST_GID, X_OK);
	CHECK_EQ(mode_of("file"), 0421);
	FAILS(getxattr("file", ACCESS, NULL, 0), ENODATA);
}

FILE_TEST(an_owner_outside_the_group_loses_set_gid)
{
	require_lists();
	struct list list = LIST(OWNER(7), USER(OTHER_ID, 5), OWN_GROUP(5), MASK(5), OTHERS(0));
	write_file("file", "");
	OK(chown("file", TEST_UID, OTHER_ID));
	OK(chmod("file", 06700));
	AS(OTHER_ID, OTHER_ID, FAILS(put_list("file", ACCESS, list), EPERM);
	   FAILS(removexattr("file", ACCESS), EPERM));
	AS(TEST_UID, OTHER_ID, OK(put_list("file", ACCESS, list)));
	CHECK_EQ(mode_of("file"), 06750);
	AS(TEST_UID, TEST_GID, OK(put_list("file", ACCESS, list)));
	CHECK_EQ(mode_of("file"), 04750);
}

FILE_TEST(new_files_inherit_the_default_list)
{
	require_lists();
	struct list list = LIST(OWNER(7), USER(TEST_UID, 7), OWN_GROUP(5), MASK(7), OTHERS(1));
	OK(close(OK(creat("before", 0666))));
	OK(put_list(".", DEFAULT, list));
	snapshot_point();
	OK(mkdir("folder", 0777));
	OK(close(OK(creat("folder/file", 0666))));
	OK(mkfifo("fifo", 0640));
	OK(symlink("nothing", "link"));
	OK(bind(OK(socket(AF_UNIX, SOCK_STREAM, 0)), (void *)&(struct sockaddr_un){AF_UNIX, "socket"},
	        sizeof(struct sockaddr_un)));
	CHECK_EQ(mode_of("before"), 0644);
	CHECK_EQ(mode_of("folder"), 0771);
	CHECK_EQ(mode_of("folder/file"), 0660);
	CHECK_EQ(mode_of("fifo"), 0640);
	CHECK_EQ(mode_of("link"), 0777);
	CHECK_EQ(mode_of("socket"), 0751);
	check_list("folder", DEFAULT, list);
	check_list("folder", ACCESS, list);
	check_list("folder/file", ACCESS,
	           LIST(OWNER(6), USER(TEST_UID, 7), OWN_GROUP(5), MASK(6), OTHERS(0)));
	FAILS(getxattr("folder/file", DEFAULT, NULL, 0), ENODATA);
	CHECK_RIGHTS("folder/file", TEST_UID, TEST_GID, R_OK | W_OK);

	OK(removexattr(".", DEFAULT));
	OK(close(OK(creat("after", 0666))));
	CHECK_EQ(mode_of("after"), 0644);
	FAILS(getxattr("after", ACCESS, NULL, 0), ENODATA);
}

FILE_TEST(a_minimal_default_list_only_replaces_the_umask)
{
	require_lists();
	OK(put_list(".", DEFAULT, LIST(OWNER(7), OWN_GROUP(7), OTHERS(0))));
	int unnamed = OK(open(".", O_TMPFILE | O_RDWR, 0666));
	struct stat status;
	OK(fstat(unnamed, &status));
	CHECK_EQ(status.st_mode, S_IFREG | 0660);
	FAILS(fgetxattr(unnamed, ACCESS, NULL, 0), ENODATA);
}

FILE_TEST(malformed_lists_are_refused)
{
	require_lists();
	const struct list malformed[] = {
		LIST(OWNER(7), OWN_GROUP(7)),
		LIST(OWNER(7), OWNER(7), OWN_GROUP(7), OTHERS(7)),
		LIST(OWN_GROUP(7), OWNER(7), OTHERS(7)),
		LIST(OWNER(8), OWN_GROUP(7), OTHERS(7)),
		LIST(OWNER(7), USER(1, 7), OWN_GROUP(7), OTHERS(7)),
		LIST(OWNER(7), USER(UINT32_MAX, 7), OWN_GROUP(7), MASK(7), OTHERS(7)),
		LIST(OWNER(7), {ACL_USER_OBJ | ACL_USER, 7, 1}, OWN_GROUP(7), MASK(7), OTHERS(7)),
		LIST(OWNER(7), OWN_GROUP(7), OTHERS(7), {ACL_OTHER << 1, 7, 1}),
	};
	write_file("file", "");
	for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
		FAILS(put_list("file", ACCESS, malformed[i]), EINVAL);
	struct list list = LIST(OWNER(7), OWN_GROUP(7), OTHERS(7));
	FAILS(setxattr("file", ACCESS, &list, 3, 0), EINVAL);
	FAILS(setxattr("file", ACCESS, &list, size_of(&list) + 1, 0), EINVAL);
	FAILS(put_list("file", DEFAULT, list), EACCES);
	FAILS(put_list("file", "system.posix_acl_other", list), EOPNOTSUPP);
	OK(symlink("file", "link"));
	FAILS(lsetxattr("link", ACCESS, &list, size_of(&list), 0), EOPNOTSUPP);
	list.version++;
	FAILS(put_list("file", ACCESS, list), EOPNOTSUPP);
	OK(setxattr("file", DEFAULT, "", 0, 0));
	CHECK_EQ(mode_of("file"), 0644);
}

FILE_TEST(a_rename_does_not_hide_the_list)
{
	require_lists();
	write_file("file", "");
	OK(put_list("file", ACCESS, LIST(OWNER(6), USER(TEST_UID, 0), OWN_GROUP(6), MASK(6), OTHERS(6))));
	OK(rename("file", "moving"));
	SPAWN(for (;;) {
		OK(rename("moving", "moved"));
		OK(rename("moved", "moving"));
	});
	become_user(TEST_UID, TEST_GID);
	for (int i = 0; i < 2000; i++) {
		CHECK_EQ(i % 2 ? open("moving", O_WRONLY) : access("moving", W_OK), -1);
		CHECK(errno == EACCES || errno == ENOENT);
	}
}
