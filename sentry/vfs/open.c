#include "sentry/vfs/open.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/alloc.h"
#include "sentry/abi/file.h"
#include "sentry/identity/creds.h"
#include "sentry/ipc/pipe.h"
#include "sentry/system/sysctl.h"
#include "sentry/task/task.h"
#include "sentry/vfs/acl.h"
#include "sentry/vfs/attributes.h"
#include "sentry/vfs/device.h"
#include "sentry/vfs/directory.h"
#include "sentry/vfs/file_snapshot.h"
#include "sentry/vfs/locks.h"
#include "sentry/vfs/notify.h"

struct place_file {
	struct file file;
	struct file *pin;
};

int vfs_pin(const struct path *path, struct file **out)
{
	const struct inode *inode = path_inode(path);
	bool needs_pin = inode_is_directory(inode) && (inode->flags & INODE_NEEDS_PIN);
	int error = needs_pin ? vfs_open_path(NULL, path, O_RDONLY, out) : 0;
	return error == -ENOENT ? 0 : error; /* one that was removed moves no more */
}

static void place_release(struct file *file)
{
	auto_free struct place_file *place = container_of(file, struct place_file, file);
	file_put(place->pin);
}

int vfs_open_place(const struct path *path, int flags, struct file **out)
{
	static const struct file_ops place_ops = {
		.kind = "path", .snapshot = &reopened_file_kind, .release = place_release};
	auto_free struct place_file *place = alloc_new(struct place_file);
	int error = place ? vfs_pin(path, &place->pin) : -ENOMEM;
	if (error)
		return error;
	file_init(&place->file, &place_ops, path, flags);
	*out = &take(place)->file;
	return 0;
}

static int open_device(const struct open_request *request, struct file **out)
{
	uint64_t device = request->inode->attributes.special_device;
	for (const struct char_driver *driver = char_drivers; driver->open; driver++)
		if (major(device) == driver->major && minor(device) >= driver->first_minor &&
		    minor(device) <= driver->last_minor)
			return driver->open(request, out);
	return -ENXIO;
}

static int open_by_type(const struct open_request *request, struct file **out)
{
	struct inode *inode = request->inode;
	uint32_t type = inode_type(inode);
	if (type == S_IFREG || type == S_IFDIR || (inode->flags & INODE_OPENS_ITSELF))
		return inode->ops->open ? inode->ops->open(request, out) : -ENXIO;
	if (type == S_IFIFO)
		return pipe_open(request->task, &request->path, request->flags, out);
	return type == S_IFCHR ? open_device(request, out) : -ENXIO;
}

int vfs_open_path(struct task *task, const struct path *path, int flags, struct file **out)
{
	struct open_request request = {
		.task = task, .path = *path, .inode = path_inode(path), .flags = flags | ABI_O_LARGEFILE};
	return open_by_type(&request, out);
}

static int access_for(int flags)
{
	int mode = flags & O_ACCMODE;
	return (mode != O_WRONLY ? R_OK : 0) | (mode != O_RDONLY || (flags & O_TRUNC) ? W_OK : 0);
}

static int may_open(const struct open_request *request)
{
	uint32_t type = inode_type(request->inode);
	int access = access_for(request->flags);
	if (type == S_IFLNK)
		return -ELOOP;
	if (type == S_IFDIR && ((access & W_OK) || (request->flags & O_CREAT)))
		return -EISDIR;
	if ((type == S_IFCHR || type == S_IFBLK) && path_has_flag(&request->path, MOUNT_NO_DEVICES))
		return -EACCES;
	if (type == S_IFREG && (access & W_OK) && path_has_flag(&request->path, MOUNT_READ_ONLY))
		return -EROFS;
	int error = inode_permit(request->inode, request->task->creds, access);
	if (error)
		return error;
	return (request->flags & O_NOATIME) && !inode_is_owned_by(request->inode, request->task->creds)
	               ? -EPERM
	               : 0;
}

/* Can wait. */
static int await_clearance(const struct open_request *request, int use)
{
	int error = leases_break(request->task, request->inode, access_for(request->flags) & W_OK,
	                         request->flags & O_NONBLOCK);
	return !error && use > 0 && path_has_flag(&request->path, MOUNT_READ_ONLY) ? -EROFS : error;
}

