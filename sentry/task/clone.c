#include "sentry/task/clone.h"
#include "sentry/identity/creds.h"

#include "sentry/ipc/sysv.h"
#include "sentry/mm/guest.h"
#include "sentry/mm/mm.h"
#include "sentry/signal/actions.h"
#include "sentry/system/budget.h"
#include "sentry/task/family.h"
#include "sentry/task/job.h"
#include "sentry/task/lifecycle.h"
#include "sentry/task/pidfd.h"
#include "sentry/task/ptrace.h"
#include "sentry/task/vfork.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/fs_context.h"

static bool has_all(uint64_t flags, uint64_t wanted)
{
	return (flags & wanted) == wanted;
}

static int check_request(const struct task *parent, const struct clone_request *request)
{
	uint64_t flags = request->flags;
	if (has_all(flags, CLONE_NEWNS | CLONE_FS) || has_all(flags, CLONE_NEWUSER | CLONE_FS) ||
	    has_all(flags, CLONE_PIDFD | CLONE_DETACHED) ||
	    ((flags & CLONE_THREAD) && !(flags & CLONE_SIGHAND)) ||
	    ((flags & CLONE_SIGHAND) && !(flags & CLONE_VM)) ||
	    ((flags & CLONE_THREAD) && (flags & (CLONE_NEWUSER | CLONE_NEWPID))) ||
	    ((flags & CLONE_PARENT) && parent->process->shielded) ||
	    (has_all(flags, CLONE_PIDFD | CLONE_PARENT_SETTID) &&
	     request->pidfd.raw == request->parent_tid.raw))
		return -EINVAL;
	if (flags & CLONE_NAMESPACES)
		return -EPERM;
	if ((flags & CLONE_SETTLS) && !guest_range_is_valid(uaddr_at(request->tls), 1))
		return -EPERM;
	/* A signal that came before the fork must be acted on before it. */
	return task_is_interrupted(parent) ? -ERESTARTNOINTR : 0;
}

static struct process *create_process(struct process *model, const struct clone_request *request)
{
	struct signal_actions *actions = model->signals.actions;
	actions =
		request->flags & CLONE_SIGHAND ? signal_actions_share(actions) : signal_actions_copy(actions);
	auto_process struct process *process = process_create(model->container, &model->rlimits, actions);
	if (!process || ((request->flags & CLONE_CLEAR_SIGHAND) && signal_actions_reset(process)))
		return NULL;
	process->exit_signal = request->exit_signal;
	process->without_terminal = model->without_terminal;
	process->oom_score_adj = model->oom_score_adj;
	process->job = job_get(model->job);
	return take(process);
}

static struct task *create_task(struct task *parent, const struct clone_request *request)
{
	auto_process struct process *process = request->flags & CLONE_THREAD
	                                               ? process_get(parent->process)
	                                               : create_process(parent->process, request);
	struct task *child = process ? task_create(process, parent->creds) : NULL;
	if (!child)
		return NULL;
	memcpy(child->name, parent->name, sizeof(child->name));
	child->signals.blocked = parent->signals.blocked;
	/* Two threads that run at once cannot share an alternate stack. */
	if ((request->flags & (CLONE_VM | CLONE_VFORK)) != CLONE_VM)
		child->signals.stack = parent->signals.stack;
	if (request->flags & CLONE_CHILD_CLEARTID)
		child->clear_child_tid = request->child_tid;
	return child;
}

/* Can wait. */
static int give_memory(struct task *child, struct task *parent, uint64_t flags, struct vfork *vfork)
{
	if (!(flags & CLONE_VM)) {
		int error = mm_fork(parent, &child->mm, &child->context);
		if (!error)
			child->process->space = child->mm->space;
		return error;
	}
	child->mm = mm_get(parent->mm);
	if (vfork && vfork_can_lend(parent))
		return vfork_prepare_loan(vfork, parent);
	return context_create(parent->context, &child->context);
}

/* Returns the signals that the parent's whole group was sent meanwhile, in *missed. Can wait. */
static int equip(struct task *child, struct task *parent, uint64_t flags, struct vfork *vfork,
                 uint64_t *missed)
{
	if (!budget_has_descriptor(BUDGET_ORDINARY))
		return -ENOMEM;
	struct pending_fork pending = {0};
	list_append(&parent->process->signals.forks, &pending.link);
	int error = give_memory(child, parent, flags, vfork);
	list_remove(&pending.link);
	*missed = pending.missed;
	if (parent->killed)
		return -EINTR;
	if (error)
		return error == -ENOMEM ? error : -EAGAIN;

	/* Another thread's seccomp filter, which the child will get, may have brought no_new_privs. */
	creds_put(child->creds);
	child->creds = creds_get(parent->creds);
	child->files = flags & CLONE_FILES ? fd_table_share(parent->files) : fd_table_copy(parent->files);
	child->fs = flags & CLONE_FS ? fs_context_get(parent->fs) : fs_context_copy(parent->fs);
	if (!(flags & CLONE_THREAD))
		process_join_group(child->process, parent->process->group);
	/* Only now is it known what the copies cost. */
	return child->files && child->fs && budget_has_descriptor(BUDGET_ORDINARY) ? 0 : -ENOMEM;
}

/* The descriptor is made after the child's table was copied, so that the child does not get it. */
static int launch(struct task *child, struct task *parent, const struct clone_request *request,
                  struct file **pidfd)
{
	if (!(request->flags & CLONE_PIDFD))
		return task_launch(child, parent, request->flags);

