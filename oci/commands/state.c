#include "oci/commands/commands.h"

static int run_state(const struct invocation *invocation)
{
	auto_state struct state state = NO_STATE;
	auto_config struct config config = {0};
	int error = command_open_state(invocation, &state) ?: state_load_config_if_present(&state, &config);
	if (error)
		return error;
	auto_json_writer struct json_writer writer = json_writer_create(true);
	state_describe(&state, state_status(&state), &config, &writer);
	return command_print_json(&writer);
}

const struct command command_state = {
	.name = "state",
	.operands = "ID",
	.summary = "Print a container's state as JSON",
	.least_operands = 1,
	.most_operands = 1,
	.run = run_state,
};
