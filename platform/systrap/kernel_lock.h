/* The kernel lock, and the wake-ups that wait for its release. */
#pragma once

#include <stdatomic.h>

#include "base/compiler.h"

void kernel_lock(void);

/* Then makes the calling thread's wake-ups. */
void kernel_unlock(void);

/*
 * Wakes a thread that sleeps on `word`, at the next kernel_unlock: it may take this CPU at once, and must not
 * take it from the lock's holder. The word may be unmapped by then, which is harmless.
 */
void kernel_wake_later(_Atomic uint32_t *word);

bool kernel_has_wakes_to_make(void);
