#include "oci/do/outcome.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/utf8.h"
#include "oci/report.h"
#include "oci/stand_in/stand_in.h"

enum { RESULT_VERSION = 1 };

static struct outcome *collector;

struct outcome outcome_begin(const struct invocation *invocation)
{
	return (struct outcome){
		.json = cli_is_set(invocation, FLAG_JSON),
		.json_fd = STDOUT_FILENO,
		.outputs = {NO_OUTPUT, NO_OUTPUT},
	};
}

void outcome_free(struct outcome *outcome)
{
	incident_configure(NULL);
	if (outcome->json_fd != STDOUT_FILENO)
		host_close(&outcome->json_fd);
	change_list_free(&outcome->changes);
	outputs_free(outcome->outputs);
	arena_free(&outcome->strings);
}

const char *outcome_keep(struct outcome *outcome, const char *text)
{
	return text ? arena_string(&outcome->strings, text) : NULL;
}

static void collect(const struct incident *incident)
{
	struct incident_list *list = &collector->incidents[incident->kind];
	for (size_t i = 0; i < list->count; i++)
		if (!strcmp(list->items[i].subject, incident->subject))
			return;
	if (list->count == INCIDENTS_MAX)
		return;
	list->items[list->count++] = (struct incident){
		incident->kind, outcome_keep(collector, incident->subject),
		outcome_keep(collector, incident->reason), outcome_keep(collector, incident->remedy)};
	char storage[LOG_MESSAGE_MAX];
	struct buf text = buf_over(storage, sizeof(storage));
	incident_describe(incident, &text);
	log_info("%s", buf_text(&text));
}

void outcome_collect_incidents(struct outcome *outcome)
{
	collector = outcome;
	incident_configure(collect);
}

static void put_seconds(struct json_writer *writer, const char *key, uint64_t nanoseconds)
{
	auto_free char *number = need(alloc_printf("%" PRIu64 ".%06" PRIu64, nanoseconds / NS_PER_SECOND,
	                                           nanoseconds % NS_PER_SECOND / NS_PER_US));
	json_put_numeral(writer, key, number);
}

static void put_output(struct json_writer *writer, const char *key, const struct output *output)
{
	const uint8_t *bytes = output->held.data ?: (const uint8_t *)"";
	size_t size = output->held.size;
	json_put_bytes(writer, key, bytes, output->truncated ? utf8_whole_size(bytes, size) : size);
}

static void put_subjects(struct json_writer *writer, const char *key, const struct incident_list *list)
{
	json_open_array(writer, key);
	for (size_t i = 0; i < list->count; i++)
		json_put_text(writer, NULL, list->items[i].subject);
	json_close_array(writer);
}

static void put_changes(struct json_writer *writer, const struct change_list *list)
{
	json_open_array(writer, "files_changed");
	for (size_t i = 0; i < list->count; i++) {
		json_open_object(writer, NULL);
		json_put_text(writer, "path", list->items[i].path);
		json_put_string(writer, "change", change_kind_name(list->items[i].kind));
		json_close_object(writer);
	}
	json_close_array(writer);
	json_put_bool(writer, "files_changed_truncated", list->truncated);
}

static void put_denials(struct json_writer *writer, const struct incident_list *list)
{
	json_open_array(writer, "denials");
	for (const struct incident *denial = list->items; denial < list->items + list->count; denial++) {
		json_open_object(writer, NULL);
		json_put_text(writer, "to", denial->subject);
		json_put_text(writer, "reason", denial->reason);
		json_put_text(writer, "remedy", denial->remedy);
		json_close_object(writer);
	}
	json_close_array(writer);
}

static int print_json(const struct outcome *outcome)
{
	auto_json_writer struct json_writer writer = json_writer_create(false);
	json_open_object(&writer, NULL);
	json_put_number(&writer, "version", RESULT_VERSION);
	json_put_number(&writer, "exit_code", outcome->exit_code);
	put_output(&writer, "stdout", &outcome->outputs[0]);
	/* As a shell would, it says there why nothing ran. */
	if (outcome->started || !report_first_error())
		put_output(&writer, "stderr", &outcome->outputs[1]);
	else
		json_put_text(&writer, "stderr", report_first_error());
	json_put_bool(&writer, "truncated", outcome->truncated);
	json_put_bool(&writer, "timed_out", outcome->timed_out);
	json_put_bool(&writer, "oom_killed", outcome->used.oom_killed);
	put_seconds(&writer, "duration_seconds", outcome->used.duration_ns);
	put_seconds(&writer, "cpu_seconds", outcome->used.cpu_ns);
	json_put_unsigned(&writer, "peak_memory_bytes", outcome->used.peak_memory_bytes);
	json_put_text(&writer, "working_folder", outcome->working_folder);
	put_changes(&writer, &outcome->changes);
	put_denials(&writer, &outcome->incidents[INCIDENT_DENIAL]);
	put_subjects(&writer, "unsupported_syscalls", &outcome->incidents[INCIDENT_UNSUPPORTED]);
	put_subjects(&writer, "limits_reached", &outcome->incidents[INCIDENT_LIMIT]);
	JSON_PUT_STRINGS(&writer, "limits_unenforced", outcome->memory_is_unenforced ? "memory" : NULL);
	json_put_text(&writer, "error", report_first_error());
	json_close_object(&writer);
	int error = json_write(&writer, outcome->json_fd);
	return error ? fail(error, "cannot write to standard output") : 0;
}

static void add_clause(struct buf *line, const struct incident *incident)
{
	buf_put_text(line, line->size ? "; " : "");
	if (incident->kind == INCIDENT_LIMIT && !strcmp(incident->subject, "timeout"))
		buf_put_text(line, "timed out: ");
	else if (incident->kind == INCIDENT_LIMIT && !strcmp(incident->subject, "memory"))
		buf_put_text(line, "out of memory: ");
	else if (incident->kind == INCIDENT_LIMIT && !strcmp(incident->subject, "max-output"))
		buf_put_text(line, "output truncated: ");
	incident_describe(incident, line);
}

/* Every limit, and the first of each other kind. */
static void print_closing_line(const struct outcome *outcome)
{
	char storage[LOG_MESSAGE_MAX];
	struct buf line = buf_over(storage, sizeof(storage));
	for (enum incident_kind kind = 0; kind < INCIDENT_KINDS; kind++) {
		const struct incident_list *list = &outcome->incidents[kind];
		size_t shown = kind == INCIDENT_LIMIT ? list->count : MIN(list->count, 1);
		for (size_t i = 0; i < shown; i++)
			add_clause(&line, &list->items[i]);
		if (shown < list->count)
			buf_printf(&line, " (and %zu more)", list->count - shown);
	}
	if (outcome->hint && isatty(STDERR_FILENO))
		buf_printf(&line, "%s%s", line.size ? "; " : "", outcome->hint);
	if (outcome->errors_were_cut)
		fputc('\n', stderr);
	if (line.size)
		log_error("%s", buf_text(&line));
}

int outcome_conclude(struct outcome *outcome, int error)
{
	if (error)
		outcome->exit_code = EXIT_OWN_FAILURE;
	if (outcome->json)
		return print_json(outcome) ? EXIT_OWN_FAILURE : outcome->exit_code;
	if (outcome->exit_code && !error)
		print_closing_line(outcome);
	return outcome->exit_code;
}
