/*
 * The stand-in: the host process that a client takes for a guest's. It forwards signals, relays the terminal
 * and the sandbox's messages, and ends with the guest process's status.
 */
#pragma once

#include "oci/sandbox/sandbox.h"
#include "oci/stand_in/terminal.h"

/* As timeout(1) and the shell have them. */
enum { EXIT_OWN_FAILURE = 125, EXIT_CANNOT_EXECUTE = 126, EXIT_NOT_FOUND = 127 };

/* At either, the stand-in of a container leaves the host's files. The first also lets it live on. */
enum caller_word { CALLER_LETS_GO, CALLER_SHOWS_PID };

struct stand_in {
	struct sandbox sandbox; /* for `glacis exec`, only its `control` and perhaps a `log` */
	struct relay relay;
	int signals;
	int caller;            /* a socket to the command that forked it, or -1 */
	bool abandoned;        /* that command has died without letting it go, so it must clean up */
	bool has_left_host;    /* it can no longer reach the host's files */
	bool has_own_terminal; /* that of --console-socket */
	const char *searched; /* where programs come from, for the message about a missing one; may be NULL */
	bool is_keeper;       /* it stands for no process, and keeps a sandbox that runs jobs */
	bool ignores_hangup;  /* as a local command would under nohup */
	bool awaits_input;    /* the Sentry has said so of a process that tells it */
	bool ended;
	bool lost;     /* the sandbox ended before it gave a status */
	int exit_code; /* once it has ended */
};

struct exec_request {
	struct process_spec process;
	int control;                    /* taken, as are the next two */
	int log;                        /* for report_relay, or -1 */
	struct process_streams streams; /* those to use in place of the caller's own */
	uint64_t shown_max;             /* bytes from its terminal */
};

/* Blocks the signals that a stand-in forwards, and returns a descriptor to read them from. */
must_check int stand_in_catch_signals(void);

/*
 * These two give the caller's standard streams to a new process, in a new sandbox or in the one at the end of
 * `control`. They return whether it was loaded. The first leaves it waiting for
 * CONTROL_START. `caller` is set beforehand.
 */
bool stand_in_create(struct stand_in *stand_in, struct sandbox_request request);
bool stand_in_exec(struct stand_in *stand_in, struct exec_request request);

enum { STAND_IN_EXTRA_WATCHES = 4 };

/*
 * Handles what happens next, for a caller that has more to poll for. Returns whether that was CONTROL_DONE.
 */
bool stand_in_serve(struct stand_in *stand_in, struct pollfd *extra, size_t count);

/* Waits for the end of the process, if there is one, ends its own sandbox, and returns the exit code. */
int stand_in_finish(struct stand_in *stand_in);
