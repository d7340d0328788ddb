#include "oci/commands/commands.h"

#include <dirent.h>

#include "base/alloc.h"
#include "base/utf8.h"

#define ROW_FORMAT "%-24s %-8s %-8s %-32s %-32s %s\n"

static int is_container(const struct dirent *entry)
{
	return (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) && strcmp(entry->d_name, ".") != 0 &&
	       strcmp(entry->d_name, "..") != 0;
}

static void print_row(const struct state *state, enum status status)
{
	char pid[16];
	char created[TIMESTAMP_SIZE];
	snprintf(pid, sizeof(pid), "%d", status == STATUS_STOPPED ? 0 : state->processes[ROLE_STAND_IN].pid);
	json_format_time(state->created, created);
	auto_free char *owner = state_owner(state);
	auto_buf struct buf bundle = buf_growing(SIZE_MAX);
	utf8_put_printable(&bundle, state->bundle ?: "");
	printf(ROW_FORMAT, state->id, pid, status_name(status), buf_text(&bundle), created, owner);
}

/* One that cannot be read has been reported, and does not hide the others. */
static void show(const struct invocation *invocation, const char *id, struct json_writer *writer)
{
	auto_state struct state state = NO_STATE;
	auto_config struct config config = {0};
	if (state_open_if_present(&state, cli_value(invocation, FLAG_ROOT), id) || state.directory < 0)
		return;
	if (cli_is_set(invocation, FLAG_QUIET))
		puts(id);
	else if (!command_wants_json(invocation))
		print_row(&state, state_status(&state));
	else if (!state_load_config_if_present(&state, &config))
		state_describe(&state, state_status(&state), &config, writer);
}

static int run_list(const struct invocation *invocation)
{
	auto_free char *root = state_root(cli_value(invocation, FLAG_ROOT));
	struct dirent **entries = NULL;
	int count = scandir(root, &entries, is_container, alphasort);
	if (count < 0 && errno != ENOENT)
		return fail_host("cannot read %s", root);
	bool quiet = cli_is_set(invocation, FLAG_QUIET);
	if (!quiet && !command_wants_json(invocation))
		printf(ROW_FORMAT, "ID", "PID", "STATUS", "BUNDLE", "CREATED", "OWNER");
	auto_json_writer struct json_writer writer = json_writer_create(false);
	json_open_array(&writer, NULL);
	for (int i = 0; i < count; i++) {
		show(invocation, entries[i]->d_name, &writer);
		free(entries[i]);
	}
	free(entries);
	json_close_array(&writer);
	return !quiet && command_wants_json(invocation) ? command_print_json(&writer) : 0;
}

const struct command command_list = {
	.name = "list",
	.operands = "",
	.summary = "List the containers",
	.flags = FLAG_BIT(FORMAT) | FLAG_BIT(QUIET),
	.run = run_list,
};
