/* The line discipline's way from the keyboard: special keys, translation, and what programs read. */
#include <signal.h>

#include "sentry/tty/discipline_parts.h"

enum { TYPE_CHUNK = 2048, PARITY_MARK = 0xff };

static size_t input_size(const struct discipline *discipline)
{
	return discipline->input.end - discipline->input.oldest;
}

static bool ends_line(const struct discipline *discipline, size_t position)
{
	return discipline->input.ends_line[position % DISCIPLINE_INPUT_SIZE];
}

static bool is_end_of_file(const struct discipline *discipline, size_t position)
{
	return ends_line(discipline, position) && input_at(discipline, position) == CHARACTER_DISABLED;
}

/* The last place is kept for the end of a line, so a line that is too long loses its excess but can end. */
static void input_append(struct discipline *discipline, uint8_t character, bool is_line_end)
{
	if (input_size(discipline) >= DISCIPLINE_INPUT_SIZE - (is_line_end ? 0 : 1))
		return;
	size_t index = discipline->input.end++ % DISCIPLINE_INPUT_SIZE;
	discipline->input.characters[index] = character;
	discipline->input.ends_line[index] = is_line_end;
	if (is_line_end)
		discipline->input.line = discipline->input.end;
}

static void input_discard(struct discipline *discipline)
{
	discipline->input.oldest = discipline->input.line = discipline->input.end;
	discipline->next_is_literal = discipline->printing_erased = false;
	discipline_report(discipline, TIOCPKT_FLUSHREAD, 0);
}

static void restart_flow(struct discipline *discipline)
{
	if (discipline->flow == FLOW_STOPPED_BY_KEY)
		discipline_set_flow(discipline, FLOW_RUNNING);
}

static bool receive_flow_key(struct discipline *discipline, uint8_t key)
{
	if (!has_input_mode(discipline, IXON))
		return false;
	if (is_key(discipline, key, VSTART)) {
		restart_flow(discipline);
		return true;
	}
	if (!is_key(discipline, key, VSTOP))
		return false;
	if (discipline->flow == FLOW_RUNNING)
		discipline_set_flow(discipline, FLOW_STOPPED_BY_KEY);
	return true;
}

static int signal_of_key(const struct discipline *discipline, uint8_t key)
{
	if (is_key(discipline, key, VINTR))
		return SIGINT;
	if (is_key(discipline, key, VQUIT))
		return SIGQUIT;
	return is_key(discipline, key, VSUSP) ? SIGTSTP : 0;
}

static bool receive_signal_key(struct discipline *discipline, uint8_t key)
{
	int signal = discipline_has(discipline, ISIG) ? signal_of_key(discipline, key) : 0;
	if (!signal)
		return false;
	discipline->signal(discipline, signal);
	if (!discipline_has(discipline, NOFLSH)) {
		discipline_flush_output(discipline);
		input_discard(discipline);
	}
	restart_flow(discipline);
	if (discipline_has(discipline, ECHO))
		discipline_echo(discipline, key);
	return true;
}

static void receive_ordinary(struct discipline *discipline, uint8_t character, bool is_line_end)
{
	discipline_echo_in_line(discipline, character, is_line_end);
	if (character == PARITY_MARK && has_input_mode(discipline, PARMRK))
		input_append(discipline, character, false);
	input_append(discipline, character, is_line_end);
}

static void receive_in_line(struct discipline *discipline, uint8_t key)
{
	if (discipline_edit(discipline, key))
		return;
	if (key == '\n') {
		if (discipline_has(discipline, ECHO | ECHONL))
			discipline_output(discipline, key);
		input_append(discipline, key, true);
	} else if (is_key(discipline, key, VEOF)) {
		input_append(discipline, CHARACTER_DISABLED, true);
	} else {
		bool is_line_end = is_key(discipline, key, VEOL) ||
		                   (is_key(discipline, key, VEOL2) && discipline_has(discipline, IEXTEN));
		receive_ordinary(discipline, key, is_line_end);
	}
}

static void receive_unquoted(struct discipline *discipline, uint8_t key)
{
	if (key == '\r' && has_input_mode(discipline, IGNCR))
		return;
	bool return_as_newline = key == '\r' && has_input_mode(discipline, ICRNL);
	if (return_as_newline)
		key = '\n';
	else if (key == '\n' && has_input_mode(discipline, INLCR))
		key = '\r';

	if (discipline_has(discipline, ICANON)) {
		receive_in_line(discipline, key);
	} else if (return_as_newline) {
		if (discipline_has(discipline, ECHO))
			discipline_output(discipline, key);
		input_append(discipline, key, false);
	} else {
		receive_ordinary(discipline, key, false);
	}
}

