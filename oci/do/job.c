#include "oci/do/job.h"

#include <fcntl.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "base/host.h"
#include "oci/do/program.h"
#include "oci/do/project_links.h"
#include "oci/do/screens.h"
#include "oci/do/warm_up.h"
#include "oci/do/watchdog.h"
#include "oci/host/interrupts.h"
#include "oci/image/restore.h"
#include "oci/report.h"
#include "oci/stand_in/stand_in.h"
#include "oci/transfer/detach.h"
#include "sentry/control_protocol.h"

_Static_assert((int)OUTPUT_WATCHES <= (int)STAND_IN_EXTRA_WATCHES, "the stand-in polls for the outputs");

#define SEARCHED "the sandbox's folders"
#define NOT_KEPT "--keep: the sandbox ended before its files were saved"

struct job_plan {
	struct terms terms;
	int64_t since;           /* for its changed files */
	int kept;                /* the folder of --keep, or -1 */
	const char *kept_path;   /* its path if the sandbox outlives the command, or NULL */
	struct warm_up *warm_up; /* of --save, or NULL */
};

void venue_close(struct venue *venue)
{
	host_close(&venue->control);
	host_close(&venue->visit);
}

static struct exec_request request_for(struct venue *venue, const struct process_spec *process)
{
	return (struct exec_request){*process, take_fd(&venue->control), take_fd(&venue->visit), NO_STREAMS,
	                             UINT64_MAX};
}

static int open_outputs(struct outcome *outcome, const struct terms *terms, struct process_streams *streams)
{
	if (terms->json) {
		int copy = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STANDARD_STREAMS);
		if (copy < 0)
			return fail_host("cannot keep standard output");
		outcome->json_fd = copy;
	}
	if (terms->limits.output_bytes == LIMIT_NONE && screens_guard_outputs(&terms->process, streams))
		return 0;
	return outputs_open(outcome->outputs, &terms->process, terms->limits.output_bytes, terms->json,
	                    streams);
}

/* Stops the watchdog as soon as there is a status, since the output may then still wait for its reader. */
static void attend(struct stand_in *stand_in, struct exec_request request, struct warm_up *warm_up,
                   struct watchdog *watchdog, struct outcome *outcome)
{
	auto_raw_terminal struct raw_terminal terminal = {0};
	struct sigaction hangup;
	stand_in->ignores_hangup = !sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler == SIG_IGN;
	outcome->started = stand_in_exec(stand_in, request);
	if (outcome->started && request.process.terminal_streams)
		terminal_make_raw(&terminal);
	while (!stand_in->ended) {
		struct pollfd watches[OUTPUT_WATCHES];
		outputs_watch(outcome->outputs, watches);
		stand_in_serve(stand_in, watches, OUTPUT_WATCHES);
		if (stand_in->ended)
			break;
		outputs_serve(outcome->outputs, watches);
		if (warm_up && stand_in->awaits_input)
			warm_up_save(warm_up, request.control);
	}
	outcome->timed_out = watchdog_stop(watchdog);
	watchdog_end_job(watchdog);
	relay_close(&stand_in->relay);
}

static void note_limit(bool reached, const char *flag)
{
	if (reached)
		incident_report(&(struct incident){.kind = INCIDENT_LIMIT, .subject = flag});
}

/* The status, and all that explains it. */
static void judge(struct stand_in *stand_in, struct outcome *outcome)
{
	struct sandbox *sandbox = &stand_in->sandbox;
	outcome->truncated = outcome->errors_were_cut = stand_in->relay.received > stand_in->relay.shown_max;
	for (const struct output *output = outcome->outputs; output < outcome->outputs + OUTPUTS; output++) {
		outcome->truncated |= output->truncated;
		outcome->errors_were_cut |= output->truncated && output->carries_errors;
	}
	note_limit(outcome->timed_out, "timeout");
	note_limit(outcome->used.oom_killed, "memory");
	note_limit(outcome->truncated, "max-output");
	bool is_explained = outcome->timed_out || outcome->used.oom_killed;
	if (outcome->json || outcome->timed_out || stand_in->exit_code)
		visit_conclude(sandbox->log, &sandbox->failed);
	if (outcome->timed_out)
		outcome->exit_code = EXIT_TIMED_OUT;
	else if (stand_in->lost && sandbox->failed && !is_explained)
		outcome->exit_code = EXIT_OWN_FAILURE;
	else
		outcome->exit_code = stand_in->exit_code;
}

/* If the status will tell that the sandbox `was_lost`, the loss of its files is no further failure. */
static int collect_files(int control, const struct job_plan *plan, bool was_lost, struct outcome *outcome)
{
	outcome->changes.truncated = plan->terms.writes_through;
	if (!plan->terms.working_folder || plan->terms.writes_through)
		return 0;
	if (plan->terms.json && changes_list(control, plan->since, &outcome->changes))
		outcome->changes.truncated = true;
	int error = plan->kept_path ? detach_from_host(control, plan->terms.working_folder, plan->kept_path,
	                                               STREAM_TOP, true)
	                            : 0;
	/* Without that the files can still be saved, as what they replace stays as a backup. */
	if (plan->kept >= 0)
		error = changes_keep(control, plan->since, plan->kept, plan->terms.disk_bytes) ?: error;
	if (error != -EPIPE)
		return error;
	if (!was_lost)
		return refuse(NOT_KEPT);
	log_warning(NOT_KEPT);
	return 0;
}

