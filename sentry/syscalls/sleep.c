/* nanosleep and clock_nanosleep. */
#include "base/checked.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/syscalls/restart.h"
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
	while ((left = until - clock_read(clock.host_id)) > 0 && error != -EINTR)
		error = task_block(task, deadline_at(clock.host_id, until));
	return left;
}

/* The arguments are the clock's id, and where to write the time that is left. */
long resume_sleep(struct task *task, const struct restart *restart)
{
	struct guest_clock clock;
	int error = guest_clock_find(task, (int)restart->args[0], &clock);
	if (error)
		return error;
	int64_t left = sleep_until(task, clock, restart->deadline);
	if (left <= 0)
		return 0;
	if (restart->args[1] && !task->replay.cut &&
	    guest_write_timespec(task, uaddr_at(restart->args[1]), left))
		return -EFAULT;
	return restart_later(task, restart);
}

long sys_clock_nanosleep(struct task *task, int id, int flags, struct uaddr request, struct uaddr remaining)
{
	if (id == CLOCK_THREAD_CPUTIME_ID)
		return -EOPNOTSUPP;
	/* A duration must not change when the time of day is set, or jumps at a restore. */
	if ((id == CLOCK_REALTIME || id == CLOCK_TAI) && !(flags & TIMER_ABSTIME))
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
	/* The end is a reading of the guest's clock, which a restore keeps, and no deadline. */
	if (!task->replay.again)
		task->replay.items = (uint64_t)saturating_add(guest_clock_read(clock), time);
	struct restart sleep = {
		RESTART_SLEEP, (int64_t)MIN(task->replay.items, INT64_MAX), {(uint64_t)id, remaining.raw}};
	return resume_sleep(task, &sleep);
}

long sys_nanosleep(struct task *task, struct uaddr request, struct uaddr remaining)
{
	return sys_clock_nanosleep(task, CLOCK_MONOTONIC, 0, request, remaining);
}
