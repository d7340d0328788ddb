/*
 * The part that lists the living processes and their threads. Each is listed after its parent, so the family
 * is a forest whatever an image says. Whatever has joined the table of pids can be ended in the usual way.
 */
#include "sentry/signal/signal_snapshot.h"
#include "sentry/snapshot/parts.h"
#include "sentry/snapshot/snapshot.h"
#include "sentry/system/system_snapshot.h"
#include "sentry/task/family.h"
#include "sentry/task/freeze.h"
#include "sentry/task/lifecycle.h"
#include "sentry/task/pids.h"
#include "sentry/task/ptrace.h"
#include "sentry/task/task_snapshot.h"
#include "sentry/time/timer_snapshot.h"

#define for_each_process(item, container)                                  \
	for (struct process *item = pids_next_process(container, 0); item; \
	     item = pids_next_process(container, item->pid))

static void save_thread(struct saver *saver, struct task *task)
{
	save_ref(saver, &task_kind, task);
	save_bool(saver, task->life == TASK_ZOMBIE);
	if (task->life == TASK_ZOMBIE)
		return;
	save_bool(saver, task->life == TASK_EXITING);
	save_bool(saver, task->killed);
	save_bool(saver, task->attention);
	save_bool(saver, task->must_stop);
	save_bool(saver, task->stopped);
	save_i32(saver, task->parent_death_signal);
	save_u64(saver, task->clear_child_tid.raw);
	save_seccomp(saver, task);
}

static void load_live_thread(struct loader *loader, struct task *task)
{
	struct process *process = task->process;
	process->live_threads++;
	task->life = load_bool(loader) ? TASK_EXITING : TASK_ALIVE;
	task->system.locks_abandoned = false;
	task->killed = load_bool(loader) || (process->exiting && task->life == TASK_ALIVE);
	task->attention = load_bool(loader) || task->killed;
	task->must_stop = load_bool(loader);
	process->stop.awaited += task->must_stop;
	load_check(loader, process->stop.signal || !task->must_stop);
	task->stopped = load_bool(loader);
	task->parent_death_signal = load_i32_in(loader, 0, SIGNAL_MAX);
	task->clear_child_tid = uaddr_at(load_u64(loader));
	load_seccomp(loader, task);
}

/* The first is the leader. Until its other fields are read, it is a zombie. */
static void load_thread(struct loader *loader, struct process *process)
{
	struct task *task = load_ref(loader, &task_kind);
	if (!task || !load_check(loader, task->process == process && task->life == TASK_RELEASED &&
	                                         (process->leader || task->tid == process->pid)))
		return;
	if (task_admit_within(task, bundle_rlimit(loader, RLIMIT_NPROC)))
		load_fail(loader, -EAGAIN, "the image has more threads than the bundle's limits allow");
	if (loader->error || !load_try(loader, pids_claim(loader->container, task->tid, PID_TASK, task))) {
		task_dismiss(task);
		return;
	}
	task_get(task);
	task->life = TASK_ZOMBIE;
	list_append(&process->threads, &task->thread_link);
	if (!process->leader) {
		process->leader = task;
		pids_assign(loader->container, process->pid, PID_PROCESS, process);
	}
	if (!load_bool(loader))
		load_live_thread(loader, task);
}

static void save_member(struct saver *saver, struct process *process)
{
	save_ref(saver, &process_kind, process);
	save_ref(saver, &process_group_kind, process->group);
	save_ref(saver, &task_kind, process->forker);
	save_u64(saver, process->parent_exec_count);
	save_bool(saver, process->exiting);
	save_bool(saver, process->shielded);
	save_i32(saver, process->stop.signal);
	save_bool(saver, process->stop.complete);
	save_bool(saver, process->stop.stop_unreported);
	save_bool(saver, process->stop.continue_unreported);
	save_u64(saver, process->stop.continues);
	save_thread(saver, process->leader);
	save_count(saver, process->threads.count - 1);
	list_for_each(thread, &process->threads, struct task, thread_link)
		if (thread != process->leader)
			save_thread(saver, thread);
}

static void load_member(struct loader *loader)
{
	struct process *process = load_ref(loader, &process_kind);
	struct process_group *group = load_ref(loader, &process_group_kind);
	struct task *forker = load_optional_ref(loader, &task_kind);
	if (loader->error || !load_check(loader, !process->leader && (!forker || forker->life < TASK_ZOMBIE)))
		return;
	uint64_t parent_exec_count = load_u64(loader);
	process->exiting = load_bool(loader);
	process->shielded = load_bool(loader);
	process->stop.signal = load_i32_in(loader, 0, SIGNAL_MAX);
	process->stop.complete = load_bool(loader);
	process->stop.stop_unreported = load_bool(loader);
	process->stop.continue_unreported = load_bool(loader);
	process->stop.continues = load_u64(loader);
	load_thread(loader, process);
	if (process->leader) {
		process_join_group(process, group);
		family_set_parent(process, forker);
		process->parent_exec_count = parent_exec_count;
	}
	load_each(loader, SIZE_MAX)
		load_thread(loader, process);
	process->exiting |= process_has_ended(process);
}

/* The next of a root's descendants, parents first. */
static struct process *next_descendant(struct process *process)
{
	if (!list_is_empty(&process->children))
		return list_first(&process->children, struct process, sibling_link);
	while (process && !process->sibling_link.next)
		process = process->parent;
	return process ? list_next(process, sibling_link) : NULL;
}

