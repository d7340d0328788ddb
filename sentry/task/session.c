#include "sentry/task/session.h"

#include "base/alloc.h"
#include "sentry/task/pids.h"
#include "sentry/task/process.h"

struct session *session_get(struct session *session)
{
	ref_get(&session->ref);
	return session;
}

void session_put(struct session *session)
{
	if (!session || !ref_put(&session->ref))
		return;
	pids_assign(session->container, session->id, PID_SESSION, NULL);
	alloc_free(session);
}

struct process_group *process_group_get(struct process_group *group)
{
	ref_get(&group->ref);
	return group;
}

void process_group_put(struct process_group *group)
{
	if (!group || !ref_put(&group->ref))
		return;
	pids_assign(group->session->container, group->id, PID_GROUP, NULL);
	session_put(group->session);
	alloc_free(group);
}

bool process_anchors_group(const struct process *process, const struct process *parent)
{
	return parent && parent->group != process->group && parent->group->session == process->group->session;
}

bool process_group_is_orphaned(const struct process_group *group)
{
	list_for_each(member, &group->processes, struct process, group_link)
		if (!process_has_ended(member) && process_anchors_group(member, member->parent))
			return false;
	return true;
}

static bool has_stopped_member(const struct process_group *group)
{
	list_for_each(member, &group->processes, struct process, group_link)
		if (member->stop.complete && !member->exiting)
			return true;
	return false;
}

void process_group_hang_up_if_orphaned(struct process_group *group)
{
	if (!has_stopped_member(group) || !process_group_is_orphaned(group))
		return;
	signal_group(group, SIGHUP);
	signal_group(group, SIGCONT);
}

bool process_leads_session(const struct process *process)
{
	return process->group->session->id == process->pid;
}

void process_join_group(struct process *process, struct process_group *group)
{
	struct process_group *old = process->group;
	list_remove(&process->group_link);
	process->group = group ? process_group_get(group) : NULL;
	if (group)
		list_append(&group->processes, &process->group_link);
	process_group_put(old);
}

struct process_group *process_group_obtain(struct session *session, int id)
{
	struct process_group *group = pids_find_group(session->container, id);
	if (group)
		return process_group_get(group);
	group = alloc_new(struct process_group);
	if (!group)
		return NULL;
	ref_init(&group->ref);
	group->id = id;
	group->session = session_get(session);
	pids_assign(session->container, id, PID_GROUP, group);
	return group;
}

/* Puts the process in the group that bears its pid. A terminal or a file may be holding that one, empty. */
static int lead_group(struct process *process, struct session *session)
{
	struct process_group *group = process_group_obtain(session, process->pid);
	if (!group)
		return -ENOMEM;
	session_get(session);
	session_put(group->session);
	group->session = session;
	process_join_group(process, group);
	process_group_put(group);
	return 0;
}

int process_start_session(struct process *process)
{
	struct process_group *namesake = pids_find_group(process->container, process->pid);
	if (namesake && !list_is_empty(&namesake->processes))
		return -EPERM;
	struct session *session = alloc_new(struct session);
	if (!session)
		return -ENOMEM;
	ref_init(&session->ref);
	session->id = process->pid;
	session->container = process->container;
	pids_assign(process->container, session->id, PID_SESSION, session);
	int error = lead_group(process, session);
	session_put(session);
	if (!error)
		process->without_terminal = false;
	return error;
}

int process_set_group(struct process *caller, struct process *process, int id)
{
	struct session *session = caller->group->session;
	if (process->parent == caller) {
		if (process->group->session != session)
			return -EPERM;
		if (process->has_execed)
			return -EACCES;
	} else if (process != caller) {
		return -ESRCH;
	}
	if (process_leads_session(process))
		return -EPERM;
	if (id == process->pid)
		return lead_group(process, session);

	struct process_group *group = pids_find_group(process->container, id);
	if (!group || list_is_empty(&group->processes) || group->session != session)
		return -EPERM;
	process_join_group(process, group);
	return 0;
}
