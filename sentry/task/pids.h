/* A container's process ids. One number can name a task, a process, a process group and a session at once. */
#pragma once

#include "base/tree.h"
#include "platform/platform.h"
#include "sentry/task/wait_queue.h"

struct container;

enum { PID_MAX = 4 << 20 };

enum pid_use { PID_TASK, PID_PROCESS, PID_GROUP, PID_SESSION, PID_USES };

struct pid_table {
	struct tree numbers;
	int last_pid;
	unsigned task_count;       /* zombies too */
	uint64_t tasks_created;    /* since boot */
	unsigned queued_signals;   /* those that count against RLIMIT_SIGPENDING */
	struct cpu_time ended_cpu; /* of the processes that have ended */
	struct tree users;         /* how many tasks each real uid has */
	struct process *init;      /* NULL until the first process is spawned, and again once it has ended */
	struct wait_queue signal_arrivals; /* notified with signal_events of each signal sent */
	bool closed;                       /* init has ended, so that no task can start */
};

/* NULL when memory runs out. */
must_check struct pid_table *pid_table_create(void);

/* Each returns NULL, or an object that is valid until the next wait. Zombies are found too. */
struct task *pids_find_task(const struct container *container, int tid);
struct process *pids_find_process(const struct container *container, int pid);
struct process_group *pids_find_group(const struct container *container, int id);

/* As pids_find_task, for a syscall in which 0 names the caller. */
struct task *pids_find_or_self(struct task *caller, int tid);
/* The one with the lowest id above `after`. Start from 0. */
struct task *pids_next_task(const struct container *container, int after);
struct process *pids_next_process(const struct container *container, int after);

/* Takes the next free number, or gives -EAGAIN or -ENOMEM. */
must_check int pids_allocate(struct container *container, enum pid_use use, void *object);

/* Takes a given number for one use, or gives -EEXIST or -ENOMEM. */
must_check int pids_claim(struct container *container, int number, enum pid_use use, void *object);

/* Sets what a number that is in use names, or clears it with NULL. A number that names nothing is free. */
void pids_assign(struct container *container, int number, enum pid_use use, void *object);
