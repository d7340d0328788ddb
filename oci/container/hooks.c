#include "oci/container/hooks.h"

#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/host.h"
#include "oci/host/files.h"
#include "oci/report.h"
#include "sentry/control_protocol.h"

enum { OUTPUT_SHOWN_MAX = 512, MS_PER_SECOND = 1000 };

/* One run of a hook. Its streams are files, which it can neither block on nor keep open. */
struct hook_run {
	const struct config *config;
	const struct state *state;
	enum hook_stage stage;
	const struct hook *hook;
	const char *const *arguments;
	int input, output;
};

static int timeout_of(const struct hook *hook)
{
	return hook->timeout ? hook->timeout * MS_PER_SECOND : -1;
}

/* The container's mounts exist only in its Sentry, so the hook's own go to a namespace that ends with it. */
static bool enter_container(const struct hook_run *run)
{
	static const int flags[NAMESPACE_KINDS] = {CLONE_NEWUSER, CLONE_NEWIPC, CLONE_NEWUTS, CLONE_NEWNET};
	int joined = geteuid() ? CLONE_NEWUSER : 0;
	for (size_t kind = 0; kind < NAMESPACE_KINDS; kind++)
		joined |= run->config->namespaces[kind].wanted ? flags[kind] : 0;
	struct child stand_in = process_find(&run->state->processes[ROLE_STAND_IN]);
	return (!joined || !setns(stand_in.pidfd, joined)) && !unshare(CLONE_NEWNS) &&
	       !mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) && !chdir(run->config->root);
}

static _Noreturn void execute(const struct hook_run *run)
{
	const struct hook *hook = run->hook;
	ignore_result(chdir(run->state->bundle)); /* which may be gone by the time of poststop */
	if (dup2(run->input, STDIN_FILENO) >= 0 && dup2(run->output, STDOUT_FILENO) >= 0 &&
	    dup2(run->output, STDERR_FILENO) >= 0 &&
	    (run->stage != HOOK_CREATE_CONTAINER || enter_container(run)) &&
	    !descriptors_keep_only(NULL, 0)) {
		signals_unblock_all();
		execve(hook->path, (char *const *)run->arguments,
		       *hook->environment ? (char *const *)hook->environment : environ);
	}
	dprintf(STDERR_FILENO, "%m");
	_exit(EXIT_FAILURE);
}

/* This and run_in_guest return a status as wait4 gives it, -ETIME, -ECANCELED, or why it could not start. */
static int run_on_host(const struct hook_run *run)
{
	auto_child struct child child = NO_CHILD;
	int error = child_fork(&child, 0);
	if (error)
		return error;
	if (!child.pid)
		execute(run);
	/* While the container is made, `delete --force` waits for its lock, and can kill only the sandbox. */
	bool is_creating = run->stage <= HOOK_CREATE_CONTAINER;
	auto_close int stand_in =
		is_creating ? process_find(&run->state->processes[ROLE_STAND_IN]).pidfd : -1;
	if (is_creating && stand_in < 0)
		return -ECANCELED;
	struct pollfd watches[] = {{child.pidfd, POLLIN, 0}, {stand_in, POLLIN, 0}};
	if (poll(watches, ARRAY_SIZE(watches), timeout_of(run->hook)) <= 0)
		return -ETIME;
	return watches[1].revents ? -ECANCELED : child_reap(&child);
}

static int send_hook(const struct hook_run *run, int control)
{
	struct process_spec process = run->config->guest.process;
	process.program = run->hook->path;
	process.arguments = run->arguments;
	process.environment = *run->hook->environment ? run->hook->environment : process.environment;
	process.terminal_streams = 0;
	auto_streams struct process_streams streams = NO_STREAMS;
	for (int fd = 0; fd < STANDARD_STREAMS; fd++)
		streams.standard[fd] =
			fcntl(fd == STDIN_FILENO ? run->input : run->output, F_DUPFD_CLOEXEC, 0);
	auto_message struct control_message message = {0};
	control_put_process(&message, &process, &streams);
	return control_send(control, &message, 0);
}

