#include "platform/systrap/kernel_lock.h"

#include "platform/systrap/host_thread.h"

enum { WAKES_MAX = 16, SPINS_BEFORE_SLEEP = 100, YIELDS_PER_HAND_OVER = 16 };
enum { FREE, HELD, HELD_AND_WANTED, HANDED_OVER };

static _Atomic uint32_t lock;
static atomic_uint sleepers;

static __thread _Atomic uint32_t *wakes[WAKES_MAX];
static __thread size_t wake_count;

static void sleep_for_lock(void)
{
	sleepers++;
	for (uint32_t was; (was = atomic_exchange(&lock, HELD_AND_WANTED)) != FREE && was != HANDED_OVER;)
		host_futex_wait(&lock, HELD_AND_WANTED, -1);
	sleepers--;
}

void kernel_lock(void)
{
	for (int spins = 0; spins < SPINS_BEFORE_SLEEP; spins++) {
		uint32_t expected = FREE;
		if (atomic_compare_exchange_weak(&lock, &expected, HELD))
			return;
		__builtin_ia32_pause();
	}
	sleep_for_lock();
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

/*
 * A sleeper on another core wakes long after the lock has been taken again, and could lose every time. Only
 * now and then is the lock kept for it, since nothing runs while it wakes.
 */
void kernel_yield(void)
{
	static unsigned yields;
	if (!sleepers || ++yields % YIELDS_PER_HAND_OVER) {
		kernel_unlock();
		kernel_lock();
		return;
	}
	lock = HANDED_OVER;
	host_futex_wake(&lock);
	make_wakes();
	host_futex_wait(&lock, HANDED_OVER, -1);
	sleep_for_lock();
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
