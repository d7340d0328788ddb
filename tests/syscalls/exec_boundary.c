/* What was arranged with one program gives no hold on the next, which may be a privileged one. */
#include <mqueue.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>

#include "sentry/abi/procmap.h"
#include "tests/syscalls/harness.h"

PROGRAM(read_inherited_maps)
{
	snapshot_point();
	CHECK_EQ(read(3, &(char){0}, 1), 0);
	CHECK_EQ(read(4, &(char){0}, 1), 0);
	CHECK_EQ(read(5, &(char){0}, 1), 0);
	FAILS(read(6, &(char){0}, 1), ESRCH);
	struct abi_procmap_query query = {.size = sizeof(query), .wanted = PROCMAP_OR_NEXT};
	CHECK(ioctl(3, ABI_PROCMAP_QUERY, &query) < 0 && (errno == ESRCH || errno == ENOTTY));

	int own = OK(open("/proc/self/maps", O_RDONLY));
	snapshot_point();
	CHECK_EQ(read(own, &(char){0}, 1), 1);
	return 0;
}

TEST(open_files_of_proc_show_nothing_of_the_next_program)
{
	const char *names[] = {"maps", "smaps", "environ", "smaps_rollup"};
	pid_t child = SPAWN({
		for (size_t i = 0; i < ARRAY_SIZE(names); i++)
			CHECK_EQ(open(format("/proc/self/%s", names[i]), O_RDONLY), 3 + i);
		OK(execl(test_binary(), "read_inherited_maps", NULL));
	});
	CHECK_EXITS(child, 0);
}

PROGRAM(send_to_inherited_queue)
{
	snapshot_point();
	return mq_send(3, "a", 1, 0);
}

TEST(a_queue_sends_no_signal_to_the_next_program)
{
	pid_t child = SPAWN({
		const char *name = format("/queue-%d", getpid());
		CHECK_EQ(mq_open(name, O_RDWR | O_CREAT | O_EXCL, 0600, NULL), 3);
		OK(mq_unlink(name));
		OK(fcntl(3, F_SETFD, 0));
		OK(mq_notify(3, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1}));
		OK(execl(test_binary(), "send_to_inherited_queue", NULL));
	});
	CHECK_EXITS(child, 0);
}

PROGRAM(reap_two_children)
{
	CHECK_EQ(write(4, "x", 1), 1);
	OK(waitpid(-1, NULL, __WALL));
	OK(waitpid(-1, NULL, __WALL));
	return 0;
}

TEST(a_late_sibling_sends_no_exit_signal_to_the_next_program)
{
	int ends[2];
	OK(pipe(ends));
	CHECK_EQ(ends[1], 4);
	pid_t parent = SPAWN({
		if (OK(syscall(SYS_clone, SIGUSR1, 0, 0, 0, 0)))
			OK(execl(test_binary(), "reap_two_children", NULL));
		CHECK_EQ(read(ends[0], &(char){0}, 1), 1);
		OK(syscall(SYS_clone, CLONE_PARENT, 0, 0, 0, 0));
	});
	CHECK_EXITS(parent, 0);
}

/* The program is that of identity.c. */
static void check_gain_of_root(int program, bool expected)
{
	CHECK_EXITS(SPAWN(become_user(TEST_UID, TEST_GID);
	                  OK(fexecve(program, (char *[]){(char[]){"exit_with_root"}, NULL}, environ))),
	            expected);
}

TEST(a_memfd_is_never_set_uid)
{
	check_gain_of_root(copy_test_binary(OK(memfd_create("program", 0)), 04755), false);
}

PRIVILEGED_TEST(an_unmounted_program_is_not_set_uid)
{
	OK(mkdir("mount", 0755));
	OK(mount("none", "mount", "tmpfs", 0, NULL));
	OK(close(copy_test_binary(OK(open("mount/program", O_WRONLY | O_CREAT, 0)), 04755)));
	int program = OK(open("mount/program", O_RDONLY));
	check_gain_of_root(program, true);
	OK(umount2("mount", MNT_DETACH));
	check_gain_of_root(program, false);
}
