#include "platform/systrap/worker.h"

#include <sched.h>

#include "base/alloc.h"
#include "platform/systrap/events.h"
#include "platform/systrap/fiber.h"
#include "platform/systrap/host_thread.h"
#include "platform/systrap/kernel_lock.h"
#include "platform/systrap/placement.h"
#include "platform/systrap/poller.h"

enum { WORKERS_AT_STATION_MAX = 16, FIBERS_PER_ROUND = 32, CALLS_BEFORE_STAFFING = 4 };

#define BACKSTOP_NS (100 * NS_PER_MS)

struct station {
	_Atomic uint32_t *bell; /* NULL at the events station */
	int cpu;                /* -1 where workers roam */
	unsigned workers;
	unsigned away; /* in a host call that can block */
	unsigned calls_unstaffed;
	struct placement placement;
};

struct worker {
	struct station *station;
	struct coroutine home;
	struct fiber *away_with;
};

static struct bells *bells;
static struct published *published;
static unsigned cpu_count;
static __thread struct worker *this_worker;

/* The kernel lock guards the rest. */
static struct station events_station = {.cpu = -1};
static struct station general_station = {.cpu = -1};
static struct station *cpu_stations[BELL_CPUS];
static struct list awaited_stubs;
static struct list chores;

/* Not inlined, because a fiber must read the thread's variable afresh after each wait. */
static __attribute__((noinline)) struct worker *current_worker(void)
{
	__asm__ volatile("" ::: "memory");
	return this_worker;
}

static void ring(struct station *station)
{
	atomic_fetch_add(station->bell, BELL_RING);
	kernel_wake_later(station->bell);
}

/* The events station runs any fibers that it finds after a timer. */
static void do_nothing(struct timer *timer)
{
}

/* A guest can cancel a ring by setting the bell back, and no stub would ring again for these fibers. */
static void pass_fibers_to(struct station *station)
{
	static struct timer backstop = {.fire = do_nothing};
	ring(station);
	if (!tree_is_linked(&backstop.node))
		timer_arm(&backstop, sched_now() + BACKSTOP_NS);
}

static _Noreturn void work(struct worker *worker);

static void *start_worker(void *station)
{
	struct worker worker = {.station = station};
	host_thread_place(worker.station->cpu);
	work(&worker);
}

/* If the host refuses, the workers that exist do the work, later. */
static void hire(struct station *station)
{
	if (station->workers == WORKERS_AT_STATION_MAX || host_thread_start(start_worker, station) < 0)
		return;
	station->workers++;
	if (station->bell)
		atomic_fetch_or(station->bell, BELL_STAFFED);
}

static void staff_cpu(unsigned cpu)
{
	if (cpu >= BELL_CPUS || !host_thread_may_use_cpu(cpu))
		return;
	if (!cpu_stations[cpu]) {
		cpu_stations[cpu] = alloc_new(struct station);
		if (!cpu_stations[cpu])
			return;
		*cpu_stations[cpu] = (struct station){.bell = &bells->of_cpu[cpu], .cpu = (int)cpu};
	}
	struct station *station = cpu_stations[cpu];
	if (!station->workers && ++station->calls_unstaffed >= CALLS_BEFORE_STAFFING)
		hire(station);
}

static void collect_posts(struct worker *worker)
{
	const struct worker *poller = poller_current();
	list_for_each(awaited, &awaited_stubs, struct awaited, link) {
		if (!slot_has_posted(awaited->line))
			continue;
		awaited->cpu = *(volatile uint16_t *)&awaited->line->post.cpu;
		awaited->brisk = *(volatile uint8_t *)&awaited->line->post.brisk;
		if (worker != poller && worker->station == &general_station)
			staff_cpu(awaited->cpu);
		if ((awaited->line->turn & TURN_OVERDUE) && poller && !poller->away_with)
			poller_ban();
		worker_stop_awaiting(awaited);
	}
}

/* Guests go first: whoever this worker has answered is woken before a chore starts. */
static void do_chore(void)
{
	if (kernel_has_wakes_to_make()) {
		kernel_unlock();
		kernel_lock();
	}
	struct chore *chore = poller_is_reading_slots() ? NULL : list_pop(&chores, struct chore, link);
	if (chore)
		chore->run(chore);
}

