#include "oci/commands/commands.h"

int command_launch(const struct invocation *invocation, const struct creation_request *request)
{
	auto_creation struct creation creation = NO_CREATION;
	int error = options_read(&creation.options, invocation) ?: lifecycle_create(&creation, request);
	if (!error &&
	    (creation.config.hooks[HOOK_POSTSTART].count || lifecycle_has_creation_hooks(&creation.config)))
		caller_show_pid(&creation.stand_in);
	error = error ?: lifecycle_start(&creation.state, &creation.config);
	if (error)
		return error;
	creation.pid_file = NULL;
	creation.kept = cli_is_set(invocation, FLAG_KEEP_STATE);
	if (!request->attachment.detach)
		return caller_attend(&creation.stand_in);
	lifecycle_keep(&creation);
	return 0;
}

static int run_run(const struct invocation *invocation)
{
	struct creation_request request = command_creation(invocation);
	return command_launch(invocation, &request);
}

const struct command command_run = {
	.name = "run",
	.operands = "ID",
	.summary = "Create and start a container and, unless detached, wait for it and delete it",
	.description = "A bundle is a folder with a config.json, such as `glacis spec` writes. The\n"
		       "status is that of the container's first process.",
	.example = "glacis run --bundle app web",
	.flags = LAUNCH_FLAGS,
	.least_operands = 1,
	.most_operands = 1,
	.run = run_run,
};
