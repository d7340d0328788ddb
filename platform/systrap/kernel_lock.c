#include "platform/systrap/kernel_lock.h"

#include "platform/systrap/host_thread.h"

enum { WAKES_MAX = 16, SPINS_BEFORE_SLEEP = 100, LOSSES_BEFORE_CLAIM = 8 };

/*
 * A sleeper on another core wakes long after a busy worker has taken the lock again, and could lose every
 * time. So one that keeps losing claims the lock, and is then handed it. That is rare, since nothing runs
 * while it wakes.
 */
enum { FREE = 0, HELD = 1, WANTED = 2, CLAIMED = 4 };

static _Atomic uint32_t lock;
static _Atomic uint32_t is_handed_over;

static __thread _Atomic uint32_t *wakes[WAKES_MAX];
static __thread size_t wake_count;

static void await_hand_over(void)
{
	while (!atomic_exchange(&is_handed_over, false))
		host_futex_wait(&is_handed_over, false, -1);
	atomic_fetch_and(&lock, ~(uint32_t)CLAIMED);
}

static void sleep_for_lock(void)
{
	for (unsigned losses = 0;;) {
		uint32_t was = lock;
		bool claims = was != FREE && !(was & CLAIMED) && losses >= LOSSES_BEFORE_CLAIM;
		uint32_t now = was | HELD | WANTED | (claims ? CLAIMED : 0);
		if (!atomic_compare_exchange_weak(&lock, &was, now))
			continue;
		if (claims)
			await_hand_over();
		if (claims || was == FREE)
			return;
		host_futex_wait(&lock, now, -1);
		losses++;
	}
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
	uint32_t was = HELD;
	while (!(was & CLAIMED) && !atomic_compare_exchange_weak(&lock, &was, FREE))
		continue;
	if (was & CLAIMED) {
		is_handed_over = true;
		host_futex_wake(&is_handed_over);
	} else if (was & WANTED) {
		host_futex_wake(&lock);
	}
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
