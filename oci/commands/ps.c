#include "oci/commands/commands.h"

#include <dirent.h>

/* What a host process is to the container, or NULL. */
static const char *role_of(const struct state *state, pid_t pid)
{
	for (size_t role = 0; role < ROLES; role++)
		if (pid == state->processes[role].pid)
			return role_names[role].process;
	pid_t sentry = state->processes[ROLE_SENTRY].pid;
	return sentry && process_parent_of(pid) == sentry ? "glacis-stub" : NULL;
}

static int run_ps(const struct invocation *invocation)
{
	auto_state struct state state = NO_STATE;
	int error = command_open_state(invocation, &state);
	if (error)
		return error;
	DIR *proc = opendir("/proc");
	if (!proc)
		return fail_host("cannot read /proc");
	bool json = command_wants_json(invocation);
	bool stopped = state_status(&state) == STATUS_STOPPED;
	if (!json)
		printf("%-8s %s\n", "PID", "CMD");
	auto_json_writer struct json_writer writer = json_writer_create(false);
	json_open_array(&writer, NULL);
	for (const struct dirent *entry; !stopped && (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		const char *role = pid ? role_of(&state, pid) : NULL;
		if (role && json)
			json_put_number(&writer, NULL, pid);
		else if (role)
			printf("%-8d %s\n", pid, role);
	}
	closedir(proc);
	json_close_array(&writer);
	return json ? command_print_json(&writer) : 0;
}

const struct command command_ps = {
	.name = "ps",
	.operands = "ID",
	.summary = "List a container's processes on the host",
	.flags = FLAG_BIT(FORMAT),
	.least_operands = 1,
	.most_operands = 1,
	.run = run_ps,
};
