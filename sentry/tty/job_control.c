#include "sentry/tty/job_control.h"

#include "sentry/identity/creds.h"
#include "sentry/mm/guest.h"
#include "sentry/task/pids.h"
#include "sentry/task/process.h"

struct tty *tty_of_process(const struct process *process)
{
	if (!process || !process->group || process->without_terminal)
		return NULL;
	return process->group->session->tty;
}

bool tty_controls(const struct tty *tty, const struct process *process)
{
	return tty->session && tty_of_process(process) == tty;
}

uint32_t tty_device_of(const struct process *process)
{
	const struct tty *tty = tty_of_process(process);
	return tty ? tty_device(tty) : 0;
}

int tty_foreground_of(const struct process *process)
{
	const struct tty *tty = tty_of_process(process);
	return tty ? tty->foreground->id : -1;
}

void tty_signal_foreground(struct tty *tty, int signal)
{
	if (tty->foreground)
		signal_group(tty->foreground, signal);
}

int tty_require_foreground(struct tty *tty, struct task *task, int signal)
{
	struct process *process = task->process;
	if (!tty_controls(tty, process) || process->group == tty->foreground)
		return 0;
	if (signal_is_blocked(task, signal) || signal_is_ignored(process, signal))
		return signal == SIGTTIN ? -EIO : 0;
	if (process_group_is_orphaned(process->group))
		return -EIO;
	signal_group(process->group, signal);
	return -ERESTARTSYS;
}

void tty_detach(struct tty *tty)
{
	if (!tty->session)
		return;
	tty->session->tty = NULL;
	process_group_put(take(tty->foreground));
	session_put(take(tty->session));
}

void tty_attach_group(struct tty *tty, struct session *session, struct process_group *foreground)
{
	INVARIANT(!session->tty);
	tty_detach(tty);
	session->tty = tty;
	tty->session = session_get(session);
	tty->foreground = process_group_get(foreground);
	process_group_put(take(session->foreground_at_hang_up));
}

void tty_attach(struct tty *tty, struct process *leader)
{
	tty_attach_group(tty, leader->group->session, leader->group);
}

static bool may_gain_terminal(const struct process *process)
{
	return process && process->group && process_leads_session(process) && !process->group->session->tty;
}

void tty_offer(struct tty *tty, struct process *process)
{
	if (!tty->session && may_gain_terminal(process))
		tty_attach(tty, process);
}

int tty_claim(struct tty_file *opened, struct task *task, bool steal)
{
	struct tty *tty = opened->tty;
	if (process_leads_session(task->process) && tty_controls(tty, task->process))
		return 0;

	bool privileged = creds_capable(task->creds, CAP_SYS_ADMIN);
	if (!may_gain_terminal(task->process) || (tty->session && !(steal && privileged)) ||
	    (!file_is_readable(&opened->file) && !privileged))
		return -EPERM;
	tty_attach(tty, task->process);
	return 0;
}

int tty_give_up(struct tty *tty, struct process *process)
{
	if (!tty_controls(tty, process))
		return -ENOTTY;
	if (!process_leads_session(process)) {
		process->without_terminal = true;
		return 0;
	}
	tty_signal_foreground(tty, SIGHUP);
	tty_signal_foreground(tty, SIGCONT);
	tty_detach(tty);
	return 0;
}

/* Linux takes any id that is in use in the session, so that a job can be named just before its setpgid. */
static struct process_group *group_named_by(const struct container *container, int id)
{
	struct process_group *group = pids_find_group(container, id);
	if (group && !list_is_empty(&group->processes))
		return group;
	const struct task *task = pids_find_task(container, id);
	return task ? task->process->group : NULL;
}

int tty_set_foreground(struct tty *tty, struct task *task, struct uaddr group_id)
{
	int error = tty_require_foreground(tty, task, SIGTTOU);
	if (error)
		return error == -EIO ? -ENOTTY : error;
	int id;
	if (guest_get(task, group_id, &id))
		return -EFAULT;
	if (id < 0)
		return -EINVAL;
	if (!tty_controls(tty, task->process))
		return -ENOTTY;

	const struct process_group *present = group_named_by(task->container, id);
	if (!present)
		return -ESRCH;
	if (present->session != tty->session)
		return -EPERM;
	struct process_group *group = process_group_obtain(tty->session, id);
	if (!group)
		return -ENOMEM;
	process_group_put(tty->foreground);
	tty->foreground = group;
	return 0;
}

void tty_hang_up_session(struct tty *tty)
{
	struct session *session = tty->session;
	if (!session)
		return;
	struct process *leader = pids_find_process(session->container, session->id);
	if (leader) {
		signal_process(leader, SIGHUP);
		signal_process(leader, SIGCONT);
		process_group_put(session->foreground_at_hang_up); /* only a changed image leaves one */
		session->foreground_at_hang_up = process_group_get(tty->foreground);
	}
	tty_detach(tty);
}

void tty_session_leader_exits(struct session *session)
{
	if (session->tty) {
		tty_signal_foreground(session->tty, SIGHUP);
		tty_detach(session->tty);
	} else if (session->foreground_at_hang_up) {
		signal_group(session->foreground_at_hang_up, SIGHUP);
		signal_group(session->foreground_at_hang_up, SIGCONT);
	}
	process_group_put(take(session->foreground_at_hang_up));
}
