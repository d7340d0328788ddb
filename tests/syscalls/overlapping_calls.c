/* Calls that wait halfway, while another changes what they have already looked at. */
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/shm.h>

#include "tests/syscalls/harness.h"

enum { LARGE = 100 << 20 };

static void *fill_memory(void *address)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE | (address ? MAP_FIXED : 0);
	return OK(mmap(address, LARGE, PROT_WRITE, flags, -1, 0));
}

/* Whatever needs the caller's map of memory will most likely wait for the next few milliseconds. */
static pthread_t keep_the_map_busy(void *address)
{
	pthread_t thread;
	CHECK_EQ(pthread_create(&thread, NULL, fill_memory, address), 0);
	sleep_ms(5);
	return thread;
}

static void *const landmark = (void *)0x234560000000;

PROGRAM(map_the_landmark)
{
	OK(mmap(landmark, TEST_PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
	OK(raise(SIGSTOP));
	return 0;
}

static int execute_soon(void *unused)
{
	sleep_ms(10);
	return execl("./unreadable", "map_the_landmark", NULL);
}

TEST(a_memory_file_that_is_opened_during_an_exec_does_not_follow_it)
{
	OK(close(copy_test_binary(OK(open("unreadable", O_WRONLY | O_CREAT, 0)), 0111)));
	become_user(TEST_UID, TEST_GID);
	OK(prctl(PR_SET_DUMPABLE, 1));

	static _Alignas(16) char stack[64 << 10];
	pid_t sharer = OK(clone(execute_soon, stack + sizeof(stack), CLONE_VM | SIGCHLD, NULL));
	const char *path = format("/proc/%d/mem", sharer);
	keep_the_map_busy(NULL);
	int memory = open(path, O_RDONLY); /* refused if the exec came first */
	OK(waitid(P_PID, (id_t)sharer, &(siginfo_t){0}, WSTOPPED));
	CHECK(pread(memory, &(char){0}, 1, (off_t)landmark) <= 0);
	FAILS(open(path, O_RDONLY), EACCES);
}

static void make_a_sibling_while_the_parent_ends(void)
{
	signal(SIGUSR1, SIG_IGN);
	int ends[2];
	OK(pipe(ends));
	if (OK(syscall(SYS_clone, SIGUSR1, 0, 0, 0, 0))) {
		CHECK_EQ(read(ends[0], &(char){0}, 1), 1);
		sleep_ms(5);
		return;
	}
	keep_the_map_busy(NULL);
	CHECK_EQ(write(ends[1], "x", 1), 1);
	OK(syscall(SYS_clone, CLONE_PARENT, 0, 0, 0, 0));
}

TEST(a_reaper_gets_no_exit_signal_that_was_meant_for_another)
{
	OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	SPAWN(make_a_sibling_while_the_parent_ends());
	for (int i = 0; i < 3; i++)
		OK(waitpid(-1, NULL, __WALL));
}

TEST(a_detach_leaves_what_has_replaced_the_segment)
{
	int id = OK(shmget(IPC_PRIVATE, LARGE, 0600));
	void *start = OK(shmat(id, NULL, 0));
	OK(shmctl(id, IPC_RMID, NULL));
	pthread_t thread = keep_the_map_busy(start);
	CHECK(shmdt(start) == 0 || errno == EINVAL);
	CHECK_EQ(pthread_join(thread, NULL), 0);
	OK(msync(start, TEST_PAGE, MS_ASYNC));
}

PRIVILEGED_TEST(nothing_is_written_after_a_read_only_remount)
{
	signal(SIGIO, SIG_IGN);
	OK(mkdir("mount", 0755));
	OK(mount("none", "mount", "tmpfs", 0, NULL));
	write_file("mount/file", "text");
	int leased = OK(open("mount/file", O_RDONLY));
	OK(fcntl(leased, F_SETLEASE, F_RDLCK));
	pid_t writers[] = {SPAWN(_exit(open("mount/file", O_WRONLY) < 0)),
	                   SPAWN(_exit(truncate("mount/file", 0) < 0))};
	for (size_t i = 0; i < ARRAY_SIZE(writers); i++)
		wait_until_asleep(writers[i]);
	bool is_read_only = mount(NULL, "mount", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL) == 0;
	OK(fcntl(leased, F_SETLEASE, F_UNLCK));
	for (size_t i = 0; i < ARRAY_SIZE(writers); i++)
		CHECK_EXITS(writers[i], is_read_only);
}

static void *open_for_reading(void *path)
{
	return (void *)(long)open(path, O_RDONLY | O_NONBLOCK);
}

FILE_TEST(no_write_lease_stays_whole_beside_a_reader)
{
	signal(SIGIO, SIG_IGN);
	for (int round = 0; round < 100; round++) {
		int own = OK(open(format("file-%d", round), O_RDWR | O_CREAT, 0600));
		char path[32];
		snprintf(path, sizeof(path), "/proc/self/fd/%d", own);
		pthread_t thread;
		CHECK_EQ(pthread_create(&thread, NULL, open_for_reading, path), 0);
		usleep((unsigned)round);
		CHECK(fcntl(own, F_SETLEASE, F_WRLCK) == 0 || errno == EAGAIN);
		void *reader;
		CHECK_EQ(pthread_join(thread, &reader), 0);
		CHECK((long)reader < 0 || fcntl(own, F_GETLEASE) != F_WRLCK);
	}
}
