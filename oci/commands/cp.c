#include "oci/commands/commands.h"

#include "base/alloc.h"
#include "base/host.h"
#include "oci/do/visit.h"
#include "oci/transfer/copy.h"

/* The colon of ID:PATH, or NULL. As for `docker cp`, a path on the host can have one after a slash. */
static const char *find_colon(const char *operand)
{
	const char *end = operand + strcspn(operand, ":/");
	return *end == ':' && end != operand ? end : NULL;
}

static int open_container(const struct invocation *invocation, const char *id, struct state *state)
{
	int error = state_open(state, cli_value(invocation, FLAG_ROOT), id);
	if (error || state_status(state) == STATUS_CREATED)
		return error;
	return state_expect(state, STATUS_RUNNING, "copied to or from");
}

static int run_cp(const struct invocation *invocation)
{
	const char *source = invocation->operands[0], *destination = invocation->operands[1];
	bool outward = find_colon(source);
	if (outward == !!find_colon(destination))
		return refuse("cp needs one path on the host and one as ID:PATH");
	const char *inside = outward ? source : destination, *colon = find_colon(inside);
	if (!colon[1] || !*source || !*destination)
		return refuse("cp needs paths that are not empty");
	if (!strcmp(outward ? destination : source, "-"))
		return refuse("cp takes no tar stream: name a file or a folder, such as ./-");
	auto_free char *id = need(alloc_substring(inside, (size_t)(colon - inside)));
	auto_state struct state state = NO_STATE;
	int error = open_container(invocation, id, &state);
	if (error)
		return error;
	auto_close int visit = state.is_session ? session_visit(&state) : -1;
	auto_close int control = state.is_session && visit < 0 ? visit : state_connect(&state);
	if (control < 0)
		return control;
	const char *working_folder = state.is_session ? state.bundle : NULL;
	error = outward ? copy_out(control, colon + 1, destination, working_folder)
	                : copy_in(control, source, colon + 1);
	return error == -EPIPE ? refuse("container %s has ended the copy before it was done", id) : error;
}

const struct command command_cp = {
	.name = "cp",
	.operands = "ID:SOURCE DESTINATION | SOURCE ID:DESTINATION",
	.summary = "Copy a file or a folder out of a container, or into one",
	.example = "glacis cp work:/tmp/report.html .",
	.least_operands = 2,
	.most_operands = 2,
	.run = run_cp,
};
