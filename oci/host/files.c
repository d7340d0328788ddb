#include "oci/host/files.h"

#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "oci/report.h"

int file_load(int directory, const char *path, struct buf *content)
{
	auto_close int fd = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	return fd < 0 ? host_errno() : descriptor_load(fd, content);
}

int descriptor_load(int fd, struct buf *content)
{
	for (;;) {
		char chunk[4096];
		long count = host_result(read(fd, chunk, sizeof(chunk)));
		if (count < 0 && count != -EINTR)
			return (int)count;
		buf_put(content, chunk, (size_t)MAX(count, 0));
		if (content->error || content->size == content->limit)
			return content->error == -ENOMEM ? -ENOMEM : -EFBIG;
		if (!count)
			return 0;
	}
}

int file_print(int directory, const char *path, const char *format, ...)
{
	auto_close int fd = openat(directory, path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return host_errno();
	auto_buf struct buf text = buf_growing(INT_MAX);
	va_list args;
	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	return text.error ? text.error : host_write_all(fd, text.data, text.size);
}

static char *draft_name(const char *path)
{
	return need(alloc_printf("%s.%d.new", path, getpid()));
}

bool file_is_draft_of(const char *name, const char *path)
{
	size_t length = strlen(path);
	if (strncmp(name, path, length) != 0 || name[length] != '.')
		return false;
	const char *pid = name + length + 1;
	size_t digits = strspn(pid, "0123456789");
	return digits && !strcmp(pid + digits, ".new");
}

int file_draft(int directory, const char *path, mode_t mode)
{
	auto_free char *draft = draft_name(path);
	int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
	long fd = host_result(openat(directory, draft, flags, mode));
	if (fd == -EEXIST && !unlinkat(directory, draft, 0)) /* left by a crash, or by another user */
		fd = host_result(openat(directory, draft, flags, mode));
	return (int)fd;
}

int file_publish(int directory, const char *path)
{
	auto_free char *draft = draft_name(path);
	/* A rename over a file makes ext4 write to the disk at once, and an exchange does not. */
	struct stat old;
	if (!fstatat(directory, path, &old, AT_SYMLINK_NOFOLLOW) && S_ISREG(old.st_mode) &&
	    !renameat2(directory, draft, directory, path, RENAME_EXCHANGE))
		return (int)host_result(unlinkat(directory, draft, 0));
	int error = (int)host_result(renameat(directory, draft, directory, path));
	if (error)
		unlinkat(directory, draft, 0);
	return error;
}

void file_discard(int directory, const char *path)
{
	auto_free char *draft = draft_name(path);
	unlinkat(directory, draft, 0);
}

bool file_is_same(const char *first, const char *second)
{
	struct stat one, other;
	return !stat(first, &one) && !stat(second, &other) && one.st_dev == other.st_dev &&
	       one.st_ino == other.st_ino;
}

bool caller_owns(const char *path)
{
	struct stat status;
	return !stat(path, &status) && status.st_uid == geteuid();
}

static const char *absolute_variable(const char *name)
{
	const char *value = getenv(name);
	return value && *value == '/' ? value : NULL;
}

char *caller_config_folder(void)
{
	const char *folder = absolute_variable("XDG_CONFIG_HOME");
	const char *home = absolute_variable("HOME");
	if (caller_owns("/run") || (!folder && !home))
		return NULL;
	return need(alloc_printf("%s%s", folder ?: home, folder ? "" : "/.config"));
}

int directory_make_with_parents(const char *path, mode_t mode)
{
	int error = (int)host_result(mkdir(path, mode));
	if (error != -ENOENT)
		return error;
	for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		auto_free char *parent = need(alloc_substring(path, (size_t)(slash - path)));
		if (mkdir(parent, mode) < 0 && errno != EEXIST)
			return host_errno();
	}
	return (int)host_result(mkdir(path, mode));
}

int descriptors_keep_only(const int *kept, size_t count)
{
	for (int from = STDERR_FILENO + 1;;) {
		int next = INT_MAX;
		for (size_t i = 0; i < count; i++)
			if (kept[i] >= from)
				next = MIN(next, kept[i]);
		if (next > from && close_range((unsigned)from, (unsigned)next - 1, 0) < 0)
			return host_errno();
		if (next == INT_MAX)
			return 0;
		from = next + 1;
	}
}

int descriptor_silence(int fd)
{
	int null = open("/dev/null", O_RDWR);
	if (null < 0 || null == fd)
		return MIN((int)host_result(null), 0);
	long result = host_result(dup2(null, fd));
	close(null);
	return (int)MIN(result, 0);
}

int file_open_resolving(int directory, const char *path, int flags, mode_t mode, unsigned resolve)
{
	enum { ATTEMPTS = 128 };
	struct open_how how = {.flags = (unsigned)flags | O_CLOEXEC, .mode = mode, .resolve = resolve};
	long fd = -EAGAIN; /* a ".." raced with a rename or a mount, anywhere on the host */
	for (int i = 0; fd == -EAGAIN && i < ATTEMPTS; i++)
		fd = host_result(syscall(SYS_openat2, directory, path, &how, sizeof(how)));
	return (int)fd;
}
