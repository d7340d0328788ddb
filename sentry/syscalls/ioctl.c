/* ioctl: the requests that hold for every file. The rest go to the file itself. */
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include "sentry/mm/guest.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/task/task.h"
#include "sentry/vfs/attributes.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/owner.h"

static int switch_flag(struct task *task, struct file *file, int fd, unsigned request, struct uaddr address)
{
	int32_t on;
	if (guest_get(task, address, &on))
		return -EFAULT;
	if (request == FIOASYNC)
		return file_switch_async(file, task, fd, on);
	file->flags = on ? file->flags | O_NONBLOCK : file->flags & ~O_NONBLOCK;
	return 0;
}

static int report_size(struct task *task, struct file *file, unsigned request, struct uaddr address)
{
	struct attributes attributes;
	int error = vfs_stat(&file->path, &attributes);
	if (error)
		return error;
	if (request == FIOQSIZE)
		return guest_put(task, address, &(int64_t){attributes.blocks * S_BLKSIZE});
	int64_t value = request == FIONREAD ? attributes.size - file->offset : attributes.block_size;
	return guest_put(task, address, &(int32_t){(int32_t)value});
}

/* No filesystem here shares blocks. The errno tells cp and its kin whether to fall back to copying. */
static int refuse_clone(struct task *task, const struct file *target, int source_fd)
{
	auto_file struct file *source = fd_table_get(task->files, source_fd);
	if (!source)
		return -EBADF;
	const struct inode *from = file_inode(source), *to = file_inode(target);
	if (from->attributes.device != to->attributes.device)
		return -EXDEV;
	if (inode_is_directory(from) || inode_is_directory(to))
		return -EISDIR;
	if (inode_type(from) != S_IFREG || inode_type(to) != S_IFREG)
		return -EINVAL;
	if (!file_is_readable(source) || !file_is_writable(target) || (target->flags & O_APPEND))
		return -EBADF;
	return -EOPNOTSUPP;
}

static int refuse_clone_range(struct task *task, const struct file *target, struct uaddr address)
{
	int64_t source_fd; /* the first field of struct file_clone_range */
	return guest_get(task, address, &source_fd) ? -EFAULT : refuse_clone(task, target, (int)source_fd);
}

long sys_ioctl(struct task *task, int fd, unsigned request, struct uaddr argument)
{
	auto_file struct file *file = fd_table_get(task->files, fd);
	if (!file)
		return -EBADF;
	uint32_t type = inode_type(file_inode(file));
	switch (request) {
	case FIOCLEX:
	case FIONCLEX:
		task->files->slots[fd].close_on_exec = request == FIOCLEX;
		return 0;
	case FIONBIO:
	case FIOASYNC:
		return switch_flag(task, file, fd, request, argument);
	case FIGETBSZ:
		return report_size(task, file, request, argument);
	case FIOQSIZE:
		return type == S_IFREG || type == S_IFDIR ? report_size(task, file, request, argument)
		                                          : -ENOTTY;
	case FIONREAD:
		if (type == S_IFREG && !file->ops->own_offset)
			return report_size(task, file, request, argument);
		break;
	case FICLONE:
		return refuse_clone(task, file, (int)argument.raw);
	case FICLONERANGE:
		return refuse_clone_range(task, file, argument);
	case FIDEDUPERANGE:
	case FS_IOC_FIEMAP:
		return -EOPNOTSUPP;
	default:
		break;
	}
	return file->ops->ioctl ? file->ops->ioctl(file, task, request, argument) : -ENOTTY;
}
