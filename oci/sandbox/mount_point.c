#include "oci/sandbox/mount_point.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/path_text.h"
#include "oci/host/files.h"
#include "oci/report.h"

enum { STEPS_MAX = 256 };

int mount_point_find(int root, const char *path)
{
	return file_open_resolving(root, *path ? path : "/", O_PATH, 0,
	                           RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
}

/* Opens the directory that lacks the path's first missing name, which starts at *start. */
static int open_last_present(int root, const char *path, size_t *start)
{
	for (size_t end = strlen(path);; end = *start) {
		while (end && path[end - 1] == '/')
			end--;
		for (*start = end; *start && path[*start - 1] != '/';)
			--*start;
		auto_free char *parent = need(alloc_substring(path, *start));
		int fd = mount_point_find(root, parent);
		if (fd != -ENOENT || !*start)
			return fd;
	}
}

/* Makes the first missing name or, if that is a dangling link, replaces it in *path with its target. */
static int make_next(int root, char **path, bool directory)
{
	size_t start;
	auto_close int parent = open_last_present(root, *path, &start);
	if (parent < 0)
		return parent;
	auto_free char *name = need(alloc_substring(*path + start, strcspn(*path + start, "/")));
	const char *rest = *path + start + strlen(name);

	char target[PATH_MAX];
	int length = (int)readlinkat(parent, name, target, sizeof(target));
	if (length > 0) {
		auto_free char *old = *path;
		*path = need(alloc_printf("%.*s%.*s%s", *target == '/' ? 0 : (int)start, old, length, target,
		                          rest));
		return 0;
	}
	bool is_file = !directory && !rest[strspn(rest, "/")];
	long error =
		host_result(is_file ? mknodat(parent, name, S_IFREG | 0755, 0) : mkdirat(parent, name, 0755));
	return error == -EEXIST ? 0 : (int)error;
}

static int describe(int root, int fd, mode_t *mode)
{
	struct statx place;
	struct statx top;
	unsigned mask = STATX_MODE | STATX_TYPE | STATX_INO | STATX_MNT_ID;
	if (statx(fd, "", AT_EMPTY_PATH, mask, &place) < 0 || statx(root, "", AT_EMPTY_PATH, mask, &top) < 0)
		return host_errno();
	*mode = place.stx_mode;
	return place.stx_mnt_id == top.stx_mnt_id && place.stx_ino == top.stx_ino ? -EBUSY : 0;
}

static bool is_below(int directory, const char *path)
{
	auto_close int fd =
		file_open_resolving(directory, path, O_PATH, 0, RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS);
	mode_t mode;
	return fd >= 0 && !describe(directory, fd, &mode);
}

int mount_point_find_bind(const struct mount_request *mounts, size_t count, const int *roots,
                          const char *path, const char **rest)
{
	int bind = -1;
	const char *after = "";
	for (const struct mount_request *mount = mounts; mount < mounts + count; mount++) {
		roots += mount_request_has_root(mount);
		if (path_is_within(path, mount->destination)) {
			bind = mount->type ? -1 : *roots;
			after = path + strlen(mount->destination);
		}
	}
	if (bind < 0 || !*after++ || !is_below(bind, after))
		return -1;
	*rest = after;
	return bind;
}

int mount_point_open(int root, const char *path, bool directory, struct mount_point *out)
{
	auto_free char *wanted = need(alloc_string(path));
	for (int step = 0; step < STEPS_MAX; step++) {
		auto_close int fd = mount_point_find(root, wanted);
		if (fd < 0 && fd != -ENOENT)
			return fd;
		mode_t mode = 0;
		int error = fd < 0 ? make_next(root, &wanted, directory) : describe(root, fd, &mode);
		if (error)
			return error;
		if (fd >= 0) {
			*out = (struct mount_point){take_fd(&fd), mode, step > 0};
			return 0;
		}
	}
	return -ELOOP;
}
