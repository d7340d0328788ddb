/*
 * The line discipline (Linux's N_TTY): a state machine between what is typed, what programs read and write,
 * and what is displayed. It knows nothing of files or processes, and never waits.
 *
 *   typed ──► editing ──► input ──► discipline_read
 *                │ echo
 *   display ◄────┴── output processing ◄── discipline_write
 */
#pragma once

#include "sentry/abi/termios.h"
#include "sentry/mm/io.h"
#include "sentry/tty/byte_queue.h"

struct loader;
struct saver;

#define CONTROL(letter) ((letter)&0x1f)

enum {
	DISCIPLINE_INPUT_SIZE = 4096,
	CHARACTER_DISABLED = 0, /* in termios, no key; at the end of a line of input, the end-of-file key */
};

struct discipline {
	struct abi_termios2 settings;                              /* change them with discipline_configure */
	void (*signal)(struct discipline *discipline, int signal); /* a key asks for a signal */
	bool packet_mode;
	uint8_t packet_status; /* TIOCPKT_ bits that the master has yet to read */

	bool keyboard_stopped;   /* by tcflow at the master */
	struct byte_queue typed; /* waits for room in `input` */
	struct {
		uint8_t characters[DISCIPLINE_INPUT_SIZE];
		bool ends_line[DISCIPLINE_INPUT_SIZE];
		size_t oldest, line, end; /* they only grow; `line` starts the line that is being edited */
	} input;
	bool next_is_literal;
	bool printing_erased; /* between the \ and the / of ECHOPRT */

	struct byte_queue display;
	unsigned column;
	unsigned line_column; /* where the echo of the current line began */
	enum flow { FLOW_RUNNING, FLOW_STOPPED_BY_KEY, FLOW_STOPPED_BY_CALL } flow; /* images hold these */
	size_t held;          /* echo at the end of `display` that waits for the flow to run again */
	unsigned stop_column; /* where the cursor is without that */
};

/* Gives a zeroed discipline the settings of a new terminal. */
void discipline_reset_settings(struct discipline *discipline);

/* Ignores what a pseudo-terminal cannot do, and works out the speeds. */
void discipline_configure(struct discipline *discipline, const struct abi_termios2 *settings);

static inline bool discipline_has(const struct discipline *discipline, uint32_t local_mode)
{
	return discipline->settings.modes.local & local_mode;
}

/* Whether reads deliver whole lines. */
static inline bool discipline_is_canonical(const struct discipline *discipline)
{
	return (discipline->settings.modes.local & (ICANON | EXTPROC)) == ICANON;
}

/* The keyboard's side. Both return a count, -EAGAIN or -EFAULT. The first takes 2 KiB at most. */
must_check long discipline_type(struct discipline *discipline, struct io *io);
must_check long discipline_display(struct discipline *discipline, struct io *io);
bool discipline_is_typable(const struct discipline *discipline);
size_t discipline_displayable(const struct discipline *discipline);

/* Types one key, or drops it if there is no room. */
void discipline_type_key(struct discipline *discipline, uint8_t key);

/* The program's side. Both return a count, -EAGAIN or -EFAULT. A read gives 0 for the end-of-file key. */
must_check long discipline_read(struct discipline *discipline, struct io *io);
must_check long discipline_write(struct discipline *discipline, struct io *io);
bool discipline_is_writable(const struct discipline *discipline);

/* The characters that reads could consume now, and those of them that they would deliver. */
size_t discipline_consumable(const struct discipline *discipline);
size_t discipline_readable(const struct discipline *discipline);

void discipline_flush_input(struct discipline *discipline);
void discipline_flush_output(struct discipline *discipline);
void discipline_flush_display(struct discipline *discipline);

void discipline_set_flow(struct discipline *discipline, enum flow flow);

/* Sends a character to the display without processing, even while the flow is stopped. */
void discipline_send_flow_character(struct discipline *discipline, uint8_t character);

/* The fields of a snapshot. Loading needs a discipline with nothing in it. */
void save_discipline(struct saver *saver, const struct discipline *discipline);
void load_discipline(struct loader *loader, struct discipline *discipline);
