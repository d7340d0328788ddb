#include "oci/commands/commands.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "oci/container/inheritance.h"
#include "oci/do/session.h"
#include "oci/quantity.h"
#include "sentry/control_protocol.h"

/* As runc's, to tell it from most statuses of the command itself. */
enum { EXIT_EXEC_FAILED = 255 };

#define SESSION_FLAGS \
	(FLAG_BIT(WORKDIR) | FLAG_BIT(TIMEOUT) | FLAG_BIT(MAX_OUTPUT) | FLAG_BIT(JSON) | FLAG_BIT(KEEP_FILES))
#define CONTAINER_FLAGS                                                                                     \
	(FLAG_BIT(DETACH) | ATTACHMENT_FLAGS | FLAG_BIT(PROCESS) | FLAG_BIT(CAP) | FLAG_BIT(NO_NEW_PRIVS) | \
	 FLAG_BIT(ADDITIONAL_GIDS))

static int apply_user(const char *text, struct creds_spec *creds)
{
	const char *colon = strchr(text, ':');
	auto_free char *user = need(alloc_substring(text, strcspn(text, ":")));
	bool valid = id_parse(user, &creds->uid) && (!colon || id_parse(colon + 1, &creds->gid));
	return valid ? 0 : refuse("--user takes UID[:GID] as numbers, not \"%s\"", text);
}

static int add_groups(const char **names, struct config *config, struct creds_spec *creds)
{
	for (; names && *names; names++) {
		uint32_t *groups = arena_array(&config->arena, uint32_t, creds->group_count + 1);
		memcpy(groups, creds->groups, creds->group_count * sizeof(*groups));
		if (!id_parse(*names, &groups[creds->group_count]))
			return refuse("--additional-gids takes a number, not \"%s\"", *names);
		creds->groups = groups;
		creds->group_count++;
	}
	return 0;
}

static int add_capabilities(const char **names, struct capability_sets *sets)
{
	for (; names && *names; names++) {
		uint64_t bit = config_capability(*names);
		if (!bit)
			return refuse("--cap: \"%s\" is not a capability", *names);
		sets->bounding |= bit;
		sets->permitted |= bit;
		sets->effective |= bit;
		sets->ambient |= bit & sets->inheritable;
	}
	return 0;
}

static int add_variables(const char **variables, struct config *config, struct process_spec *process)
{
	for (; variables && *variables; variables++) {
		if (**variables == '=' || !strchr(*variables, '='))
			return refuse("--env takes NAME=VALUE, not \"%s\"", *variables);
		config_add_variable(&config->arena, process, *variables);
	}
	return 0;
}

/* The process is like the container's first, but for the command and what the flags say. */
static int describe_by_flags(const struct invocation *invocation, struct config *config,
                             struct process_spec *process)
{
	*process = config->guest.process;
	process->arguments = invocation->operands + 1;
	if (!*process->arguments)
		return refuse("exec needs a program, or --process");
	process->terminal_streams = cli_is_set(invocation, FLAG_TTY) ? ALL_STANDARD_STREAMS : 0;
	if (cli_value(invocation, FLAG_NO_NEW_PRIVS))
		process->creds.no_new_privs = cli_is_set(invocation, FLAG_NO_NEW_PRIVS);
	process->directory = cli_value(invocation, FLAG_CWD) ?: process->directory;
	if (*process->directory != '/')
		return refuse("--cwd takes an absolute path, not \"%s\"", process->directory);
	const char *user = cli_value(invocation, FLAG_USER);
	int error = user ? apply_user(user, &process->creds) : 0;
	error = error ?: add_groups(invocation->values[FLAG_ADDITIONAL_GIDS], config, &process->creds);
	error = error ?: add_capabilities(invocation->values[FLAG_CAP], &process->creds.caps);
	return error ?: add_variables(invocation->values[FLAG_ENV], config, process);
}

/* The process has the container's capabilities and each of its limits, unless it names its own. */
static int describe_by_file(const char *path, const struct config *config, struct json_document *file,
                            struct process_spec *process)
{
	int error = json_load(file, path);
	if (error)
		return error;
	struct json object = json_root(file);
	config_read_process(object, process);
	if (!json_member(object, "capabilities").value)
		process->creds.caps = config->guest.process.creds.caps;
	for (size_t resource = 0; resource < ARRAY_SIZE(process->limits.of); resource++)
		if (!(process->limits_given & 1U << resource))
			process->limits.of[resource] = config->guest.process.limits.of[resource];
	process->limits_given |= config->guest.process.limits_given;
	return file->error;
}