static void receive(struct discipline *discipline, uint8_t key)
{
	if (has_input_mode(discipline, ISTRIP))
		key &= 0x7f;
	if (has_input_mode(discipline, IUCLC) && discipline_has(discipline, IEXTEN) && key >= 'A' &&
	    key <= 'Z')
		key += 'a' - 'A';
	if (discipline_has(discipline, EXTPROC)) {
		input_append(discipline, key, false);
		return;
	}

	bool literal = discipline->next_is_literal;
	discipline->next_is_literal = false;
	if (!literal && (receive_flow_key(discipline, key) || receive_signal_key(discipline, key)))
		return;
	if (has_input_mode(discipline, IXANY))
		restart_flow(discipline);
	if (literal)
		receive_ordinary(discipline, key, false);
	else
		receive_unquoted(discipline, key);
}

/* A full input holds the keyboard back, unless it is one unfinished line, which no read can take. */
static bool can_receive(const struct discipline *discipline)
{
	size_t needed = has_input_mode(discipline, PARMRK) ? 2 : 1;
	return input_size(discipline) + needed < DISCIPLINE_INPUT_SIZE || !discipline_consumable(discipline);
}

void discipline_digest(struct discipline *discipline)
{
	while (discipline->typed.size && can_receive(discipline)) {
		uint8_t key = *byte_queue_front(&discipline->typed);
		byte_queue_consume(&discipline->typed, 1);
		receive(discipline, key);
	}
}

void discipline_type_key(struct discipline *discipline, uint8_t key)
{
	byte_queue_put(&discipline->typed, &key, 1);
	discipline_digest(discipline);
}

bool discipline_is_typable(const struct discipline *discipline)
{
	return !discipline->keyboard_stopped && byte_queue_room(&discipline->typed);
}

long discipline_type(struct discipline *discipline, struct io *io)
{
	if (!discipline_is_typable(discipline))
		return -EAGAIN;
	uint8_t chunk[TYPE_CHUNK];
	long taken = io_take(io, chunk, MIN(sizeof(chunk), byte_queue_room(&discipline->typed)));
	if (taken > 0) {
		byte_queue_put(&discipline->typed, chunk, (size_t)taken);
		discipline_digest(discipline);
	}
	return taken;
}

size_t discipline_consumable(const struct discipline *discipline)
{
	if (discipline_is_canonical(discipline))
		return discipline->input.line - discipline->input.oldest;
	return input_size(discipline);
}

size_t discipline_readable(const struct discipline *discipline)
{
	size_t consumable = discipline_consumable(discipline), readable = 0;
	for (size_t i = 0; i < consumable; i++)
		readable += !is_end_of_file(discipline, discipline->input.oldest + i);
	return readable;
}

/* With external processing nothing marks the end-of-file key, which counts as one when it is all there is. */
static bool has_lone_end_of_file(const struct discipline *discipline)
{
	return discipline_has(discipline, EXTPROC) && discipline_has(discipline, ICANON) &&
	       input_size(discipline) == 1 &&
	       is_key(discipline, input_at(discipline, discipline->input.oldest), VEOF);
}

long discipline_read(struct discipline *discipline, struct io *io)
{
	size_t available = discipline_consumable(discipline);
	if (!available)
		return -EAGAIN;

	uint8_t text[DISCIPLINE_INPUT_SIZE];
	size_t size = 0;
	bool end_of_file = has_lone_end_of_file(discipline);
	for (size_t position = discipline->input.oldest; size < available; position++) {
		end_of_file |= is_end_of_file(discipline, position);
		if (end_of_file)
			break;
		text[size++] = input_at(discipline, position);
		if (ends_line(discipline, position))
			break;
	}

	long copied = size ? io_put(io, text, size) : 0;
	if (copied < 0)
		return copied;
	discipline->input.oldest += (size_t)copied + (end_of_file && (size_t)copied == size);
	discipline_digest(discipline);
	return copied;
}

void discipline_flush_input(struct discipline *discipline)
{
	byte_queue_consume(&discipline->typed, discipline->typed.size);
	input_discard(discipline);
}

void discipline_regroup_input(struct discipline *discipline)
{
	memset(discipline->input.ends_line, 0, sizeof(discipline->input.ends_line));
	discipline->input.line = discipline->input.end;
	discipline->next_is_literal = discipline->printing_erased = false;
	if (discipline_is_canonical(discipline) && input_size(discipline))
		discipline->input.ends_line[(discipline->input.end - 1) % DISCIPLINE_INPUT_SIZE] = true;
}
