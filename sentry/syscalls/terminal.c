/* Syscalls for terminals. */
#include "sentry/identity/creds.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/task/task.h"
#include "sentry/tty/job_control.h"

long sys_vhangup(struct task *task)
{
	if (!creds_capable(task->creds, CAP_SYS_TTY_CONFIG))
		return -EPERM;
	struct tty *tty = tty_of_process(task->process);
	if (tty)
		tty_hang_up(tty);
	return 0;
}
