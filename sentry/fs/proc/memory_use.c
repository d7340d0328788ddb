#include "sentry/fs/proc/memory_use.h"

#include "base/alloc.h"
#include "gofer/client.h"
#include "sentry/fs/proc/entries.h"
#include "sentry/mm/mm.h"
#include "sentry/task/pids.h"

enum { STATUS_SIZE_MAX = 16384 };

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
struct container_memory container_memory_use(struct container *container)
{
	uint64_t own = alloc_bytes_in_use(), shared = 0, files = 0;
	int pid = 0;
	for (const struct process *process; (process = pids_next_process(container, pid));) {
		pid = process->pid;
		struct memory_use use = task_memory_use(process_live_thread(process));
		own += use.anonymous + use.page_tables;
		shared = MAX(shared, use.shared);
		files = MAX(files, use.file);
	}

	struct container_memory memory = {.used = MIN(own + shared, container->memory_bytes)};
	memory.cached = MIN(files, container->memory_bytes - memory.used);
	memory.free = container->memory_bytes - memory.used - memory.cached;
	return memory;
}

struct cpu_time container_cpu_time(const struct container *container)
{
	struct cpu_time total = {0};
	for (const struct process *process = pids_next_process(container, 0); process;
	     process = pids_next_process(container, process->pid)) {
		struct cpu_time own = process_cpu_time(process);
		total.user_ns += own.user_ns + process->children_usage.cpu.user_ns;
		total.system_ns += own.system_ns + process->children_usage.cpu.system_ns;
	}
	return total;
}
