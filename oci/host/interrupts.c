#include "oci/host/interrupts.h"

#include "base/compiler.h"

static sigset_t interrupts(void)
{
	static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
	sigset_t set;
	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		struct sigaction action;
		if (!sigaction(numbers[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(&set, numbers[i]);
	}
	return set;
}

void interrupts_allow(void)
{
	sigset_t set = interrupts();
	while (sigtimedwait(&set, NULL, &(struct timespec){0}) > 0)
		continue;
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}

sigset_t interrupts_defer(void)
{
	sigset_t set = interrupts(), before;
	sigprocmask(SIG_BLOCK, &set, &before);
	return before;
}

void interrupts_restore(const sigset_t *before)
{
	sigprocmask(SIG_SETMASK, before, NULL);
}

bool interrupts_are_pending(void)
{
	sigset_t pending;
	if (sigpending(&pending) < 0 || sigisemptyset(&pending))
		return false;
	sigset_t set = interrupts();
	sigandset(&pending, &pending, &set);
	return !sigisemptyset(&pending);
}
