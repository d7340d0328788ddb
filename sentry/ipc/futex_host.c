#include "sentry/ipc/futex_host.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/errand.h"
#include "sentry/fs/gofer/file.h"
#include "sentry/task/task.h"
#include "sentry/time/clock.h"

/* How long a wait lasts that the host cannot be told of. Any futex wait may end for no reason. */
#define BLIND_WAIT (20 * NS_PER_MS)

enum stage { AHEAD, UNDER_WAY, OVER };

/* It lives on its task's stack. */
struct host_wait {
	struct errand errand;
	struct list_link link; /* in the futex table, until it is cancelled or done */
	struct memory_key key;
	struct fiber *fiber;
	bool is_done;
	bool is_overtaken; /* by a wake that came before the host had queued it */

	/* Shared with the errand's thread. */
	const uint32_t *word;
	uint32_t expected;
	_Atomic uint32_t is_cancelled;
	_Atomic uint32_t stage;
	long result; /* once it is OVER: the index of the word that was woken, or an errno */
};

static const struct host_file *file_behind(const struct task *task, const struct futex *futex)
{
	if (futex->key.object == task->mm)
		return NULL;
	const struct region *region = mm_region_at(task->mm, futex->address.raw);
	return region && region->file ? gofer_file_shared(region->file) : NULL;
}

bool futex_is_on_host(const struct task *task, const struct futex *futex)
{
	return file_behind(task, futex);
}

static const uint32_t *map_word(const struct task *task, const struct futex *futex)
{
	const struct host_file *file = file_behind(task, futex);
	uint64_t within = futex->key.offset % PAGE_BYTES;
	void *page = file ? mmap(NULL, PAGE_BYTES, PROT_READ, MAP_SHARED, file->fd,
	                         (off_t)(futex->key.offset - within))
	                  : MAP_FAILED;
	return page == MAP_FAILED ? NULL : (const uint32_t *)page + within / sizeof(uint32_t);
}

static void unmap_word(const uint32_t **word)
{
	if (*word)
		munmap((char *)*word - (uintptr_t)*word % PAGE_BYTES, PAGE_BYTES);
}

#define auto_word __attribute__((cleanup(unmap_word)))

static void call_on_own_word(_Atomic uint32_t *word, int operation, uint32_t value)
{
	syscall(SYS_futex, word, operation, value, NULL, NULL, 0);
}

/* If both words are woken the host reports the later one, so no wake that was counted is lost. */
static void wait_on_host(struct errand *errand)
{
	struct host_wait *wait = container_of(errand, struct host_wait, errand);
	struct futex_waitv words[] = {
		{.val = false,
	         .uaddr = (uintptr_t)&wait->is_cancelled,
	         .flags = FUTEX_32 | FUTEX_PRIVATE_FLAG},
		{.val = wait->expected, .uaddr = (uintptr_t)wait->word, .flags = FUTEX_32},
	};
	wait->stage = UNDER_WAY;
	do
		wait->result = host_result(syscall(SYS_futex_waitv, words, ARRAY_SIZE(words), 0, NULL, 0));
	while (wait->result == -EINTR);
	wait->stage = OVER;
	if (wait->is_cancelled)
		call_on_own_word(&wait->stage, FUTEX_WAKE_PRIVATE, 1);
}

static void report(struct errand *errand)
{
	struct host_wait *wait = container_of(errand, struct host_wait, errand);
	list_remove(&wait->link);
	wait->is_done = true;
	sched_wake(wait->fiber);
}

static void cancel(struct host_wait *wait)
{
	list_remove(&wait->link);
	wait->is_cancelled = true;
	call_on_own_word(&wait->is_cancelled, FUTEX_WAKE_PRIVATE, 1);
}

static int wait_blindly(struct task *task, int64_t deadline)
{
	int error = task_block(task, MIN(deadline, deadline_after(BLIND_WAIT)));
	return error == -ETIMEDOUT && sched_now() < deadline ? 0 : error;
}

int futex_host_wait(struct task *task, const struct futex *futex, uint32_t expected, int64_t deadline)
{
	int error = futex_compare(task, futex, expected);
	if (error)
		return error;
	auto_word const uint32_t *word = map_word(task, futex);
	struct host_wait wait = {.errand = {wait_on_host, report},
	                         .key = futex->key,
	                         .fiber = sched_current(),
	                         .word = word,
	                         .expected = expected};
	if (!word || errand_start(&wait.errand))
		return wait_blindly(task, deadline);
	list_append(&task->container->futexes->host_waits, &wait.link);
	while (!wait.is_done && !error)
		error = task_block(task, deadline);
	if (!wait.is_done)
		cancel(&wait);
	while (!wait.is_done)
		sched_park();
	return wait.result > 0 || wait.is_overtaken ? 0 : error ?: (int)wait.result;
}

static bool awaits(const struct host_wait *wait, const struct futex *futex)
{
	return memory_keys_equal(wait->key, futex->key) && wait->stage != OVER;
}

/* Ends a wait, and says whether the host had not. A cancelled call returns at once, and needs no lock. */
static bool overtake(struct host_wait *wait)
{
	cancel(wait);
	while (wait->stage == UNDER_WAY)
		call_on_own_word(&wait->stage, FUTEX_WAIT_PRIVATE, UNDER_WAY);
	wait->is_overtaken = wait->stage != OVER || wait->result <= 0;
	return wait->is_overtaken;
}

int futex_host_wake(const struct task *task, const struct futex *futex, int count, uint32_t bitset)
{
	if (!futex_is_on_host(task, futex))
		return 0;
	auto_word const uint32_t *word = map_word(task, futex);
	struct list *waits = &task->container->futexes->host_waits;
	long asleep = 0;
	list_for_each(wait, waits, struct host_wait, link)
		asleep += awaits(wait, futex);
	long woken = word ? syscall(SYS_futex, word, FUTEX_WAKE_BITSET, count, NULL, NULL, bitset) : 0;
	woken = MAX(woken, 0);
	/* A task that shows as asleep must be woken, though its errand has not reached the host. */
	list_for_each(wait, waits, struct host_wait, link)
		if (woken < MIN(asleep, count) && awaits(wait, futex))
			woken += overtake(wait);
	return word || woken ? (int)woken : -ENOMEM;
}
