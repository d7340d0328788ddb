/*
 * Alarms on the CPU clock of a process or a thread.
 *
 * The host says nothing when such a clock passes a value, so a timer is set for the earliest moment at which
 * it could. Once the clock stands still no timer is set: the next check is left to whichever thread next
 * returns to the guest, so an idle process causes no wake-ups.
 */
#pragma once

#include "platform/sched.h"

struct process;
struct task;

/* The alarms on one process's or one thread's clocks. Zeroed, it has none. */
struct cpu_alarms {
	struct list alarms;
	struct timer next_check;
	struct process *process; /* one of these two is set while there are alarms */
	struct task *thread;
	int64_t last_reading;
	bool check_due;
};

/* Zero it and set `ring`, which must not wait. */
struct cpu_alarm {
	struct list_link link;
	void (*ring)(struct cpu_alarm *alarm, int64_t now);
	int64_t at;
	bool user_time_only;
};

/* These replace any earlier setting. */
void cpu_alarm_set_on_process(struct cpu_alarm *alarm, struct process *process, int64_t at);
void cpu_alarm_set_on_thread(struct cpu_alarm *alarm, struct task *thread, int64_t at);

void cpu_alarm_cancel(struct cpu_alarm *alarm);

/* Rings the alarms of the calling task and of its process that are due. Can wait. */
void cpu_alarms_check(struct task *task);

/* Cancels each alarm, because the clock's owner is ending. */
void cpu_alarms_clear(struct cpu_alarms *alarms);
