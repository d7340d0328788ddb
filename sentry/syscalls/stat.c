/* Asking about a file: stat, statx, its handle, access and readlink. */
#include <sys/sysmacros.h>
#include <unistd.h>

#include "sentry/abi/file.h"
#include "sentry/identity/creds.h"
#include "sentry/mm/guest.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/syscalls/path_argument.h"
#include "sentry/task/task.h"
#include "sentry/vfs/attributes.h"

static struct abi_timespec encode_time(struct timespec time)
{
	return (struct abi_timespec){time.tv_sec, time.tv_nsec};
}

static int write_stat(struct task *task, const struct path *path, struct uaddr address)
{
	struct attributes file;
	int error = vfs_stat(path, &file);
	if (error)
		return error;
	struct abi_stat out = {
		.device = file.device,
		.number = file.number,
		.links = file.links,
		.mode = file.mode,
		.uid = file.uid,
		.gid = file.gid,
		.special_device = file.special_device,
		.size = file.size,
		.block_size = file.block_size,
		.blocks = file.blocks,
		.accessed = encode_time(file.accessed),
		.modified = encode_time(file.modified),
		.changed = encode_time(file.changed),
	};
	return guest_put(task, address, &out);
}

static int lookup_for_stat(struct task *task, int dirfd, struct uaddr text, int flags, struct path *out)
{
	if (uaddr_is_null(text) && (flags & AT_EMPTY_PATH))
		return vfs_lookup(task, dirfd, "", LOOKUP_EMPTY, out);
	return path_argument_lookup_at(task, dirfd, text, flags & ~(AT_NO_AUTOMOUNT | AT_STATX_SYNC_TYPE),
	                               out);
}

long sys_newfstatat(struct task *task, int dirfd, struct uaddr text, struct uaddr address, int flags)
{
	auto_path struct path path = {0};
	int error = lookup_for_stat(task, dirfd, text, flags, &path);
	return error ? error : write_stat(task, &path, address);
}

long sys_stat(struct task *task, struct uaddr text, struct uaddr address)
{
	return sys_newfstatat(task, AT_FDCWD, text, address, 0);
}

long sys_lstat(struct task *task, struct uaddr text, struct uaddr address)
{
	return sys_newfstatat(task, AT_FDCWD, text, address, AT_SYMLINK_NOFOLLOW);
}

long sys_fstat(struct task *task, int fd, struct uaddr address)
{
	auto_path struct path path = {0};
	int error = path_argument_of_any_file(task, fd, &path);
	return error ? error : write_stat(task, &path, address);
}

static struct abi_statx encode_statx(const struct attributes *file, const struct path *path, bool with_birth)
{
	return (struct abi_statx){
		.mask = STATX_BASIC_STATS | STATX_MNT_ID | (with_birth ? STATX_BTIME : 0),
		.block_size = file->block_size,
		.attributes = path->dentry == path->mount->root ? STATX_ATTR_MOUNT_ROOT : 0,
		.links = file->links,
		.uid = file->uid,
		.gid = file->gid,
		.mode = (uint16_t)file->mode,
		.number = file->number,
		.size = file->size,
		.blocks = file->blocks,
		.attributes_mask = STATX_ATTR_MOUNT_ROOT,
		.accessed = encode_time(file->accessed),
		.born = with_birth ? encode_time(file->born) : (struct abi_timespec){0},
		.changed = encode_time(file->changed),
		.modified = encode_time(file->modified),
		.special_major = major(file->special_device),
		.special_minor = minor(file->special_device),
		.device_major = major(file->device),
		.device_minor = minor(file->device),
		.mount_id = (uint64_t)path->mount->id,
	};
}

long sys_statx(struct task *task, int dirfd, struct uaddr text, int flags, unsigned mask,
               struct uaddr address)
{
	if ((mask & STATX__RESERVED) || (flags & AT_STATX_SYNC_TYPE) == AT_STATX_SYNC_TYPE)
		return -EINVAL;
	auto_path struct path path = {0};
	struct attributes file;
	int error = lookup_for_stat(task, dirfd, text, flags, &path);
	if (!error)
		error = vfs_stat(&path, &file);
	if (error)
		return error;
	struct abi_statx out = encode_statx(&file, &path, (mask & STATX_BTIME) && file.born.tv_sec);
	return guest_put(task, address, &out);
}

