/* The pending signals of a task or a process. Nothing here waits. */
#pragma once

#include "sentry/signal/signal.h"

struct container;

/* In one container, whatever RLIMIT_SIGPENDING allows. */
enum { SIGNALS_QUEUED_MAX = 1 << 17 };

/*
 * Makes the signal pending. Beyond `limit` records in the container it gives -EAGAIN, or, as Linux does for a
 * signal that must not fail, keeps the number and loses the details.
 */
must_check int signal_queue_add(struct signal_queue *queue, struct container *container,
                                const struct signal_info *info, uint64_t limit);

void signal_queue_add_record(struct signal_queue *queue, struct queued_signal *record);

/* Takes the most urgent of the signals in `wanted`. False if there is none. */
bool signal_queue_take(struct signal_queue *queue, struct container *container, uint64_t wanted,
                       struct signal_info *info);

void signal_queue_discard(struct signal_queue *queue, struct container *container, uint64_t unwanted);

/* Discards these signals from the queues of the process and of each of its threads. */
void signal_discard_everywhere(struct process *process, uint64_t unwanted);