/* Opens the file with a claim on its inode, as a writer (+1), a program (-1) or neither. */
static int open_claimed(const struct open_request *request, int use, struct file **out)
{
	struct inode *inode = request->inode;
	int error = inode_claim(inode, use);
	if (error)
		return error;
	/* Twice, since neither a new lease nor a remount sees a file that is yet to be counted. */
	auto_file struct file *file = NULL;
	error = await_clearance(request, use) ?: open_by_type(request, &file) ?: await_clearance(request, use);
	if (error) {
		inode_unclaim(inode, use);
		return error;
	}
	file_count_opened(file, use);
	notify_dentry(file->path.dentry, IN_OPEN);
	file->created = request->created;
	*out = take(file);
	return 0;
}

static int open_resolved(struct task *task, const struct path *path, int flags, bool created,
                         struct file **out)
{
	struct open_request request = {task, *path, path_inode(path), flags | ABI_O_LARGEFILE, created};
	int error = created ? 0 : may_open(&request);
	if (error)
		return error;
	bool regular = inode_type(request.inode) == S_IFREG;
	bool writes = (flags & O_ACCMODE) == O_WRONLY || (flags & O_ACCMODE) == O_RDWR;
	auto_file struct file *file = NULL;
	error = open_claimed(&request, regular && writes, &file);
	if (!error && regular && (flags & O_TRUNC) && !created)
		error = vfs_truncate(task, path, writes ? file : NULL, 0);
	if (!error)
		*out = take(file);
	return error;
}

/* fs.protected_regular and protected_fifos: O_CREAT does not reuse what a stranger left in /tmp. */
static bool is_planted_file(const struct task *task, const struct dentry *dentry)
{
	if (!dentry->parent)
		return false;
	const struct attributes *directory = &dentry->parent->inode->attributes;
	const struct attributes *file = &dentry->inode->attributes;
	if (!(directory->mode & S_ISVTX) || file->uid == directory->uid || file->uid == task->creds->uid.fs)
		return false;
	const struct sysctls *sysctls = task->container->sysctls;
	int64_t level = S_ISREG(file->mode)    ? sysctls->protected_regular
	                : S_ISFIFO(file->mode) ? sysctls->protected_fifos
	                                       : 0;
	return (level >= 1 && (directory->mode & S_IWOTH)) || (level >= 2 && (directory->mode & S_IWGRP));
}

/* Moves the walk to its last name, which it makes if that is missing. */
static int find_or_create(struct walk *walk, const struct open_options *how, bool *created)
{
	enum { RACES_MAX = 16 };
	if (walk->kind >= NAME_NORMAL && walk_has_trailing_slash(walk))
		return -EISDIR;
	int result = -ENOENT;
	for (int attempt = 0; result == -ENOENT && attempt < RACES_MAX; attempt++) {
		struct new_node node = {.mode = S_IFREG | how->mode, .open_flags = how->flags};
		result = directory_create(walk, &node);
		*created = result == 0;
		if (result != -EEXIST || (how->flags & O_EXCL))
			break;
		result = walk_step(walk, walk->flags & LOOKUP_FOLLOW);
	}
	return result;
}

static int open_creating(struct walk *walk, const struct open_options *how, struct file **out)
{
	bool created = false;
	int result;
	do {
		result = walk_to_last(walk);
		if (!result)
			result = find_or_create(walk, how, &created);
	} while (result == WALK_AGAIN);
	if (result)
		return result;
	if (!created)
		walk_vouch(walk);
	if (!created && is_planted_file(walk->lookup.task, walk->at.dentry))
		return -EACCES;
	return open_resolved(walk->lookup.task, &walk->at, how->flags, created, out);
}

