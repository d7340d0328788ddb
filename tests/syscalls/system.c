/* The system's names, limits, scheduling attributes and prctl's settings. */
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "tests/syscalls/harness.h"

TEST(uname_agrees_with_proc)
{
	struct utsname names;
	OK(uname(&names));
	CHECK_STR(names.sysname, "Linux");
	CHECK_STR(names.machine, "x86_64");
	CHECK_STR(read_file("/proc/sys/kernel/osrelease"), format("%s\n", names.release));
	CHECK_STR(read_file("/proc/sys/kernel/hostname"), format("%s\n", names.nodename));
	FAILS(sethostname(names.nodename, strlen(names.nodename)), EPERM);
	OK(personality(PER_LINUX32 | UNAME26));
	OK(uname(&names));
	CHECK_STR(names.machine, "i686");
	CHECK_MEM(names.release, "2.6.", 4);
}

PRIVILEGED_TEST(sethostname_changes_uname)
{
	char name[66] = "renamed";
	FAILS(sethostname(name, 65), EINVAL);
	OK(sethostname(name, 6));
	OK(gethostname(name, sizeof(name)));
	CHECK_STR(name, "rename");
}

TEST(sysinfo_agrees_with_proc)
{
	long before = strtol(read_file("/proc/uptime"), NULL, 10);
	struct sysinfo info;
	OK(sysinfo(&info));
	CHECK_RANGE(info.uptime, before, strtol(read_file("/proc/uptime"), NULL, 10) + 1);
	CHECK_EQ(info.totalram * info.mem_unit / 1024,
	         strtol(read_file("/proc/meminfo") + strlen("MemTotal:"), NULL, 10));
	CHECK(info.freeram < info.totalram);
}

TEST(getrandom_fills_its_buffer)
{
	static uint64_t words[2048];
	CHECK_EQ(getrandom(words, sizeof(words), 0), sizeof(words));
	CHECK(words[0] != words[1024] && words[2047] != 0);
	FAILS(syscall(SYS_getrandom, bad_address, 8, 0), EFAULT);
	FAILS(syscall(SYS_getrandom, words, 8, GRND_RANDOM | GRND_INSECURE), EINVAL);
}

TEST(a_hard_limit_only_goes_down)
{
	FAILS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){20, 10}), EINVAL);
	OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){10, 20}));
	FAILS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){10, 21}), EPERM);
	struct rlimit limit;
	FAILS(syscall(SYS_getrlimit, RLIM_NLIMITS, &limit), EINVAL);

	pid_t child = SPAWN(pause());
	OK(prlimit(child, RLIMIT_NOFILE, &(struct rlimit){5, 5}, &limit));
	CHECK_EQ(limit.rlim_max, 20);
	OK(getrlimit(RLIMIT_NOFILE, &limit));
	CHECK_EQ(limit.rlim_cur, 10);
	become_user(TEST_UID, TEST_GID);
	FAILS(prlimit(child, RLIMIT_NOFILE, NULL, &limit), EPERM);
}

static void spin(void)
{
	for (volatile bool going = true; going;)
		continue;
}

TEST(the_cpu_limit_warns_and_then_kills)
{
	OK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}));
	signal(SIGXCPU, SIG_IGN);
	CHECK_KILLED(SPAWN(OK(setrlimit(RLIMIT_CPU, &(struct rlimit){0, 0})); spin()), SIGKILL);
	pid_t child =
		SPAWN(signal(SIGXCPU, _exit); OK(setrlimit(RLIMIT_CPU, &(struct rlimit){0, 10})); spin());
	CHECK_EXITS(child, SIGXCPU);
}

TEST(a_child_inherits_the_cpu_limit)
{
	OK(setrlimit(RLIMIT_CPU, &(struct rlimit){1, 1}));
	CHECK_KILLED(SPAWN(spin()), SIGKILL);
}

TEST(nice_only_goes_up)
{
	OK(setrlimit(RLIMIT_NICE, &(struct rlimit){0, 0}));
	OK(setpriority(PRIO_PROCESS, 0, 18));
	FAILS(setpriority(PRIO_PROCESS, 0, 17), EACCES);
	pid_t child = SPAWN(pause());
	CHECK_EQ(getpriority(PRIO_PROCESS, (id_t)child), 18);
	OK(setpriority(PRIO_PROCESS, 0, 100));
	CHECK_EQ(getpriority(PRIO_PROCESS, 0), 19);
	CHECK_EQ(getpriority(PRIO_PGRP, 0), 18);
	FAILS(syscall(SYS_getpriority, 9, 0), EINVAL);
	become_user(TEST_UID, TEST_GID);
	FAILS(setpriority(PRIO_PROCESS, (id_t)child, 19), EPERM);
}