static void rest(struct worker *worker, uint32_t rings_seen)
{
	if (worker == poller_current())
		poller_dismiss();
	else if (worker->station != &general_station && poller_note_rung_call(&awaited_stubs))
		ring(&general_station);
	kernel_unlock();
	if (worker->station->bell) {
		host_futex_wait(worker->station->bell, rings_seen, -1);
		kernel_lock();
	} else {
		struct event_batch batch;
		events_wait(&batch);
		kernel_lock();
		events_deliver(&batch);
	}
	if (poller_current() && poller_current()->away_with)
		poller_dismiss();
}

/* The events station must get back to its timers, so it passes on what is left after one round. */
static void run_fibers(struct worker *worker)
{
	for (int left = FIBERS_PER_ROUND; left && fibers_are_runnable(); left--)
		fiber_run_next(&worker->home);
	publish_hint(&published->cores_suffice, awaited_stubs.count <= cpu_count);
	if (!fibers_are_runnable())
		return;
	if (!worker->station->bell) {
		pass_fibers_to(&general_station);
		return;
	}
	kernel_unlock();
	kernel_lock();
}

static void work(struct worker *worker)
{
	struct station *station = worker->station;
	_Atomic uint32_t *bell = station->bell;
	this_worker = worker;
	kernel_lock();
	for (;;) {
		uint32_t rings_seen = bell ? atomic_load(bell) : 0;
		if (bell)
			collect_posts(worker);
		run_fibers(worker);
		if (bell && fibers_are_runnable())
			continue;
		if (station->cpu >= 0)
			placement_review(&station->placement, (unsigned)station->cpu, &awaited_stubs);
		if (!list_is_empty(&chores) && !poller_is_reading_slots())
			do_chore();
		else if (station != &general_station || !poller_poll(worker, &awaited_stubs))
			rest(worker, rings_seen);
	}
}

void workers_prepare(struct bells *shared_bells, struct published *shared_page)
{
	bells = shared_bells;
	published = shared_page;
	general_station.bell = &bells->general;
	cpu_count = host_thread_survey_cpus();
	poller_prepare(published, cpu_count);
}

void workers_run(void)
{
	struct worker worker = {.station = &events_station};
	events_station.workers = 1;
	kernel_lock();
	hire(&general_station);
	host_thread_require(general_station.workers);
	kernel_unlock();
	work(&worker);
}

void worker_command(struct slot_line *line, uint32_t command)
{
	if (atomic_exchange(&line->turn, command) & TURN_ASLEEP)
		kernel_wake_later(&line->turn);
}

void worker_await(struct awaited *awaited)
{
	awaited->fiber = sched_current();
	list_append(&awaited_stubs, &awaited->link);
	poller_alert();
	/* A stub that was not given a command may have posted and rung already. */
	if (slot_has_posted(awaited->line))
		worker_stop_awaiting(awaited);
	while (list_is_linked(&awaited->link))
		sched_park();
}

void worker_stop_awaiting(struct awaited *awaited)
{
	if (!list_is_linked(&awaited->link))
		return;
	list_remove(&awaited->link);
	sched_wake(awaited->fiber);
	poller_alert();
}

void worker_add_chore(struct chore *chore)
{
	list_append(&chores, &chore->link);
	poller_alert();
}

void workers_alert(void)
{
	if (fibers_are_runnable())
		pass_fibers_to(&general_station);
}

void sched_unlock(void)
{
	struct worker *worker = current_worker();
	struct station *station = worker->station;
	worker->away_with = fiber_step_out();
	INVARIANT(worker->away_with);
	if (++station->away == station->workers)
		hire(station);
	if (fibers_are_runnable())
		pass_fibers_to(station->bell ? station : &general_station);
	kernel_unlock();
}

void sched_relock(void)
{
	struct worker *worker = current_worker();
	kernel_lock();
	worker->station->away--;
	fiber_step_in(take(worker->away_with));
}

int sched_cpu(void)
{
	int cpu = current_worker()->station->cpu;
	return cpu >= 0 ? cpu : sched_getcpu();
}
