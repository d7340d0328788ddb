/* Editing the current line in canonical mode, and how that looks on the display. */
#include "sentry/tty/discipline_parts.h"

enum erasure { ERASE_CHARACTER, ERASE_WORD, ERASE_LINE };

static void finish_printing_erased(struct discipline *discipline)
{
	if (discipline->printing_erased)
		discipline_output(discipline, '/');
	discipline->printing_erased = false;
}

void discipline_echo_in_line(struct discipline *discipline, uint8_t character, bool is_line_end)
{
	if (!discipline_has(discipline, ECHO))
		return;
	if (!is_line_end)
		finish_printing_erased(discipline);
	if (discipline->input.line == discipline->input.end)
		discipline->line_column = discipline->column;
	discipline_echo(discipline, character);
}

static unsigned echo_width(const struct discipline *discipline, uint8_t character)
{
	if (is_control(character))
		return discipline_has(discipline, ECHOCTL) ? 2 : 0;
	return is_continuation(discipline, character) ? 0 : 1;
}

/* How far a tab at `position` moved the cursor: that depends on all since the previous tab stop. */
static unsigned tab_width(const struct discipline *discipline, size_t position)
{
	unsigned columns = 0;
	for (; position != discipline->input.line && input_at(discipline, position - 1) != '\t'; position--)
		columns += echo_width(discipline, input_at(discipline, position - 1));
	if (position == discipline->input.line)
		columns += discipline->line_column;
	return TAB_WIDTH - columns % TAB_WIDTH;
}

/* Shows that the last character of the line, which starts at `position`, is going. */
static void echo_erasure(struct discipline *discipline, size_t position, enum erasure erasure)
{
	uint8_t character = input_at(discipline, position);
	if (discipline_has(discipline, ECHOPRT)) {
		if (!discipline->printing_erased)
			discipline_output(discipline, '\\');
		discipline->printing_erased = true;
		for (; position != discipline->input.end; position++)
			discipline_echo(discipline, input_at(discipline, position));
	} else if (erasure == ERASE_CHARACTER && !discipline_has(discipline, ECHOE)) {
		discipline_echo(discipline, discipline->settings.modes.characters[VERASE]);
	} else if (character == '\t') {
		discipline_back_up(discipline, tab_width(discipline, position));
	} else {
		for (unsigned i = echo_width(discipline, character); i > 0; i--) {
			discipline_output(discipline, '\b');
			discipline_output(discipline, ' ');
			discipline_output(discipline, '\b');
		}
	}
}

/* Linux's letters are Latin-1's, which takes in the first byte of nearly every UTF-8 sequence. */
static bool is_word_character(uint8_t character)
{
	uint8_t lower = character | 0x20;
	return (character >= '0' && character <= '9') || character == '_' || (lower >= 'a' && lower <= 'z') ||
	       (character >= 0xc0 && lower != 0xf7);
}

static void erase(struct discipline *discipline, enum erasure erasure)
{
	if (discipline->input.end == discipline->input.line)
		return;
	bool in_word = false;
	while (discipline->input.end != discipline->input.line) {
		size_t position = discipline->input.end - 1;
		while (position != discipline->input.line &&
		       is_continuation(discipline, input_at(discipline, position)))
			position--;
		uint8_t character = input_at(discipline, position);
		if (is_continuation(discipline, character))
			break;
		if (erasure == ERASE_WORD && in_word && !is_word_character(character))
			break;
		in_word = is_word_character(character);

		if (discipline_has(discipline, ECHO))
			echo_erasure(discipline, position, erasure);
		discipline->input.end = position;
		if (erasure == ERASE_CHARACTER)
			break;
	}
	if (discipline->input.end == discipline->input.line && discipline_has(discipline, ECHO))
		finish_printing_erased(discipline);
}

static void kill_line(struct discipline *discipline, uint8_t key)
{
	const uint32_t visual = ECHO | ECHOE | ECHOK | ECHOKE;
	if ((discipline->settings.modes.local & visual) == visual) {
		erase(discipline, ERASE_LINE);
		return;
	}
	if (discipline->input.end == discipline->input.line)
		return;
	discipline->input.end = discipline->input.line;
	if (!discipline_has(discipline, ECHO))
		return;
	finish_printing_erased(discipline);
	discipline_echo(discipline, key);
	if (discipline_has(discipline, ECHOK))
		discipline_output(discipline, '\n');
}

static void quote_next(struct discipline *discipline)
{
	discipline->next_is_literal = true;
	if (!discipline_has(discipline, ECHO))
		return;
	finish_printing_erased(discipline);
	if (discipline_has(discipline, ECHOCTL)) {
		discipline_output(discipline, '^');
		discipline_output(discipline, '\b');
	}
}

static void reprint_line(struct discipline *discipline, uint8_t key)
{
	finish_printing_erased(discipline);
	discipline_echo(discipline, key);
	discipline_output(discipline, '\n');
	for (size_t position = discipline->input.line;
	     position != discipline->input.end && byte_queue_room(&discipline->display); position++)
		discipline_echo(discipline, input_at(discipline, position));
}

bool discipline_edit(struct discipline *discipline, uint8_t key)
{
	bool extended = discipline_has(discipline, IEXTEN);
	if (is_key(discipline, key, VERASE))
		erase(discipline, ERASE_CHARACTER);
	else if (extended && is_key(discipline, key, VWERASE))
		erase(discipline, ERASE_WORD);
	else if (is_key(discipline, key, VKILL))
		kill_line(discipline, key);
	else if (extended && is_key(discipline, key, VLNEXT))
		quote_next(discipline);
	else if (extended && discipline_has(discipline, ECHO) && is_key(discipline, key, VREPRINT))
		reprint_line(discipline, key);
	else
		return false;
	return true;
}
