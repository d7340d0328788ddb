/* The host's side of a guest's terminal, for which the Sentry holds only a socket. */
#pragma once

#include <poll.h>
#include <termios.h>

#include "sentry/boot_spec.h"

/* The caller's own terminal while its modes are the guest's business. Zeroed, there is nothing to restore. */
struct raw_terminal {
	bool changed;
	struct termios before;
};

/* Does nothing unless standard input is a terminal. */
void terminal_make_raw(struct raw_terminal *terminal);
void terminal_restore(struct raw_terminal *terminal);
#define auto_raw_terminal __attribute__((cleanup(terminal_restore)))

/* Makes a terminal, sends its master to whoever listens at `socket_path`, and returns the slave. */
must_check int terminal_hand_over(const char *socket_path, const struct process_spec *process);

/* Makes `slave` the input, output and controlling terminal of the caller, a new session leader. */
must_check int terminal_adopt(int slave);

/* Gives the size of the caller's terminal, and leaves both as they were if there is none. */
void terminal_get_size(uint16_t *rows, uint16_t *columns);

enum { RELAY_WATCHES = 2 };

/* Copies between the caller's standard streams and the socket. */
struct relay {
	int socket; /* -1 when there is nothing to relay */
	int screen;
	bool may_show; /* only once the process runs, when `do` makes the terminal raw */
	bool keyboard_open;
	bool keyboard_is_terminal;
	uint64_t received, shown_max; /* bytes from the guest; those beyond the second are dropped */
	int failure;                  /* to show them for want of room, which has been reported */
	size_t start, end;
	char typed[4096];
};

#define NO_RELAY ((struct relay){.socket = -1, .shown_max = UINT64_MAX})

/* Adds to `streams` the descriptors that `process` still needs, and starts the relay if it has a terminal. */
must_check int relay_open(struct relay *relay, const struct process_spec *process,
                          struct process_streams *streams);

/* What to poll for, and what to do with the outcome. */
void relay_watch(const struct relay *relay, struct pollfd watches[RELAY_WATCHES]);
void relay_serve(struct relay *relay, const struct pollfd watches[RELAY_WATCHES]);

/* Shows what the Sentry had sent, and closes the socket. */
void relay_close(struct relay *relay);
