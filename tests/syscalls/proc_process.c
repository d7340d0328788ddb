/* /proc/PID: what it shows of a process, and to whom. */
#include <dirent.h>
#include <limits.h>
#include <linux/nsfs.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>

#include "sentry/abi/procmap.h"
#include "tests/syscalls/terminal.h"

enum stat_field {
	STAT_PARENT = 4,
	STAT_GROUP,
	STAT_SESSION,
	STAT_TERMINAL,
	STAT_FOREGROUND,
	STAT_NICE = 19,
	STAT_THREADS,
	STAT_START_TIME = 22,
	STAT_STACK = 28,
	STAT_EXIT_STATUS = 52,
};

static const char *of(pid_t pid, const char *name)
{
	return format("/proc/%d/%s", pid, name);
}

static const char *link_text(const char *path)
{
	char text[PATH_MAX];
	ssize_t length = OK(readlink(path, text, sizeof(text)));
	return format("%.*s", (int)length, text);
}

static long stat_field(pid_t pid, enum stat_field field)
{
	const char *text = strrchr(read_file(of(pid, "stat")), ')');
	for (unsigned i = 2; i < field; i++)
		text = strchr(text, ' ') + 1;
	return strtol(text, NULL, 10);
}

static long number_after(const char *path, const char *label)
{
	const char *text = read_file(path);
	CHECK_CONTAINS(text, label);
	return strtol(strstr(text, label) + strlen(label), NULL, 10);
}

/* The names but for "." and "..", in the directory's order, each followed by a space. */
static const char *names_in(const char *path)
{
	const char *names = "";
	DIR *directory = opendir(path);
	CHECK(directory);
	for (struct dirent *entry; (entry = readdir(directory));)
		if (entry->d_name[0] != '.')
			names = format("%s%s ", names, entry->d_name);
	OK(closedir(directory));
	return names;
}

/* A copy of the caller that sleeps after it has run the statements. */
#define SLEEPER(...)                                         \
	({                                                   \
		pid_t sleeper = SPAWN(__VA_ARGS__; pause()); \
		wait_until_asleep(sleeper);                  \
		sleeper;                                     \
	})

TEST(self_and_its_links)
{
	CHECK_STR(link_text("/proc/self"), format("%d", getpid()));
	CHECK_STR(link_text("/proc/thread-self"), format("%d/task/%d", getpid(), gettid()));
	CHECK_STR(link_text("/proc/self/exe"), test_binary());
	CHECK_STR(link_text("/proc/self/root"), "/");
	CHECK_STR(link_text("/proc/self/cwd"), getcwd(NULL, 0));
	write_file("/proc/self/cwd/note", "here");
	CHECK_STR(read_file("note"), "here");
	CHECK_EXITS(SPAWN(CHECK_STR(link_text("/proc/self"), format("%d", getpid()))), 0);
}

TEST(a_directory_lasts_until_its_process_is_reaped)
{
	pid_t child = SLEEPER(OK(prctl(PR_SET_NAME, "a) b")));
	CHECK_CONTAINS(names_in("/proc"), format(" %d ", child));
	CHECK_CONTAINS(read_file(of(child, "stat")), format("%d (a) b) S ", child));
	CHECK_STR(read_file(format("/proc/self/task/%d/children", gettid())), format("%d ", child));
	FAILS(access(format("/proc/0%d", child), F_OK), ENOENT);
	int directory = OK(open(of(child, ""), O_RDONLY)), status = OK(open(of(child, "status"), O_RDONLY));

	OK(kill(child, SIGKILL));
	OK(waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOWAIT));
	CHECK_CONTAINS(read_file(of(child, "status")), "State:\tZ (zombie)\n");
	CHECK_STR(read_file(of(child, "cmdline")), "");
	CHECK_EQ(stat_field(child, STAT_EXIT_STATUS), SIGKILL);
	FAILS(readlink(of(child, "exe"), &(char){0}, 1), ENOENT);

	CHECK_KILLED(child, SIGKILL);
	FAILS(access(of(child, ""), F_OK), ENOENT);
	FAILS(read(status, &(char){0}, 1), ESRCH);
	FAILS(openat(directory, "stat", O_RDONLY), ESRCH);
}

