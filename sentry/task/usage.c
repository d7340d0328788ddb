#include "sentry/task/usage.h"

#include "sentry/abi/rusage.h"
#include "sentry/fs/proc/memory_use.h"
#include "sentry/mm/guest.h"
#include "sentry/time/clock.h"

/* About a hundred times what it costs to ask the Gofer. */
#define WORTH_SAMPLING_NS (5 * NS_PER_MS)

static struct cpu_time cpu_time_sum(struct cpu_time a, struct cpu_time b)
{
	return (struct cpu_time){a.user_ns + b.user_ns, a.system_ns + b.system_ns};
}

void usage_add(struct usage *total, const struct usage *more)
{
	total->cpu = cpu_time_sum(total->cpu, more->cpu);
	total->peak_resident_bytes = MAX(total->peak_resident_bytes, more->peak_resident_bytes);
	total->voluntary_switches += more->voluntary_switches;
}

struct cpu_time process_cpu_time(const struct process *process)
{
	if (!process->space)
		return process->past_usage.cpu;
	return cpu_time_sum(process->past_usage.cpu, space_cpu_time(process->space));
}

struct cpu_time task_cpu_time(struct task *task)
{
	if (!task->process->had_threads)
		return process_cpu_time(task->process);
	struct cpu_time time;
	if (!task->context || context_cpu_time(task->context, &time))
		return task->past_cpu;
	return cpu_time_sum(task->past_cpu, time);
}

struct usage process_usage(const struct process *process)
{
	struct usage usage = process->past_usage;
	usage.cpu = process_cpu_time(process);
	return usage;
}

struct usage usage_with_children(const struct process *process)
{
	struct usage usage = process_usage(process);
	usage_add(&usage, &process->children_usage);
	return usage;
}

void usage_settle(struct process *process)
{
	process->past_usage = process_usage(process);
	process->space = NULL;
}

void usage_sample_memory(struct task *task)
{
	uint64_t peak = task_memory_use(task).peak;
	usage_add(&task->process->past_usage, &(struct usage){.peak_resident_bytes = peak});
}

void usage_sample_memory_if_worthwhile(struct task *task)
{
	if (!task->process->space)
		return;
	struct cpu_time time = space_cpu_time(task->process->space);
	if (time.user_ns + time.system_ns >= WORTH_SAMPLING_NS)
		usage_sample_memory(task);
}

int guest_write_usage(struct task *task, struct uaddr to, const struct usage *usage)
{
	struct abi_rusage rusage = {
		.user_time = timeval_from_ns(usage->cpu.user_ns),
		.system_time = timeval_from_ns(usage->cpu.system_ns),
		.peak_resident_kib = usage->peak_resident_bytes / 1024,
		.voluntary_switches = usage->voluntary_switches,
	};
	return guest_put(task, to, &rusage);
}
