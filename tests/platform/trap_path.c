/* Measures each way between a guest and the Sentry, on the bare platform. It prints microseconds. */
#include <sys/mman.h>

#include "tests/platform/rig.h"

#define RUN_NS (300 * NS_PER_MS)

enum { BATCH = 20, WORK_LOOPS = 60000 };

struct path {
	const char *name;
	const char *program;
	void (*step)(struct guest guest);
	uint64_t work;
};

static void call(struct guest guest)
{
	struct stop stop;
	context_run(guest.context, &stop);
	INVARIANT(stop.reason == STOP_SYSCALL);
	context_set_result(guest.context, 0);
}

static void map(struct guest guest)
{
	struct order order = {.address = {TINY_GUEST_DATA},
	                      .length = PAGE_BYTES,
	                      .protection = PROT_READ,
	                      .flags = MAP_PRIVATE};
	INVARIANT(context_order(guest.context, &order, 1) == 0);
	call(guest);
}

static void map_file(struct guest guest)
{
	static struct host_file *files[2];
	static unsigned turn;
	struct host_file **file = &files[++turn % 2];
	INVARIANT(*file || host_file_create_memory(PAGE_BYTES, file) == 0);
	(*file)->serial += 2; /* so that the stub is handed it anew */
	struct order order = {.address = {TINY_GUEST_DATA},
	                      .length = PAGE_BYTES,
	                      .protection = PROT_READ,
	                      .flags = MAP_PRIVATE,
	                      .file = *file};
	INVARIANT(context_order(guest.context, &order, 1) == 0);
	call(guest);
}

static void fork_and_end(struct guest guest)
{
	struct guest child;
	INVARIANT(space_fork(guest.context, &child.space, &child.context) == 0);
	context_will_block(guest.context);
	call(child);
	guest_end(child);
	call(guest);
}

static void start_and_end(struct guest guest)
{
	context_will_block(guest.context);
	struct guest fresh = guest_start(tiny_guest_trap_loop);
	call(fresh);
	guest_end(fresh);
}

static struct context *kicked;

static void kick(void *unused)
{
	context_interrupt(take(kicked));
}

static void interrupt(struct guest guest)
{
	struct stop stop;
	while (kicked)
		sched_pause();
	kicked = guest.context;
	INVARIANT(sched_spawn(kick, NULL));
	context_run(guest.context, &stop);
	INVARIANT(stop.reason == STOP_INTERRUPT);
}

static const struct path paths[] = {
	{"syscall by SIGSYS", tiny_guest_trap_loop, call, 0},
	{"syscall by a patched site", tiny_guest_fast_loop, call, 0},
	{"the same, after a loop of work", tiny_guest_fast_loop, call, WORK_LOOPS},
	{"syscall with one order", tiny_guest_fast_loop, map, 0},
	{"the same, with a new file", tiny_guest_fast_loop, map_file, 0},
	{"kick", tiny_guest_spin, interrupt, 0},
	{"fork, run and end", tiny_guest_trap_loop, fork_and_end, 0},
	{"clean space, run and end", tiny_guest_trap_loop, start_and_end, 0},
};

static const struct path *path;
static long steps;

static void walk(void)
{
	struct guest guest = guest_start(path->program);
	context_regs(guest.context)->r12 = path->work;
	for (int64_t end = sched_now() + RUN_NS; sched_now() < end; steps += BATCH)
		for (int i = 0; i < BATCH; i++)
			path->step(guest);
	guest_end(guest);
}

static double time_work(void)
{
	int64_t start = sched_now();
	long left = 1000L * WORK_LOOPS;
	__asm__ volatile("1: sub $1, %0; jns 1b" : "+r"(left));
	return (double)(sched_now() - start) / 1000 / NS_PER_US;
}

static void measure(void)
{
	printf("| path | one busy guest | two |\n|---|--:|--:|\n| the loop of work alone | %.2f | |\n",
	       time_work());
	for (path = paths; path < paths + ARRAY_SIZE(paths); path++) {
		printf("| %s |", path->name);
		for (int guests = 1; guests <= 2; guests++) {
			steps = 0;
			int64_t start = sched_now();
			rig_in_parallel(guests, walk);
			printf(" %.2f |", (double)(sched_now() - start) * guests / (double)steps / NS_PER_US);
		}
		printf("\n");
		fflush(stdout);
	}
}

int main(void)
{
	rig_run(measure);
}
