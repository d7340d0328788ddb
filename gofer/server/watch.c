/* The requests that let the Sentry hear of changes to directories, so that it need not keep asking. */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/statfs.h>

#include "base/host.h"
#include "gofer/server/request.h"

int serve_watcher(struct request *request)
{
	struct handle_table *table = &request->server->handles;
	pthread_mutex_lock(&table->lock);
	if (table->watcher < 0)
		table->watcher = (int)host_result(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
	int watcher = table->watcher;
	pthread_mutex_unlock(&table->lock);
	if (watcher < 0)
		return watcher;
	request->reply_fd = (int)host_result(fcntl(watcher, F_DUPFD_CLOEXEC, 0));
	return MIN(request->reply_fd, 0);
}

/* On any other, such as NFS or FUSE, changes can be made that this host never sees. */
static bool is_local_filesystem(int fd)
{
	struct statfs host;
	if (fstatfs(fd, &host) < 0)
		return false;
	switch (host.f_type) {
	case EXT4_SUPER_MAGIC:
	case XFS_SUPER_MAGIC:
	case BTRFS_SUPER_MAGIC:
	case F2FS_SUPER_MAGIC:
	case TMPFS_MAGIC:
	case OVERLAYFS_SUPER_MAGIC:
		return true;
	default:
		return false;
	}
}

int serve_watch(struct request *request)
{
	auto_handle struct handle *directory = request_target(request);
	if (!directory)
		return request->arguments.error;
	if (!is_local_filesystem(directory->fd))
		return -EOPNOTSUPP;
	int watch = inotify_add_watch(directory->table->watcher, directory->proc_name,
	                              IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB | IN_MODIFY |
	                                      IN_EXCL_UNLINK | IN_ONLYDIR);
	if (watch < 0)
		return host_errno();
	directory->watch = watch;
	int result = handle_publish(directory, &request->reply);
	buf_put_u32(&request->reply, (uint32_t)watch);
	return result;
}
