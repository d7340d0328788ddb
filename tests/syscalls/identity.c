/* User and group ids, capabilities, and what execve does to them. */
#include <grp.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <pthread.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/statvfs.h>

#include "tests/syscalls/harness.h"

enum { OTHER_UID = 1001, THIRD_UID = 1002 };

/* The first thirty-two capabilities, which hold all that these cases use. */
static struct __user_cap_data_struct get_caps(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct data[2];
	OK(syscall(SYS_capget, &header, data));
	return data[0];
}

static long set_caps(uint32_t effective, uint32_t permitted, uint32_t inheritable)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct data[2] = {{effective, permitted, inheritable}};
	return syscall(SYS_capset, &header, data);
}

static const char *uids(void)
{
	uid_t real, effective, saved;
	OK(getresuid(&real, &effective, &saved));
	return format("%u %u %u %d", real, effective, saved, setfsuid((uid_t)-1));
}

TEST(setuid_by_root_is_for_good)
{
	OK(setuid(TEST_UID));
	CHECK_STR(uids(), "1000 1000 1000 1000");
	CHECK_EQ(get_caps().permitted, 0);
	FAILS(setuid(0), EPERM);
	FAILS(setuid((uid_t)-1), EINVAL);
}

TEST(seteuid_puts_capabilities_aside)
{
	uint32_t all = get_caps().permitted;
	OK(seteuid(TEST_UID));
	CHECK_STR(uids(), "0 1000 0 1000");
	CHECK_EQ(get_caps().effective, 0);
	OK(seteuid(0));
	CHECK_EQ(get_caps().effective, all);
}

TEST(a_user_moves_only_among_its_ids)
{
	OK(setresuid(TEST_UID, OTHER_UID, THIRD_UID));
	FAILS(setresuid(0, (uid_t)-1, (uid_t)-1), EPERM);
	FAILS(setreuid(THIRD_UID, (uid_t)-1), EPERM);
	FAILS(setuid(OTHER_UID), EPERM);
	OK(setreuid((uid_t)-1, TEST_UID));
	CHECK_STR(uids(), "1000 1000 1002 1000");
	OK(setreuid(TEST_UID, THIRD_UID));
	OK(setreuid(THIRD_UID, TEST_UID));
	CHECK_STR(uids(), "1002 1000 1000 1000");
}

TEST(the_filesystem_id_takes_file_capabilities_with_it)
{
	CHECK_EQ(setfsuid(TEST_UID), 0);
	CHECK_EQ(get_caps().effective & (1 << CAP_CHOWN | 1 << CAP_KILL), 1 << CAP_KILL);
	write_file("made", "");
	struct stat status;
	OK(stat("made", &status));
	CHECK_EQ(status.st_uid, TEST_UID);
	CHECK_EQ(setfsuid(0), TEST_UID);
	CHECK(get_caps().effective & 1 << CAP_CHOWN);
}

TEST(a_long_list_of_groups_is_sorted)
{
	enum { COUNT = 1000 };
	static gid_t groups[COUNT];
	for (gid_t i = 0; i < COUNT; i++)
		groups[i] = COUNT - i;
	OK(setgroups(COUNT, groups));
	CHECK_EQ(getgroups(COUNT, groups), COUNT);
	CHECK_EQ(groups[0], 1);
}

TEST(groups_are_sorted_and_need_a_capability)
{
	gid_t groups[] = {30, 10, 20};
	OK(setgroups(3, groups));
	CHECK_EQ(getgroups(0, NULL), 3);
	FAILS(getgroups(2, groups), EINVAL);
	CHECK_EQ(getgroups(3, groups), 3);
	CHECK_MEM(groups, ((gid_t[]){10, 20, 30}), sizeof(groups));
	FAILS(syscall(SYS_setgroups, 1, bad_address), EFAULT);
	become_user(TEST_UID, TEST_GID);
	FAILS(setgroups(1, groups), EPERM);
	FAILS(setgid(0), EPERM);
}

TEST(capset_never_adds)
{
	uint32_t kill = 1 << CAP_KILL;
	uint32_t chown = 1 << CAP_CHOWN;
	OK(set_caps(0, kill, 0));
	FAILS(set_caps(chown, kill, 0), EPERM);
	FAILS(set_caps(0, kill | chown, 0), EPERM);
	FAILS(set_caps(0, kill, chown), EPERM);
	OK(set_caps(kill, kill, kill));
	CHECK_EQ(get_caps().inheritable, kill);
}

TEST(capget_tells_its_version)
{
	struct __user_cap_header_struct header = {0};
	struct __user_cap_data_struct data[2];
	FAILS(syscall(SYS_capget, &header, data), EINVAL);
	CHECK_EQ(header.version, _LINUX_CAPABILITY_VERSION_3);
	header.pid = INT32_MAX;
	FAILS(syscall(SYS_capget, &header, data), ESRCH);
}

TEST(securebits_lock)
{
	OK(prctl(PR_SET_SECUREBITS, SECBIT_KEEP_CAPS | SECBIT_KEEP_CAPS_LOCKED));
	FAILS(prctl(PR_SET_KEEPCAPS, 0), EPERM);
	FAILS(prctl(PR_SET_SECUREBITS, SECBIT_KEEP_CAPS), EPERM);
	uint32_t all = get_caps().permitted;
	OK(setuid(TEST_UID));
	CHECK_EQ(get_caps().permitted, all);
	CHECK_EQ(get_caps().effective, 0);
}