TEST(policies)
{
	OK(setrlimit(RLIMIT_RTPRIO, &(struct rlimit){0, 0}));
	FAILS(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}), EPERM);
	FAILS(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){0}), EINVAL);
	FAILS(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){1}), EINVAL);
	OK(sched_setscheduler(0, SCHED_BATCH | SCHED_RESET_ON_FORK, &(struct sched_param){0}));
	CHECK_EQ(sched_getscheduler(0), SCHED_BATCH | SCHED_RESET_ON_FORK);
	CHECK_EXITS(SPAWN(CHECK_EQ(sched_getscheduler(0), SCHED_BATCH)), 0);
	FAILS(sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0}), EPERM);
	CHECK_EQ(sched_get_priority_max(SCHED_RR), 99);
	FAILS(sched_getscheduler(INT32_MAX), ESRCH);
}

TEST(affinity)
{
	cpu_set_t set;
	OK(sched_getaffinity(0, sizeof(set), &set));
	unsigned last = CPU_SETSIZE - 1;
	while (!CPU_ISSET(last, &set))
		last--;
	CPU_ZERO(&set);
	FAILS(sched_setaffinity(0, sizeof(set), &set), EINVAL);
	CPU_SET(last, &set);
	OK(sched_setaffinity(0, sizeof(set), &set));
	unsigned cpu;
	OK(syscall(SYS_getcpu, &cpu, NULL, NULL));
	CHECK_EQ(cpu, last);
	CHECK_EQ(sched_getcpu(), last);
	CHECK_EXITS(SPAWN(OK(sched_getaffinity(0, sizeof(set), &set)); CHECK_EQ(CPU_COUNT(&set), 1)), 0);
	FAILS(syscall(SYS_sched_getaffinity, 0, 4, &set), EINVAL);
}

TEST(io_priority)
{
	enum { PROCESS = 1, REALTIME = 1 << 13, BEST_EFFORT = 2 << 13 };
	OK(syscall(SYS_ioprio_set, PROCESS, 0, BEST_EFFORT | 6));
	CHECK_EQ(syscall(SYS_ioprio_get, PROCESS, 0), BEST_EFFORT | 6);
	FAILS(syscall(SYS_ioprio_set, PROCESS, 0, REALTIME), EPERM);
	FAILS(syscall(SYS_ioprio_set, PROCESS, 0, 1), EINVAL);
}

TEST(memory_policy)
{
	unsigned long nodes[16] = {1};
	if (syscall(SYS_set_mempolicy, MPOL_BIND, nodes, 2) < 0 && errno == ENOSYS)
		skip("the host has no NUMA support");
	int policy;
	nodes[0] = 0;
	FAILS(syscall(SYS_set_mempolicy, MPOL_BIND, nodes, 2), EINVAL);
	OK(syscall(SYS_get_mempolicy, &policy, nodes, 1025, NULL, 0));
	CHECK_EQ(policy, MPOL_BIND);
	CHECK_EQ(nodes[0], 1);
	FAILS(syscall(SYS_get_mempolicy, &policy, NULL, 0, bad_address, MPOL_F_ADDR), EFAULT);
}

TEST(a_long_name_is_cut)
{
	OK(prctl(PR_SET_NAME, "a name that is far too long"));
	char name[16];
	OK(prctl(PR_GET_NAME, name));
	CHECK_STR(name, "a name that is ");
	CHECK_STR(read_file("/proc/self/comm"), "a name that is \n");
	FAILS(prctl(PR_SET_NAME, bad_address), EFAULT);
	FAILS(prctl(12345, 0), EINVAL);
}

TEST(timer_slack_is_inherited_as_the_default)
{
	OK(prctl(PR_SET_TIMERSLACK, 1234));
	CHECK_EXITS(SPAWN(OK(prctl(PR_SET_TIMERSLACK, 7)); OK(prctl(PR_SET_TIMERSLACK, 0));
	                  CHECK_EQ(prctl(PR_GET_TIMERSLACK), 1234)),
	            0);
}
