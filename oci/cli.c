#include "oci/cli.h"

#include "base/alloc.h"
#include "oci/quantity.h"
#include "oci/report.h"
#include "oci/suggestion.h"

const struct flag cli_flags[FLAG_COUNT] = {
#define FLAG(id, letter, name, value, help) {letter, name, value, help},
#include "oci/flags.def"
#undef FLAG
};

static const enum {
	SCOPE_COMMAND,
	SCOPE_SANDBOX
} scopes[FLAG_COUNT] = {
#define OPTION(id, scope, name, value, member, type, help) [FLAG_##id] = SCOPE_##scope,
#include "oci/options.def"
#undef OPTION
};

const struct command *cli_find_command(const struct command *const *commands, const char *name)
{
	struct suggestion suggestion = {.typed = name};
	for (; *commands; commands++) {
		if (!strcmp((*commands)->name, name))
			return *commands;
		suggestion_offer(&suggestion, (*commands)->name);
	}
	if (!strcmp(name, "version"))
		suggestion.best = "--version";
	if (suggestion.best)
		refuse("there is no command \"%s\"; did you mean `glacis %s`?", name, suggestion.best);
	else
		refuse("there is no command \"%s\"; see `glacis help`", name);
	return NULL;
}

static void append(const char ***list, const char *item)
{
	size_t count = 0;
	while (*list && (*list)[count])
		count++;
	*list = need(alloc_resize(*list, count, count + 2, sizeof(**list)));
	(*list)[count] = item;
}

/* A command's own flag hides a global one of the same name. */
static int find_flag(flag_set allowed, const char *name, size_t length)
{
	for (int id = FLAG_COUNT - 1; id >= 0; id--) {
		bool named = length == 1 ? *name == cli_flags[id].letter
		                         : !strncmp(cli_flags[id].name, name, length) &&
		                                   !cli_flags[id].name[length];
		if (named && allowed >> id & 1)
			return id;
	}
	return -1;
}

/* `spelled` has its dashes, and no value. */
static int refuse_flag(const struct command *command, const char *spelled)
{
	struct suggestion suggestion = {.typed = spelled + strspn(spelled, "-")};
	if (!command && find_flag(~GLOBAL_FLAGS, suggestion.typed, strlen(suggestion.typed)) >= 0)
		return refuse("%s is not a global flag; put it after the command that it is for", spelled);
	flag_set allowed = GLOBAL_FLAGS | (command ? command->flags : 0);
	for (int id = FLAG_COUNT - 1; id >= 0; id--)
		if (allowed >> id & 1)
			suggestion_offer(&suggestion, cli_flags[id].name);
	if (suggestion.best)
		return refuse("there is no flag %s; did you mean --%s?", spelled, suggestion.best);
	return refuse("there is no flag %s; see `glacis help%s%s`", spelled, command ? " " : "",
	              command ? command->name : "");
}

/* Spelled as runc takes them: one dash or two, and the value after "=" or in the next argument. */
static int parse_flag(struct invocation *invocation, char ***cursor)
{
	const char *argument = **cursor;
	const char *name = argument + (argument[1] == '-' ? 2 : 1);
	size_t length = strcspn(name, "=");
	const struct command *command = invocation->command;
	int id = find_flag(GLOBAL_FLAGS | (command ? command->flags : 0), name, length);
	if (id < 0) {
		auto_free char *spelled = need(alloc_substring(argument, (size_t)(name + length - argument)));
		return refuse_flag(command, spelled);
	}
	if (command && command->enters_a_sandbox && scopes[id] == SCOPE_SANDBOX)
		return refuse("--%s is set when a sandbox is made, and `%s` cannot change it",
		              cli_flags[id].name, command->name);
	const char *form = cli_flags[id].value ?: "true|false";
	const char *value = name[length] ? name + length + 1 : NULL;
	if (!value)
		value = cli_flags[id].value ? *++*cursor : "true";
	if (!value)
		return refuse("--%s needs a value: %s", cli_flags[id].name, form);
	if (strchr(form, '|') && !choice_parse(form, value, &(unsigned){0}))
		return refuse("--%s takes %s, not \"%s\"", cli_flags[id].name, form, value);
	append(&invocation->values[id], value);
	return 0;
}

static int check_operands(const struct invocation *invocation)
{
	const struct command *command = invocation->command;
	if (!command || cli_is_set(invocation, FLAG_HELP) || cli_is_set(invocation, FLAG_VERSION) ||
	    (invocation->operand_count >= command->least_operands &&
	     invocation->operand_count <= command->most_operands))
		return 0;
	return refuse("usage: glacis %s%s %s", command->name, command->flags ? " [FLAGS]" : "",
	              command->operands);
}

int cli_parse(struct invocation *invocation, const struct command *const *commands, char **argv)
{
	size_t count = 0;
	while (argv[count])
		count++;
	invocation->operands = need(alloc_array(const char *, count + 1));
	bool flags_ended = false;
	for (char **cursor = argv + MIN(count, 1); *cursor; cursor++) {
		if (!flags_ended && !strcmp(*cursor, "--")) {
			flags_ended = true;
		} else if (!flags_ended && **cursor == '-' && (*cursor)[1]) {
			int error = parse_flag(invocation, &cursor);
			if (error)
				return error;
		} else if (invocation->command) {
			invocation->operands[invocation->operand_count++] = *cursor;
			flags_ended |= invocation->command->most_operands == SIZE_MAX &&
			               invocation->operand_count > invocation->command->own_operands;
		} else {
			invocation->command = cli_find_command(commands, *cursor);
			if (!invocation->command)
				return -EINVAL;
		}
	}
	return check_operands(invocation);
}

void cli_free(struct invocation *invocation)
{
	for (size_t id = 0; id < FLAG_COUNT; id++)
		alloc_free(invocation->values[id]);
	alloc_free(invocation->operands);
}

const char *cli_value(const struct invocation *invocation, enum flag_id flag)
{
	const char *last = NULL;
	for (const char **value = invocation->values[flag]; value && *value; value++)
		last = *value;
	return last;
}

int cli_find_given(const struct invocation *invocation, flag_set set)
{
	for (int id = 0; id < FLAG_COUNT; id++)
		if (set >> id & 1 && invocation->values[id])
			return id;
	return -1;
}

int cli_refuse_flags(const struct invocation *invocation, flag_set set, const char *why)
{
	int id = cli_find_given(invocation, set);
	return id < 0 ? 0 : refuse("--%s %s", cli_flags[id].name, why);
}

const char *cli_flag_name(enum flag_id flag)
{
	return cli_flags[flag].name;
}

bool cli_is_set(const struct invocation *invocation, enum flag_id flag)
{
	return !strcmp(cli_value(invocation, flag) ?: "", "true");
}
