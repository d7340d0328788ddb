#include "sentry/fs/proc/memory_use.h"

#include "base/alloc.h"
#include "gofer/client.h"
#include "sentry/fs/proc/entries.h"
#include "sentry/mm/mm.h"
#include "sentry/task/pids.h"
#include "sentry/task/usage.h"

enum { STATUS_SIZE_MAX = 16384 };

/* A sample costs a request for each process, and every bash asks for one, so it is kept a while. */
enum { SAMPLE_LIFE_PER_COST = 200 };
#define SAMPLE_LIFE_MAX_NS NS_PER_SECOND

static uint64_t bytes_after(const char *status, const char *label)
{
	const char *found = strstr(status, label);
	return found ? strtoull(found + strlen(label), NULL, 10) * BYTES_PER_KB : 0;
}

struct memory_use task_memory_use(const struct task *task)
{
	auto_buf struct buf text = buf_growing(STATUS_SIZE_MAX);
	if (!task || !task->mm ||
	    gofer_read_stub_report(task->container->gofer, space_host_pid(task->mm->space), 0, STUB_STATUS,
	                           &text))
		return (struct memory_use){0};

	const char *status = buf_text(&text);
	return (struct memory_use){
		.anonymous = bytes_after(status, "\nRssAnon:"),
		.file = bytes_after(status, "\nRssFile:"),
		.shared = bytes_after(status, "\nRssShmem:"),
		.peak = bytes_after(status, "\nVmHWM:"),
		.page_tables = bytes_after(status, "\nVmPTE:"),
		.swapped = bytes_after(status, "\nVmSwap:"),
	};
}

/* Processes mostly map the same files and shared memory, so the largest share stands for all of them. */
static void take_sample(struct container *container)
{
	int64_t start = sched_now();
	uint64_t own = alloc_bytes_in_use(), shared = 0, files = 0;
	int pid = 0;
	for (const struct process *process; (process = pids_next_process(container, pid));) {
		pid = process->pid;
		struct memory_use use = task_memory_use(process_live_thread(process));
		own += use.anonymous + use.page_tables;
		shared = MAX(shared, use.shared);
		files = MAX(files, use.file);
	}
	int64_t now = sched_now();
	container->memory_sample.used = own + shared;
	container->memory_sample.cached = files;
	container->memory_sample.stale_at =
		now + MIN((now - start) * SAMPLE_LIFE_PER_COST, SAMPLE_LIFE_MAX_NS);
}

struct container_memory container_memory_use(struct container *container)
{
	if (sched_now() >= container->memory_sample.stale_at)
		take_sample(container);
	struct container_memory memory = {
		.used = MIN(container->memory_sample.used, container->memory_bytes)};
	memory.cached = MIN(container->memory_sample.cached, container->memory_bytes - memory.used);
	memory.free = container->memory_bytes - memory.used - memory.cached;
	return memory;
}

struct cpu_time container_cpu_time(const struct container *container)
{
	struct cpu_time total = container->pids->ended_cpu;
	for (const struct process *process = pids_next_process(container, 0); process;
	     process = pids_next_process(container, process->pid))
		if (!process_has_ended(process))
			total = cpu_time_sum(total, process_cpu_time(process));
	return total;
}
