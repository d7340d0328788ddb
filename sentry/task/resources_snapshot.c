/* The part that gives each living task its memory, registers and files, and at last a fiber. */
#include "sentry/mm/mm.h"
#include "sentry/snapshot/parts.h"
#include "sentry/snapshot/snapshot.h"
#include "sentry/task/lifecycle.h"
#include "sentry/task/pids.h"
#include "sentry/task/task_snapshot.h"
#include "sentry/task/usage.h"
#include "sentry/task/vfork.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/fs_context.h"

/* The next above this tid that is no zombie. */
static struct task *next_live_task(const struct container *container, int after)
{
	struct task *task = pids_next_task(container, after);
	while (task && task->life >= TASK_ZOMBIE)
		task = pids_next_task(container, task->tid);
	return task;
}

#define for_each_live_task(item, container)                          \
	for (struct task *item = next_live_task(container, 0); item; \
	     item = next_live_task(container, item->tid))

static struct task *load_live_task(struct loader *loader)
{
	struct task *task = load_ref(loader, &task_kind);
	return task && load_check(loader, task->life < TASK_ZOMBIE) ? task : NULL;
}

/* Only a process that has had threads counts their time apart. Can wait. */
static struct cpu_time thread_time(struct task *task)
{
	if (!task->process->had_threads)
		return process_cpu_time(task->process);
	struct cpu_time past = task->past_cpu, time;
	struct context *context = task->context ?: task->rest.vfork->child->context;
	return context_cpu_time(context, &time) ? past : cpu_time_sum(past, time);
}

static void save_execution(struct saver *saver, void *object)
{
	struct task *task = object;
	save_ref(saver, &task_kind, task);
	if (task->context)
		save_task_memory(saver, task);
	else
		save_ref(saver, &mm_kind, task->mm);
	save_bool(saver, task->process->space);
	save_cpu_time(saver, thread_time(task));
	save_registers(saver, task);
	if (task->context)
		context_will_block(task->context);
}

static void *load_execution(struct loader *loader)
{
	struct task *task = load_live_task(loader);
	struct mm *mm = load_ref(loader, &mm_kind);
	if (loader->error || !load_check(loader, !task->mm))
		return NULL;
	task->mm = mm_get(mm);
	task->context = load_context(loader, mm);
	if (load_bool(loader))
		task->process->space = mm->space;
	task->past_cpu = load_cpu_time(loader);
	if (!task->context)
		return NULL;
	load_registers(loader, task);
	context_will_block(task->context);
	return task;
}

SNAPSHOT_KIND(task_execution_kind) = {
	.name = "task's execution", .save = save_execution, .load = load_execution};

static void save_holdings(struct saver *saver, void *object)
{
	struct task *task = object;
	save_ref(saver, &task_kind, task);
	save_ref(saver, &fs_context_kind, task->fs);
	save_ref(saver, &fd_table_kind, task->files);
	save_semaphore_undo(saver, task);
}

static void *load_holdings(struct loader *loader)
{
	struct task *task = load_live_task(loader);
	struct fs_context *fs = load_ref(loader, &fs_context_kind);
	struct fd_table *files = load_ref(loader, &fd_table_kind);
	if (loader->error || !load_check(loader, !task->files))
		return NULL;
	task->fs = fs_context_get(fs);
	task->files = fd_table_share(files);
	load_semaphore_undo(loader, task);
	return task;
}

SNAPSHOT_KIND(task_holdings_kind) = {.name = "task's holdings", .save = save_holdings, .load = load_holdings};

/* Memory is saved through a context, which a parent in vfork may have lent. Files can refer to memory. */
static void save_resources(struct saver *saver, void *container)
{
	for_each_live_task(task, container)
		if (task->context)
			save_include(saver, &task_execution_kind, task);
	for_each_live_task(task, container)
		save_include(saver, &task_execution_kind, task);
	for_each_live_task(task, container)
		save_include(saver, &task_holdings_kind, task);
	save_file(saver, saver->roots->console);
}

static void *load_resources(struct loader *loader)
{
	loader->roots->console = load_optional_file(loader);
	return loader->container;
}

/* A process's `space` lasts only while all its threads are in it. */
static void check_resources(struct loader *loader, void *container)
{
	for_each_live_task(task, container) {
		const struct task *sibling = process_live_thread(task->process) ?: task;
		const struct space *space = task->process->space;
		load_check(loader, task->context && task->files && task->mm == sibling->mm &&
		                           (!space || space == task->mm->space));
	}
}

static void start_resources(struct loader *loader, void *container)
{
	for_each_live_task(task, container) {
		task->fiber = sched_spawn(task_run, task);
		if (!load_allocated(loader, task->fiber))
			return;
		task_get(task);
		if (task->killed || task->life == TASK_EXITING)
			context_evict(task->context);
	}
}

SNAPSHOT_KIND(resources_part) = {
	.name = "resources",
	.save = save_resources,
	.load = load_resources,
	.check = check_resources,
	.start = start_resources,
};
