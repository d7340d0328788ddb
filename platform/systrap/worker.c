#include "platform/systrap/worker.h"

#include <sched.h>

#include "base/alloc.h"
#include "platform/systrap/events.h"
#include "platform/systrap/fiber.h"
#include "platform/systrap/host_thread.h"

enum {
	WORKERS_AT_STATION_MAX = 16,
	WAKES_MAX = 16,
	FIBERS_PER_ROUND = 32,
	LOCK_SPINS = 100,
	POLLED_MAX = 64,
	SPINS_PER_CLOCK_READING = 64,
	CALLS_BEFORE_STAFFING = 4,
	CALLS_BEFORE_POLLING = 3,
};

/* A poller gives up after this long without a call, and is called in when calls come closer together. */
#define POLL_PATIENCE_NS (100 * NS_PER_US)

/* A poller that the host keeps off its core only makes stubs spin in vain, so there is none for a while. */
#define POLL_BAN_NS (50 * NS_PER_MS)

struct station {
	_Atomic uint32_t *bell; /* NULL at the events station */
	int cpu;                /* -1 where workers roam */
	unsigned workers;
	unsigned away; /* in a host call that can block */
	unsigned calls_unstaffed;
};

struct worker {
	struct station *station;
	struct coroutine home;
	struct fiber *away_with;
	_Atomic uint32_t *wakes[WAKES_MAX];
	size_t wake_count;
};

static struct bells *bells;
static struct published *published;
static unsigned cpu_count;
static bool may_poll;

static _Atomic uint32_t kernel_lock; /* 0 free, 1 held, 2 held and waited for */
static __thread struct worker *this_worker;

/* The kernel lock guards the rest. */
static struct station events_station = {.cpu = -1};
static struct station general_station = {.cpu = -1};
static struct station *cpu_stations[BELL_CPUS];
static struct list awaited_stubs;
static struct list chores;
static struct worker *poller;
static bool poller_reads_slots;  /* without the lock, so no slot may be unmapped */
static atomic_bool poller_stale; /* its list of slots is out of date */
static int64_t no_poller_until;
static int64_t last_rung_call;
static unsigned close_calls;

static void lock_kernel(void)
{
	for (int spins = 0; spins < LOCK_SPINS; spins++) {
		uint32_t unlocked = 0;
		if (atomic_compare_exchange_weak(&kernel_lock, &unlocked, 1))
			return;
		__builtin_ia32_pause();
	}
	while (atomic_exchange(&kernel_lock, 2))
		host_futex_wait(&kernel_lock, 2, -1);
}

static void make_wakes(struct worker *worker)
{
	for (size_t i = 0; i < worker->wake_count; i++)
		host_futex_wake(worker->wakes[i]);
	worker->wake_count = 0;
}

/* A thread that is woken may take this CPU at once, so no wake is made while the lock is held. */
static void unlock_kernel(struct worker *worker)
{
	if (atomic_exchange(&kernel_lock, 0) == 2)
		host_futex_wake(&kernel_lock);
	make_wakes(worker);
}

/* Not inlined, because a fiber must read the thread's variable afresh after each wait. */
static __attribute__((noinline)) struct worker *current_worker(void)
{
	__asm__ volatile("" ::: "memory");
	return this_worker;
}

/* The word may be unmapped by then, which is harmless. */
static void wake_later(_Atomic uint32_t *word)
{
	struct worker *worker = current_worker();
	if (worker->wake_count == WAKES_MAX)
		make_wakes(worker);
	worker->wakes[worker->wake_count++] = word;
}

static void ring(struct station *station)
{
	atomic_fetch_add(station->bell, BELL_RING);
	wake_later(station->bell);
}

