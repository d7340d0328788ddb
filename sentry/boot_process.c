/* Turns a process_spec into a process: its credentials, directory, environment, streams and terminal. */
#include "sentry/boot_steps.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "sentry/fs/host/host_stream.h"
#include "sentry/fs/pts/devpts.h"
#include "sentry/task/pids.h"
#include "sentry/tty/tty.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/fs_context.h"
#include "sentry/vfs/open.h"

enum { PASSWD_SIZE_MAX = 1 << 20, PASSWD_UID = 2, PASSWD_HOME = 5 };

int boot_create_task(struct container *container, const struct process_spec *spec, struct task **out)
{
	static const struct process_spec privileged = {
		.creds.caps = {.effective = CAPABILITIES_ALL, .permitted = CAPABILITIES_ALL}};
	spec = spec ?: &privileged;
	struct rlimits limits = rlimits_default();
	for (int resource = 0; resource < RLIMIT_COUNT; resource++)
		if (spec->limits_given & 1U << resource)
			limits.of[resource] = spec->limits.of[resource];
	auto_creds struct creds *creds = NULL;
	int error = creds_create(&spec->creds, &creds);
	if (error)
		return error;
	auto_kernel_task struct task *task = kernel_task_create(container, creds, &limits);
	if (!task)
		return -ENOMEM;
	struct path root = mount_table_root(container->mounts);
	task->fs = fs_context_create(&root);
	task->files = fd_table_create();
	if (!task->fs || !task->files)
		return -ENOMEM;
	task->fs->umask = spec->umask;
	*out = take(task);
	return 0;
}

/* The text of /etc/passwd, or NULL. */
static char *read_passwd(struct task *task)
{
	auto_file struct file *file = NULL;
	if (vfs_open(task, AT_FDCWD, "/etc/passwd", O_RDONLY | O_NONBLOCK | O_NOCTTY, 0, &file) ||
	    inode_type(file_inode(file)) != S_IFREG)
		return NULL;
	size_t size = (size_t)MIN(file_inode(file)->attributes.size, PASSWD_SIZE_MAX);
	auto_free char *text = alloc_array(char, size + 1);
	return text && file_read_kernel(file, task, text, size, 0) >= 0 ? take(text) : NULL;
}

/* "HOME=" and the user's home, which runc adds where it is missing. NULL without memory. */
static char *describe_home(struct task *task, uint32_t uid)
{
	auto_free char *passwd = read_passwd(task);
	char *rest = passwd;
	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *fields[PASSWD_HOME + 1];
		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			fields[i] = strsep(&line, ":");
		if (fields[PASSWD_HOME] && *fields[PASSWD_UID] &&
		    strtoul(fields[PASSWD_UID], NULL, 10) == uid)
			return alloc_printf("HOME=%s", fields[PASSWD_HOME]);
	}
	return alloc_string("HOME=/");
}

/* Where a variable of the same name is in `list`, or else the list's end. */
static const char **find_variable(const char **list, const char *variable)
{
	size_t length = strcspn(variable, "=") + 1;
	while (*list && strncmp(*list, variable, length) != 0)
		list++;
	return list;
}

/* Of two variables with one name, the later counts. The result may point to *home. */
static const char **build_environment(struct task *task, const struct process_spec *spec, char **home)
{
	size_t count = 0;
	while (spec->environment[count])
		count++;
	auto_free const char **list = alloc_array(const char *, count + 2);
	if (!list)
		return NULL;
	for (size_t i = 0; i < count; i++)
		*find_variable(list, spec->environment[i]) = spec->environment[i];
	const char **place = find_variable(list, "HOME=");
	if (!*place || !strcmp(*place, "HOME="))
		*place = *home = describe_home(task, spec->creds.uid);
	return *place ? take(list) : NULL;
}

/*
 * As under runc, the user need not be able to reach the directory. A job's user must, where a link leads
 * there: a project or an earlier job may have made it.
 */
static int enter_directory(struct task *privileged, struct task *starter, const char *name, bool is_job)
{
	auto_path struct path directory = {0};
	unsigned flags = LOOKUP_FOLLOW | LOOKUP_DIRECTORY;
	struct task *walker = privileged;
	int error = vfs_lookup(walker, AT_FDCWD, name, flags | (is_job ? LOOKUP_NO_SYMLINKS : 0), &directory);
	if (error && is_job) {
		walker = starter;
		error = vfs_lookup(walker, AT_FDCWD, name, flags, &directory);
	}
	return error ? error : fs_context_set_cwd(starter->fs, walker->creds, &directory);
}

