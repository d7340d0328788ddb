/* What each signal does to a process: the defaults, and the dispositions that it set. Nothing here waits. */
#pragma once

#include "sentry/signal/signal.h"

#define SIGNAL_SET_OF(name) (UINT64_C(1) << (SIG##name - 1))

#define SIGNALS_UNBLOCKABLE (SIGNAL_SET_OF(KILL) | SIGNAL_SET_OF(STOP))
#define SIGNALS_STOPPING \
	(SIGNAL_SET_OF(STOP) | SIGNAL_SET_OF(TSTP) | SIGNAL_SET_OF(TTIN) | SIGNAL_SET_OF(TTOU))
#define SIGNALS_HARMLESS \
	(SIGNAL_SET_OF(CONT) | SIGNAL_SET_OF(CHLD) | SIGNAL_SET_OF(WINCH) | SIGNAL_SET_OF(URG))
#define SIGNALS_SYNCHRONOUS                                                                    \
	(SIGNAL_SET_OF(SEGV) | SIGNAL_SET_OF(BUS) | SIGNAL_SET_OF(ILL) | SIGNAL_SET_OF(TRAP) | \
	 SIGNAL_SET_OF(FPE) | SIGNAL_SET_OF(SYS))

/* Their default action dumps core, which the thread that takes one must do itself. */
#define SIGNALS_DUMPING                                                                          \
	(SIGNALS_SYNCHRONOUS | SIGNAL_SET_OF(QUIT) | SIGNAL_SET_OF(ABRT) | SIGNAL_SET_OF(XCPU) | \
	 SIGNAL_SET_OF(XFSZ))

enum signal_effect { EFFECT_NONE, EFFECT_HANDLER, EFFECT_STOP, EFFECT_KILL };

/* What delivery would do, without regard to masks, tracers and init's shield. */
enum signal_effect signal_effect_of(const struct process *process, int signal);

/* A copy of `actions`, or the defaults for NULL. NULL when memory runs out. */
must_check struct signal_actions *signal_actions_copy(const struct signal_actions *actions);

struct signal_actions *signal_actions_share(struct signal_actions *actions);

/* Takes NULL. */
void signal_actions_put(struct signal_actions *actions);

/* Gives each signal its default unless it is ignored, in a table that the process alone then has. */
must_check int signal_actions_reset(struct process *process);

/* sigaction, for a valid signal that can be caught. */
void signal_set_action(struct process *process, int signal, const struct signal_action *action);
