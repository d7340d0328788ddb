/*
 * Futexes in a shared mapping of a volume's file, which other containers and the host can map too. Their
 * queue is the host's: the Sentry maps the word's page for the length of one call, and never reads it.
 */
#pragma once

#include "sentry/ipc/futex.h"

bool futex_is_on_host(const struct task *task, const struct futex *futex);

/* As futex_wait, for any bitset. Can wait. */
must_check int futex_host_wait(struct task *task, const struct futex *futex, uint32_t expected,
                               int64_t deadline);

/*
 * Returns how many it woke; none for a futex that is not on the host. -ENOMEM if it could not ask the host,
 * and no guest was waiting. Never waits.
 */
int futex_host_wake(const struct task *task, const struct futex *futex, int count, uint32_t bitset);
