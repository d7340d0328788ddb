/* The table of drivers, and the first content of /dev. */
#include "sentry/fs/dev/dev.h"

#include <sys/sysmacros.h>

#include "sentry/fs/pts/devpts.h"
#include "sentry/task/task.h"
#include "sentry/tty/terminal.h"
#include "sentry/vfs/device.h"
#include "sentry/vfs/fs_context.h"
#include "sentry/vfs/names.h"

const struct char_driver char_drivers[] = {
	{MAJOR_MEMORY, MINOR_NULL, MINOR_URANDOM, memory_device_open},
	{MAJOR_TERMINAL, MINOR_OWN_TERMINAL, MINOR_OWN_TERMINAL, tty_open_controlling},
	{MAJOR_TERMINAL, MINOR_PTMX, MINOR_PTMX, devpts_open_master},
	{MAJOR_PTY_SLAVE, 0, DEVPTS_TERMINALS_MAX - 1, devpts_open_slave},
	{0},
};

static const struct default_name {
	const char *path;
	unsigned major, minor;
	const char *target; /* of a link */
} default_names[] = {
	{.path = "/dev/null", .major = MAJOR_MEMORY, .minor = MINOR_NULL},
	{.path = "/dev/zero", .major = MAJOR_MEMORY, .minor = MINOR_ZERO},
	{.path = "/dev/full", .major = MAJOR_MEMORY, .minor = MINOR_FULL},
	{.path = "/dev/random", .major = MAJOR_MEMORY, .minor = MINOR_RANDOM},
	{.path = "/dev/urandom", .major = MAJOR_MEMORY, .minor = MINOR_URANDOM},
	{.path = "/dev/tty", .major = MAJOR_TERMINAL, .minor = MINOR_OWN_TERMINAL},
	{.path = "/dev/ptmx", .target = "pts/ptmx"},
	{.path = "/dev/fd", .target = "/proc/self/fd"},
	{.path = "/dev/stdin", .target = "/proc/self/fd/0"},
	{.path = "/dev/stdout", .target = "/proc/self/fd/1"},
	{.path = "/dev/stderr", .target = "/proc/self/fd/2"},
};

static int make_default_name(struct task *task, const struct default_name *name)
{
	struct path_at at = {AT_FDCWD, name->path};
	int error = name->target ? vfs_make_symlink(task, at, name->target)
	                         : vfs_make_node(task, at, S_IFCHR | 0666, makedev(name->major, name->minor),
	                                         NULL);
	return error == -EEXIST ? 0 : error;
}

int dev_populate(struct task *task)
{
	unsigned umask = task->fs->umask;
	task->fs->umask = 0;
	int error = 0;
	for (size_t i = 0; i < ARRAY_SIZE(default_names) && !error; i++)
		error = make_default_name(task, &default_names[i]);
	task->fs->umask = umask;
	return error;
}
