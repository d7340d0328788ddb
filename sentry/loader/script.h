/* The #! line of a script. */
#pragma once

#include "sentry/loader/elf_file.h"

enum { SCRIPT_LINE_MAX = 256 };

struct script_line {
	char text[SCRIPT_LINE_MAX];
	const char *interpreter; /* both point into `text` */
	const char *argument;    /* or NULL */
};

bool file_head_is_script(const struct file_head *head);

/* -ENOEXEC if the line names no interpreter, or one whose name is cut off. */
must_check int script_line_parse(const struct file_head *head, struct script_line *line);
