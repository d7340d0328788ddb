/* Steps that cases of many topics share. */
#include "tests/syscalls/harness.h"

#include <grp.h>
#include <linux/capability.h>
#include <stdarg.h>
#include <sys/sendfile.h>
#include <time.h>

void *volatile bad_address = (void *)TEST_PAGE;

void write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	check_ok(HERE, path, fd);
	CHECK_EQ(write(fd, text, strlen(text)), strlen(text));
	OK(close(fd));
}

const char *read_file(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	check_ok(HERE, path, fd);
	char *text = NULL;
	size_t size = 0;
	ssize_t count = 0;
	do {
		text = realloc(text, size + TEST_PAGE + 1);
		CHECK(text);
		count = OK(read(fd, text + size, TEST_PAGE));
		size += (size_t)count;
	} while (count > 0);
	text[size] = '\0';
	OK(close(fd));
	return text;
}

const char *format(const char *pattern, ...)
{
	char *text = NULL;
	va_list arguments;
	va_start(arguments, pattern);
	OK(vasprintf(&text, pattern, arguments));
	va_end(arguments);
	return text;
}

void become_user(uid_t uid, gid_t gid)
{
	OK(setgroups(0, NULL));
	OK(setresgid(gid, gid, gid));
	OK(setresuid(uid, uid, uid));
}

void require_capability(int capability)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
	OK(syscall(SYS_capget, &header, sets));
	if (!(sets[CAP_TO_INDEX(capability)].effective & (1U << (capability % 32))))
		skip(format("capability %d is not available", capability));
}

int copy_test_binary(int to, mode_t mode)
{
	int from = OK(open(test_binary(), O_RDONLY));
	while (OK(sendfile(to, from, NULL, 1 << 30)))
		continue;
	OK(close(from));
	OK(fchmod(to, mode));
	return to;
}

const char *boot_id(void)
{
	return read_file("/proc/sys/kernel/random/boot_id");
}

void snapshot_point(void)
{
	char answer;
	if (!getenv("SNAPSHOT_POINTS") || isatty(STDIN_FILENO) || isatty(STDOUT_FILENO))
		return;
	CHECK_EQ(dprintf(STDOUT_FILENO, "snapshot\n"), strlen("snapshot\n"));
	CHECK_EQ(TEMP_FAILURE_RETRY(read(STDIN_FILENO, &answer, 1)), 1);
}

void wait_until_asleep(pid_t id)
{
	const char *path = format("/proc/%d/stat", id);
	/* The state follows the name, which may itself hold parentheses. */
	while (strrchr(read_file(path), ')')[2] != 'S')
		sleep_ms(1);
	snapshot_point();
}

void sleep_ms(long milliseconds)
{
	struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000};
	OK(TEMP_FAILURE_RETRY(nanosleep(&left, &left)));
}
