/* Sessions and process groups. A reference keeps the object and its id, though it may have no members. */
#pragma once

#include "base/list.h"
#include "base/ref.h"

struct process;

struct session {
	struct ref ref;
	int id;
	struct container *container;
	struct tty *tty; /* the controlling terminal, or NULL. The tty module sets and clears it */
	struct process_group *foreground_at_hang_up; /* the tty module's own */
};

struct process_group {
	struct ref ref;
	int id;
	struct session *session;
	struct list processes; /* by process.group_link; zombies too */
};

/* The two that put take NULL. None waits. */
struct session *session_get(struct session *session);
void session_put(struct session *session);
struct process_group *process_group_get(struct process_group *group);
void process_group_put(struct process_group *group);

/* A reference to the group `id`, made empty in `session` if there is none, or NULL. The id must be in use. */
must_check struct process_group *process_group_obtain(struct session *session, int id);

/* Whether `parent`, which may be NULL, is in another group of the same session, as a job's shell is. */
bool process_anchors_group(const struct process *process, const struct process *parent);

/* Whether no member has a parent in another group of the same session. */
bool process_group_is_orphaned(const struct process_group *group);

bool process_leads_session(const struct process *process);

/* setsid and setpgid, after the caller has found the process. */
must_check int process_start_session(struct process *process);
must_check int process_set_group(struct process *caller, struct process *process, int id);

/* Moves a process into a group, or out of any with NULL. */
void process_join_group(struct process *process, struct process_group *group);

/* Sends SIGHUP and SIGCONT to the group if it is orphaned and has a stopped member. */
void process_group_hang_up_if_orphaned(struct process_group *group);
