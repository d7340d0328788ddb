/* A stand-in that is forked, as the command that forks it sees it. It dies with that command until let go. */
#pragma once

#include "oci/stand_in/stand_in.h"

/* The flags that create, run and exec share. */
struct attachment {
	bool detach;
	const char *console_socket; /* may be NULL, as may the next two */
	const char *pidfd_socket;
	const char *pid_file;
};

struct forked_stand_in {
	struct child child;
	int cgroup; /* a directory for it to be born in, if the host allows that, or -1 */
	int channel;
	int signals;
	bool shares_terminal; /* it relays the caller's own */
	struct raw_terminal terminal;
	struct process_identity
		children[ROLES]; /* the stand-in's, which it names once its process is loaded */
};

#define NO_FORKED_STAND_IN \
	((struct forked_stand_in){.child = NO_CHILD, .cgroup = -1, .channel = -1, .signals = -1})

struct kept_descriptors {
	int socket;
	int lock;  /* or -1, as may be the next */
	int visit; /* of a keeper's first visitor */
};

/*
 * Forks. In the child, forked->child.pid is 0, `stand_in` is ready for its next step, and the only further
 * descriptors that stay open are `kept`. The child must end with _exit.
 */
must_check int caller_fork(struct forked_stand_in *forked, const struct attachment *attachment,
                           const struct process_spec *process, struct kept_descriptors kept,
                           struct stand_in *stand_in);

/* The stand-in's part, once its process is loaded. */
void caller_notify(struct stand_in *stand_in);

/* Waits for that, and gives out its pid. A caller that stays attached keeps its signals from here on. */
must_check int caller_await(struct forked_stand_in *forked, const struct attachment *attachment);

/*
 * Makes the stand-in's pid lead to the container's files already. It still dies with the command, but can
 * then no longer remove the state.
 */
void caller_show_pid(const struct forked_stand_in *forked);

/* Lets the stand-in live on. */
void caller_release(struct forked_stand_in *forked);

/* Forwards signals until the stand-in ends, and returns its exit code. */
int caller_attend(struct forked_stand_in *forked);

/* Unless the stand-in was let go, ends it and waits for all of its sandbox. */
void caller_close(struct forked_stand_in *forked);
#define auto_forked_stand_in __attribute__((cleanup(caller_close)))
