#include "oci/commands/commands.h"

#include "oci/do/keeper.h"
#include "oci/do/session.h"
#include "oci/image/restore.h"

#define VIEW_FLAGS (FLAG_BIT(VOLUME) | FLAG_BIT(ENV) | FLAG_BIT(WORKDIR) | FLAG_BIT(USER) | FLAG_BIT(ROOTFS))
#define LIMIT_FLAGS                                                                                        \
	(FLAG_BIT(TIMEOUT) | FLAG_BIT(SANDBOX_MEMORY) | FLAG_BIT(CPUS) | FLAG_BIT(PIDS) | FLAG_BIT(DISK) | \
	 FLAG_BIT(MAX_OUTPUT))
#define SESSION_FLAGS (FLAG_BIT(NAME) | FLAG_BIT(IDLE_TIMEOUT))

/* The program of an image needs the command's streams as it is loaded, so its request does the loading. */
static int choose_program(struct enclosure *enclosure, const struct invocation *invocation,
                          const struct venue *venue)
{
	static const char *const unnamed[] = {"", NULL};
	struct process_spec *process = &enclosure->terms.process;
	if (invocation->operand_count) {
		process->arguments = invocation->operands;
		return job_load_image(venue, &enclosure->image, enclosure->terms.limits);
	}
	process->arguments = unnamed;
	process->roles = PROCESS_RESUMES;
	return cli_refuse_flags(invocation, FLAG_BIT(ENV),
	                        "needs a program: the image's own has its environment")
	               ?: restore_send(&enclosure->image, venue->control);
}

/* It keeps no state, and nothing outlives it. */
static int run_once(const struct invocation *invocation, struct outcome *outcome)
{
	if (!invocation->operand_count && !cli_value(invocation, FLAG_FROM))
		return refuse("usage: glacis do [FLAGS] %s", command_do.operands);
	auto_enclosure struct enclosure enclosure = NO_ENCLOSURE;
	auto_venue struct venue venue = NO_VENUE;
	int error = cli_refuse_flags(invocation, SESSION_FLAGS, "is for a session, which needs --detach");
	error = error ?: enclosure_describe(&enclosure, invocation, NULL) ?: keeper_start(&enclosure, invocation, &venue);
	error = error ?: choose_program(&enclosure, invocation, &venue);
	if (error)
		return error;
	enclosure_warn(&enclosure, outcome);
	return job_run(invocation, &venue, enclosure.terms, &enclosure.creation.config.arena, outcome);
}

static int run_do(const struct invocation *invocation)
{
	auto_outcome struct outcome outcome = outcome_begin(invocation);
	if (!cli_is_set(invocation, FLAG_DETACH))
		return outcome_conclude(&outcome, run_once(invocation, &outcome));
	int error = cli_value(invocation, FLAG_NAME) ? 0 : refuse("--detach needs --name");
	error = error ?: cli_refuse_flags(invocation, FLAG_BIT(KEEP_FILES), "goes with a session's `exec`");
	error = error
	                ?: cli_refuse_flags(invocation, FLAG_BIT(SAVE),
	                                    "is not for a session, which `checkpoint` saves");
	return error ? outcome_conclude(&outcome, error) : session_create(invocation, &outcome);
}

const struct command command_do = {
	.name = "do",
	.operands = "[--] PROGRAM [ARGUMENT...]",
	.summary = "Run a program that you do not trust, with limits and with no bundle",
	.description = "The program sees the host's system folders read-only, the working folder with\n"
		       "its writes thrown away, and a private /tmp. It gets no home folder, none of\n"
		       "your environment, and no network. The status is the program's, 124 after a\n"
		       "timeout, or 125 if glacis failed.",
	.example = "glacis do --timeout 30 --keep out -- python3 job.py",
	.flags = VIEW_FLAGS | LIMIT_FLAGS | FLAG_BIT(JSON) | FLAG_BIT(KEEP_FILES) | FLAG_BIT(DETACH) |
                 SESSION_FLAGS | FLAG_BIT(SAVE) | FLAG_BIT(FROM),
	.most_operands = SIZE_MAX,
	.failure_code = EXIT_OWN_FAILURE,
	.run = run_do,
};