TEST(a_change_of_user_clears_dumpable_and_the_death_signal)
{
	OK(prctl(PR_SET_PDEATHSIG, SIGUSR1));
	OK(seteuid(TEST_UID));
	int signal;
	OK(prctl(PR_GET_PDEATHSIG, &signal));
	CHECK_EQ(signal, 0);
	CHECK(OK(prctl(PR_GET_DUMPABLE)) != 1);
}

/* Its argument gives the uids, the effective capabilities and AT_SECURE that it should have. */
PROGRAM(expect_identity)
{
	CHECK_STR(format("%s, %x, %lu", uids(), get_caps().effective, getauxval(AT_SECURE)), argv[1]);
	return 0;
}

static void check_after_exec(const char *program, const char *ids, uint32_t caps, bool secure)
{
	const char *expected = format("%s, %x, %d", ids, caps, secure);
	CHECK_EXITS(SPAWN(OK(execl(program, "expect_identity", expected, NULL))), 0);
}

TEST(root_gets_the_bounding_set_at_exec)
{
	uint32_t all = get_caps().permitted;
	OK(prctl(PR_CAPBSET_DROP, CAP_KILL));
	CHECK_EQ(prctl(PR_CAPBSET_READ, CAP_KILL), 0);
	check_after_exec(test_binary(), "0 0 0 0", all & ~(1U << CAP_KILL), false);
	OK(prctl(PR_SET_SECUREBITS, SECBIT_NOROOT));
	check_after_exec(test_binary(), "0 0 0 0", 0, false);
}

TEST(only_ambient_capabilities_outlive_a_users_exec)
{
	uint32_t kill = 1 << CAP_KILL;
	OK(prctl(PR_SET_KEEPCAPS, 1));
	OK(setuid(TEST_UID));
	FAILS(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_KILL, 0, 0), EPERM);
	OK(set_caps(kill, kill, kill));
	check_after_exec(test_binary(), "1000 1000 1000 1000", 0, false);
	OK(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_KILL, 0, 0));
	check_after_exec(test_binary(), "1000 1000 1000 1000", kill, false);
}

static void make_set_uid_program(void)
{
	OK(close(copy_test_binary(OK(open("program", O_WRONLY | O_CREAT, 0)), 04755)));
}

FILE_TEST(a_set_uid_program_gains_root_unless_forbidden)
{
	uint32_t all = get_caps().permitted;
	make_set_uid_program();
	struct statvfs mount;
	OK(statvfs(".", &mount));
	bool ignored = mount.f_flag & ST_NOSUID;

	become_user(TEST_UID, TEST_GID);
	check_after_exec("./program", ignored ? "1000 1000 1000 1000" : "1000 0 0 0", ignored ? 0 : all,
	                 !ignored);
	OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	check_after_exec("./program", "1000 1000 1000 1000", 0, false);
}

PROGRAM(exit_with_root)
{
	return geteuid() == 0;
}

static bool gains_root_while_traced(bool by_privilege)
{
	pid_t child = SPAWN({
		if (by_privilege)
			OK(ptrace(PTRACE_TRACEME, 0, 0, 0));
		become_user(TEST_UID, TEST_GID);
		if (!by_privilege)
			OK(ptrace(PTRACE_TRACEME, 0, 0, 0));
		OK(execl("./program", "exit_with_root", (char *)NULL));
	});
	int status;
	OK(waitpid(child, &status, 0));
	OK(ptrace(PTRACE_DETACH, child, 0, 0));
	OK(waitpid(child, &status, 0));
	return WEXITSTATUS(status);
}

PRIVILEGED_TEST(only_a_privileged_tracer_leaves_a_program_its_set_uid_bit)
{
	require_capability(CAP_SYS_PTRACE);
	OK(mount("none", ".", "tmpfs", 0, NULL));
	char folder[TEST_PAGE];
	OK(chdir(getcwd(folder, sizeof(folder))));
	make_set_uid_program();
	CHECK(!gains_root_while_traced(false));
	const char *boot = boot_id();
	bool gains = gains_root_while_traced(true);
	CHECK(gains || strcmp(boot, boot_id()) != 0);
}

PROGRAM(set_umask_if_root)
{
	if (geteuid() == 0)
		umask(077);
	return 0;
}

static void *unshare_and_sleep(void *barrier)
{
	OK(unshare(CLONE_FS));
	pthread_barrier_wait(barrier);
	pause();
	return NULL;
}

/* The second thread makes the number of threads equal that of the tasks which share the folders. */
static void exec_with_an_unshared_thread(void)
{
	pthread_barrier_t barrier;
	pthread_t thread;
	CHECK_EQ(pthread_barrier_init(&barrier, NULL, 2), 0);
	CHECK_EQ(pthread_create(&thread, NULL, unshare_and_sleep, &barrier), 0);
	pthread_barrier_wait(&barrier);
	OK(execl("./program", "set_umask_if_root", NULL));
}

TEST(a_privileged_program_shares_its_folders_with_no_other_process)
{
	make_set_uid_program();
	become_user(TEST_UID, TEST_GID);
	pid_t child = (pid_t)OK(syscall(SYS_clone, CLONE_FS | SIGCHLD, NULL, NULL, NULL, 0L));
	if (!child)
		exec_with_an_unshared_thread();
	CHECK_EXITS(child, 0);
	CHECK_EQ(umask(0), 022);
}
