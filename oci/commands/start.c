#include "oci/commands/commands.h"

static int run_start(const struct invocation *invocation)
{
	auto_state struct state state = NO_STATE;
	auto_config struct config config = {0};
	int error = command_open_state(invocation, &state) ?: state_lock(&state);
	error = error ?: state_expect(&state, STATUS_CREATED, "started") ?: state_load_config(&state, &config);
	return error ?: lifecycle_start(&state, &config);
}

const struct command command_start = {
	.name = "start",
	.operands = "ID",
	.summary = "Start a container that was created",
	.least_operands = 1,
	.most_operands = 1,
	.run = run_start,
};