	int error = pidfd_create(parent, child, request->flags & CLONE_THREAD ? PIDFD_OF_THREAD : 0, pidfd);
	int fd = error ?: fd_reserve(parent, 0);
	if (fd < 0)
		return fd;
	error = guest_write_now(parent, request->pidfd, &fd, sizeof(fd))
	                ?: task_launch(child, parent, request->flags);
	if (error)
		fd_cancel(parent, fd);
	else
		fd_publish(parent, fd, *pidfd, true);
	return error;
}

static void join_family(struct task *child, struct task *parent, uint64_t flags, uint64_t missed)
{
	if (flags & CLONE_THREAD) {
		job_control_include(child);
		return;
	}
	family_set_parent(child->process, flags & CLONE_PARENT ? parent->process->forker : parent);
	/* Not before the last wait, in which the maker could be adopted by a privileged process. */
	if (flags & CLONE_PARENT) {
		child->process->exit_signal = parent->process->exit_signal;
		child->process->parent_exec_count = parent->process->parent_exec_count;
	}
	for (int signal = 1; missed; signal++, missed >>= 1)
		if (missed & 1)
			signal_process(child->process, signal);
}

/* As on Linux, an address for a tid that faults is no error. */
static void write_tid(struct task *writer, struct uaddr to, int tid, bool others_can_see)
{
	ignore_result(others_can_see ? guest_write_now(writer, to, &tid, sizeof(tid))
	                             : guest_put(writer, to, &tid));
}

static void set_starting_state(struct task *child, const struct clone_request *request)
{
	context_set_result(child->context, 0);
	if (request->stack)
		context_regs(child->context)->rsp = request->stack;
	if (request->flags & CLONE_SETTLS)
		context_regs(child->context)->fs_base = request->tls;
	if (request->flags & CLONE_CHILD_SETTID)
		write_tid(child, request->child_tid, child->tid, request->flags & CLONE_VM);
}

void task_await_vfork(struct vfork *vfork)
{
	if (vfork_wait(vfork) && vfork->parent->tracee)
		ptrace_report_vfork_done(vfork->parent, vfork->child_tid);
}

/* `vfork` is NULL without CLONE_VFORK. */
static long clone_with(struct task *parent, const struct clone_request *request, struct vfork *vfork)
{
	auto_unlaunched struct task *unlaunched = create_task(parent, request);
	if (!unlaunched)
		return -ENOMEM;
	uint64_t missed = 0;
	int error = task_admit(unlaunched) ?: equip(unlaunched, parent, request->flags, vfork, &missed);
	/* Held to the end, since nothing may wait between the launch and the child's starting state. */
	auto_file struct file *pidfd = NULL;
	if (!error)
		error = launch(unlaunched, parent, request, &pidfd);
	if (error)
		return error;

	struct task *child = take(unlaunched);
	int tid = child->tid;
	if (request->flags & CLONE_PARENT_SETTID)
		write_tid(parent, request->parent_tid, tid, true);
	if (vfork)
		vfork_begin(vfork, parent, child);
	set_starting_state(child, request);
	join_family(child, parent, request->flags, missed);

	if (parent->tracee && parent->context)
		ptrace_report_clone(parent, child, request);
	if (vfork)
		task_await_vfork(vfork);
	return tid;
}

/* Apart, so that only a vfork pays for zeroing the saved state. */
static __attribute__((noinline)) long clone_and_wait(struct task *parent, const struct clone_request *request)
{
	struct vfork vfork = {0};
	return clone_with(parent, request, &vfork);
}

long task_clone(struct task *parent, const struct clone_request *request)
{
	int error = check_request(parent, request);
	if (error)
		return error;
	return request->flags & CLONE_VFORK ? clone_and_wait(parent, request)
	                                    : clone_with(parent, request, NULL);
}

/* Memory, dispositions and the thread group can be "unshared" only by a task that shares them with nobody. */
static bool shares_what_it_cannot_leave(const struct task *task, uint64_t flags)
{
	if ((flags & (CLONE_THREAD | CLONE_SIGHAND | CLONE_VM)) && task->process->threads.count > 1)
		return true;
	if ((flags & (CLONE_SIGHAND | CLONE_VM)) && task->process->signals.actions->ref.count > 1)
		return true;
	return (flags & CLONE_VM) && task->mm->ref.count > 1;
}

int task_unshare(struct task *task, uint64_t flags)
{
	const uint64_t known = CLONE_THREAD | CLONE_SIGHAND | CLONE_VM | CLONE_FS | CLONE_FILES |
	                       CLONE_SYSVSEM | CLONE_NAMESPACES;
	if ((flags & ~known) || shares_what_it_cannot_leave(task, flags))
		return -EINVAL;
	if (flags & CLONE_NAMESPACES)
		return -EPERM;
	auto_fs_context struct fs_context *fs =
		flags & CLONE_FS ? fs_context_copy(task->fs) : fs_context_get(task->fs);
	if (!fs)
		return -ENOMEM;
	int error = flags & CLONE_FILES ? fd_table_unshare(task) : 0;
	if (error)
		return error;
	if (flags & CLONE_SYSVSEM)
		sysv_leave_undo_list(task);
	fs_context_put(task->fs);
	task->fs = take(fs);
	return 0;
}
