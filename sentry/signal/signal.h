/* Signals, as the rest of the kernel sends and masks them. Nothing here waits. */
#pragma once

#include "base/list.h"
#include "base/ref.h"
#include "base/tree.h"
#include "platform/uaddr.h"
#include "sentry/abi/signal.h"
#include "sentry/task/wait_queue.h"

struct process;
struct process_group;

static inline uint64_t signal_bit(int signal)
{
	return UINT64_C(1) << (signal - 1);
}

static inline bool signal_is_valid(int signal)
{
	return signal >= 1 && signal <= SIGNAL_MAX;
}

/* One pending signal. */
struct queued_signal {
	struct list_link link;
	struct signal_info info;

	/*
	 * Set when a timer owns the record. It is called, and must not wait, just after the record has left
	 * its queue, with the copy that the guest will see, or with NULL if the signal was discarded.
	 */
	void (*dequeued)(struct queued_signal *queued, struct signal_info *delivered);

	struct signal_queue *queue; /* private */
	struct tree_node by_number; /* private */
};

/* Zeroed, it is empty. */
struct signal_queue {
	uint64_t set;
	struct list entries; /* by age */
	struct tree by_number;
};

/* Dispositions, which threads and CLONE_SIGHAND children share. */
struct signal_actions {
	struct ref ref;
	struct signal_action of[SIGNAL_MAX + 1];
};

struct task_signals {
	uint64_t blocked;
	struct signal_queue pending;
	uint64_t awaited; /* what rt_sigtimedwait is waiting for */
	uint64_t saved_mask;
	bool restore_mask; /* `blocked` is temporary, and `saved_mask` is the true one */
	struct signal_stack stack;
	struct {
		uint64_t trap_number, error_code, address;
	} last_fault;
};

struct process_signals {
	struct signal_actions *actions;
	struct signal_queue pending;
	bool is_dumping_core; /* until the dump is done, or SIGKILL cuts it short */
	struct list forks;    /* that are under way */
};

struct pending_fork {
	struct list_link link;
	uint64_t missed; /* what the parent's whole group was sent before the child was in it */
};

/* The details of a signal from the kernel (SI_KERNEL), and of one from a task (SI_USER or SI_TKILL). */
struct signal_info signal_info_from_kernel(int signal);
struct signal_info signal_info_from_task(const struct task *sender, int signal, int code);

/* These check no permission. They give -EAGAIN only for a real-time signal beyond RLIMIT_SIGPENDING. */
int signal_send_to_task(struct task *task, const struct signal_info *info);
int signal_send_to_process(struct process *process, const struct signal_info *info);

/* Short forms: the first for SIGPIPE and SIGXFSZ, which a task sends itself; the others are SI_KERNEL. */
void signal_raise(struct task *task, int signal);
void signal_process(struct process *process, int signal);
void signal_group(struct process_group *group, int signal);

/* For faults and seccomp: if the signal is blocked or ignored, it gets its default action. */
void signal_force(struct task *task, const struct signal_info *info);

/* As signal_send_to_process, for a signal to many processes: a child that is being forked gets it too. */
int signal_send_to_member(struct process *process, const struct signal_info *info);

/* As signal_send_to_process, for a sender outside the container: SIGKILL and SIGSTOP reach init. */
void signal_send_from_outside(struct process *process, const struct signal_info *info);

/* Whether kill(2) would let `sender` send the signal to `target`. */
bool signal_is_permitted(const struct task *sender, const struct task *target, int signal);

/*
 * Queues a timer's own record, for `task` or, when that is NULL, for any thread of the process.
 * The record must not be queued already: list_is_linked(&queued->link) tells.
 * With `prefers_busy`, a thread that is using the CPU gets it. False if it is ignored, and so not queued.
 */
bool signal_send_record(struct process *process, struct task *task, struct queued_signal *queued,
                        bool prefers_busy);

/* Takes a record back without calling `dequeued`. Does nothing unless it is queued. */
void signal_cancel_record(struct queued_signal *queued);

bool signal_is_blocked(const struct task *task, int signal);

/* Whether the disposition is SIG_IGN. */
bool signal_is_ignored(const struct process *process, int signal);

/* The signals whose disposition is SIG_IGN, and those that have a handler. */
uint64_t signal_ignored_set(const struct process *process);
uint64_t signal_caught_set(const struct process *process);

/* For the calling task. SIGKILL and SIGSTOP are left out. */
void signal_set_mask(struct task *task, uint64_t mask);

/*
 * For ppoll and its kin: replaces the mask for the rest of this syscall, unless `mask` is null.
 * The task's own comes back by itself: after the handler if the syscall fails with EINTR or a restart code,
 * and otherwise on return.
 */
must_check int signal_use_temporary_mask(struct task *task, struct uaddr mask, size_t size);
