#include "sentry/task/wait.h"

#include "sentry/identity/creds.h"
#include "sentry/task/family.h"
#include "sentry/task/lifecycle.h"
#include "sentry/task/pids.h"
#include "sentry/task/tracee.h"
#include "sentry/task/usage.h"

enum { STATUS_CONTINUED = 0xffff };

struct search {
	struct task *waiter;
	const struct wait_request *request;
	struct wait_result *result;
	bool has_candidate; /* something matches that could report later */
};

static bool wants(const struct search *search, unsigned option)
{
	return search->request->options & option;
}

/* `parent` is the thread that forked or traces `task`. */
static bool is_selected(const struct search *search, const struct task *task, const struct task *parent)
{
	const struct wait_request *request = search->request;
	if (!parent || parent->process != search->waiter->process ||
	    (wants(search, __WNOTHREAD) && parent != search->waiter))
		return false;
	if (request->selects == WAIT_FOR_PID)
		return task->tid == request->id;
	return request->selects == WAIT_FOR_ANY || task->process->group->id == request->id;
}

static bool is_selected_child(const struct search *search, const struct process *child)
{
	return is_selected(search, child->leader, child->forker) &&
	       (wants(search, __WALL) || (child->exit_signal != SIGCHLD) == wants(search, __WCLONE));
}

static void report(struct search *search, const struct task *task, int code, int detail, int status)
{
	*search->result = (struct wait_result){
		.status = status,
		.info = {.signal = SIGCHLD,
	                 .code = code,
	                 .child = {.pid = task->tid, .uid = task->creds->uid.real, .status = detail}},
		.usage = usage_with_children(task->process),
	};
}

static void reap(struct search *search, struct task *zombie)
{
	struct signal_info end = family_describe_end(zombie);
	report(search, zombie, end.code, end.child.status, task_wait_status(zombie));
	if (wants(search, WNOWAIT))
		return;
	struct process *process = zombie->process;
	if (zombie == process->leader && process->parent == search->waiter->process) {
		usage_add(&process->parent->children_usage, &search->result->usage);
		task_release(zombie);
	} else {
		/* The tracer has seen it, and now it is the true parent's turn. */
		ptrace_forget(zombie);
		task_report_zombie(zombie);
	}
}

/* A leader is not reaped before its threads are. */
static bool is_reapable(const struct task *task)
{
	return task->life == TASK_ZOMBIE &&
	       (task != task->process->leader || task->process->threads.count == 1);
}

static bool report_job_change(struct search *search, struct process *child)
{
	struct job_stop *stop = &child->stop;
	const struct tracee *tracee = child->leader->tracee;
	/* A parent that is also the tracer hears of the stop in that role. */
	if (stop->stop_unreported && wants(search, WSTOPPED) &&
	    !(tracee && tracee->tracer->process == child->parent)) {
		report(search, child->leader, CLD_STOPPED, stop->signal, W_STOPCODE(stop->signal));
		stop->stop_unreported = wants(search, WNOWAIT);
		return true;
	}
	if (stop->continue_unreported && wants(search, WCONTINUED)) {
		report(search, child->leader, CLD_CONTINUED, SIGCONT, STATUS_CONTINUED);
		stop->continue_unreported = wants(search, WNOWAIT);
		return true;
	}
	return false;
}

/* Each of these is true when it has filled in the result. */
static bool consider_child(struct search *search, struct process *child)
{
	if (!is_selected_child(search, child))
		return false;
	bool reapable = is_reapable(child->leader) && !child->leader->tracee;
	if (reapable && wants(search, WEXITED)) {
		reap(search, child->leader);
		return true;
	}
	search->has_candidate |= !reapable;
	if (report_job_change(search, child))
		return true;
	if (!reapable && !child->stop.stop_unreported && !child->stop.continue_unreported)
		list_remove(&child->news_link);
	return false;
}

static bool consider_tracee(struct search *search, struct tracee *tracee)
{
	struct task *task = tracee->task;
	if (!is_selected(search, task, tracee->tracer))
		return false;
	if (is_reapable(task)) {
		if (wants(search, WEXITED))
			reap(search, task);
		return wants(search, WEXITED);
	}
	search->has_candidate = true;
	struct trace_stop *stop = tracee->stop;
	if (!stop || !stop->code || stop->listening || task->killed)
		return false;
	report(search, task, CLD_TRAPPED, stop->code, W_STOPCODE(stop->code));
	if (!wants(search, WNOWAIT))
		stop->code = 0;
	return true;
}

static bool look_at_one(struct search *search)
{
	struct task *task = pids_find_task(search->waiter->container, search->request->id);
	if (!task)
		return false;
	return (task->tracee && consider_tracee(search, task->tracee)) ||
	       (task == task->process->leader && consider_child(search, task->process));
}

/* Only children with news are examined, so that the cost does not grow with the number that are running. */
static bool look_at_all(struct search *search)
{
	struct process *process = search->waiter->process;
	list_for_each(child, &process->news, struct process, news_link)
		if (consider_child(search, child))
			return true;
	list_for_each(tracee, &process->tracees, struct tracee, link)
		if (consider_tracee(search, tracee))
			return true;
	list_for_each(child, &process->children, struct process, sibling_link) {
		if (search->has_candidate)
			break;
		if (consider_child(search, child))
			return true;
	}
	return false;
}

int task_wait_for_child(struct task *task, const struct wait_request *request, struct wait_result *result)
{
	*result = (struct wait_result){0};
	for (;;) {
		struct search search = {.waiter = task, .request = request, .result = result};
		if (request->selects == WAIT_FOR_PID ? look_at_one(&search) : look_at_all(&search))
			return 0;
		if (!search.has_candidate)
			return -ECHILD;
		if (request->options & WNOHANG)
			return 0;
		if (wait_queue_block(&task->process->child_events, task, WAIT_ANY_EVENT, DEADLINE_NEVER))
			return -ERESTARTSYS;
	}
}