TEST(stat_fields)
{
	pid_t self = getpid();
	CHECK_EQ(stat_field(self, STAT_PARENT), getppid());
	CHECK_EQ(stat_field(self, STAT_GROUP), getpgrp());
	CHECK_EQ(stat_field(self, STAT_SESSION), getsid(0));
	CHECK_EQ(stat_field(self, STAT_FOREGROUND), -1);
	OK(setpriority(PRIO_PROCESS, 0, 19));
	CHECK_EQ(stat_field(self, STAT_NICE), 19);
	CHECK_RANGE(stat_field(self, STAT_STACK) - (long)&self, 0, 1 << 20);
	CHECK_RANGE(number_after("/proc/uptime", "") - stat_field(self, STAT_START_TIME) / 100, 0, 60);

	struct terminal terminal = open_terminal();
	OK(ioctl(terminal.slave, TIOCSCTTY, 0));
	CHECK_EQ(stat_field(self, STAT_TERMINAL), makedev(136, (unsigned)ask(terminal.master, TIOCGPTN)));
	CHECK_EQ(stat_field(self, STAT_FOREGROUND), self);
}

TEST(status_lines)
{
	umask(027);
	OK(prctl(PR_SET_NAME, "two\nlines"));
	OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	OK(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){1 << (SIGUSR1 - 1)}, NULL, 8));
	OK(raise(SIGUSR1));
	OK(syscall(SYS_setgroups, 2, (gid_t[]){9, 8}));
	OK(setresuid(1, 2, 3));

	const char *status = read_file("/proc/self/status");
	CHECK_CONTAINS(status, "Name:\ttwo\\nlines\nUmask:\t0027\nState:\tR (running)\n");
	CHECK_CONTAINS(status, format("\nPid:\t%d\nPPid:\t%d\nTracerPid:\t0\nUid:\t1\t2\t3\t2\n", getpid(),
	                              getppid()));
	CHECK_CONTAINS(status, "\nGroups:\t8 9 \n");
	CHECK_CONTAINS(status,
	               "\nSigPnd:\t0000000000000200\nShdPnd:\t0000000000000000\nSigBlk:\t0000000000000200\n");
	CHECK_CONTAINS(status, "\nCapEff:\t0000000000000000\n");
	CHECK_CONTAINS(status, "\nNoNewPrivs:\t1\n");
}

