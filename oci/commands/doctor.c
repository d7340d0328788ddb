#include "oci/commands/commands.h"

#include <unistd.h>

#include "oci/doctor/checks.h"
#include "oci/host/files.h"

static int run_sandbox(const void *argument)
{
	const struct invocation *given = argument;
	const char *operands[] = {"/bin/sh", "-c", "echo a | { read line && [ $line = a ]; }", NULL};
	struct invocation trial = {
		.command = &command_do,
		.values[FLAG_CONFIG] = given->values[FLAG_CONFIG],
		.values[FLAG_SANDBOX_MEMORY] =
			(const char *[]){"none", NULL}, /* cgroups have a check of their own */
		.operands = operands,
		.operand_count = ARRAY_SIZE(operands) - 1,
	};
	/* Without input it leaves the terminal alone. */
	return descriptor_silence(STDIN_FILENO) ?: command_do.run(&trial);
}

/* This check is here since it runs another command. */
static struct finding check_sandbox(const struct invocation *invocation)
{
	char line[FINDING_SIZE] = "";
	int result = probe(run_sandbox, invocation, line);
	if (!result)
		return found_ok("a shell forked and used a pipe in one");
	if (result == EXIT_NOT_FOUND)
		return finding_make(VERDICT_WARNING, "try a bundle with `glacis run`",
		                    "the host has no /bin/sh to try in one");
	const char *remedy =
		"mend what has failed above, or look closer with `glacis --debug --strace do true`";
	if (result < 0 || *line)
		return finding_make(VERDICT_FAILED, remedy, "%s", *line ? line : strerror(-result));
	return finding_make(VERDICT_FAILED, remedy, "a shell ended with status %d in one", result);
}

static const struct {
	const char *name;
	check *run;
} checks[] = {
	{"kernel", check_kernel},   {"processor", check_processor},    {"namespaces", check_namespaces},
	{"yama", check_yama},       {"seccomp", check_seccomp},        {"rlimits", check_rlimits},
	{"cgroups", check_cgroups}, {"subids", check_subordinate_ids}, {"options", check_options},
	{"sandbox", check_sandbox},
};

static const char *const verdict_names[] = {"ok", "warning", "failed"};

static void print_finding(const char *name, const struct finding *finding)
{
	int column = printf("%-8s %-11s ", verdict_names[finding->verdict], name);
	printf("%s\n", finding->text);
	if (finding->remedy)
		printf("%*sremedy: %s\n", column, "", finding->remedy);
	fflush(stdout); /* or the next check's child would hold a copy */
}

static void put_finding(struct json_writer *writer, const char *name, const struct finding *finding)
{
	json_open_object(writer, name);
	json_put_string(writer, "verdict", verdict_names[finding->verdict]);
	json_put_text(writer, "finding", finding->text);
	if (finding->remedy)
		json_put_text(writer, "remedy", finding->remedy);
	json_close_object(writer);
}

static int run_doctor(const struct invocation *invocation)
{
	bool json = command_wants_json(invocation);
	bool failed = false;
	auto_json_writer struct json_writer writer = json_writer_create(true);
	json_open_object(&writer, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		struct finding finding = checks[i].run(invocation);
		failed |= finding.verdict == VERDICT_FAILED;
		if (json)
			put_finding(&writer, checks[i].name, &finding);
		else
			print_finding(checks[i].name, &finding);
	}
	json_close_object(&writer);
	return (json ? command_print_json(&writer) : 0) ?: failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_doctor = {
	.name = "doctor",
	.operands = "",
	.summary = "Check that this host can run sandboxes, and say what to change",
	.description = "It checks for the user who runs it, and changes nothing. The status is 1 if a\n"
		       "check has failed. A warning means that sandboxes run, but slower or without\n"
		       "some feature.",
	.flags = FLAG_BIT(FORMAT),
	.run = run_doctor,
};
