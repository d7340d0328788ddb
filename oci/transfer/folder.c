#include "oci/transfer/folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "oci/host/files.h"
#include "oci/report.h"

enum { BACKUPS_MAX = 1000 };

static int open_beneath(int directory, const char *name, int flags, mode_t mode)
{
	return file_open_resolving(directory, name, flags, mode, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

/* NFS and some others have no RENAME_NOREPLACE. */
static int rename_to_new_name(int parent, const char *from, const char *to)
{
	int error = (int)host_result(renameat2(parent, from, parent, to, RENAME_NOREPLACE));
	if (error != -EINVAL)
		return error;
	error = (int)host_result(fstatat(parent, to, &(struct stat){0}, AT_SYMLINK_NOFOLLOW));
	return error == -ENOENT ? (int)host_result(renameat(parent, from, parent, to)) : error ?: -EEXIST;
}

static int move_aside(int parent, const char *name)
{
	int error = -EEXIST;
	for (int number = 1; error == -EEXIST && number <= BACKUPS_MAX; number++) {
		auto_free char *backup = need(alloc_printf("%s.~%d~", name, number));
		error = rename_to_new_name(parent, name, backup);
		if (!error)
			log_warning("%s was in the way, and is now %s", name, backup);
	}
	return error;
}

static int enter(struct folder *folder, int parent, const char *name, mode_t mode)
{
	int fd = open_beneath(parent, name, O_PATH | O_DIRECTORY, 0);
	if (fd == -ELOOP || fd == -ENOTDIR)
		fd = folder->keeps_backups ? move_aside(parent, name) ?: -ENOENT : -ENOTDIR;
	if (fd != -ENOENT)
		return fd;
	if (!folder->directories_left)
		return -EDQUOT;
	folder->directories_left--;
	return mkdirat(parent, name, mode) < 0 ? host_errno()
	                                       : open_beneath(parent, name, O_PATH | O_DIRECTORY, 0);
}

static const char *last_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

static int open_parent(struct folder *folder, const char *path)
{
	auto_free char *names = need(alloc_substring(path, (size_t)(last_name(path) - path)));
	int fd = open_beneath(folder->fd, *names ? names : ".", O_PATH | O_DIRECTORY, 0);
	if (fd >= 0)
		return fd;
	fd = open_beneath(folder->fd, ".", O_PATH | O_DIRECTORY, 0);
	for (char *rest = names; fd >= 0 && *rest;) {
		auto_close int parent = fd;
		fd = enter(folder, parent, strsep(&rest, "/"), ACCESSPERMS);
	}
	return fd;
}

int folder_make_directory(struct folder *folder, const char *path, mode_t mode)
{
	auto_close int parent = open_parent(folder, path);
	auto_close int made = parent < 0 ? parent : enter(folder, parent, last_name(path), mode);
	return MIN(made, 0);
}

static int begin_draft(struct folder *folder, const char *path, struct draft *draft)
{
	stream_name_draft(draft->name);
	draft->path = need(alloc_string(path));
	draft->parent = open_parent(folder, path);
	return MIN(draft->parent, 0);
}

int folder_draft_file(struct folder *folder, const char *path, mode_t mode, struct draft *draft)
{
	draft->fd = begin_draft(folder, path, draft)
	                    ?: open_beneath(draft->parent, draft->name, O_WRONLY | O_CREAT | O_EXCL, mode);
	return MIN(draft->fd, 0);
}

int folder_draft_link(struct folder *folder, const char *path, const char *target, struct draft *draft)
{
	return begin_draft(folder, path, draft)
	               ?: (int)host_result(symlinkat(target, draft->parent, draft->name));
}

int folder_open_scratch(const struct folder *folder)
{
	int fd = open_beneath(folder->fd, ".", O_RDWR | O_TMPFILE, S_IRUSR | S_IWUSR);
	if (fd != -EOPNOTSUPP)
		return fd;
	char name[STREAM_DRAFT_NAME_SIZE];
	stream_name_draft(name);
	fd = open_beneath(folder->fd, name, O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
	if (fd >= 0)
		unlinkat(folder->fd, name, 0);
	return fd;
}

int folder_publish(const struct folder *folder, struct draft *draft)
{
	const char *name = last_name(draft->path);
	struct stat existing;
	bool is_taken = fstatat(draft->parent, name, &existing, AT_SYMLINK_NOFOLLOW) == 0;
	int error = is_taken && folder->keeps_backups ? move_aside(draft->parent, name) : 0;
	/* As root, a rename would replace /dev/null or a daemon's socket as readily as a file. */
	if (is_taken && !folder->keeps_backups && !S_ISREG(existing.st_mode) && !S_ISLNK(existing.st_mode))
		error = S_ISDIR(existing.st_mode) ? -EISDIR : -EEXIST;
	error = error ?: (int)host_result(renameat(draft->parent, draft->name, draft->parent, name));
	if (!error)
		*draft->name = '\0';
	return error;
}

bool folder_leads_outside(const struct folder *folder, const char *path)
{
	auto_close int fd = file_open_resolving(folder->fd, path, O_PATH, 0, RESOLVE_BENEATH);
	return fd < 0 && fd != -ENOENT && fd != -ENOTDIR && fd != -ELOOP && fd != -ENAMETOOLONG;
}

int folder_remove(struct folder *folder, const char *path)
{
	auto_close int parent = open_parent(folder, path);
	return parent < 0 ? parent : (int)host_result(unlinkat(parent, last_name(path), 0));
}

void draft_release(struct draft *draft)
{
	if (draft->parent >= 0 && *draft->name)
		unlinkat(draft->parent, draft->name, 0);
	host_close(&draft->parent);
	host_close(&draft->fd);
	alloc_free(draft->path);
	*draft = NO_DRAFT;
}