/* O_TMPFILE, in the directory where the walk stands. */
static int open_unnamed(struct walk *walk, const struct open_options *how, struct file **out)
{
	struct inode *directory = walk_inode(walk);
	auto_buf struct buf default_acl = {0};
	int error = acl_fetch(directory, XATTR_DEFAULT_ACL, &default_acl) ?: directory_may_add(walk);
	if (error)
		return error;
	if (!directory->ops->create)
		return -EOPNOTSUPP;
	struct new_node node = {.mode = S_IFREG | how->mode, .open_flags = how->flags & ~O_TMPFILE};
	directory_prepare_node(walk, default_acl, &node);
	auto_inode struct inode *inode = NULL;
	error = directory->ops->create(directory, &node, &inode);
	if (error)
		return error;
	inode->linkable = !(how->flags & O_EXCL);

	char name[sizeof("#18446744073709551615")];
	snprintf(name, sizeof(name), "#%lu", inode->attributes.number);
	auto_dentry struct dentry *dentry = dentry_create(walk->at.dentry, name, inode);
	if (!dentry)
		return -ENOMEM;
	dentry->deleted = true;
	error = open_resolved(node.task, &(struct path){walk->at.mount, dentry}, node.open_flags, true, out);
	if (!error)
		(*out)->flags |= O_TMPFILE;
	return error;
}

static int open_program(struct task *task, const struct path *path, struct file **out)
{
	struct inode *inode = path_inode(path);
	if (inode_type(inode) == S_IFLNK)
		return -ELOOP;
	if (inode_type(inode) != S_IFREG || path_has_flag(path, MOUNT_NO_EXEC))
		return -EACCES;
	int error = inode_permit(inode, task->creds, X_OK);
	struct open_request request = {task, *path, inode, O_RDONLY | ABI_O_LARGEFILE, false};
	return error ? error : open_claimed(&request, -1, out);
}

static bool flags_are_coherent(int flags)
{
	if ((flags & O_CREAT) && (flags & O_DIRECTORY))
		return false;
	return !(flags & ABI_O_UNNAMED) || ((flags & O_DIRECTORY) && (flags & O_ACCMODE) != O_RDONLY);
}

static int open_once(struct task *task, struct path_at at, const struct open_options *how, struct file **out)
{
	int flags = how->flags;
	unsigned lookup_flags = how->lookup_flags | (flags & O_NOFOLLOW ? 0 : LOOKUP_FOLLOW) |
	                        (flags & O_DIRECTORY ? LOOKUP_DIRECTORY : 0);
	auto_walk struct walk walk = {0};
	int error = walk_begin(&walk, task, at, lookup_flags);
	if (error)
		return error;
	if (!(flags & (O_PATH | ABI_O_UNNAMED)))
		walk.lookup.open_flags = flags;
	if (flags & O_CREAT)
		return open_creating(&walk, how, out);
	error = walk_finish(&walk);
	if (error)
		return error;
	if (flags & O_PATH)
		return vfs_open_place(&walk.at, flags, out);
	if (flags & ABI_O_UNNAMED)
		return open_unnamed(&walk, how, out);
	return how->to_execute ? open_program(task, &walk.at, out)
	                       : open_resolved(task, &walk.at, flags, false, out);
}

int vfs_open_with(struct task *task, int dirfd, const char *text, const struct open_options *how,
                  struct file **out)
{
	if (!flags_are_coherent(how->flags))
		return -EINVAL;
	struct open_options options = *how;
	int error, attempts = 0;
	do {
		error = open_once(task, (struct path_at){dirfd, text}, &options, out);
		/* A guest that keeps replacing the file could otherwise win every time. */
		options.lookup_flags |= LOOKUP_HOLD_NAME;
	} while (lookup_should_retry(&error, &attempts));
	return error;
}

struct open_options open_options_from_flags(int flags, unsigned mode)
{
	flags &= flags & O_PATH ? ABI_O_PATH_FLAGS : ABI_O_ALL;
	return (struct open_options){.flags = flags,
	                             .mode = flags & (O_CREAT | ABI_O_UNNAMED) ? mode & ALLPERMS : 0};
}

int vfs_open(struct task *task, int dirfd, const char *text, int flags, unsigned mode, struct file **out)
{
	struct open_options how = open_options_from_flags(flags, mode);
	return vfs_open_with(task, dirfd, text, &how, out);
}

int vfs_open_executable(struct task *task, int dirfd, const char *text, int flags, struct file **out)
{
	if (flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
		return -EINVAL;
	struct open_options how = {.flags = flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : O_RDONLY,
	                           .lookup_flags = flags & AT_EMPTY_PATH ? LOOKUP_EMPTY : 0,
	                           .to_execute = true};
	return vfs_open_with(task, dirfd, text, &how, out);
}
