/* What /proc and /sys say about the system, checked against what syscalls say. */
#include <ftw.h>
#include <linux/magic.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sched.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <time.h>

#include "tests/syscalls/harness.h"

static int occurrences(const char *text, const char *part)
{
	int count = 0;
	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

static long number_in(const char *path, const char *label)
{
	const char *found = strstr(read_file(path), label);
	CHECK(found);
	return strtol(found + strlen(label), NULL, 10);
}

TEST(filesystem_types)
{
	struct statfs status;
	OK(statfs("/proc/self/fd", &status));
	CHECK_EQ(status.f_type, PROC_SUPER_MAGIC);
	OK(statfs("/sys/devices", &status));
	CHECK_EQ(status.f_type, SYSFS_MAGIC);
	CHECK_CONTAINS(read_file("/proc/filesystems"), "nodev\ttmpfs\n");
	CHECK_CONTAINS(read_file("/proc/mounts"), " /proc proc rw");
	CHECK_CONTAINS(read_file("/proc/self/mountinfo"), " / /dev/pts rw");
}

TEST(names_cannot_change)
{
	FAILS(open("/proc/new", O_WRONLY | O_CREAT, 0644), ENOENT);
	FAILS(mkdir("/proc/new", 0755), ENOENT);
	FAILS(mkdir("/proc/self", 0755), EEXIST);
	FAILS(unlink("/proc/version"), EPERM);
	FAILS(open("/proc/version/x", O_RDONLY), ENOTDIR);
}

TEST(the_kernels_names)
{
	struct utsname names;
	OK(uname(&names));
	CHECK_CONTAINS(read_file("/proc/version"), format("Linux version %s (", names.release));
	CHECK_STR(read_file("/proc/sys/kernel/osrelease"), format("%s\n", names.release));
	CHECK_STR(read_file("/proc/sys/kernel/hostname"), format("%s\n", names.nodename));
}

TEST(processors)
{
	int count = get_nprocs();
	const char *info = read_file("/proc/cpuinfo");
	CHECK_EQ(occurrences(info, "processor\t: "), count);
	CHECK_EQ(occurrences(info, " sse2 "), count);
	CHECK_EQ(strstr(info, " avx2 ") != NULL, __builtin_cpu_supports("avx2") != 0);
	CHECK(number_in("/proc/cpuinfo", "cpu MHz\t\t:") > 0);
	CHECK_EQ(occurrences(read_file("/proc/stat"), "\ncpu"), count);
	OK(access("/sys/devices/system/cpu/cpu0/topology/core_id", R_OK));
	FAILS(access(format("/sys/devices/system/cpu/cpu%d", get_nprocs_conf()), F_OK), ENOENT);

	int cpu = OK(sched_getcpu());
	cpu_set_t one = {0};
	CPU_SET((size_t)cpu, &one);
	OK(sched_setaffinity(0, sizeof(one), &one));
	CHECK_CONTAINS(read_file("/proc/self/status"), format("\nCpus_allowed_list:\t%d\n", cpu));
}

TEST(memory)
{
	struct sysinfo info;
	OK(sysinfo(&info));
	long total = number_in("/proc/meminfo", "MemTotal:");
	CHECK_EQ(total, info.totalram * info.mem_unit / 1024);
	CHECK_RANGE(number_in("/proc/meminfo", "MemFree:"), 1, total - 1);
	CHECK_RANGE(number_in("/proc/meminfo", "MemAvailable:"), 1, total - 1);
}

TEST(times_and_counts)
{
	struct timespec up;
	OK(clock_gettime(CLOCK_BOOTTIME, &up));
	CHECK_RANGE(number_in("/proc/uptime", "") - up.tv_sec, 0, 20);
	CHECK_RANGE(time(NULL) - up.tv_sec - number_in("/proc/stat", "btime"), -2, 20);

	long forks = number_in("/proc/stat", "processes");
	CHECK_EXITS(SPAWN(), 0);
	CHECK(number_in("/proc/stat", "processes") > forks);
	CHECK(number_in("/proc/loadavg", "/") >= 2);
}

TEST(tunables_that_servers_read)
{
	const char *names[] = {
		"fs/file-max",
		"fs/nr_open",
		"fs/pipe-max-size",
		"kernel/cap_last_cap",
		"kernel/ngroups_max",
		"kernel/pid_max",
		"kernel/shmmni",
		"kernel/threads-max",
		"net/core/somaxconn",
		"vm/max_map_count",
		"net/ipv4/ip_local_port_range",
	};
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		CHECK(number_in(format("/proc/sys/%s", names[i]), "") > 0);
	CHECK_RANGE(number_in("/proc/sys/vm/overcommit_memory", ""), 0, 2);
	CHECK(strcmp(read_file("/proc/sys/kernel/random/uuid"), read_file("/proc/sys/kernel/random/uuid")) !=
	      0);
	FAILS(access("/proc/sys/kernel/pid", F_OK), ENOENT);
}

/* A runtime seeks to the end of a file that it opens to append to. */
TEST(tunables_have_an_end)
{
	const char *names[] = {"/proc/sys/kernel/pid_max", "/proc/self/oom_score_adj", "/proc/self/cmdline",
	                       "/sys/devices/system/cpu/online"};
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		int fd = OK(open(names[i], O_RDONLY));
		struct stat status;
		OK(fstat(fd, &status));
		CHECK_EQ(lseek(fd, 0, SEEK_END), status.st_size);
	}
}

TEST(loopback_interface)
{
	CHECK_EQ(number_in("/sys/class/net/lo/ifindex", ""), if_nametoindex("lo"));
	CHECK_EQ(number_in("/sys/class/net/lo/type", ""), ARPHRD_LOOPBACK);
}

static int files_read;

static int read_whole(const char *path, const struct stat *status, int type, struct FTW *place)
{
	CHECK(type != FTW_NS);
	if (type == FTW_F) {
		CHECK(*read_file(path));
		files_read++;
	}
	return 0;
}

TEST(listed_files_can_be_read)
{
	OK(nftw("/proc/sys/fs/inotify", read_whole, 4, FTW_PHYS));
	CHECK_EQ(files_read, 3);
	OK(nftw("/proc/sysvipc", read_whole, 4, FTW_PHYS));
	CHECK_EQ(files_read, 6);
	CHECK_CONTAINS(read_file("/proc/net/unix"), "RefCount");
}
