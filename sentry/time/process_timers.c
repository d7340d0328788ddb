#include "sentry/time/process_timers.h"

#include "base/alloc.h"
#include "base/checked.h"
#include "sentry/system/budget.h"
#include "sentry/task/pids.h"
#include "sentry/task/process.h"

enum { POSIX_TIMERS_MAX = 65536 };

/* How long a timer whose signal is ignored rests, so that a short period cannot keep the Sentry busy. */
#define IGNORED_TIMER_PAUSE (4 * NS_PER_MS)

static void skip_expiry(struct signal_timer *timer)
{
	int64_t skipped = guest_timer_resume(&timer->timer, IGNORED_TIMER_PAUSE);
	timer->unreported = saturating_add(timer->unreported, saturating_add(skipped, 1));
}

static void signal_dequeued(struct queued_signal *record, struct signal_info *delivered)
{
	struct signal_timer *timer = container_of(record, struct signal_timer, record);
	if (!delivered) {
		skip_expiry(timer);
		return;
	}
	int64_t overrun = saturating_add(timer->unreported, guest_timer_resume(&timer->timer, 0));
	timer->overrun = (int)MIN(overrun, INT32_MAX);
	timer->unreported = 0;
	if (delivered->code == SI_TIMER)
		delivered->timer.overrun = timer->overrun;
}

static void send_signal(struct guest_timer *expired)
{
	struct signal_timer *timer = container_of(expired, struct signal_timer, timer);
	bool target_is_gone = timer->target && timer->target->life != TASK_ALIVE;
	if (!timer->record.info.signal || list_is_linked(&timer->record.link) || target_is_gone)
		return;
	bool counts_own_cpu = expired->clock.process == timer->process;
	if (!signal_send_record(timer->process, timer->target, &timer->record, counts_own_cpu))
		skip_expiry(timer);
}

static void signal_timer_init(struct signal_timer *timer, struct process *process, struct guest_clock clock,
                              struct signal_info info)
{
	guest_timer_init(&timer->timer, clock, send_signal);
	timer->process = process;
	timer->record = (struct queued_signal){.info = info, .dequeued = signal_dequeued};
}

static void signal_timer_destroy(struct signal_timer *timer)
{
	signal_cancel_record(&timer->record);
	guest_timer_destroy(&timer->timer);
	task_put(timer->target);
}

static struct process_timers *timers_of(struct process *process)
{
	if (process->system.timers)
		return process->system.timers;
	struct process_timers *timers = alloc_new(struct process_timers);
	if (!timers)
		return NULL;
	signal_timer_init(&timers->interval[ITIMER_REAL], process,
	                  (struct guest_clock){.host_id = CLOCK_MONOTONIC}, signal_info_from_kernel(SIGALRM));
	signal_timer_init(&timers->interval[ITIMER_VIRTUAL], process,
	                  (struct guest_clock){.process = process, .user_time_only = true},
	                  signal_info_from_kernel(SIGVTALRM));
	signal_timer_init(&timers->interval[ITIMER_PROF], process, (struct guest_clock){.process = process},
	                  signal_info_from_kernel(SIGPROF));
	process->system.timers = timers;
	return timers;
}

struct signal_timer *interval_timer_of(struct process *process, int which)
{
	struct process_timers *timers = timers_of(process);
	return timers ? &timers->interval[which] : NULL;
}

static int take_free_id(struct process_timers *timers)
{
	int id;
	do {
		id = timers->next_id;
		timers->next_id = id == INT32_MAX ? 0 : id + 1;
	} while (tree_find(&timers->posix, (uint64_t)id));
	return id;
}

int posix_timer_create(struct process *process, uint64_t limit, struct guest_clock clock,
                       const struct timer_notification *notification)
{
	struct process_timers *timers = timers_of(process);
	struct pid_table *pids = process->container->pids;
	if (!timers || pids->queued_signals >= MIN(limit, POSIX_TIMERS_MAX))
		return -EAGAIN;
	struct signal_timer *timer =
		budget_has_memory(BUDGET_HOARD, 0) ? alloc_new(struct signal_timer) : NULL;
	if (!timer)
		return -EAGAIN;

	int id = take_free_id(timers);
	struct signal_info info = {.signal = notification->signal, .code = SI_TIMER};
	info.timer.id = id;
	info.timer.value = notification->value_is_id ? (uint64_t)id : notification->value;
	signal_timer_init(timer, process, clock, info);
	timer->target = notification->target ? task_get(notification->target) : NULL;
	tree_insert(&timers->posix, &timer->by_id, (uint64_t)id);
	pids->queued_signals++;
	return id;
}

struct signal_timer *posix_timer_find(const struct process *process, int id)
{
	const struct process_timers *timers = process->system.timers;
	return timers ? tree_item(tree_find(&timers->posix, (uint64_t)id), struct signal_timer, by_id) : NULL;
}

void posix_timer_delete(struct signal_timer *timer)
{
	tree_remove(&timer->process->system.timers->posix, &timer->by_id);
	timer->process->container->pids->queued_signals--;
	signal_timer_destroy(timer);
	alloc_free(timer);
}

void signal_timer_set(struct signal_timer *timer, int64_t now, struct timer_setting setting, bool absolute)
{
	if (tree_is_linked(&timer->by_id))
		signal_cancel_record(&timer->record);
	timer->overrun = 0;
	timer->unreported = 0;
	guest_timer_set(&timer->timer, now, setting, absolute);
}

void process_timers_exec(struct process *process)
{
	struct process_timers *timers = process->system.timers;
	while (timers && timers->posix.count)
		posix_timer_delete(tree_item(tree_first(&timers->posix), struct signal_timer, by_id));
}

void process_timers_exit(struct process *process)
{
	process_timers_exec(process);
	auto_free struct process_timers *timers = take(process->system.timers);
	for (int which = 0; timers && which < INTERVAL_TIMERS; which++)
		signal_timer_destroy(&timers->interval[which]);
}