/* The Sentry kills the process when the connection closes. */
static int run_in_guest(const struct hook_run *run, int control)
{
	int error = send_hook(run, control);
	for (bool started = false; !error; started = true) {
		if (!poll(&(struct pollfd){control, POLLIN, 0}, 1, timeout_of(run->hook)))
			return -ETIME;
		auto_message struct control_message answer = {0};
		error = control_receive(control, &answer, 0);
		if (!error && answer.type == CONTROL_EXITED)
			return answer.value & UINT16_MAX;
		if (!error && (started || answer.type != CONTROL_DONE))
			error = control_errno(&answer);
	}
	return error;
}

static void describe_outcome(const struct hook_run *run, int outcome, struct buf *complaint)
{
	char text[OUTPUT_SHOWN_MAX];
	int length = (int)MAX(pread(run->output, text, sizeof(text), 0), 0);
	while (length > 0 && text[length - 1] == '\n')
		length--;
	if (outcome == -ETIME)
		buf_printf(complaint, "took longer than %d s", run->hook->timeout);
	else if (outcome == -ECANCELED)
		buf_printf(complaint, "was killed, since the container has ended");
	else if (outcome < 0)
		buf_printf(complaint, "cannot be started: %s", strerrordesc_np(-outcome) ?: "");
	else
		buf_printf(complaint, "failed with status %d%s%.*s", exit_code_of(outcome),
		           length ? ": " : "", length, text);
}

static int run_hook(struct hook_run run, struct json_writer *state)
{
	auto_close int control = -1;
	if (run.stage == HOOK_START_CONTAINER) {
		control = state_connect(run.state);
		if (control < 0)
			return control;
	}
	const char *const name_only[] = {run.hook->path, NULL};
	run.arguments = *run.hook->arguments ? run.hook->arguments : name_only;
	auto_close int input = run.input = memfd_create("state", MFD_CLOEXEC);
	auto_close int output = run.output = memfd_create("output", MFD_CLOEXEC);
	int outcome = input < 0 || output < 0 ? host_errno() : json_write(state, input);
	outcome = outcome ?: (int)host_result(lseek(input, 0, SEEK_SET));
	outcome = outcome ?: control < 0 ? run_on_host(&run) : run_in_guest(&run, control);
	if (!outcome)
		return 0;

	char storage[LOG_MESSAGE_MAX];
	struct buf complaint = buf_over(storage, sizeof(storage));
	buf_printf(&complaint, "%s/config.json: the %s hook %s ", run.state->bundle,
	           config_hook_names[run.stage], run.hook->path);
	describe_outcome(&run, outcome, &complaint);
	if (run.stage != HOOK_POSTSTOP)
		return refuse("%s", buf_text(&complaint));
	log_warning("%s", buf_text(&complaint));
	return 0;
}

int hooks_run(const struct config *config, enum hook_stage stage, const struct state *state)
{
	static const enum status statuses[HOOK_STAGES] = {
		[HOOK_PRESTART] = STATUS_CREATING,         [HOOK_CREATE_RUNTIME] = STATUS_CREATING,
		[HOOK_CREATE_CONTAINER] = STATUS_CREATING, [HOOK_START_CONTAINER] = STATUS_CREATED,
		[HOOK_POSTSTART] = STATUS_RUNNING,         [HOOK_POSTSTOP] = STATUS_STOPPED,
	};
	const struct hook_list *list = &config->hooks[stage];
	if (!list->count)
		return 0;
	struct state shown = *state;
	if (stage == HOOK_START_CONTAINER)
		shown.processes[ROLE_STAND_IN].pid = 1; /* as the guest sees it */
	auto_json_writer struct json_writer writer = json_writer_create(false);
	state_describe(&shown, statuses[stage], config, &writer);
	int error = 0;
	for (size_t i = 0; !error && i < list->count; i++)
		error = run_hook((struct hook_run){config, state, stage, .hook = &list->hooks[i]}, &writer);
	return error;
}
