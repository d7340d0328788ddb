#include "sentry/ipc/poll.h"

#include "base/alloc.h"
#include "sentry/abi/poll.h"
#include "sentry/system/budget.h"
#include "sentry/task/task.h"
#include "sentry/time/clock.h"
#include "sentry/vfs/fd_table.h"

enum { ORDINARY_ENTRIES = 64 };

struct watch {
	struct waiter waiter;
	struct file *file;
};

int poll_set_init(struct poll_set *set, size_t count)
{
	size_t cost = count * (sizeof(struct poll_entry) + sizeof(struct watch));
	if (count > ORDINARY_ENTRIES && !budget_has_memory(BUDGET_ORDINARY, cost))
		return -ENOMEM;
	set->entries =
		count <= POLL_INLINE_ENTRIES ? set->inline_entries : alloc_array(struct poll_entry, count);
	set->count = count;
	return set->entries ? 0 : -ENOMEM;
}

void poll_set_release(struct poll_set *set)
{
	if (set->entries != set->inline_entries)
		alloc_free(set->entries);
}

static uint32_t look_at(const struct poll_entry *entry, struct task *task)
{
	if (entry->fd < 0)
		return 0;
	struct file *file = fd_table_peek(task->files, entry->fd);
	if (!file || (file->flags & O_PATH))
		return POLLNVAL;
	return file_poll(file, task) & entry->wanted;
}

static long scan(struct poll_set *set, struct task *task)
{
	long ready = 0;
	for (size_t i = 0; i < set->count; i++) {
		set->entries[i].found = look_at(&set->entries[i], task);
		ready += set->entries[i].found != 0;
	}
	return ready;
}

static void start_watch(struct watch *watch, const struct poll_entry *entry, struct task *task)
{
	watch->file = fd_table_get(task->files, entry->fd);
	watch->waiter = waiter_for_task(task, entry->wanted | POLL_UNMASKABLE);
	if (watch->file && watch->file->events)
		wait_queue_add(watch->file->events, &watch->waiter);
}

static long block_until_ready(struct poll_set *set, struct task *task, int64_t deadline)
{
	for (;;) {
		int error = task_block(task, deadline);
		long ready = scan(set, task);
		if (ready || error == -ETIMEDOUT)
			return ready;
		if (error)
			return -ERESTARTNOHAND;
	}
}

long poll_set_wait(struct poll_set *set, struct task *task, int64_t deadline)
{
	long ready = scan(set, task);
	if (ready)
		return ready;
	if (!deadline)
		return task_is_interrupted(task) ? -ERESTARTNOHAND : 0;

	auto_free struct watch *watches = alloc_array(struct watch, set->count + 1);
	if (!watches)
		return -ENOMEM;
	for (size_t i = 0; i < set->count; i++)
		start_watch(&watches[i], &set->entries[i], task);
	ready = block_until_ready(set, task, deadline);
	for (size_t i = 0; i < set->count; i++) {
		waiter_remove(&watches[i].waiter);
		file_put(watches[i].file);
	}
	return ready;
}

int64_t poll_deadline(int milliseconds)
{
	if (milliseconds < 0)
		return DEADLINE_NEVER;
	return milliseconds ? deadline_after(milliseconds * NS_PER_MS) : 0;
}
