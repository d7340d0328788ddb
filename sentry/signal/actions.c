#include "sentry/signal/actions.h"

#include "base/alloc.h"
#include "sentry/signal/queue.h"
#include "sentry/task/process.h"

/* Others are dropped, which is how a program finds out what the kernel knows. */
#define KNOWN_FLAGS                                                                                       \
	(SA_NOCLDSTOP | SA_NOCLDWAIT | SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER | SA_RESETHAND | \
	 ACTION_EXPOSE_TAGBITS | ACTION_RESTORER)

enum signal_effect signal_effect_of(const struct process *process, int signal)
{
	uint64_t handler = process->signals.actions->of[signal].handler;
	if (handler > HANDLER_IGNORE)
		return EFFECT_HANDLER;
	if (handler == HANDLER_IGNORE || (signal_bit(signal) & SIGNALS_HARMLESS))
		return EFFECT_NONE;
	return signal_bit(signal) & SIGNALS_STOPPING ? EFFECT_STOP : EFFECT_KILL;
}

struct signal_actions *signal_actions_copy(const struct signal_actions *actions)
{
	struct signal_actions *copy =
		actions ? alloc_copy(actions, sizeof(*actions)) : alloc_new(struct signal_actions);
	if (copy)
		ref_init(&copy->ref);
	return copy;
}

struct signal_actions *signal_actions_share(struct signal_actions *actions)
{
	ref_get(&actions->ref);
	return actions;
}

void signal_actions_put(struct signal_actions *actions)
{
	if (actions && ref_put(&actions->ref))
		alloc_free(actions);
}

int signal_actions_reset(struct process *process)
{
	struct signal_actions *actions = process->signals.actions;
	if (actions->ref.count > 1) {
		actions = signal_actions_copy(actions);
		if (!actions)
			return -ENOMEM;
		signal_actions_put(process->signals.actions);
		process->signals.actions = actions;
	}
	for (int signal = 1; signal <= SIGNAL_MAX; signal++)
		actions->of[signal] = (struct signal_action){
			.handler = signal_is_ignored(process, signal) ? HANDLER_IGNORE : HANDLER_DEFAULT};
	return 0;
}

void signal_set_action(struct process *process, int signal, const struct signal_action *action)
{
	struct signal_action *slot = &process->signals.actions->of[signal];
	*slot = *action;
	slot->flags &= KNOWN_FLAGS;
	slot->mask &= ~SIGNALS_UNBLOCKABLE;
	if (signal_effect_of(process, signal) == EFFECT_NONE)
		signal_discard_everywhere(process, signal_bit(signal));
}

bool signal_is_ignored(const struct process *process, int signal)
{
	return process->signals.actions->of[signal].handler == HANDLER_IGNORE;
}

uint64_t signal_ignored_set(const struct process *process)
{
	uint64_t set = 0;
	for (int signal = 1; signal <= SIGNAL_MAX; signal++)
		if (signal_is_ignored(process, signal))
			set |= signal_bit(signal);
	return set;
}

uint64_t signal_caught_set(const struct process *process)
{
	uint64_t set = 0;
	for (int signal = 1; signal <= SIGNAL_MAX; signal++)
		if (signal_effect_of(process, signal) == EFFECT_HANDLER)
			set |= signal_bit(signal);
	return set;
}
