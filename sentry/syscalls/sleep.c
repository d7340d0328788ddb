/* nanosleep and clock_nanosleep. */
#include "base/checked.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/task/task.h"
#include "sentry/time/guest_timer.h"

struct cpu_sleep {
	struct guest_timer timer;
	struct task *task;
	bool over;
};

static void end_cpu_sleep(struct guest_timer *timer)
{
	struct cpu_sleep *sleep = container_of(timer, struct cpu_sleep, timer);
	sleep->over = true;
	task_wake(sleep->task);
}

static int64_t sleep_on_cpu_clock(struct task *task, struct guest_clock clock, int64_t until)
{
	struct cpu_sleep sleep = {.task = task, .over = until == 0};
	guest_timer_init(&sleep.timer, clock, end_cpu_sleep);
	guest_timer_set(&sleep.timer, guest_clock_read(clock), (struct timer_setting){.value = until}, true);
	while (!sleep.over && task_block(task, DEADLINE_NEVER) == 0)
		continue;
	int64_t left = until - guest_clock_read(clock);
	guest_timer_destroy(&sleep.timer);
	return left;
}

/* Returns the time that is left, which is above 0 only if the task was interrupted. */
static int64_t sleep_until(struct task *task, struct guest_clock clock, int64_t until)
{
	if (guest_clock_counts_cpu(&clock))
		return sleep_on_cpu_clock(task, clock, until);
	int64_t left;
	int error = 0;
	while ((left = until - host_clock(clock.host_id)) > 0 && error != -EINTR)
		error = task_block(task, deadline_at(clock.host_id, until));
	return left;
}

/* The arguments are the clock's id, and where to write the time that is left. */
static long resume_sleep(struct task *task, const struct restart *restart)
{
	struct guest_clock clock;
	int error = guest_clock_find(task, (int)restart->args[0], &clock);
	if (error)
		return error;
	int64_t left = sleep_until(task, clock, restart->deadline);
	if (left <= 0)
		return 0;
	if (restart->args[1] && guest_write_timespec(task, uaddr_at(restart->args[1]), left))
		return -EFAULT;
	task->restart = *restart;
	return -ERESTART_RESTARTBLOCK;
}

long sys_clock_nanosleep(struct task *task, int id, int flags, struct uaddr request, struct uaddr remaining)
{
	if (id == CLOCK_THREAD_CPUTIME_ID)
		return -EOPNOTSUPP;
	/* A duration must not change when the time of day is set. */
	if (id == CLOCK_REALTIME && !(flags & TIMER_ABSTIME))
		id = CLOCK_MONOTONIC;
	struct guest_clock clock;
	int64_t time;
	int error = guest_clock_find_for_timer(task, id, &clock);
	if (!error)
		error = guest_read_timespec(task, request, &time);
	if (error)
		return error;
	if (clock.thread == task)
		return -EINVAL;

	if (flags & TIMER_ABSTIME)
		return sleep_until(task, clock, time) > 0 ? -ERESTARTNOHAND : 0;
	struct restart sleep = {
		resume_sleep, saturating_add(guest_clock_read(clock), time), {(uint64_t)id, remaining.raw}};
	return resume_sleep(task, &sleep);
}

long sys_nanosleep(struct task *task, struct uaddr request, struct uaddr remaining)
{
	return sys_clock_nanosleep(task, CLOCK_MONOTONIC, 0, request, remaining);
}
