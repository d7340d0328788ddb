#include "sentry/syscalls/fd_pair.h"

#include "sentry/mm/guest.h"
#include "sentry/vfs/fd_table.h"

int fd_pair_install(struct task *task, struct file *files[2], bool close_on_exec, struct uaddr to)
{
	int32_t fds[2];
	fds[0] = fd_reserve(task, 0);
	fds[1] = fds[0] < 0 ? fds[0] : fd_reserve(task, 0);
	int error = fds[1] < 0 ? fds[1] : guest_put(task, to, &fds);

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		if (!error)
			fd_publish(task, fds[i], files[i], close_on_exec);
		else if (fds[i] >= 0)
			fd_cancel(task, fds[i]);
		file_put(take(files[i]));
	}
	return error;
}
