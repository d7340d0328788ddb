/* Sending signals: what happens at once, whether the signal is kept, and who is told. */
#include "base/hash.h"
#include "sentry/identity/creds.h"
#include "sentry/signal/actions.h"
#include "sentry/signal/queue.h"
#include "sentry/signal/receive.h"
#include "sentry/task/pids.h"
#include "sentry/task/process.h"

struct destination {
	struct process *process;
	struct task *thread; /* NULL when any thread may take the signal */
	bool prefers_busy;   /* then it goes to a thread that is using the CPU, for a profiler's sake */
	bool privileged; /* the sender is above init, whose shield does not stop its SIGKILL and SIGSTOP */
};

struct signal_info signal_info_from_kernel(int signal)
{
	return (struct signal_info){.signal = signal, .code = SI_KERNEL};
}

struct signal_info signal_info_from_task(const struct task *sender, int signal, int code)
{
	return (struct signal_info){
		.signal = signal,
		.code = code,
		.sender = {.pid = sender->process->pid, .uid = sender->creds->uid.real},
	};
}

static bool would_be_ignored(const struct destination *to, int signal)
{
	const struct task *addressee = to->thread ?: to->process->leader;
	/* The disposition may change before it is unblocked, and a tracer sees it regardless. */
	if (signal_is_blocked(addressee, signal) || (addressee->tracee && signal != SIGKILL))
		return false;
	enum signal_effect effect = signal_effect_of(to->process, signal);
	if (to->process->shielded && effect != EFFECT_HANDLER)
		return !to->privileged || !(signal_bit(signal) & SIGNALS_UNBLOCKABLE);
	return effect == EFFECT_NONE;
}

static uint64_t signals_undone_by(int signal)
{
	if (signal == SIGCONT)
		return SIGNALS_STOPPING;
	return signal_bit(signal) & SIGNALS_STOPPING ? signal_bit(SIGCONT) : 0;
}

/* Does what needs no delivery, and says whether the signal is to be queued. */
static bool prepare(const struct destination *to, int signal)
{
	if (signal == SIGKILL && to->process->signals.is_dumping_core) {
		to->process->signals.is_dumping_core = false;
		to->process->exit_status = SIGKILL;
	}
	if (to->process->exiting || (to->thread && to->thread->life == TASK_RELEASED))
		return false;
	if (signals_undone_by(signal))
		signal_discard_everywhere(to->process, signals_undone_by(signal));
	if (signal == SIGCONT)
		job_control_continue(to->process);
	if (would_be_ignored(to, signal))
		return false;
	if (signal == SIGKILL)
		process_kill(to->process, SIGKILL);
	return signal != SIGKILL;
}

static struct signal_queue *queue_of(const struct destination *to)
{
	return to->thread ? &to->thread->signals.pending : &to->process->signals.pending;
}

static bool is_busy_taker(const struct task *thread, int signal)
{
	return !thread->blocked && signal_can_reach(thread, signal);
}

/* By chance, so that each gets its share of a profiler's samples. NULL if none is busy. */
static struct task *choose_busy_thread(const struct process *process, int signal)
{
	uint64_t count = 0;
	list_for_each(thread, &process->threads, struct task, thread_link)
		count += is_busy_taker(thread, signal);
	uint64_t place = count ? hash_number((uint64_t)sched_now(), 0) % count : 0;
	list_for_each(thread, &process->threads, struct task, thread_link)
		if (is_busy_taker(thread, signal) && !place--)
			return thread;
	return NULL;
}

static void announce(const struct destination *to, int signal)
{
	wait_queue_notify(&to->process->container->pids->signal_arrivals, signal_events(signal_bit(signal)));

	struct task *thread = to->thread ?: to->prefers_busy ? choose_busy_thread(to->process, signal) : NULL;
	thread = thread ?: signal_choose_thread(to->process, signal);
	if (!thread || !signal_can_reach(thread, signal))
		return;
	/* Ending the process here also ends the waits that only death interrupts, such as vfork's. */
	if (signal_effect_of(to->process, signal) == EFFECT_KILL && !signal_is_blocked(thread, signal) &&
	    !thread->tracee && !to->process->shielded && !(signal_bit(signal) & SIGNALS_DUMPING))
		process_kill(to->process, signal);
	else
		task_alert(thread);
}

static int send_to(const struct destination *to, const struct signal_info *info)
{
	if (!prepare(to, info->signal))
		return 0;
	uint64_t limit = to->process->rlimits.of[RLIMIT_SIGPENDING].soft;
	int error = signal_queue_add(queue_of(to), to->process->container, info, limit);
	if (!error)
		announce(to, info->signal);
	return error;
}

int signal_send_to_task(struct task *task, const struct signal_info *info)
{
	return send_to(&(struct destination){.process = task->process, .thread = task}, info);
}

int signal_send_to_process(struct process *process, const struct signal_info *info)
{
	return send_to(&(struct destination){.process = process}, info);
}

int signal_send_to_member(struct process *process, const struct signal_info *info)
{
	list_for_each(pending, &process->signals.forks, struct pending_fork, link)
		pending->missed =
			(pending->missed & ~signals_undone_by(info->signal)) | signal_bit(info->signal);
	return signal_send_to_process(process, info);
}

void signal_send_from_outside(struct process *process, const struct signal_info *info)
{
	send_to(&(struct destination){.process = process, .privileged = true}, info);
}

static void signal_send_to_group(struct process_group *group, const struct signal_info *info)
{
	list_for_each(process, &group->processes, struct process, group_link)
		signal_send_to_member(process, info);
}

bool signal_send_record(struct process *process, struct task *task, struct queued_signal *queued,
                        bool prefers_busy)
{
	struct destination to = {.process = process, .thread = task, .prefers_busy = prefers_busy};
	if (!prepare(&to, queued->info.signal))
		return false;
	signal_queue_add_record(queue_of(&to), queued);
	announce(&to, queued->info.signal);
	return true;
}

void signal_raise(struct task *task, int signal)
{
	struct signal_info info = signal_info_from_task(task, signal, SI_USER);
	signal_send_to_task(task, &info);
}

void signal_process(struct process *process, int signal)
{
	struct signal_info info = signal_info_from_kernel(signal);
	signal_send_from_outside(process, &info);
}

void signal_group(struct process_group *group, int signal)
{
	struct signal_info info = signal_info_from_kernel(signal);
	signal_send_to_group(group, &info);
}

void signal_force(struct task *task, const struct signal_info *info)
{
	struct signal_action *action = &task->process->signals.actions->of[info->signal];
	if (signal_is_blocked(task, info->signal) || action->handler == HANDLER_IGNORE) {
		action->handler = HANDLER_DEFAULT;
		task->signals.blocked &= ~signal_bit(info->signal);
	}
	/* Init would repeat the fault for ever. A debugger's breakpoints must not cost it its shield. */
	if (action->handler == HANDLER_DEFAULT && !task->tracee)
		task->process->shielded = false;
	signal_send_to_task(task, info);
}

bool signal_is_permitted(const struct task *sender, const struct task *target, int signal)
{
	if (sender->process == target->process || creds_may_signal(sender->creds, target->creds))
		return true;
	const struct process_group *group = target->process->group;
	return signal == SIGCONT && group && group->session == sender->process->group->session;
}
