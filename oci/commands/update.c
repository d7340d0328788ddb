#include "oci/commands/commands.h"

#include "base/host.h"
#include "oci/container/cgroup.h"
#include "sentry/control_protocol.h"

/* It does not wait for an answer, since a Sentry that is paused could give none. */
static int tell_sentry(const struct state *state, const struct limit_change *change)
{
	auto_close int control = state_connect(state);
	if (control < 0)
		return control;
	struct control_message message = {.type = CONTROL_LIMITS,
	                                  .payload = buf_reading(change, sizeof(*change))};
	int error = control_send(control, &message, 0);
	return error ? fail(error, "cannot reach container \"%s\"", state->id) : 0;
}

static int run_update(const struct invocation *invocation)
{
	const char *path = cli_value(invocation, FLAG_RESOURCES);
	if (!path)
		return refuse("update needs --resources");
	auto_json_document struct json_document file = {0};
	int error = json_load(&file, path);
	if (error)
		return error;
	struct resources resources = {0};
	config_read_resources(json_root(&file), &resources);

	auto_state struct state state = NO_STATE;
	error = file.error ?: command_open_state(invocation, &state) ?: state_lock(&state);
	if (!error && state_status(&state) == STATUS_STOPPED)
		error = state_expect(&state, STATUS_RUNNING, "updated");
	return error ?: cgroup_set_limits(state.cgroups, &resources) ?: tell_sentry(&state, &resources.guest);
}

const struct command command_update = {
	.name = "update",
	.operands = "ID",
	.summary = "Change a container's limits",
	.flags = FLAG_BIT(RESOURCES),
	.least_operands = 1,
	.most_operands = 1,
	.run = run_update,
};
