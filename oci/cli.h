/*
 * The command line: one description of the commands and their flags, from which come parsing, help, the man
 * page and the completions.
 */
#pragma once

#include "base/compiler.h"

enum flag_id {
#define FLAG(id, letter, name, value, help) FLAG_##id,
#include "oci/flags.def"
#undef FLAG
	FLAG_COUNT
};

typedef unsigned __int128 flag_set;
_Static_assert(FLAG_COUNT <= sizeof(flag_set) * 8, "each flag needs a bit");

#define FLAG_BIT(id) ((flag_set)1 << FLAG_##id)
#define GLOBAL_FLAGS (FLAG_BIT(HELP) * 2 - 1)

struct flag {
	char letter; /* or 0 */
	const char *name;
	const char *value; /* NULL for a switch. Completion knows DIR, FILE, PATH and "a|b" */
	const char *help;
};

extern const struct flag cli_flags[FLAG_COUNT];

/* A parsed command line. Its strings are argv's. */
struct invocation {
	const struct command *command;
	const char **values[FLAG_COUNT]; /* each value that a flag was given, then NULL; or NULL */
	const char **operands;           /* ends with NULL */
	size_t operand_count;
};

struct command {
	const char *name;
	const char
		*operands; /* as help shows them. Completion knows ID, PROGRAM, COMMAND, SIGNAL and "a|b" */
	const char *summary;
	const char *description; /* may be NULL, as may the next */
	const char *example;
	flag_set flags; /* beside the global ones */
	size_t least_operands;
	size_t most_operands;  /* with SIZE_MAX, the operands are another's command, and end the flags */
	size_t own_operands;   /* but for the first so many */
	bool enters_a_sandbox; /* so an option of a sandbox's, after the command's name, is a mistake */
	int failure_code;      /* if not EXIT_FAILURE */

	/* Returns an exit code, or a negative errno once it has reported why. */
	int (*run)(const struct invocation *invocation);
};

/* `commands` ends with NULL. Leaves invocation->command NULL if the line names none. */
must_check int cli_parse(struct invocation *invocation, const struct command *const *commands, char **argv);
void cli_free(struct invocation *invocation);
#define auto_invocation __attribute__((cleanup(cli_free)))

/* The last value of a flag, or NULL. */
const char *cli_value(const struct invocation *invocation, enum flag_id flag);
bool cli_is_set(const struct invocation *invocation, enum flag_id flag);

/* The first of these flags that was given, or -1. The second reports it, as "--FLAG WHY". */
int cli_find_given(const struct invocation *invocation, flag_set set);
must_check int cli_refuse_flags(const struct invocation *invocation, flag_set set, const char *why);

const char *cli_flag_name(enum flag_id flag);

/* Reports a name that is unknown, and returns NULL. */
const struct command *cli_find_command(const struct command *const *commands, const char *name);
