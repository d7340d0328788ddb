/* Mounts that a guest makes. */
#include <sys/mount.h>

#include "tests/syscalls/harness.h"

static void mount_tmpfs(const char *place, unsigned long flags)
{
	if (access(place, F_OK) < 0)
		OK(mkdir(place, 0755));
	OK(mount("scratch", place, "tmpfs", flags, NULL));
}

TEST(needs_the_capability)
{
	FAILS(mount("none", ".", "tmpfs", 0, NULL), EPERM);
	FAILS(umount("/proc"), EPERM);
}

PRIVILEGED_TEST(mounts_stack_and_hide)
{
	mount_tmpfs("a", 0);
	write_file("a/lower", "");
	mount_tmpfs("a", 0);
	FAILS(access("a/lower", F_OK), ENOENT);
	OK(access("a/../a", F_OK));
	FAILS(rmdir("a"), EBUSY);
	FAILS(rename("a", "b"), EBUSY);
	OK(umount("a"));
	OK(access("a/lower", F_OK));
	OK(umount("a"));
	FAILS(umount("a"), EINVAL);
	FAILS(mount("none", "a", "unknown", 0, NULL), ENODEV);
	write_file("file", "");
	FAILS(mount("none", "file", "tmpfs", 0, NULL), ENOTDIR);
}

PRIVILEGED_TEST(a_busy_mount_can_only_be_detached)
{
	mount_tmpfs("a", 0);
	write_file("a/file", "text");
	int directory = OK(open("a", O_PATH));
	FAILS(umount("a"), EBUSY);
	OK(umount2("a", MNT_DETACH));
	FAILS(access("a/file", F_OK), ENOENT);
	OK(fchdir(directory));
	CHECK_STR(read_file("../file"), "text");
}

PRIVILEGED_TEST(read_only)
{
	mount_tmpfs("a", 0);
	int writer = OK(open("a/file", O_CREAT | O_WRONLY, 0644));
	FAILS(mount(NULL, "a", NULL, MS_REMOUNT | MS_RDONLY, NULL), EBUSY);
	OK(close(writer));
	OK(mount(NULL, "a", NULL, MS_REMOUNT | MS_RDONLY, NULL));
	FAILS(open("a/file", O_WRONLY), EROFS);
	FAILS(open("a/new", O_CREAT, 0644), EROFS);
	FAILS(mkdir("a/file", 0755), EEXIST);
	FAILS(unlink("a/file"), EROFS);
	FAILS(chmod("a/file", 0600), EROFS);
	FAILS(access("a/file", W_OK), EROFS);
	OK(mount(NULL, "a", NULL, MS_REMOUNT, NULL));
	OK(unlink("a/file"));
}

PRIVILEGED_TEST(no_programs_and_no_devices)
{
	mount_tmpfs("a", MS_NOEXEC | MS_NODEV);
	write_file("a/script", "#!/bin/sh\n");
	OK(chmod("a/script", 0755));
	FAILS(execl("a/script", "script", NULL), EACCES);
	FAILS(access("a/script", X_OK), EACCES);
	OK(mknod("a/null", S_IFCHR | 0666, 0x103));
	FAILS(open("a/null", O_RDONLY), EACCES);
}

PRIVILEGED_TEST(binds)
{
	OK(mkdir("tree", 0755));
	mount_tmpfs("tree/inner", 0);
	write_file("tree/inner/file", "text");
	OK(mkdir("flat", 0755));
	OK(mkdir("tree/deep", 0755));
	OK(mount("tree", "flat", NULL, MS_BIND, NULL));
	OK(mount("tree", "tree/deep", NULL, MS_BIND | MS_REC, NULL));
	FAILS(access("flat/inner/file", F_OK), ENOENT);
	CHECK_STR(read_file("tree/deep/inner/file"), "text");
	FAILS(access("tree/deep/deep/inner", F_OK), ENOENT);

	write_file("alias", "");
	OK(mount("tree/inner/file", "alias", NULL, MS_BIND, NULL));
	OK(mount(NULL, "alias", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL));
	FAILS(open("alias", O_WRONLY), EROFS);
	write_file("tree/inner/file", "changed");
	CHECK_STR(read_file("alias"), "changed");
}

PRIVILEGED_TEST(dot_dot_does_not_leave_a_bind)
{
	OK(mkdir("shown", 0755));
	OK(mkdir("shown/inner", 0755));
	OK(mkdir("view", 0755));
	OK(mount("shown", "view", NULL, MS_BIND, NULL));
	int inner = OK(open("view/inner", O_PATH));
	OK(rename("shown/inner", "outside"));
	FAILS(openat(inner, "..", O_PATH), ENOENT);
}

PRIVILEGED_TEST(moving_and_listing)
{
	mount_tmpfs("a", MS_NOSUID);
	OK(mkdir("a/inner", 0755));
	OK(mkdir("b c", 0755));
	FAILS(mount("a", "a/inner", NULL, MS_MOVE, NULL), ELOOP);
	OK(mount("a", "b c", NULL, MS_MOVE, NULL));
	OK(access("b c/inner", F_OK));
	const char *place = format("%s/b\\040c", get_current_dir_name());
	CHECK_CONTAINS(read_file("/proc/self/mounts"), format("scratch %s tmpfs rw,nosuid,relatime", place));
	CHECK_CONTAINS(read_file("/proc/self/mountinfo"),
	               format(" / %s rw,nosuid,relatime - tmpfs scratch rw", place));
}
