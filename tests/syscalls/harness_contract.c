/* What harness.h promises to every case. */
#include "tests/syscalls/harness.h"

FILE_TEST(starts_in_an_empty_folder_of_its_own)
{
	FAILS(access("note", F_OK), ENOENT);
	write_file("note", "text");
	CHECK_STR(read_file("note"), "text");
}

TEST(starts_as_a_session_leader_with_three_descriptors)
{
	CHECK_EQ(getsid(0), getpid());
	CHECK_EQ(umask(0), 022);
	CHECK_EQ(dup(STDIN_FILENO), 3);
	FAILS(access(bad_address, F_OK), EFAULT);
}

PROGRAM(exit_with_argument_count)
{
	return argc;
}

TEST(an_ordinary_user_can_exec_a_program)
{
	become_user(TEST_UID, TEST_GID);
	CHECK_EXITS(SPAWN(OK(execl(test_binary(), "exit_with_argument_count", "a", "b", NULL))), 3);
}

TEST(sees_a_child_fall_asleep)
{
	pid_t child = SPAWN(pause());
	wait_until_asleep(child);
	OK(kill(child, SIGTERM));
	CHECK_KILLED(child, SIGTERM);
}
