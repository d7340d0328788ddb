#include "sentry/system/budget.h"

#include <malloc.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "gofer/client.h"
#include "platform/host_file.h"
#include "platform/sched.h"

/* A step is the room that one claim leaves to the next. The last one is for what never asks. */
enum {
	STEPS_IN_ALL = 16,
	MEMORY_STEP_MAX = 8 << 20,
	HEAP_SLACK = 256 << 10, /* not worth a wake-up to give back */
	DESCRIPTOR_STEP_MAX = 256,
	UNCOUNTED_DESCRIPTORS = 48, /* channels, logs and timers */
	PROCESS_SHARE = 8,          /* neither the heap nor files get this part of the container's memory */
	PROCESS_SHARE_MAX = 32 << 20,
	SPACE_COST = 192 << 10, /* threads, page tables, slots and a fiber's stack: measured as 167 KiB */
};

static struct {
	int64_t heap_limit, limit; /* the second is for the heap and memfds together */
	int64_t step, stored, spaces;
	int64_t heap_peak, stored_low; /* since the heap was last trimmed */
} memory = {.heap_limit = INT64_MAX, .limit = INT64_MAX};

static struct {
	const struct gofer_client *gofer;
	int64_t limit, step, sockets;
} descriptors = {.limit = INT64_MAX};

static bool is_lending;

void budget_start(const struct gofer_client *gofer)
{
	struct rlimit limit;
	descriptors.gofer = gofer;
	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	descriptors.limit = (int64_t)MIN(limit.rlim_cur, INT32_MAX);
	descriptors.limit -= MIN(descriptors.limit / 4, UNCOUNTED_DESCRIPTORS);
	descriptors.step = MIN(descriptors.limit / STEPS_IN_ALL, DESCRIPTOR_STEP_MAX);
}

void budget_set_memory(uint64_t bytes)
{
	memory.heap_limit = (int64_t)bytes / 2;
	memory.limit = (int64_t)(bytes - MIN(bytes / PROCESS_SHARE, PROCESS_SHARE_MAX));
	memory.step = MIN(memory.heap_limit / STEPS_IN_ALL, MEMORY_STEP_MAX);
	alloc_set_limit((size_t)memory.heap_limit);
}

void budget_lend_reserves(bool lends)
{
	is_lending = lends;
}

static enum budget_claim with_loan(enum budget_claim claim)
{
	return is_lending && claim != BUDGET_CACHE ? BUDGET_ORDINARY : claim;
}

static int64_t steps_left_by(enum budget_claim claim)
{
	return BUDGET_ORDINARY - claim + 1;
}

static int64_t measure_heap(void)
{
	int64_t heap = (int64_t)alloc_bytes_in_use();
	memory.heap_peak = MAX(memory.heap_peak, heap);
	return heap;
}

bool budget_has_spare_memory(enum budget_claim claim, size_t size)
{
	/* A cache shrinks only while it is used, so it must not come near the limit. */
	int64_t heap_limit = claim == BUDGET_CACHE ? memory.heap_limit / 2 : memory.heap_limit;
	int64_t room = MIN(heap_limit, memory.limit - memory.stored - memory.spaces) - measure_heap();
	return room - steps_left_by(claim) * memory.step >= (int64_t)size;
}

bool budget_has_memory(enum budget_claim claim, size_t size)
{
	return budget_has_spare_memory(with_loan(claim), size);
}

bool budget_has_descriptor(enum budget_claim claim)
{
	int64_t own = (int64_t)host_file_count() + descriptors.sockets;
	int64_t gofers = descriptors.gofer ? (int64_t)gofer_client_handle_count(descriptors.gofer) : 0;
	return descriptors.limit - MAX(own, gofers) > steps_left_by(with_loan(claim)) * descriptors.step &&
	       budget_has_memory(claim, 0);
}

uint64_t budget_storage_room(void)
{
	budget_trim();
	int64_t limit = MIN(memory.limit, INT64_MAX / 2); /* others add this room to counts of their own */
	int64_t room = limit - memory.stored - memory.spaces - measure_heap();
	return (uint64_t)MAX(room - steps_left_by(with_loan(BUDGET_LASTING)) * memory.step, 0);
}

void budget_count_storage(int64_t bytes)
{
	memory.stored += bytes;
	memory.stored_low = MIN(memory.stored_low, memory.stored);
}

void budget_count_spaces(int change)
{
	memory.spaces += (int64_t)change * SPACE_COST;
}

void budget_count_sockets(int change)
{
	descriptors.sockets += change;
}

static void trim_now(struct timer *timer)
{
	malloc_trim(0);
	memory.stored_low = memory.stored;
	memory.heap_peak = measure_heap();
}

static struct timer trimming = {.fire = trim_now};

void budget_trim_later(void)
{
	timer_arm(&trimming, sched_now() + BUDGET_TIDY_DELAY);
}

void budget_trim(void)
{
	int64_t heap = measure_heap();
	/* A heap of steady size can be full of holes too, which matters once files want that memory. */
	bool is_crowded = memory.stored - memory.stored_low > memory.step &&
	                  memory.stored + 2 * heap > memory.limit / 2;
	int64_t freed = memory.heap_peak - heap;
	if (freed > memory.step || is_crowded)
		trim_now(NULL);
	if (freed > HEAP_SLACK && !tree_is_linked(&trimming.node))
		budget_trim_later();
}