/* The handle tells files apart, as AT_HANDLE_FID promises. Nothing can be opened by it. */
static int write_handle(struct task *task, const struct path *path, struct uaddr address,
                        struct uaddr mount_id, bool wide_id)
{
	struct abi_file_handle handle;
	if (guest_read(task, address, &handle, offsetof(struct abi_file_handle, number)))
		return -EFAULT;
	if (handle.size > MAX_HANDLE_SZ)
		return -EINVAL;
	bool fits = handle.size >= sizeof(handle.number);
	handle = (struct abi_file_handle){sizeof(handle.number),
	                                  fits ? ABI_HANDLE_INODE_64 : ABI_HANDLE_INVALID,
	                                  path_inode(path)->attributes.number};
	int64_t id = path->mount->id;
	if (guest_write(task, mount_id, &id, wide_id ? sizeof(int64_t) : sizeof(int32_t)) ||
	    guest_write(task, address, &handle,
	                fits ? sizeof(handle) : offsetof(struct abi_file_handle, number)))
		return -EFAULT;
	return fits ? 0 : -EOVERFLOW;
}

long sys_name_to_handle_at(struct task *task, int dirfd, struct uaddr text, struct uaddr address,
                           struct uaddr mount_id, int flags)
{
	if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH | ABI_AT_HANDLE_FID | ABI_AT_HANDLE_UNIQUE_MOUNT))
		return -EINVAL;
	auto_path struct path path = {0};
	int error = path_argument_lookup(task, dirfd, text, lookup_flags_from_follow(flags), &path);
	return error ? error
	             : write_handle(task, &path, address, mount_id, flags & ABI_AT_HANDLE_UNIQUE_MOUNT);
}

static int check_mount(const struct path *path, int access)
{
	uint32_t type = inode_type(path_inode(path));
	if ((access & X_OK) && type == S_IFREG && path_has_flag(path, MOUNT_NO_EXEC))
		return -EACCES;
	bool stored = type == S_IFREG || type == S_IFDIR || type == S_IFLNK;
	return (access & W_OK) && stored && path_has_flag(path, MOUNT_READ_ONLY) ? -EROFS : 0;
}

long sys_faccessat2(struct task *task, int dirfd, struct uaddr text, int access, int flags)
{
	if ((access & ~(R_OK | W_OK | X_OK)) || (flags & ~(AT_EACCESS | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)))
		return -EINVAL;
	unsigned lookup_flags = lookup_flags_from_at(flags) | (flags & AT_EACCESS ? 0 : LOOKUP_REAL_IDS);
	auto_path struct path path = {0};
	return path_argument_permitted(task, dirfd, text, lookup_flags, access, &path)
	               ?: check_mount(&path, access);
}

long sys_faccessat(struct task *task, int dirfd, struct uaddr text, int access)
{
	return sys_faccessat2(task, dirfd, text, access, 0);
}

long sys_access(struct task *task, struct uaddr text, int access)
{
	return sys_faccessat2(task, AT_FDCWD, text, access, 0);
}

static int read_link_once(struct task *task, int dirfd, struct uaddr address, struct uaddr buffer, int size)
{
	if (size <= 0)
		return -EINVAL;
	PATH_BUFFER(text);
	auto_path struct path path = {0};
	int error = path_argument_read(task, address, text);
	if (!error)
		error = vfs_lookup(task, dirfd, text, LOOKUP_EMPTY, &path);
	if (error)
		return error;
	struct inode *link = path_inode(&path);
	if (inode_type(link) != S_IFLNK)
		return text[0] ? -EINVAL : -ENOENT;

	struct buf target = buf_over(text, sizeof(text));
	error = link->ops->read_link(link, task, &target);
	if (error || target.error)
		return error ? error : -ENAMETOOLONG;
	size_t length = MIN(target.size, (size_t)size);
	return guest_write(task, buffer, text, length) ? -EFAULT : (int)length;
}

long sys_readlinkat(struct task *task, int dirfd, struct uaddr address, struct uaddr buffer, int size)
{
	int result, attempts = 0;
	do
		result = read_link_once(task, dirfd, address, buffer, size);
	while (lookup_should_retry(&result, &attempts));
	return result;
}

long sys_readlink(struct task *task, struct uaddr text, struct uaddr buffer, int size)
{
	return sys_readlinkat(task, AT_FDCWD, text, buffer, size);
}
