/* The tree of processes: who is whose child, and what a parent is told. Nothing here waits. */
#pragma once

#include "sentry/task/process.h"

/* Makes the process a child of `forker` and of its process, or of none with NULL. */
void family_set_parent(struct process *child, struct task *forker);

/* Gives the children of a task that has become a zombie to another thread, a subreaper or init. */
void family_hand_over_children(struct task *task);

/* Tells the parent of a process whose last thread is its zombie leader, or releases it if none will wait. */
void family_report_end(struct process *process);

/* Tells the parent that the process has stopped or continued. */
void family_report_job_change(struct process *process, int code, int signal);

/* Sends `parent` the SIGCHLD for a stop or a continue of `task`, if it wants one, and wakes its waits. */
void family_signal_stop(struct process *parent, const struct task *task, int code, int status);

/* The details of SIGCHLD, and of waitid, for a task that has ended. */
struct signal_info family_describe_end(const struct task *task);

/* What a wait gives as the status of a zombie. */
int task_wait_status(const struct task *task);
