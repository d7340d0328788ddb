#include "sentry/time/cpu_alarm.h"

#include "sentry/task/process.h"
#include "sentry/time/clock.h"

/* The closest that two checks may be, and thus how late an alarm can ring. */
#define CHECK_INTERVAL_MIN NS_PER_MS

static int64_t reading_for(const struct cpu_alarm *alarm, struct cpu_time time)
{
	return time.user_ns + (alarm->user_time_only ? 0 : time.system_ns);
}

static void ring_and_plan(struct cpu_alarms *alarms, struct cpu_time time)
{
	/* A callback may set its alarm again, so those that are due leave the list first. */
	struct list due = {0};
	list_for_each(alarm, &alarms->alarms, struct cpu_alarm, link) {
		if (alarm->at <= reading_for(alarm, time)) {
			list_remove(&alarm->link);
			list_append(&due, &alarm->link);
		}
	}
	for (struct cpu_alarm *alarm; (alarm = list_pop(&due, struct cpu_alarm, link));)
		alarm->ring(alarm, reading_for(alarm, time));

	alarms->check_due = false;
	alarms->last_reading = time.user_ns + time.system_ns;
	if (list_is_empty(&alarms->alarms)) {
		timer_cancel(&alarms->next_check);
		return;
	}
	int64_t nearest = INT64_MAX;
	list_for_each(alarm, &alarms->alarms, struct cpu_alarm, link)
		nearest = MIN(nearest, alarm->at - reading_for(alarm, time));
	if (alarms->process)
		nearest /= alarms->process->container->cpu_count;
	timer_arm(&alarms->next_check, deadline_after(MAX(nearest, CHECK_INTERVAL_MIN)));
}

/* One that is blocked passes the check anyway, when it wakes. */
static void interrupt_if_running(struct task *thread)
{
	if (!thread->blocked && thread->life == TASK_ALIVE)
		task_interrupt(thread);
}

static void check_process(struct timer *timer)
{
	struct cpu_alarms *alarms = container_of(timer, struct cpu_alarms, next_check);
	struct cpu_time time = process_cpu_time(alarms->process);
	bool stood_still = time.user_ns + time.system_ns == alarms->last_reading;
	ring_and_plan(alarms, time);
	if (!stood_still || list_is_empty(&alarms->alarms))
		return;

	timer_cancel(&alarms->next_check);
	alarms->check_due = true;
	list_for_each(thread, &alarms->process->threads, struct task, thread_link)
		interrupt_if_running(thread);
}

/* Reading a thread's clock can wait, which a callback must not. */
static void ask_thread_to_check(struct timer *timer)
{
	struct cpu_alarms *alarms = container_of(timer, struct cpu_alarms, next_check);
	alarms->check_due = true;
	interrupt_if_running(alarms->thread);
}

static void set_alarm(struct cpu_alarm *alarm, struct cpu_alarms *alarms, int64_t at)
{
	cpu_alarm_cancel(alarm);
	alarm->at = at;
	list_append(&alarms->alarms, &alarm->link);
	timer_arm(&alarms->next_check, sched_now());
}

void cpu_alarm_set_on_process(struct cpu_alarm *alarm, struct process *process, int64_t at)
{
	if (process->exiting)
		return;
	struct cpu_alarms *alarms = &process->system.cpu_alarms;
	alarms->process = process;
	alarms->next_check.fire = check_process;
	set_alarm(alarm, alarms, at);
}

void cpu_alarm_set_on_thread(struct cpu_alarm *alarm, struct task *thread, int64_t at)
{
	if (thread->life != TASK_ALIVE)
		return;
	struct cpu_alarms *alarms = &thread->system.cpu_alarms;
	alarms->thread = thread;
	alarms->next_check.fire = ask_thread_to_check;
	set_alarm(alarm, alarms, at);
}

void cpu_alarm_cancel(struct cpu_alarm *alarm)
{
	list_remove(&alarm->link);
}

void cpu_alarms_check(struct task *task)
{
	if (task->system.cpu_alarms.check_due)
		ring_and_plan(&task->system.cpu_alarms, task_cpu_time(task));
	if (task->process->system.cpu_alarms.check_due)
		ring_and_plan(&task->process->system.cpu_alarms, process_cpu_time(task->process));
}

void cpu_alarms_clear(struct cpu_alarms *alarms)
{
	while (list_pop_link(&alarms->alarms))
		continue;
	timer_cancel(&alarms->next_check);
	alarms->check_due = false;
}
