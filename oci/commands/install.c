#include "oci/commands/commands.h"

#include <ctype.h>
#include <libgen.h>
#include <limits.h>
#include <sys/auxv.h>

#include "base/alloc.h"
#include "base/utf8.h"
#include "oci/install/engines.h"

#define OPERATORS_FLAGS (FLAG_BIT(VERSION) - FLAG_BIT(CONFIG))

static bool is_plain_text(const char *text)
{
	for (const char *letter = text; *letter; letter++)
		if (iscntrl((unsigned char)*letter))
			return false;
	return utf8_is_valid(text);
}

/* The last name is not followed, since that of a link such as glacis@strict chooses the options. */
static int find_own_path(char **path)
{
	const char *called = (const char *)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
	auto_free char *copy = need(alloc_string(called));
	char folder[PATH_MAX];
	if (!realpath(dirname(copy), folder))
		return fail_host("cannot find the folder of %s", called);
	const char *slash = strrchr(called, '/');
	*path = need(alloc_printf("%s/%s", folder[1] ? folder : "", slash ? slash + 1 : called));
	return is_plain_text(*path) ? 0 : refuse("an engine's settings cannot hold the path %s", *path);
}

/* "glacis", or "glacis-NAME" for glacis@NAME. */
static char *name_runtime(const char *path)
{
	const char *at = strchr(strrchr(path, '/'), '@');
	char *name = need(at ? alloc_printf("glacis-%s", at + 1) : alloc_string("glacis"));
	for (char *letter = name; *letter; letter++)
		if (!isalnum((unsigned char)*letter) && *letter != '_')
			*letter = '-';
	return name;
}

static int change(const struct engine *engine, struct settings_file *file,
                  const struct runtime_entry *runtime, const char *text)
{
	if (!strcmp(buf_text(&file->text), text)) {
		printf("%s already has the runtime %s, as %s.\n", file->path, runtime->name, runtime->path);
		return 0;
	}
	int error = settings_file_replace(file, text);
	if (error)
		return error;
	printf("%s now has the runtime %s, as %s.\n", file->path, runtime->name, runtime->path);
	if (engine->next_step)
		printf("Run `%s`, and then try", engine->next_step);
	printf("%s `%s run --rm --runtime=%s debian uname -r`.\n", engine->next_step ? "" : "Try",
	       engine->name, runtime->name);
	return 0;
}

static int install(const struct invocation *invocation, const struct engine *engine,
                   const struct runtime_entry *runtime)
{
	bool changes = engine->edits && !cli_is_set(invocation, FLAG_PRINT);
	auto_free char *usual = engine->default_file(runtime);
	const char *path = cli_value(invocation, FLAG_SETTINGS_FILE) ?: usual;
	if (!*path)
		return refuse("--file needs a path that is not empty");
	auto_settings_file struct settings_file file = NO_SETTINGS_FILE;
	auto_buf struct buf text = buf_growing(JSON_SIZE_MAX);
	int error = settings_file_open(&file, path, changes) ?: engine->compose(&file, runtime, &text);
	const char *composed = buf_text(&text);
	if (error || text.error)
		return error ?: fail(text.error, "cannot compose the settings");
	if (changes)
		return change(engine, &file, runtime, composed);
	if (!engine->edits)
		fprintf(stderr, "Add these lines to %s, and then run `%s`.\n\n", path, engine->next_step);
	fputs(composed, stdout);
	return 0;
}

static int run_install(const struct invocation *invocation)
{
	const struct engine *engine = engine_find(invocation->operands[0]);
	if (!engine)
		return refuse("install takes %s, not \"%s\"", command_install.operands,
		              invocation->operands[0]);
	auto_free char *path = NULL;
	int error = cli_refuse_flags(invocation, OPERATORS_FLAGS,
	                             "is not passed on to the engine; set options in the configuration file");
	error = error ?: find_own_path(&path);
	if (error)
		return error;
	auto_free char *name = name_runtime(path);
	return install(invocation, engine, &(struct runtime_entry){name, path});
}

const struct command command_install = {
	.name = "install",
	.operands = "docker|podman|containerd",
	.summary = "Add this program to an engine's runtimes",
	.description = "For Docker it changes daemon.json, and keeps all else in it. For Podman it\n"
		       "writes a file into containers.conf.d. For containerd it prints the lines to\n"
		       "add. It restarts nothing. Run through a link named glacis@NAME, it adds that\n"
		       "as the runtime glacis-NAME.",
	.example = "sudo glacis install docker",
	.flags = FLAG_BIT(SETTINGS_FILE) | FLAG_BIT(PRINT),
	.least_operands = 1,
	.most_operands = 1,
	.run = run_install,
};
