#include "sentry/loader/script.h"

static const char blanks[] = " \t";

bool file_head_is_script(const struct file_head *head)
{
	return head->bytes[0] == '#' && head->bytes[1] == '!';
}

int script_line_parse(const struct file_head *head, struct script_line *line)
{
	memcpy(line->text, head->bytes, SCRIPT_LINE_MAX - 1);
	line->text[SCRIPT_LINE_MAX - 1] = '\0';
	size_t length = strcspn(line->text, "\n");
	char *name = line->text + 2 + strspn(line->text + 2, blanks);
	size_t name_length = strcspn(name, " \t\n");
	char beyond = (char)head->bytes[SCRIPT_LINE_MAX - 1];
	bool name_is_cut = name + name_length == line->text + SCRIPT_LINE_MAX - 1 && !strchr(" \t\n", beyond);
	if (!name_length || name_is_cut)
		return -ENOEXEC;

	while (strchr(blanks, line->text[length - 1]))
		length--;
	line->text[length] = '\0';
	char *argument = name + name_length + strspn(name + name_length, blanks);
	line->argument = *argument ? argument : NULL;
	name[name_length] = '\0';
	line->interpreter = name;
	return 0;
}
