#include "sentry/task/exec.h"

#include <poll.h>
#include <sched.h>

#include "sentry/identity/creds.h"
#include "sentry/signal/actions.h"
#include "sentry/signal/frame.h"
#include "sentry/system/audit.h"
#include "sentry/task/clone.h"
#include "sentry/task/lifecycle.h"
#include "sentry/task/pids.h"
#include "sentry/task/ptrace.h"
#include "sentry/task/usage.h"
#include "sentry/task/vfork.h"
#include "sentry/vfs/fd_table.h"

static void name_program(struct task *task, const char *path)
{
	task->process->has_execed = true;
	task->process->exec_count++;
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;
	memset(task->name, 0, sizeof(task->name));
	memcpy(task->name, name, strnlen(name, sizeof(task->name) - 1));
}

void task_take_image(struct task *task, struct image *image, const char *path)
{
	task->mm = take(image->mm);
	task->context = take(image->context);
	task->process->space = task->mm->space;
	name_program(task, path);
}

/* False if the caller is killed first, which it is if another thread got here before it. Can wait. */
static bool end_other_threads(struct task *task)
{
	struct process *process = task->process;
	if (task->killed)
		return false;
	process->survivor = task;
	list_for_each(thread, &process->threads, struct task, thread_link)
		if (thread != task)
			task_kill(thread, 0);
	while (process->live_threads > 1 && !task->killed) {
		context_will_block(task->context);
		task_park(task);
	}
	process->survivor = NULL;
	return !task->killed;
}

/* The new program has the process's id as its tid. The old leader leaves with the caller's. */
static void become_leader(struct task *task)
{
	struct process *process = task->process;
	struct task *old = process->leader;
	if (old == task)
		return;
	old->tid = task->tid;
	task->tid = process->pid;
	task->start_time = old->start_time;
	process->leader = task;
	pids_assign(task->container, task->tid, PID_TASK, task);
	task_release(old);
}

/* Can wait. Returns the old address space, whose end can be left for last. */
static struct mm *move_to_image(struct task *task, struct image *image, const char *path)
{
	struct process *process = task->process;
	usage_sample_memory_if_worthwhile(task);
	struct mm *old_mm = task_leave_mm(task);
	usage_settle(process);
	task->past_cpu = process->past_usage.cpu;
	process->had_threads = false;
	become_leader(task);
	task_take_image(task, image, path);
	return old_mm;
}

/* Can wait. */
static int load_in_place(struct task *task, struct program *program, struct image *image, const char *path)
{
	system_task_leave_mm(task);
	if (!mm_can_be_emptied(task->mm)) /* another process has begun to read it meanwhile */
		return loader_fill_new(task, program, image);
	task->clear_child_tid = uaddr_at(0);
	vfork_finish(task);
	name_program(task, path);
	return mm_empty(task)
	               ?: loader_fill(task, program,
	                              &(struct image){task->mm, task->context, image->creds, false});
}

/* Past this point there is no old program to return an error to. An image may lack its space. Can wait. */
static int replace_program(struct task *task, struct program *program, struct image *image, const char *path)
{
	/* First, since a timer whose signal has lost its handler would end the process. */
	system_task_leave_program(task);
	int error = fd_table_unshare(task) ?: signal_actions_reset(task->process);
	/* The loader cannot tell every other process that could move a privileged program's folders. */
	if (!error && creds_privilege_changed(task->creds, image->creds))
		error = task_unshare(task, CLONE_FS);
	if (!error && !image->mm)
		error = load_in_place(task, program, image, path);
	if (error)
		return error;
	auto_mm struct mm *old_mm = image->mm ? move_to_image(task, image, path) : NULL;
	task->process->exit_signal = SIGCHLD;

	/* The loader's verdict holds only once the old program's descriptors are closed, which can wait. */
	int dumpable = task->mm->dumpable;
	creds_install(task, take(image->creds));
	task->mm->dumpable = 0;
	if (image->secure)
		task->parent_death_signal = 0;
	signal_stack_disable(task);
	task->restart.kind = RESTART_NONE;
	system_task_exec(task, image->secure);
	fd_table_close_on_exec(task->files);
	task->mm->dumpable = dumpable;
	return 0;
}

/* Can wait. */
static int load_and_replace(struct task *task, const struct load_request *request)
{
	auto_image struct image image = {0};
	auto_program struct program *program = NULL;
	int error = loader_open(task, request, &program, &image);
	if (!error && !loader_may_reuse_space(task, program, &image))
		error = loader_fill_new(task, program, &image);
	if (error)
		return error;
	/* Another thread's seccomp filter came with no_new_privs after the loader had granted privileges. */
	if (task->creds->no_new_privs && !image.creds->no_new_privs)
		return -ERESTARTNOINTR;
	if (!end_other_threads(task))
		return -EAGAIN;
	error = replace_program(task, program, &image, request->name);
	if (error)
		process_kill(task->process, SIGSEGV);
	return error;
}

int task_exec(struct task *task, const struct load_request *request)
{
	int old_tid = task->tid;
	task->in_exec = true;
	int error = load_and_replace(task, request);
	task->in_exec = false;
	wait_queue_notify(&task->changes, POLLPRI);
	if (!error)
		audit_exec(task, request->name, request->arguments);
	if (!error && task->tracee)
		ptrace_report_exec(task, old_tid);
	return error;
}