static int bind_console(struct task *privileged, struct file *slave)
{
	auto_path struct path console = {0};
	return vfs_lookup(privileged, AT_FDCWD, CONSOLE_PATH, LOOKUP_FOLLOW, &console)
	               ?: mount_bind(&console, &slave->path, MOUNT_LOCKED, false);
}

static int open_terminal(struct task *privileged, uint32_t uid, bool is_first, struct file **master,
                         struct file **slave)
{
	return devpts_open_console(privileged, uid, master, slave)
	               ?: is_first ? bind_console(privileged, *slave)
	                           : 0;
}

int boot_adopt_descriptor(struct task *owner, const struct inherited_descriptor *descriptor, int number,
                          struct file **out)
{
	if (descriptor->listener.address.size)
		return listener_inherit(owner, descriptor->host_fd, &descriptor->listener, out);
	return host_stream_adopt(descriptor->host_fd, number, owner->creds->uid.real, owner->creds->gid.real,
	                         out);
}

static int install_streams(struct task *starter, const struct process_spec *spec, bool is_program,
                           struct process_streams *streams, struct file *slave, struct boot_fault *fault)
{
	static const char *const names[STANDARD_STREAMS] = {"input", "output", "error"};
	for (int fd = 0; fd < STANDARD_STREAMS; fd++) {
		int error = 0;
		auto_file struct file *file = spec->terminal_streams & 1U << fd ? file_get(slave) : NULL;
		if (!file) {
			struct inherited_descriptor stream = {.host_fd = take_fd(&streams->standard[fd])};
			error = boot_adopt_descriptor(starter, &stream, is_program ? fd : -1, &file);
		}
		if (!error)
			error = fd_table_set(starter->files, fd, file, false);
		if (error)
			return boot_fail(fault, error, "cannot pass on standard %s", names[fd]);
	}
	return 0;
}

static int spawn(struct task *privileged, struct task *starter, const struct process_spec *spec,
                 struct spawn_request *request, struct process **out)
{
	auto_free char *home = NULL;
	auto_free const char **environment = build_environment(privileged, spec, &home);
	request->arguments = spec->arguments;
	request->environment = environment;
	int error = environment ? process_spawn(starter, request, out) : -ENOMEM;
	if (error)
		return error;
	(*out)->oom_score_adj = spec->oom_score_adj;
	return sched_set_policy(privileged, (*out)->leader, &spec->scheduling)
	               ?: sched_set_io_priority(privileged, (*out)->leader, spec->io_priority);
}

int boot_process(struct container *container, const struct process_spec *spec,
                 struct process_streams *streams, struct spawn_request request, struct outside_process *out,
                 struct boot_fault *fault)
{
	auto_kernel_task struct task *privileged = NULL;
	auto_kernel_task struct task *starter = NULL;
	int error = boot_create_task(container, NULL, &privileged);
	if (!error)
		error = boot_create_task(container, spec, &starter);
	if (error)
		return boot_fail(fault, error, "cannot give a process its user and capabilities");
	error = enter_directory(privileged, starter, spec->directory, request.job);
	if (error)
		return boot_fail(fault, error, "cannot enter the working directory %s", spec->directory);

	auto_file struct file *master = NULL;
	auto_file struct file *slave = NULL;
	bool is_first = !request.job && !container->pids->init;
	error = spec->terminal_streams ? open_terminal(privileged, spec->creds.uid, is_first, &master, &slave)
	                               : 0;
	if (error)
		return boot_fail(fault, error, "cannot make a terminal in /dev/pts");
	error = install_streams(starter, spec, is_first || spec->roles & PROCESS_IS_PROGRAM, streams, slave,
	                        fault);
	if (error)
		return error;

	request.program = spec->program ?: spec->arguments[0];
	error = spawn(privileged, starter, spec, &request, &out->process);
	fault->in_program = error;
	if (error)
		return boot_fail(fault, error, "cannot run \"%s\"", request.program);
	if (master) {
		tty_resize(tty_of_file(master), spec->rows, spec->columns);
		tty_attach(tty_of_file(slave), out->process);
	}
	out->master = take(master);
	return 0;
}

int boot_pass_descriptor(struct process *process, const struct inherited_descriptor *descriptor, int number)
{
	if (process_has_ended(process) || !process->held) {
		close(descriptor->host_fd);
		return -ESRCH;
	}
	bool is_program = process == process->container->pids->init;
	auto_file struct file *file = NULL;
	int error = boot_adopt_descriptor(process->leader, descriptor, is_program ? number : -1, &file);
	if (error)
		return error;
	struct fd_table *files = process->leader ? process->leader->files : NULL;
	return files ? fd_table_set(files, number, file, false) : -ESRCH;
}
