#include "oci/commands/commands.h"

static int run_help(const struct invocation *invocation)
{
	const char *name = invocation->operands[0];
	const struct command *command = name ? cli_find_command(name) : NULL;
	if (name && !command)
		return -EINVAL;
	cli_print_help(command);
	return 0;
}

const struct command command_help = {
	.name = "help",
	.operands = "[COMMAND]",
	.summary = "Print help",
	.most_operands = 1,
	.run = run_help,
};
