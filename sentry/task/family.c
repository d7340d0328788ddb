#include "sentry/task/family.h"

#include <sys/wait.h>

#include "sentry/identity/creds.h"
#include "sentry/task/lifecycle.h"
#include "sentry/task/pids.h"
#include "sentry/time/clock.h"

static void set_forker(struct process *child, struct task *forker)
{
	list_remove(&child->forker_link);
	child->forker = forker;
	if (forker)
		list_append(&forker->children, &child->forker_link);
}

void family_set_parent(struct process *child, struct task *forker)
{
	set_forker(child, forker);
	list_remove(&child->sibling_link);
	list_remove(&child->news_link);
	child->parent = forker ? forker->process : NULL;
	if (!forker)
		return;
	list_append(&child->parent->children, &child->sibling_link);
	child->parent_exec_count = child->parent->exec_count;
}

static void post_news(struct process *child)
{
	if (!list_is_linked(&child->news_link))
		list_append(&child->parent->news, &child->news_link);
	wait_queue_notify(&child->parent->child_events, WAIT_ANY_EVENT);
}

static struct signal_info describe(const struct task *task, int code, int status)
{
	struct cpu_time time = process_cpu_time(task->process);
	return (struct signal_info){
		.signal = SIGCHLD,
		.code = code,
		.child.pid = task->tid,
		.child.uid = task->creds->uid.real,
		.child.status = status,
		.child.user_ticks = ticks_from_ns(time.user_ns),
		.child.system_ticks = ticks_from_ns(time.system_ns),
	};
}

int task_wait_status(const struct task *task)
{
	return task->process->exiting ? task->process->exit_status : task->exit_status;
}

struct signal_info family_describe_end(const struct task *task)
{
	int status = task_wait_status(task);
	if (WIFEXITED(status))
		return describe(task, CLD_EXITED, WEXITSTATUS(status));
	return describe(task, WCOREDUMP(status) ? CLD_DUMPED : CLD_KILLED, WTERMSIG(status));
}

void family_report_end(struct process *process)
{
	struct process *parent = process->parent;
	if (!parent) {
		task_release(process->leader);
		return;
	}
	struct signal_info info = family_describe_end(process->leader);
	/* A program that its parent has since executed did not ask for any other signal. */
	if (process->parent_exec_count == parent->exec_count)
		info.signal = process->exit_signal;
	bool ignored = info.signal == SIGCHLD && signal_is_ignored(parent, SIGCHLD);
	if (signal_is_valid(info.signal) && !ignored)
		signal_send_to_process(parent, &info);

	post_news(process);
	if (ignored ||
	    (info.signal == SIGCHLD && (parent->signals.actions->of[SIGCHLD].flags & SA_NOCLDWAIT)))
		task_release(process->leader);
}

void family_signal_stop(struct process *parent, const struct task *task, int code, int status)
{
	if (!signal_is_ignored(parent, SIGCHLD) &&
	    !(parent->signals.actions->of[SIGCHLD].flags & SA_NOCLDSTOP)) {
		struct signal_info info = describe(task, code, status);
		signal_send_to_process(parent, &info);
	}
	wait_queue_notify(&parent->child_events, WAIT_ANY_EVENT);
}

void family_report_job_change(struct process *process, int code, int signal)
{
	if (!process->parent)
		return;
	post_news(process);
	family_signal_stop(process->parent, process->leader, code, signal);
}

/* One that is exiting will do: it hands its children on in turn. */
static struct task *any_thread(const struct process *process)
{
	list_for_each(thread, &process->threads, struct task, thread_link)
		if (thread->life < TASK_ZOMBIE)
			return thread;
	return NULL;
}

static struct task *find_reaper(const struct process *process)
{
	for (const struct process *ancestor = process->parent; ancestor; ancestor = ancestor->parent)
		if (ancestor->is_subreaper && !process_has_ended(ancestor))
			return any_thread(ancestor);
	const struct process *init = process->container->pids->init;
	return init ? any_thread(init) : NULL;
}

static void send_parent_death_signals(struct task *parent, struct process *child)
{
	list_for_each(thread, &child->threads, struct task, thread_link) {
		if (!thread->parent_death_signal ||
		    !signal_is_permitted(parent, thread, thread->parent_death_signal))
			continue;
		struct signal_info info = signal_info_from_task(parent, thread->parent_death_signal, SI_USER);
		signal_send_to_process(child, &info);
	}
}

static void adopt(struct process *child, struct task *reaper)
{
	bool was_anchor = process_anchors_group(child, child->parent);
	bool had_news = list_is_linked(&child->news_link);
	family_set_parent(child, reaper);
	child->exit_signal = SIGCHLD;
	if (was_anchor)
		process_group_hang_up_if_orphaned(child->group);

	if (process_has_ended(child) && child->threads.count == 1 && !child->leader->tracee)
		family_report_end(child);
	else if (had_news && reaper)
		post_news(child);
}

void family_hand_over_children(struct task *task)
{
	if (list_is_empty(&task->children))
		return;
	struct task *sibling = any_thread(task->process);
	struct task *reaper = sibling ? NULL : find_reaper(task->process);
	list_for_each(child, &task->children, struct process, forker_link) {
		send_parent_death_signals(task, child);
		if (sibling)
			set_forker(child, sibling);
		else
			adopt(child, reaper);
	}
}
