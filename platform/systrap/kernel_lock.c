#include "platform/systrap/kernel_lock.h"

#include "platform/systrap/host_thread.h"

enum { WAKES_MAX = 16, SPINS_BEFORE_SLEEP = 100 };
enum { FREE, HELD, HELD_AND_WANTED };

static _Atomic uint32_t lock;

static __thread _Atomic uint32_t *wakes[WAKES_MAX];
static __thread size_t wake_count;

void kernel_lock(void)
{
	for (int spins = 0; spins < SPINS_BEFORE_SLEEP; spins++) {
		uint32_t expected = FREE;
		if (atomic_compare_exchange_weak(&lock, &expected, HELD))
			return;
		__builtin_ia32_pause();
	}
	while (atomic_exchange(&lock, HELD_AND_WANTED) != FREE)
		host_futex_wait(&lock, HELD_AND_WANTED, -1);
}

static void make_wakes(void)
{
	for (size_t i = 0; i < wake_count; i++)
		host_futex_wake(wakes[i]);
	wake_count = 0;
}

void kernel_unlock(void)
{
	if (atomic_exchange(&lock, FREE) == HELD_AND_WANTED)
		host_futex_wake(&lock);
	make_wakes();
}

void kernel_wake_later(_Atomic uint32_t *word)
{
	if (wake_count == WAKES_MAX)
		make_wakes();
	wakes[wake_count++] = word;
}

bool kernel_has_wakes_to_make(void)
{
	return wake_count > 0;
}