static int run_job(struct venue *venue, const struct job_plan *plan, struct outcome *outcome)
{
	const struct terms *terms = &plan->terms;
	struct state *state = venue->state;
	struct exec_request request = request_for(venue, &terms->process);
	request.shown_max = terms->limits.output_bytes;
	struct meter meter = meter_start(&state->cgroup, !state->is_session, terms->json);
	struct watchdog watchdog = {
		.timeout_ns = terms->limits.timeout_ns, .control = request.control, .state = state};
	int error = plan->warm_up ? warm_up_begin(plan->warm_up, &request.process, &request.streams)
	                          : screens_guard_input(&terms->process, !terms->json && !state->is_session,
	                                                &request.streams);
	error = error ?: open_outputs(outcome, terms, &request.streams) ?: watchdog_start(&watchdog);
	if (error) {
		process_streams_close(&request.streams);
		*venue = (struct venue){request.control, request.log, state};
		meter_stop(&meter, &state->cgroup);
		return error;
	}
	struct stand_in stand_in = {.caller = -1, .searched = SEARCHED};
	attend(&stand_in, request, plan->warm_up, &watchdog, outcome);
	interrupts_allow(); /* there is no program left to pass them on to */
	outcome->used = meter_stop(&meter, &state->cgroup);
	if (terms->json)
		meter_ask_sentry(request.control, &outcome->used);
	int unwritten = outputs_drain(outcome->outputs) ?: stand_in.relay.failure;
	error = outcome->started ? collect_files(request.control, plan, stand_in.lost, outcome) : 0;
	if (plan->warm_up && outcome->started)
		error = warm_up_conclude(plan->warm_up, &stand_in.exit_code, &outcome->timed_out) ?: error;
	judge(&stand_in, outcome);
	stand_in_finish(&stand_in);
	return error ?: unwritten;
}

int job_run(const struct invocation *invocation, struct venue *venue, struct terms terms, struct arena *owner,
            struct outcome *outcome)
{
	outcome->json = terms.json;
	outcome->memory_is_unenforced = terms.memory_is_unenforced;
	outcome->working_folder = outcome_keep(outcome, terms.working_folder);
	outcome_collect_incidents(outcome);
	auto_warm_up struct warm_up warm_up = WARM_UP_FOR(cli_value(invocation, FLAG_SAVE));
	/* The program of an image has no terminal, since its clones may have none. */
	if (!terms.json && !warm_up.folder && !(terms.process.roles & PROCESS_RESUMES))
		program_offer_terminal(owner, &terms.process, cli_is_set(invocation, FLAG_TTY));
	terms.limits = limits_settle(terms.limits, terms.process.terminal_streams, terms.json);

	const char *keep = cli_value(invocation, FLAG_KEEP_FILES);
	if (keep && !terms.working_folder)
		return refuse("--keep saves what changes in the working folder, and the guest does not get "
		              "this one");
	if (keep && terms.writes_through)
		return refuse(
			"--keep has nothing to save: the working folder is in a volume, whose writes last");
	int error = project_links_check("keep", keep) ?: project_links_check("save", warm_up.folder);
	if (error)
		return error;
	auto_close int kept = keep ? keep_open(keep) : -1;
	if (keep && kept < 0)
		return kept;
	bool is_session = venue->state->is_session;
	struct job_plan plan = {terms, is_session ? host_clock(CLOCK_REALTIME) : 0, kept,
	                        is_session ? keep : NULL, warm_up.folder ? &warm_up : NULL};
	return run_job(venue, &plan, outcome);
}

int job_load_image(const struct venue *venue, const struct image_folder *image, struct command_limits limits)
{
	if (!image->path)
		return 0;
	struct watchdog watchdog = {.timeout_ns = limits_settle(limits, false, false).timeout_ns,
	                            .control = venue->control,
	                            .state = venue->state,
	                            .is_loading = true};
	int error = watchdog_start(&watchdog);
	if (error)
		return error;
	error = restore_load(image, venue->control);
	return watchdog_stop(&watchdog) ? refuse("the timeout ran out while %s was loaded", image->path)
	                                : error;
}

int job_start_in_background(struct venue *venue, const struct process_spec *process)
{
	struct exec_request request = request_for(venue, process);
	request.process.roles = PROCESS_IS_PROGRAM;
	for (int fd = 0; fd < STANDARD_STREAMS; fd++)
		request.streams.standard[fd] = open("/dev/null", O_RDWR | O_CLOEXEC);
	struct stand_in stand_in = {.caller = -1, .searched = SEARCHED};
	if (stand_in_exec(&stand_in, request) && !control_tell(request.control, CONTROL_DISOWN, 0))
		stand_in.ended = true;
	return stand_in_finish(&stand_in);
}