TEST(memory_sizes_follow_use)
{
	enum { KB = 32 << 10 };
	const char *status = "/proc/self/status";
	const char *boot = boot_id();
	long mapped = number_after(status, "VmSize:"), resident = number_after(status, "VmRSS:");
	char *memory = OK(mmap(NULL, KB << 10, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	CHECK_RANGE(number_after(status, "VmSize:") - mapped, KB, KB * 9 / 8);
	CHECK(number_after(status, "VmRSS:") - resident < KB / 4);

	memset(memory, 1, KB << 10);
	long by_status = number_after(status, "VmRSS:"), by_statm = number_after("/proc/self/statm", " ") * 4;
	long anonymous = number_after("/proc/self/smaps_rollup", "Anonymous:");
	if (strcmp(boot_id(), boot) != 0)
		skip("it was restored meanwhile, and its pages were left in the image");
	CHECK_RANGE(by_status - resident, KB * 7 / 8, KB * 5 / 4);
	CHECK_RANGE(by_statm - resident, KB * 7 / 8, KB * 5 / 4);
	CHECK_RANGE(anonymous, KB * 7 / 8, KB * 5 / 4);
}

static void *pause_thread(void *tid)
{
	OK(write(*(int *)tid, &(pid_t){gettid()}, sizeof(pid_t)));
	pause();
	return NULL;
}

TEST(threads)
{
	int ends[2];
	OK(pipe(ends));
	pthread_t thread;
	CHECK_EQ(pthread_create(&thread, NULL, pause_thread, &ends[1]), 0);
	pid_t tid;
	OK(read(ends[0], &tid, sizeof(tid)));

	CHECK_STR(names_in("/proc/self/task"), format("%d %d ", getpid(), tid));
	CHECK_EQ(stat_field(getpid(), STAT_THREADS), 2);
	CHECK(!strstr(names_in("/proc"), format(" %d ", tid)));
	CHECK_EQ(number_after(of(tid, "status"), "Tgid:"), getpid());
	FAILS(access(format("/proc/self/task/%d", getppid()), F_OK), ENOENT);
	struct stat status;
	OK(stat("/proc/self/task", &status));
	CHECK_EQ(status.st_nlink, 4);

	CHECK_EQ(pthread_setname_np(thread, "worker"), 0);
	CHECK_STR(read_file(format("/proc/self/task/%d/comm", tid)), "worker\n");
	FAILS(write(OK(open(of(SLEEPER(), "comm"), O_WRONLY)), "x", 1), EINVAL);
}

static void check_bytes(const char *path, const char *expected, size_t size)
{
	char bytes[256];
	CHECK_EQ(read(OK(open(path, O_RDONLY)), bytes, sizeof(bytes)), size);
	CHECK_MEM(bytes, expected, size);
}

#define CHECK_BYTES(path, literal) check_bytes(path, literal, sizeof(literal))

PROGRAM(retitle)
{
	CHECK_BYTES("/proc/self/cmdline", "retitle\0\0b c");
	CHECK_BYTES("/proc/self/environ", "A=1\0B=some room");
	memcpy(argv[0], "a title that is long", sizeof("a title that is long"));
	CHECK_BYTES("/proc/self/cmdline", "a title that is long");
	return 0;
}

TEST(arguments_and_environment)
{
	CHECK_EXITS(SPAWN(OK(execle(test_binary(), "retitle", "", "b c", NULL,
	                            (char *[]){"A=1", "B=some room", NULL}))),
	            0);
}

TEST(auxiliary_vector)
{
	unsigned long pairs[64][2];
	size_t count = (size_t)OK(read(OK(open("/proc/self/auxv", O_RDONLY)), pairs, sizeof(pairs))) /
	               sizeof(pairs[0]);
	CHECK_EQ(pairs[count - 1][0], AT_NULL);
	size_t i = 0;
	while (i < count - 1 && pairs[i][0] != AT_PHDR)
		i++;
	CHECK_EQ(pairs[i][1], getauxval(AT_PHDR));
}

FILE_TEST(descriptors)
{
	int file = OK(open("file", O_WRONLY | O_CREAT | O_CLOEXEC, 0644));
	OK(dup2(file, 70));
	CHECK_STR(names_in("/proc/self/fd"), "0 1 2 3 4 70 ");
	send_text(file, "text");
	CHECK_CONTAINS(read_file("/proc/self/fdinfo/3"), "pos:\t4\nflags:\t02100001\nmnt_id:\t");
	struct stat status;
	OK(lstat("/proc/self/fd/3", &status));
	CHECK_EQ(status.st_mode, S_IFLNK | 0300);

	OK(unlink("file"));
	CHECK_STR(link_text("/proc/self/fd/3"), format("%s/file (deleted)", getcwd(NULL, 0)));
	CHECK_STR(read_file("/proc/self/fd/3"), "text");
	OK(close(70));
	FAILS(lstat("/proc/self/fd/70", &status), ENOENT);

	int ends[2];
	OK(pipe(ends));
	OK(fstat(ends[0], &status));
	CHECK_STR(link_text(format("/proc/self/fd/%d", ends[0])), format("pipe:[%lu]", status.st_ino));
}

FILE_TEST(maps)
{
	write_file("odd\nname", "");
	int fd = OK(open("odd\nname", O_RDONLY));
	struct stat status;
	OK(fstat(fd, &status));
	char *start = OK(mmap(NULL, TEST_PAGE, PROT_READ, MAP_SHARED, fd, TEST_PAGE));
	const char *range =
		format("%08lx-%08lx r--s 00001000 %02x:%02x %lu", (long)start, (long)start + TEST_PAGE,
	               major(status.st_dev), minor(status.st_dev), status.st_ino);
	const char *line = format("%-72s %s/odd\\012name\n", range, getcwd(NULL, 0));

	const char *maps = read_file("/proc/self/maps");
	CHECK_CONTAINS(maps, line);
	CHECK_CONTAINS(maps, " [stack]\n");
	CHECK_CONTAINS(maps, format("\n%08lx-", getauxval(AT_SYSINFO_EHDR)));
	CHECK_CONTAINS(read_file("/proc/self/smaps"), format("%sSize:                  4 kB\n", line));
}

TEST(one_region_by_ioctl)
{
	int maps = OK(open("/proc/self/maps", O_RDONLY));
	char name[PATH_MAX];
	struct abi_procmap_query query = {.size = sizeof(query),
	                                  .address = (uint64_t)link_text,
	                                  .name = (uint64_t)name,
	                                  .name_size = sizeof(name)};
	if (ioctl(maps, ABI_PROCMAP_QUERY, &query) < 0 && errno == ENOTTY &&
	    !strstr(read_file("/proc/version"), "glacis"))
		skip("the host is older than Linux 6.11");
	CHECK_RANGE(query.address, query.start, query.end - 1);
	CHECK_EQ(query.flags, PROCMAP_READABLE | PROCMAP_EXECUTABLE);
	CHECK_STR(name, test_binary());

	query.name_size = 1;
	FAILS(ioctl(maps, ABI_PROCMAP_QUERY, &query), ENAMETOOLONG);
	query = (struct abi_procmap_query){
		.size = sizeof(query), .address = query.start, .wanted = PROCMAP_WRITABLE};
	FAILS(ioctl(maps, ABI_PROCMAP_QUERY, &query), ENOENT);
	query.wanted |= PROCMAP_OR_NEXT;
	OK(ioctl(maps, ABI_PROCMAP_QUERY, &query));
	CHECK(query.start > query.address && (query.flags & PROCMAP_WRITABLE));
}

TEST(memory_file)
{
	char *pages = OK(mmap(NULL, 2 * TEST_PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	OK(munmap(pages + TEST_PAGE, TEST_PAGE));
	int own = OK(open("/proc/self/mem", O_RDWR));
	char bytes[8];
	CHECK_EQ(pread(own, bytes, sizeof(bytes), (off_t)pages + TEST_PAGE - 3), 3);
	FAILS(pread(own, bytes, 1, (off_t)pages + TEST_PAGE), EIO);

	static char word[8];
	pid_t child = SLEEPER(memcpy(word, "child", 6));
	int other = OK(open(of(child, "mem"), O_RDWR));
	CHECK_EQ(pwrite(other, "w", 1, (off_t)&word[1]), 1);
	CHECK_EQ(pread(other, bytes, sizeof(bytes), (off_t)word), sizeof(bytes));
	CHECK_STR(bytes, "cwild");
	OK(kill(child, SIGKILL));
	CHECK_KILLED(child, SIGKILL);
	CHECK_EQ(pread(other, bytes, sizeof(bytes), (off_t)word), 0);
}

PROGRAM(read_inherited_memory)
{
	CHECK_EQ(pread(3, &(char){0}, 1, (off_t)argv[0]), 0);
	return 0;
}

TEST(a_memory_file_does_not_follow_exec)
{
	CHECK_EXITS(SPAWN(CHECK_EQ(open("/proc/self/mem", O_RDONLY), 3);
	                  OK(execl(test_binary(), "read_inherited_memory", NULL))),
	            0);
}

TEST(another_users_process_is_private)
{
	pid_t other = SLEEPER();
	become_user(TEST_UID, TEST_GID);
	const char *private[] = {"auxv", "environ", "exe", "fd", "fdinfo/0", "maps", "mem", "root", "smaps"};
	for (size_t i = 0; i < ARRAY_SIZE(private); i++)
		FAILS(open(of(other, private[i]), O_RDONLY), EACCES);
	FAILS(readlink(of(other, "cwd"), &(char){0}, 1), EACCES);
	FAILS(open(of(other, "oom_score_adj"), O_WRONLY), EACCES);
	CHECK_EQ(stat_field(other, STAT_STACK), 0);
	CHECK_STR(read_file(of(other, "cmdline")), read_file("/proc/self/cmdline"));
}

static uid_t owner_of(const char *path)
{
	struct stat status;
	OK(stat(path, &status));
	return status.st_uid;
}

TEST(an_undumpable_process_belongs_to_root)
{
	become_user(TEST_UID, TEST_GID);
	OK(prctl(PR_SET_DUMPABLE, 0));
	CHECK_EQ(owner_of("/proc/self"), TEST_UID);
	CHECK_EQ(owner_of("/proc/self/environ"), 0);
	CHECK_STR(names_in("/proc/self/fd"), "0 1 2 3 ");
	FAILS(open(of(SLEEPER(), "maps"), O_RDONLY), EACCES);
	write_file("/proc/thread-self/comm", "renamed");
	FAILS(open("/proc/self/comm", O_WRONLY), EACCES);
	pid_t other = SLEEPER();
	FAILS(open(of(other, format("task/%d/comm", other)), O_WRONLY), EACCES);
	OK(prctl(PR_SET_DUMPABLE, 1));
	CHECK_EQ(owner_of("/proc/self/environ"), TEST_UID);
}

TEST(a_child_shares_namespaces)
{
	struct stat own, other;
	OK(stat("/proc/self/ns/net", &own));
	OK(fstat(OK(open(of(SLEEPER(), "ns/net"), O_RDONLY)), &other));
	CHECK_EQ(other.st_ino, own.st_ino);
	CHECK_STR(link_text("/proc/self/ns/net"), format("net:[%lu]", own.st_ino));

	int net = OK(open("/proc/self/ns/net", O_RDONLY));
	CHECK_EQ(ioctl(net, NS_GET_NSTYPE), CLONE_NEWNET);
	FAILS(ioctl(net, NS_GET_PARENT), EINVAL);
	int user = OK(ioctl(net, NS_GET_USERNS));
	CHECK_STR(link_text(format("/proc/self/fd/%d", user)), link_text("/proc/self/ns/user"));
	FAILS(ioctl(user, NS_GET_PARENT), EPERM);
}

TEST(io_counts)
{
	long before = number_after("/proc/self/io", "wchar:");
	write_file("file", "12345");
	CHECK_EQ(number_after("/proc/self/io", "wchar:") - before, 5);
}

TEST(limits)
{
	OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){10, 20}));
	CHECK_CONTAINS(read_file("/proc/self/limits"),
	               "\nMax open files            10                   20                   files     \n");
}

TEST(oom_score_adjustment)
{
	int fd = OK(open("/proc/self/oom_score_adj", O_WRONLY | O_TRUNC));
	send_text(fd, "900\n");
	FAILS(write(fd, "1001", 4), EINVAL);
	FAILS(write(fd, "9x", 2), EINVAL);
	CHECK_STR(read_file(of(SLEEPER(), "oom_score_adj")), "900\n");
}

TEST(content_is_steady_until_a_rewind)
{
	OK(prctl(PR_SET_NAME, "before"));
	int fd = OK(open("/proc/self/comm", O_RDONLY));
	EXPECT_TEXT(fd, "be");
	OK(prctl(PR_SET_NAME, "after"));
	CHECK_STR(read_once(fd), "fore\n");
	OK(lseek(fd, 0, SEEK_SET));
	CHECK_STR(read_once(fd), "after\n");
	FAILS(lseek(fd, 0, SEEK_END), EINVAL);
	FAILS(fchmod(fd, 0600), EPERM);
}
