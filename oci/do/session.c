#include "oci/do/session.h"

#include "oci/do/keeper.h"
#include "oci/do/program.h"
#include "oci/report.h"

static int claim_name(struct enclosure *enclosure, const struct invocation *invocation, const char *name)
{
	struct state *state = &enclosure->creation.state;
	int error = state_create(state, cli_value(invocation, FLAG_ROOT), name, &enclosure->creation.config);
	if (error)
		return error;
	state->is_session = true;
	state->bundle = enclosure->folder.path ?: "/";
	return 0;
}

static int start(struct enclosure *enclosure, struct venue *venue, const struct invocation *invocation,
                 struct outcome *outcome)
{
	const char *name = cli_value(invocation, FLAG_NAME);
	int error = enclosure_describe(enclosure, invocation, name) ?: visit_check_terms(&enclosure->terms);
	error = error ?: claim_name(enclosure, invocation, name) ?: keeper_start(enclosure, invocation, venue);
	error = error ?: job_load_image(venue, &enclosure->image, enclosure->terms.limits);
	if (error)
		return error;
	outcome->working_folder = outcome_keep(outcome, enclosure->terms.working_folder);
	struct process_spec process = enclosure->terms.process;
	process.arguments = invocation->operands;
	outcome->exit_code = invocation->operand_count ? job_start_in_background(venue, &process) : 0;
	if (outcome->exit_code)
		return 0;
	enclosure->creation.state.status = STATUS_RUNNING;
	error = state_save(&enclosure->creation.state);
	if (!error)
		enclosure_warn(enclosure, outcome);
	return error;
}

int session_create(const struct invocation *invocation, struct outcome *outcome)
{
	auto_enclosure struct enclosure enclosure = NO_ENCLOSURE;
	auto_venue struct venue venue = NO_VENUE;
	int exit_code = outcome_conclude(outcome, start(&enclosure, &venue, invocation, outcome));
	if (!exit_code)
		lifecycle_keep(&enclosure.creation);
	return exit_code;
}

int session_execute(const struct invocation *invocation, struct state *session, struct outcome *outcome)
{
	if (invocation->operand_count < 2)
		return refuse("exec needs a program");
	auto_arena struct arena owner = {0};
	auto_venue struct venue venue = {.control = -1, .visit = session_visit(session), .state = session};
	struct terms terms;
	int error = MIN(venue.visit, 0) ?: visit_receive_terms(venue.visit, &owner, &terms);
	if (error)
		return error;
	if (cli_value(invocation, FLAG_JSON))
		terms.json = cli_is_set(invocation, FLAG_JSON);
	outcome->json = terms.json;
	terms.process.arguments = invocation->operands + 1;
	error = limits_read_command(invocation, &terms.limits)
	                ?: program_read_flags(invocation, &owner, &terms.process);
	venue.control = error ?: state_connect(session);
	return MIN(venue.control, 0) ?: job_run(invocation, &venue, terms, &owner, outcome);
}
