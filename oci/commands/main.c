/* The entry point of glacis: puts the process in a known state, then runs one command. */
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "oci/commands/commands.h"
#include "oci/do/project_links.h"
#include "oci/host/files.h"

static void reset_inheritance(void)
{
	/* The next file would take the place of a closed stream, and the guest would get it. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && descriptor_silence(fd))
			_exit(EXIT_FAILURE);
	signal(SIGCHLD, SIG_DFL); /* ignored, it would leave no child to wait for */
}

static int dispatch(const struct invocation *invocation)
{
	if (cli_is_set(invocation, FLAG_VERSION)) {
		printf("glacis version " GLACIS_VERSION "\nspec: " OCI_VERSION "\n");
		return EXIT_SUCCESS;
	}
	if (cli_is_set(invocation, FLAG_HELP) || !invocation->command) {
		command_print_help(invocation->command);
		return EXIT_SUCCESS;
	}
	struct report_options options = {
		.file = cli_value(invocation, FLAG_LOG),
		.json = !strcmp(cli_value(invocation, FLAG_LOG_FORMAT) ?: "", "json"),
		.debug = cli_is_set(invocation, FLAG_DEBUG),
	};
	/* An engine's exec names its log by an absolute path, and has no project. */
	bool has_project = invocation->command == &command_do ||
	                   (invocation->command == &command_exec && options.file && *options.file != '/');
	int error = has_project ? project_links_check("log", options.file) : 0;
	return error ?: report_configure(&options) ?: invocation->command->run(invocation);
}

int main(int argc, char **argv)
{
	reset_inheritance();
	auto_invocation struct invocation invocation = {0};
	int result = cli_parse(&invocation, command_table, argv) ?: dispatch(&invocation);
	if (!result && fflush(stdout))
		result = fail_host("cannot write to standard output");
	if (result >= 0)
		return result;
	return invocation.command && invocation.command->failure_code ? invocation.command->failure_code
	                                                              : EXIT_FAILURE;
}
