#include "sentry/task/job.h"

#include <sys/ptrace.h>

#include "base/alloc.h"
#include "sentry/task/pids.h"
#include "sentry/task/spawn.h"
#include "sentry/task/tracee.h"
#include "sentry/task/usage.h"

struct job *job_create(void (*shrunk)(void *argument), void *argument)
{
	struct job *job = alloc_new(struct job);
	if (!job)
		return NULL;
	ref_init(&job->ref);
	job->shrunk = shrunk;
	job->argument = argument;
	return job;
}

struct job *job_get(struct job *job)
{
	if (job)
		ref_get(&job->ref);
	return job;
}

void job_put(struct job *job)
{
	if (job && ref_put(&job->ref))
		alloc_free(job);
}

void job_note_end(const struct process *process)
{
	struct job *job = process->job;
	if (!job)
		return;
	struct usage used = process_usage(process);
	usage_add(&job->usage, &used);
	if (job->shrunk)
		job->shrunk(job->argument);
}

/* A tracer of another job could keep a killed thread at its exit stop for good. */
static void deny_exit_stops(struct process *process)
{
	list_for_each(thread, &process->threads, struct task, thread_link) {
		if (!thread->tracee)
			continue;
		thread->tracee->options &= ~(unsigned)PTRACE_O_TRACEEXIT;
		task_kill(thread, process->exit_status);
	}
}

bool job_kill(const struct job *job, struct container *container)
{
	bool remains = false;
	for (struct process *process = pids_next_process(container, 0); process;
	     process = pids_next_process(container, process->pid)) {
		if (process->job != job || process_has_ended(process))
			continue;
		process_signal_from_outside(process, SIGKILL);
		deny_exit_stops(process);
		remains = true;
	}
	return remains;
}
