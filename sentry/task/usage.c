#include "sentry/task/usage.h"

#include "gofer/client.h"
#include "sentry/abi/rusage.h"
#include "sentry/mm/guest.h"
#include "sentry/mm/mm.h"
#include "sentry/task/vfork.h"
#include "sentry/time/clock.h"

/* About a hundred times what it costs to ask the stub. */
#define WORTH_SAMPLING_NS NS_PER_MS

enum { SCHEDSTAT_SIZE = 128 };

struct cpu_time cpu_time_sum(struct cpu_time a, struct cpu_time b)
{
	return (struct cpu_time){a.user_ns + b.user_ns, a.system_ns + b.system_ns};
}

static void add_memory(struct memory_usage *total, const struct memory_usage *more)
{
	total->peak_resident_bytes = MAX(total->peak_resident_bytes, more->peak_resident_bytes);
	total->minor_faults += more->minor_faults;
	total->major_faults += more->major_faults;
}

void usage_add(struct usage *total, const struct usage *more)
{
	total->cpu = cpu_time_sum(total->cpu, more->cpu);
	add_memory(&total->memory, &more->memory);
	total->voluntary_switches += more->voluntary_switches;
}

struct cpu_time process_cpu_time(const struct process *process)
{
	if (!process->space)
		return process->past_usage.cpu;
	return cpu_time_sum(process->past_usage.cpu, space_cpu_time(process->space));
}

/* Only its own fiber may ask a stub's thread, so the host is asked. Its one total is shown as user time. */
static int read_other_thread_time(struct task *task, struct context *context, struct cpu_time *time)
{
	struct cpu_time before = context_time_before(context);
	char storage[SCHEDSTAT_SIZE];
	struct buf text = buf_over(storage, sizeof(storage));
	int error = gofer_read_stub_report(task->container->gofer, space_host_pid(task->mm->space),
	                                   context_host_tid(context), STUB_SCHEDSTAT, &text);
	int64_t total = strtoll(buf_text(&text), NULL, 10) - before.user_ns - before.system_ns;
	*time = (struct cpu_time){.user_ns = MAX(total, 0)};
	return error;
}

struct cpu_time task_cpu_time(struct task *task)
{
	if (!task->process->had_threads)
		return process_cpu_time(task->process);
	struct cpu_time past = task->past_cpu, time;
	const struct vfork *vfork = task->rest.vfork;
	bool is_lent = !task->context && vfork && vfork->child;
	struct context *context = is_lent ? vfork->child->context : task->context;
	if (!context)
		return past;
	int error = !is_lent && task->fiber == sched_current() ? context_cpu_time(context, &time)
	                                                       : read_other_thread_time(task, context, &time);
	return error ? past : cpu_time_sum(past, time);
}

struct usage process_usage(const struct process *process)
{
	struct usage usage = process->past_usage;
	usage.cpu = process_cpu_time(process);
	add_memory(&usage.memory, &process->memory_sample);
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
	process->memory_sample = (struct memory_usage){0};
}

void usage_sample_memory(struct task *task)
{
	struct memory_usage now;
	if (!task->process->space || !task->context || context_memory_usage(task->context, &now))
		return;
	/* Faults are counted by thread, and a count must not go back when another thread asks. */
	struct memory_usage *sample = &task->process->memory_sample;
	sample->peak_resident_bytes = now.peak_resident_bytes;
	sample->minor_faults = MAX(sample->minor_faults, now.minor_faults);
	sample->major_faults = MAX(sample->major_faults, now.major_faults);
}

void usage_sample_memory_if_worthwhile(struct task *task)
{
	if (!task->process->space)
		return;
	struct cpu_time time = space_cpu_time(task->process->space);
	bool is_command = task->process->job && !task->process->parent; /* whose result has the figure */
	if (is_command || time.user_ns + time.system_ns >= WORTH_SAMPLING_NS)
		usage_sample_memory(task);
}

int guest_write_usage(struct task *task, struct uaddr to, const struct usage *usage)
{
	struct abi_rusage rusage = {
		.user_time = timeval_from_ns(usage->cpu.user_ns),
		.system_time = timeval_from_ns(usage->cpu.system_ns),
		.peak_resident_kib = usage->memory.peak_resident_bytes / 1024,
		.minor_faults = usage->memory.minor_faults,
		.major_faults = usage->memory.major_faults,
		.voluntary_switches = usage->voluntary_switches,
	};
	return guest_put(task, to, &rusage);
}
