#include "sentry/task/spawn.h"

#include "base/alloc.h"
#include "sentry/identity/creds.h"
#include "sentry/signal/actions.h"
#include "sentry/system/audit.h"
#include "sentry/task/exec.h"
#include "sentry/task/exec_strings.h"
#include "sentry/task/job.h"
#include "sentry/task/lifecycle.h"
#include "sentry/task/pids.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/fs_context.h"
#include "sentry/vfs/open.h"

static struct task *create_lone_task(struct container *container, struct creds *creds,
                                     const struct rlimits *rlimits)
{
	auto_process struct process *process = process_create(container, rlimits, signal_actions_copy(NULL));
	return process ? task_create(process, creds) : NULL;
}

struct task *kernel_task_create(struct container *container, struct creds *creds,
                                const struct rlimits *rlimits)
{
	auto_unlaunched struct task *task = create_lone_task(container, creds, rlimits);
	if (!task || process_start_session(task->process))
		return NULL;
	task->fiber = sched_current();
	task->process->leader = task;
	/* So that a signal which its own calls raise, such as SIGPIPE, is dropped. */
	task->process->exiting = true;
	return take(task);
}

void kernel_task_destroy(struct task *task)
{
	task_discard(task);
}

static const char *find_search_path(const char *const *environment)
{
	static const char prefix[] = "PATH=";
	const char *found = "/bin:/usr/bin"; /* as execvp has it */
	for (; *environment; environment++)
		if (!strncmp(*environment, prefix, strlen(prefix)))
			found = *environment + strlen(prefix);
	return found;
}

/* As runc does, it passes over a file that it may not execute. *path is the name that worked. Can wait. */
static int find_program(struct task *starter, const struct spawn_request *request, char **path,
                        struct file **file)
{
	const char *name = request->program;
	if (strchr(name, '/')) {
		*path = alloc_string(name);
		return *path ? vfs_open_executable(starter, AT_FDCWD, name, 0, file) : -ENOMEM;
	}
	for (const char *rest = find_search_path(request->environment); rest;) {
		int length = (int)strcspn(rest, ":");
		auto_free char *candidate = alloc_printf("%.*s%s%s", length, rest, length ? "/" : "", name);
		if (!candidate)
			return -ENOMEM;
		if (!vfs_open_executable(starter, AT_FDCWD, candidate, 0, file)) {
			*path = take(candidate);
			return 0;
		}
		rest = rest[length] ? rest + length + 1 : NULL;
	}
	return -ENOENT;
}

/* Can wait. */
static int load_program(struct task *starter, const struct spawn_request *request, char **path,
                        struct image *image)
{
	if (!request->arguments[0])
		return -ENOENT;
	auto_file struct file *file = NULL;
	auto_exec_strings struct exec_strings strings = exec_strings_empty();
	int error = exec_strings_from_kernel(&strings, request->arguments, request->environment)
	                    ?: find_program(starter, request, path, &file);
	if (error)
		return error;
	struct load_request load = {
		.file = file,
		.name = *path,
		.arguments = &strings.arguments,
		.environment = &strings.environment,
	};
	auto_program struct program *program = NULL;
	error = loader_open(starter, &load, &program, image) ?: loader_fill_new(starter, program, image);
	if (!error)
		audit_exec(starter, load.name, load.arguments);
	return error;
}

int process_spawn(struct task *starter, const struct spawn_request *request, struct process **out)
{
	auto_free char *path = NULL;
	auto_image struct image image = {0};
	int error = load_program(starter, request, &path, &image);
	if (error)
		return error;

	auto_unlaunched struct task *task =
		create_lone_task(starter->container, image.creds, &starter->process->rlimits);
	if (!task)
		return -ENOMEM;
	task_take_image(task, &image, path);
	task->files = fd_table_copy(starter->files);
	task->fs = fs_context_copy(starter->fs);
	error = task->files && task->fs ? task_admit(task) ?: task_launch(task, NULL, 0) : -ENOMEM;
	if (error)
		return error;

	struct process *process = take(task)->process;
	process->held = true;
	process_watch_exit(process, request->exited, request->argument);
	process->oom_score_adj = starter->process->oom_score_adj;
	process->job = job_get(request->job);
	if (!process->job && !process->container->pids->init) {
		process->container->pids->init = process;
		process->shielded = true;
	}
	*out = process_get(process);
	return seccomp_apply_profile(process->leader, &request->seccomp);
}

void process_start(struct process *process)
{
	process->held = false;
	if (process->leader)
		task_wake(process->leader);
}

void process_signal_from_outside(struct process *process, int signal)
{
	if (!signal_is_valid(signal))
		return;
	/* It has had no chance to install a handler, and as init it would drop the signal and then start. */
	bool asks_to_end = signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM;
	if (process->held && asks_to_end)
		process_kill(process, signal);
	else
		signal_send_from_outside(process, &(struct signal_info){.signal = signal, .code = SI_USER});
}