static int execute(const struct state *state, const struct process_spec *process,
                   const struct inheritance *inheritance, struct attachment attachment)
{
	auto_close int control = state_connect(state);
	auto_forked_stand_in struct forked_stand_in forked = NO_FORKED_STAND_IN;
	struct stand_in stand_in;
	int error = MIN(control, 0) ?: inheritance_send(inheritance, control);
	error = error
	                ?: caller_fork(&forked, &attachment, process,
	                               (struct kept_descriptors){control, -1, -1}, &stand_in);
	if (error)
		return error;
	if (!forked.child.pid) {
		if (stand_in_exec(&stand_in,
		                  (struct exec_request){*process, control, -1, NO_STREAMS, UINT64_MAX}))
			caller_notify(&stand_in);
		else if (stand_in.lost)
			log_error("the container ended before the command could start");
		_exit(stand_in_finish(&stand_in));
	}
	host_close(&control);
	error = caller_await(&forked, &attachment);
	if (error || !attachment.detach)
		return error ?: caller_attend(&forked);
	caller_release(&forked);
	return 0;
}

static int check_entry(const struct invocation *invocation, const struct state *state)
{
	if (strcmp(cli_value(invocation, FLAG_SUB_CGROUP) ?: "/", "/") != 0)
		return refuse("--cgroup is not supported: all of a sandbox is in one cgroup");
	enum status status = state_status(state);
	if (status == STATUS_CREATED ||
	    (status == STATUS_PAUSED && cli_is_set(invocation, FLAG_IGNORE_PAUSED)))
		return 0;
	return state_expect(state, STATUS_RUNNING, "entered");
}

static int enter_container(const struct invocation *invocation, const struct state *state)
{
	auto_config struct config config = {0};
	struct inheritance inheritance;
	int error = inheritance_find(cli_value(invocation, FLAG_PRESERVE_FDS), false, &inheritance);
	error = error ?: cli_refuse_flags(invocation, SESSION_FLAGS, "is only for a session of `glacis do`");
	error = error ?: check_entry(invocation, state) ?: state_load_config(state, &config);
	if (error)
		return error;
	auto_json_document struct json_document file = {0};
	struct process_spec process;
	const char *path = cli_value(invocation, FLAG_PROCESS);
	error = path ? describe_by_file(path, &config, &file, &process)
	             : describe_by_flags(invocation, &config, &process);
	return error ?: execute(state, &process, &inheritance, command_attachment(invocation));
}

static int enter_session(const struct invocation *invocation, struct state *state, struct outcome *outcome)
{
	return cli_refuse_flags(invocation, CONTAINER_FLAGS, "is not for a session of `glacis do`") ?: check_entry(invocation, state) ?: session_execute(invocation, state, outcome);
}

static int run_exec(const struct invocation *invocation)
{
	auto_state struct state state = NO_STATE;
	int error = command_open_state(invocation, &state);
	/* Whoever expects a session that has ended still gets a session's status, and its JSON. */
	if (error ? cli_find_given(invocation, SESSION_FLAGS) < 0 : !state.is_session)
		return error ?: enter_container(invocation, &state);
	auto_outcome struct outcome outcome = outcome_begin(invocation);
	return outcome_conclude(&outcome, error ?: enter_session(invocation, &state, &outcome));
}

const struct command command_exec = {
	.name = "exec",
	.operands = "ID [PROGRAM [ARGUMENT...]]",
	.summary = "Run another process in a container, or a command in a session",
	.description = "The process is like the container's first, but for what the flags say. In a\n"
		       "session it gets the streams, statuses and result of `glacis do`.",
	.example = "glacis exec web ps ax",
	.flags = SESSION_FLAGS | CONTAINER_FLAGS | FLAG_BIT(TTY) | FLAG_BIT(ENV) | FLAG_BIT(CWD) |
                 FLAG_BIT(USER) | FLAG_BIT(IGNORE_PAUSED) | FLAG_BIT(SUB_CGROUP) | FLAG_BIT(APPARMOR) |
                 FLAG_BIT(PROCESS_LABEL),
	.least_operands = 1,
	.most_operands = SIZE_MAX,
	.own_operands = 1,
	.enters_a_sandbox = true,
	.failure_code = EXIT_EXEC_FAILED,
	.run = run_exec,
};