static void publish(_Atomic uint32_t *hint, uint32_t value)
{
	if (atomic_load_explicit(hint, memory_order_relaxed) != value)
		atomic_store(hint, value);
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

static bool has_posted(struct slot_line *line)
{
	return atomic_load_explicit(&line->turn, memory_order_acquire) & TURN_POSTED;
}

/* A stub that is spinning sees this, and rings. */
static void dismiss_poller(void)
{
	poller = NULL;
	publish(&published->poller, 0);
}

static void collect_posts(struct worker *worker)
{
	list_for_each(awaited, &awaited_stubs, struct awaited, link) {
		if (!has_posted(awaited->line))
			continue;
		awaited->cpu = *(volatile uint16_t *)&awaited->line->post.cpu;
		if (worker != poller && worker->station == &general_station)
			staff_cpu(awaited->cpu);
		if ((awaited->line->turn & TURN_OVERDUE) && poller && !poller->away_with) {
			no_poller_until = sched_now() + POLL_BAN_NS;
			publish(&published->poller, 0);
		}
		worker_stop_awaiting(awaited);
	}
}

static bool is_core_spare(void)
{
	if (no_poller_until && sched_now() >= no_poller_until)
		no_poller_until = 0;
	return may_poll && !no_poller_until && awaited_stubs.count > 0 &&
	       awaited_stubs.count < MIN(cpu_count, POLLED_MAX);
}

/* Polling pays only for calls that come close together. The host finds the poller an idle core. */
static void consider_calling_poller(void)
{
	if (poller || !is_core_spare())
		return;
	int64_t now = sched_now();
	close_calls = now - last_rung_call < POLL_PATIENCE_NS ? close_calls + 1 : 0;
	last_rung_call = now;
	if (close_calls == CALLS_BEFORE_POLLING) {
		close_calls = 0;
		ring(&general_station);
	}
}

static bool any_has_posted(struct slot_line *const *lines, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (has_posted(lines[i]))
			return true;
	return false;
}

/* True if there is work, and false when patience has run out. */
static bool watch_slots(struct slot_line *const *lines, size_t count)
{
	int64_t deadline = 0;
	for (unsigned spins = 1; !any_has_posted(lines, count); spins++) {
		if (atomic_load_explicit(&poller_stale, memory_order_relaxed))
			break;
		__builtin_ia32_pause();
		if (spins % SPINS_PER_CLOCK_READING)
			continue;
		int64_t now = sched_now();
		if (!deadline)
			deadline = now + POLL_PATIENCE_NS;
		else if (now > deadline)
			return false;
	}
	return true;
}

/* Spins, without the lock, until there is work. False if this worker should sleep instead. */
static bool poll_slots(struct worker *worker)
{
	if (worker->station != &general_station || (poller && poller != worker) || !is_core_spare())
		return false;
	struct slot_line *lines[POLLED_MAX] __attribute__((uninitialized));
	size_t count = 0;
	unsigned cpu = (unsigned)sched_getcpu();
	list_for_each(awaited, &awaited_stubs, struct awaited, link) {
		if (awaited->cpu == cpu)
			return false;
		lines[count++] = awaited->line;
	}
	poller = worker;
	poller_reads_slots = true;
	atomic_store_explicit(&poller_stale, false, memory_order_relaxed);
	publish(&published->poller, cpu + 1);
	unlock_kernel(worker);
	bool busy = watch_slots(lines, count);
	lock_kernel();
	poller_reads_slots = false;
	return busy || !list_is_empty(&chores);
}

static void alert_poller(void)
{
	if (poller_reads_slots)
		atomic_store_explicit(&poller_stale, true, memory_order_relaxed);
}

/* Guests go first: whoever this worker has answered is woken before a chore starts. */
static void do_chore(struct worker *worker)
{
	if (worker->wake_count) {
		unlock_kernel(worker);
		lock_kernel();
	}
	struct chore *chore = poller_reads_slots ? NULL : list_pop(&chores, struct chore, link);
	if (chore)
		chore->run(chore);
}

static void rest(struct worker *worker, uint32_t rings_seen)
{
	if (worker == poller)
		dismiss_poller();
	else if (worker->station != &general_station)
		consider_calling_poller();
	unlock_kernel(worker);
	if (worker->station->bell) {
		host_futex_wait(worker->station->bell, rings_seen, -1);
		lock_kernel();
	} else {
		struct event_batch batch;
		events_wait(&batch);
		lock_kernel();
		events_deliver(&batch);
	}
	if (poller && poller->away_with)
		dismiss_poller();
}

/* The events station must get back to its timers, so it passes on what is left after one round. */
static void run_fibers(struct worker *worker)
{
	for (int left = FIBERS_PER_ROUND; left && fibers_are_runnable(); left--)
		fiber_run_next(&worker->home);
	publish(&published->cores_suffice, awaited_stubs.count <= cpu_count);
	if (!fibers_are_runnable())
		return;
	if (!worker->station->bell) {
		ring(&general_station);
		return;
	}
	unlock_kernel(worker);
	lock_kernel();
}

static void work(struct worker *worker)
{
	_Atomic uint32_t *bell = worker->station->bell;
	this_worker = worker;
	lock_kernel();
	for (;;) {
		uint32_t rings_seen = bell ? atomic_load(bell) : 0;
		if (bell)
			collect_posts(worker);
		run_fibers(worker);
		if (bell && fibers_are_runnable())
			continue;
		if (!list_is_empty(&chores) && !poller_reads_slots)
			do_chore(worker);
		else if (!poll_slots(worker))
			rest(worker, rings_seen);
	}
}

void workers_prepare(struct bells *shared_bells, struct published *shared_page, bool never_spin)
{
	bells = shared_bells;
	published = shared_page;
	general_station.bell = &bells->general;
	cpu_count = host_thread_survey_cpus();
	may_poll = !never_spin;
}

void workers_run(void)
{
	struct worker worker = {.station = &events_station};
	events_station.workers = 1;
	lock_kernel();
	hire(&general_station);
	INVARIANT(general_station.workers);
	unlock_kernel(&worker);
	work(&worker);
}

void worker_command(struct slot_line *line, uint32_t command)
{
	if (atomic_exchange(&line->turn, command) & TURN_ASLEEP)
		wake_later(&line->turn);
}

void worker_await(struct awaited *awaited)
{
	awaited->fiber = sched_current();
	list_append(&awaited_stubs, &awaited->link);
	alert_poller();
	/* A stub that was not given a command may have posted and rung already. */
	if (has_posted(awaited->line))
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
	alert_poller();
}

void worker_add_chore(struct chore *chore)
{
	list_append(&chores, &chore->link);
	alert_poller();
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
		ring(station->bell ? station : &general_station);
	unlock_kernel(worker);
}

void sched_relock(void)
{
	struct worker *worker = current_worker();
	lock_kernel();
	worker->station->away--;
	fiber_step_in(take(worker->away_with));
}

int sched_cpu(void)
{
	int cpu = current_worker()->station->cpu;
	return cpu >= 0 ? cpu : sched_getcpu();
}
