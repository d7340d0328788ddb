/* What the files of the line discipline share. */
#pragma once

#include "sentry/tty/discipline.h"

enum { TAB_WIDTH = 8, CHARACTER_DELETE = 0x7f };

static inline bool has_input_mode(const struct discipline *discipline, uint32_t mode)
{
	return discipline->settings.modes.input & mode;
}

/* Whether `character` is the key that is set for a function such as VINTR. */
static inline bool is_key(const struct discipline *discipline, uint8_t character, int function)
{
	return character != CHARACTER_DISABLED &&
	       character == discipline->settings.modes.characters[function];
}

static inline bool is_control(uint8_t character)
{
	return character < ' ' || character == CHARACTER_DELETE;
}

/* Whether this byte continues a UTF-8 sequence, and so takes no column of its own. */
static inline bool is_continuation(const struct discipline *discipline, uint8_t character)
{
	return has_input_mode(discipline, IUTF8) && (character & 0xc0) == 0x80;
}

static inline uint8_t input_at(const struct discipline *discipline, size_t position)
{
	return discipline->input.characters[position % DISCIPLINE_INPUT_SIZE];
}

/* Tells the master of a change, in packet mode. The news replaces what `obsolete` names. */
static inline void discipline_report(struct discipline *discipline, uint8_t news, uint8_t obsolete)
{
	if (discipline->packet_mode)
		discipline->packet_status = (uint8_t)((discipline->packet_status & ~obsolete) | news);
}

/* Displays a character as if a program had written it. */
void discipline_output(struct discipline *discipline, uint8_t character);

/* Displays a typed character, a control character as ^X if the settings say so. */
void discipline_echo(struct discipline *discipline, uint8_t character);

/* Moves the cursor back, whatever the output modes are. */
void discipline_back_up(struct discipline *discipline, unsigned columns);

/* Echoes a character that joins the current line. */
void discipline_echo_in_line(struct discipline *discipline, uint8_t character, bool is_line_end);

/* Acts on the key if it is one that edits the current line. */
bool discipline_edit(struct discipline *discipline, uint8_t key);

/* Moves what was typed into the input, as far as there is room. */
void discipline_digest(struct discipline *discipline);

/* What was typed ahead becomes one line, or loses its division into lines. */
void discipline_regroup_input(struct discipline *discipline);