static void save_thread_relations(struct saver *saver, const struct task *task)
{
	save_signal_queue(saver, task->process, &task->signals.pending);
	if (task->life < TASK_ZOMBIE)
		save_rest(saver, task);
}

/* What may refer to any process or task. */
static void save_relations(struct saver *saver, const struct process *process)
{
	save_count(saver, process->news.count);
	list_for_each(child, &process->news, struct process, news_link)
		save_ref(saver, &process_kind, child);
	save_process_timers(saver, process);
	save_signal_queue(saver, process, &process->signals.pending);
	save_thread_relations(saver, process->leader);
	list_for_each(thread, &process->threads, struct task, thread_link)
		if (thread != process->leader)
			save_thread_relations(saver, thread);
}

static void load_relations(struct loader *loader, struct process *process)
{
	load_each(loader, SIZE_MAX) {
		struct process *child = load_ref(loader, &process_kind);
		if (child &&
		    load_check(loader, child->parent == process && !list_is_linked(&child->news_link)))
			list_append(&process->news, &child->news_link);
	}
	load_process_timers(loader, process);
	load_signal_queue(loader, process, &process->signals.pending);
	list_for_each(thread, &process->threads, struct task, thread_link) {
		load_signal_queue(loader, process, &thread->signals.pending);
		if (thread->life < TASK_ZOMBIE)
			load_rest(loader, thread);
	}
}

static bool leads_a_live_session(const struct process *process)
{
	return !process_has_ended(process) && process_leads_session(process);
}

static void save_processes(struct saver *saver, void *object)
{
	struct container *container = object;
	size_t count = 0;
	for_each_process(process, container)
		count++;
	save_count(saver, count);
	for_each_process(root, container)
		for (struct process *member = root->parent ? NULL : root; member;
		     member = next_descendant(member))
			save_member(saver, member);
	for_each_process(process, container)
		save_relations(saver, process);
	for_each_process(process, container)
		save_tracees(saver, process);

	struct process *first = saver->roots->first;
	save_ref(saver, &process_kind, container->pids->init);
	save_ref(saver, &process_kind, first && !process_has_ended(first) ? first : NULL);
	save_i32(saver, container->pids->last_pid);
	save_u64(saver, container->pids->tasks_created);
	save_cpu_time(saver, container->pids->ended_cpu);
	for_each_process(process, container)
		if (leads_a_live_session(process))
			save_ref(saver, &process_group_kind, process->group->session->foreground_at_hang_up);
}

static struct process *load_root(struct loader *loader)
{
	struct process *process = load_optional_ref(loader, &process_kind);
	return process && load_check(loader, !process_has_ended(process) && !process->parent) ? process
	                                                                                      : NULL;
}

static void load_last_foreground(struct loader *loader, struct session *session)
{
	struct process_group *group = load_optional_ref(loader, &process_group_kind);
	if (group)
		session->foreground_at_hang_up = process_group_get(group);
}

static void *load_processes(struct loader *loader)
{
	struct container *container = loader->container;
	load_each(loader, SIZE_MAX)
		load_member(loader);
	for_each_process(process, container)
		load_relations(loader, process);
	for_each_process(process, container)
		load_tracees(loader, process);

	container->pids->init = load_root(loader);
	loader->roots->first = load_root(loader);
	container->pids->last_pid = load_i32_in(loader, 0, PID_MAX);
	container->pids->tasks_created = load_u64(loader);
	if (loader->error || loader->version < 1)
		return container;
	container->pids->ended_cpu = load_cpu_time(loader);
	for_each_process(process, container)
		if (leads_a_live_session(process))
			load_last_foreground(loader, process->group->session);
	return container;
}

static void start_processes(struct loader *loader, void *container)
{
	for_each_process(process, container) {
		rlimit_watch_cpu(process);
		start_process_timers(process);
	}
}

SNAPSHOT_KIND(processes_part) = {.name = "processes",
                                 .version = 1,
                                 .save = save_processes,
                                 .load = load_processes,
                                 .start = start_processes};

/* It may lack its memory, which its end would otherwise write to. */
static void disarm(struct task *task)
{
	if (task->fiber)
		return;
	task_forget_rest(task);
	task->clear_child_tid = task->system.robust_list = uaddr_at(0);
}

/* Ends one that has no fiber, on the caller's. Can wait. */
static void end_task(struct task *task)
{
	if (task->life < TASK_ZOMBIE && !task->fiber)
		task_exit(task);
}

static void release_thread(struct task *task)
{
	if (task->life == TASK_ZOMBIE && task != task->process->leader)
		task_release(task);
}

static void release_leader(struct task *task)
{
	if (task->life == TASK_ZOMBIE && task->process->threads.count == 1)
		task_release(task);
}

/* Can wait. */
static void visit_tasks(struct container *container, void (*visit)(struct task *task))
{
	int tid = 0;
	for (struct task *next; (next = pids_next_task(container, tid));) {
		auto_task struct task *task = task_get(next);
		tid = task->tid;
		visit(task);
	}
}

void processes_abandon(struct container *container)
{
	for_each_process(process, container)
		process_kill(process, SIGKILL);
	visit_tasks(container, ptrace_forget);
	visit_tasks(container, disarm);
	snapshot_thaw(container);
	visit_tasks(container, end_task);
	visit_tasks(container, release_thread);
	visit_tasks(container, release_leader);
}
