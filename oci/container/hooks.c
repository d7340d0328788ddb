#include "oci/container/hooks.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/host.h"
#include "oci/host/files.h"
#include "oci/report.h"

enum { OUTPUT_SHOWN_MAX = 512, MS_PER_SECOND = 1000 };

static _Noreturn void execute(const struct hook *hook, int input, int output)
{
	const char *const name_only[] = {hook->path, NULL};
	if (dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
	    dup2(output, STDERR_FILENO) >= 0 && !descriptors_keep_only(NULL, 0)) {
		signals_unblock_all();
		execve(hook->path, (char *const *)(*hook->arguments ? hook->arguments : name_only),
		       *hook->environment ? (char *const *)hook->environment : environ);
	}
	dprintf(STDERR_FILENO, "%m");
	_exit(EXIT_FAILURE);
}

/* Its streams are files, which it can neither block on nor keep open. A failure fills in `complaint`. */
static void run_hook(const struct hook *hook, struct json_writer *state, struct buf *complaint)
{
	auto_close int input = memfd_create("state", MFD_CLOEXEC);
	auto_close int output = memfd_create("output", MFD_CLOEXEC);
	auto_child struct child child = NO_CHILD;
	int error = input < 0 || output < 0 ? host_errno() : json_write(state, input);
	error = error ?: (int)host_result(lseek(input, 0, SEEK_SET)) ?: child_fork(&child, 0);
	if (error) {
		buf_printf(complaint, "cannot be started: %s", strerrordesc_np(-error));
		return;
	}
	if (!child.pid)
		execute(hook, input, output);
	if (!child_await(&child, hook->timeout ? hook->timeout * MS_PER_SECOND : -1)) {
		buf_printf(complaint, "took longer than %d s", hook->timeout);
		return;
	}
	int status = child_reap(&child);
	if (!status)
		return;
	char text[OUTPUT_SHOWN_MAX];
	int length = (int)pread(output, text, sizeof(text), 0);
	while (length > 0 && text[length - 1] == '\n')
		length--;
	buf_printf(complaint, "failed with status %d%s%.*s", exit_code_of(status), length > 0 ? ": " : "",
	           MAX(length, 0), text);
}

int hooks_run(const struct config *config, enum hook_stage stage, const struct state *state)
{
	static const enum status statuses[HOOK_STAGES] = {STATUS_CREATING, STATUS_CREATING, STATUS_RUNNING,
	                                                  STATUS_STOPPED};
	const struct hook_list *list = &config->hooks[stage];
	if (!list->count)
		return 0;
	auto_json_writer struct json_writer writer = json_writer_create(false);
	state_describe(state, statuses[stage], config, &writer);
	for (const struct hook *hook = list->hooks; hook < list->hooks + list->count; hook++) {
		char storage[LOG_MESSAGE_MAX];
		struct buf complaint = buf_over(storage, sizeof(storage));
		run_hook(hook, &writer, &complaint);
		if (complaint.size && stage < HOOK_POSTSTART)
			return refuse("the hook %s %s", hook->path, buf_text(&complaint));
		if (complaint.size)
			log_warning("the hook %s %s", hook->path, buf_text(&complaint));
	}
	return 0;
}
