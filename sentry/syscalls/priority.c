/* Nice values and I/O priorities, of a thread, a process group or all of a user's threads. */
#include <sched.h>

#include "sentry/identity/creds.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/system/scheduling.h"
#include "sentry/task/pids.h"
#include "sentry/task/process.h"

enum io_class { IO_CLASS_NONE, IO_CLASS_REALTIME, IO_CLASS_BEST_EFFORT, IO_CLASS_IDLE };

/* ioprio's codes for a selection are setpriority's plus one. */
enum { IO_CLASS_SHIFT = 13, IO_LEVEL_MASK = 7, NICE_VALUES_PER_IO_LEVEL = 5, IO_WHICH_BASE = 1 };

struct selection {
	int which; /* PRIO_PROCESS, PRIO_PGRP or PRIO_USER */
	int who;
};

static int select_tasks(const struct task *task, int which, int who, struct selection *out)
{
	if (which != PRIO_PROCESS && which != PRIO_PGRP && which != PRIO_USER)
		return -EINVAL;
	int own = which == PRIO_PGRP ? task->process->group->id : task->tid;
	if (which == PRIO_USER)
		own = (int)task->creds->uid.real;
	*out = (struct selection){which, who ? who : own};
	return 0;
}

/* Each selected task in turn, starting from NULL. */
static struct task *next_selected(const struct container *container, struct selection selection,
                                  const struct task *after)
{
	if (selection.which == PRIO_PROCESS)
		return after ? NULL : pids_find_task(container, selection.who);
	struct task *task = pids_next_task(container, after ? after->tid : 0);
	for (; task; task = pids_next_task(container, task->tid)) {
		const struct process_group *group = task->process->group;
		if (selection.which == PRIO_USER ? task->creds->uid.real == (uint32_t)selection.who
		                                 : group && group->id == selection.who)
			break;
	}
	return task;
}

/* Returns the last error, if any task gave one. */
static int set_each(struct task *task, struct selection selection,
                    int (*set)(const struct task *caller, struct task *target, int value), int value)
{
	int result = -ESRCH;
	for (struct task *target = NULL; (target = next_selected(task->container, selection, target));) {
		int error = set(task, target, value);
		if (error || result == -ESRCH)
			result = error;
	}
	return result;
}

long sys_getpriority(struct task *task, int which, int who)
{
	struct selection selection;
	if (select_tasks(task, which, who, &selection))
		return -EINVAL;
	/* The result counts up from 1, for the nicest value, so that it cannot be taken for an error. */
	long highest = -ESRCH;
	for (struct task *target = NULL; (target = next_selected(task->container, selection, target));)
		highest = MAX(highest, NICE_MAX + 1 - target->system.sched.nice);
	return highest;
}

long sys_setpriority(struct task *task, int which, int who, int nice)
{
	struct selection selection;
	if (select_tasks(task, which, who, &selection))
		return -EINVAL;
	return set_each(task, selection, sched_set_nice, MAX(MIN(nice, NICE_MAX), NICE_MIN));
}

/* A task without an I/O priority has one that follows from how it is scheduled. */
static int effective_io_priority(const struct sched_attributes *sched)
{
	if (sched->io_priority >> IO_CLASS_SHIFT != IO_CLASS_NONE)
		return sched->io_priority;
	int class = sched_policy_is_realtime(sched->policy) ? IO_CLASS_REALTIME : IO_CLASS_BEST_EFFORT;
	if (sched->policy == SCHED_IDLE)
		class = IO_CLASS_IDLE;
	return class << IO_CLASS_SHIFT | (sched->nice - NICE_MIN) / NICE_VALUES_PER_IO_LEVEL;
}

long sys_ioprio_get(struct task *task, int which, int who)
{
	struct selection selection;
	if (which < IO_WHICH_BASE || select_tasks(task, which - IO_WHICH_BASE, who, &selection))
		return -EINVAL;
	long best = -ESRCH;
	for (struct task *target = NULL; (target = next_selected(task->container, selection, target));) {
		const struct sched_attributes *sched = &target->system.sched;
		int priority =
			selection.which == PRIO_PROCESS ? sched->io_priority : effective_io_priority(sched);
		if (best < 0 || priority < best)
			best = priority;
	}
	return best;
}

long sys_ioprio_set(struct task *task, int which, int who, int given)
{
	uint16_t priority = (uint16_t)given;
	int class = priority >> IO_CLASS_SHIFT;
	if (class > IO_CLASS_IDLE || (class == IO_CLASS_NONE && (priority & IO_LEVEL_MASK)))
		return -EINVAL;
	if (class == IO_CLASS_REALTIME && !creds_capable(task->creds, CAP_SYS_ADMIN) &&
	    !creds_capable(task->creds, CAP_SYS_NICE))
		return -EPERM;
	struct selection selection;
	if (which < IO_WHICH_BASE || select_tasks(task, which - IO_WHICH_BASE, who, &selection))
		return -EINVAL;
	return set_each(task, selection, sched_set_io_priority, priority);
}
