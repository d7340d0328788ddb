#include "oci/stand_in/stand_in.h"

#include <sched.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/host.h"
#include "oci/host/files.h"
#include "oci/report.h"
#include "oci/sandbox/rootfs.h"
#include "sentry/control_protocol.h"

enum { WATCH_CONTROL, WATCH_SIGNALS, WATCH_LOG, WATCH_GOFER, WATCH_NETWORK, WATCH_CALLER, WATCH_RELAY };
enum { WATCHES = WATCH_RELAY + RELAY_WATCHES, LAST_WORDS_MS = 1000 };

int stand_in_catch_signals(void)
{
	sigset_t signals;
	sigfillset(&signals);
	/* These are about the stand-in's own use of a terminal. */
	sigdelset(&signals, SIGTTIN);
	sigdelset(&signals, SIGTTOU);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	return fd < 0 ? fail_host("cannot catch signals") : fd;
}

static void end(struct stand_in *stand_in, int exit_code)
{
	if (!stand_in->ended)
		stand_in->exit_code = exit_code;
	stand_in->ended = true;
}

/* A Sentry that has stopped reading must not hold the stand-in up. One that has died is noticed anyway. */
static void tell(struct stand_in *stand_in, enum control_type type, int32_t value)
{
	struct control_message message = {.type = type, .value = value};
	ignore_result(control_send(stand_in->sandbox.control, &message, MSG_DONTWAIT));
}

static void forward_size(struct stand_in *stand_in)
{
	uint16_t rows = 0;
	uint16_t columns = 0;
	terminal_get_size(&rows, &columns);
	tell(stand_in, CONTROL_RESIZE, (int32_t)((uint32_t)rows << 16 | columns));
}

static void forward_signal(struct stand_in *stand_in)
{
	struct signalfd_siginfo info;
	if (read(stand_in->signals, &info, sizeof(info)) != sizeof(info))
		return;
	int signal = (int)info.ssi_signo;
	if (signal == SIGCHLD || info.ssi_code == SI_TIMER || (pid_t)info.ssi_pid == getpid())
		return; /* about its own children, timer or broken pipe */
	if (signal == SIGHUP && stand_in->ignores_hangup)
		return;
	if (stand_in->is_keeper) {
		if (signal == SIGTERM || signal == SIGINT || signal == SIGHUP)
			end(stand_in, exit_code_of(signal));
		return;
	}
	if (signal == SIGWINCH && stand_in->relay.socket >= 0) {
		forward_size(stand_in);
		return;
	}
	/* What a terminal sends is meant for the whole job, which the shell then expects to stop. */
	bool from_terminal = info.ssi_code == SI_KERNEL;
	if (signal == SIGTSTP && from_terminal) {
		tell(stand_in, CONTROL_SIGNAL_GROUP, SIGSTOP);
		raise(SIGSTOP);
		tell(stand_in, CONTROL_SIGNAL_GROUP, SIGCONT);
	} else if (signal != SIGHUP || !from_terminal || stand_in->relay.socket < 0) {
		tell(stand_in, from_terminal ? CONTROL_SIGNAL_GROUP : CONTROL_SIGNAL, signal);
	}
}

static void relay_log(struct sandbox *sandbox)
{
	if (sandbox->log >= 0)
		report_relay(sandbox->log, &sandbox->failed);
}

/* Whether the error that the caller has met is the sandbox's first, and so the one to report. */
static bool is_first_failure(struct sandbox *sandbox)
{
	relay_log(sandbox);
	bool first = !sandbox->failed;
	sandbox->failed = true;
	return first;
}

/* A Gofer exits with 0 when the Sentry has gone, so one that ended otherwise is the cause. */
static enum role find_culprit(struct sandbox *sandbox, int *status)
{
	for (enum role role = ROLE_GOFER; role < ROLES; role++) {
		*status =
			child_await(&sandbox->processes[role], 0) ? child_reap(&sandbox->processes[role]) : 0;
		if (*status)
			return role;
	}
	if (child_await(&sandbox->processes[ROLE_SENTRY], LAST_WORDS_MS))
		*status = child_reap(&sandbox->processes[ROLE_SENTRY]);
	return ROLE_SENTRY;
}

static void end_by_failure(struct stand_in *stand_in, struct control_message *message)
{
	int error = control_errno(message);
	int exit_code = message->type == CONTROL_FAILED ? EXIT_OWN_FAILURE
	                : error == -ENOENT              ? EXIT_NOT_FOUND
	                                                : EXIT_CANNOT_EXECUTE;
	const char *searched = exit_code == EXIT_NOT_FOUND ? stand_in->searched : NULL;
	if (is_first_failure(&stand_in->sandbox))
		fail(error, "%s%s%s", buf_text(&message->payload), searched ? " from " : "", searched ?: "");
	end(stand_in, exit_code);
}

static void end_by_refusal(struct stand_in *stand_in, struct control_message *message)
{
	if (is_first_failure(&stand_in->sandbox))
		report_failure(message);
	end(stand_in, EXIT_OWN_FAILURE);
}

static void end_by_loss(struct stand_in *stand_in)
{
	struct sandbox *sandbox = &stand_in->sandbox;
	if (!sandbox->processes[ROLE_SENTRY].pid) {
		stand_in->lost = true;
		end(stand_in, exit_code_of(SIGKILL)); /* an exec, whose container has ended */
		return;
	}
	int status = 0;
	const char *name = role_names[find_culprit(sandbox, &status)].title;
	/* A Sentry that fails to boot can hang up on a Gofer before it says why. */
	auto_message struct control_message last = {0};
	if (!control_receive(sandbox->control, &last, MSG_DONTWAIT) && last.type == CONTROL_FAILED) {
		end_by_failure(stand_in, &last);
		return;
	}
	stand_in->lost = true;
	if (is_first_failure(sandbox)) {
		if (WIFSIGNALED(status))
			log_error("the %s was killed by SIG%s", name, sigabbrev_np(WTERMSIG(status)) ?: "RT");
		else
			log_error("the %s has ended without a reason", name);
	}
	end(stand_in, status == SIGKILL ? exit_code_of(status) : EXIT_OWN_FAILURE);
}

/* Returns whether the Sentry said CONTROL_DONE. */
static bool hear_sentry(struct stand_in *stand_in)
{
	auto_message struct control_message message = {0};
	int error = control_receive(stand_in->sandbox.control, &message, MSG_DONTWAIT);
	if (!error && message.type == CONTROL_DONE)
		return true;
	if (!error && message.type == CONTROL_EXITED)
		end(stand_in, exit_code_of(message.value));
	else if (!error && (message.type == CONTROL_FAILED || message.type == CONTROL_NOT_STARTED))
		end_by_failure(stand_in, &message);
	else if (!error && message.type == CONTROL_REFUSED)
		end_by_refusal(stand_in, &message);
	else if (!error && message.type == CONTROL_WAITING)
		stand_in->awaits_input = true;
	else
		end_by_loss(stand_in);
	return false;
}

/*
 * A client finds a container's files through its pid: `podman cp` joins that process's mount namespace, and
 * would otherwise read and write the host's root. From a new user namespace the Gofer is out of reach, and an
 * empty root makes such a client fail instead. Either way no path may be opened from here on.
 */
static int leave_host_files(const struct sandbox *sandbox)
{
	tzset(); /* or the first timestamp would read the guest's /etc/localtime */
	if (!setns(sandbox->processes[ROLE_GOFER].pidfd, CLONE_NEWNS))
		return 0;
	return rootfs_keep_mounts_apart() ?: rootfs_enter_empty();
}

/* The caller sends an enum caller_word, and waits for it to come back or for the socket to close. */
static void hear_caller(struct stand_in *stand_in)
{
	uint8_t word;
	if (recv(stand_in->caller, &word, sizeof(word), 0) != sizeof(word)) {
		stand_in->abandoned = !stand_in->has_left_host;
		end(stand_in, exit_code_of(SIGKILL));
	} else if (stand_in->sandbox.processes[ROLE_GOFER].pid && !stand_in->is_keeper &&
	           !stand_in->has_left_host) {
		stand_in->has_left_host = true;
		if (leave_host_files(&stand_in->sandbox))
			end(stand_in, EXIT_OWN_FAILURE);
		else if (word == CALLER_SHOWS_PID &&
		         !channel_send_bytes(stand_in->caller, &word, sizeof(word), 0))
			return;
	}
	host_close(&stand_in->caller);
}

bool stand_in_serve(struct stand_in *stand_in, struct pollfd *extra, size_t count)
{
	struct sandbox *sandbox = &stand_in->sandbox;
	struct pollfd watches[WATCHES + STAND_IN_EXTRA_WATCHES] = {
		[WATCH_CONTROL] = {.fd = sandbox->control, .events = POLLIN},
		[WATCH_SIGNALS] = {.fd = stand_in->signals, .events = POLLIN},
		[WATCH_LOG] = {.fd = sandbox->log, .events = POLLIN},
		[WATCH_GOFER] = {.fd = sandbox->processes[ROLE_GOFER].pidfd, .events = POLLIN},
		[WATCH_NETWORK] = {.fd = sandbox->processes[ROLE_NETWORK].pidfd, .events = POLLIN},
		[WATCH_CALLER] = {.fd = stand_in->caller, .events = POLLIN},
	};
	relay_watch(&stand_in->relay, watches + WATCH_RELAY);
	for (size_t i = 0; i < count; i++)
		watches[WATCHES + i] = extra[i];
	if (poll(watches, WATCHES + count, -1) < 0)
		return false;
	for (size_t i = 0; i < count; i++)
		extra[i] = watches[WATCHES + i];
	relay_serve(&stand_in->relay, watches + WATCH_RELAY);
	if (watches[WATCH_LOG].revents)
		relay_log(sandbox);
	if (watches[WATCH_SIGNALS].revents)
		forward_signal(stand_in);
	if (watches[WATCH_CALLER].revents)
		hear_caller(stand_in);
	/* What the Sentry sent before it died comes first. */
	bool gofer_ended = watches[WATCH_GOFER].revents || watches[WATCH_NETWORK].revents;
	return (watches[WATCH_CONTROL].revents || gofer_ended) && hear_sentry(stand_in);
}

static int prepare(struct stand_in *stand_in, struct process_spec *process, struct process_streams *streams)
{
	stand_in->sandbox = NO_SANDBOX;
	stand_in->relay = NO_RELAY;
	stand_in->signals = stand_in_catch_signals();
	terminal_get_size(&process->rows, &process->columns); /* only now is no later SIGWINCH lost */
	int error = stand_in->is_keeper ? 0 : relay_open(&stand_in->relay, process, streams);
	return error ? error : MIN(stand_in->signals, 0);
}

static bool await_process(struct stand_in *stand_in, int error)
{
	if (error)
		end(stand_in, EXIT_OWN_FAILURE);
	while (!stand_in->ended && !stand_in_serve(stand_in, NULL, 0))
		continue;
	if (stand_in->ended)
		return false;
	stand_in->relay.may_show = true;
	/* Whoever is at the other end of a stream must see when the guest closes it. */
	if (stand_in->relay.socket < 0) {
		ignore_result(descriptor_silence(STDIN_FILENO)); /* at worst it sees that later */
		ignore_result(descriptor_silence(STDOUT_FILENO));
	}
	return true;
}

bool stand_in_create(struct stand_in *stand_in, struct sandbox_request request)
{
	struct config config = *request.config;
	request.config = &config;
	request.streams = NO_STREAMS;
	stand_in->is_keeper = config.guest.runs_jobs;
	int error = prepare(stand_in, &config.guest.process, &request.streams);
	if (!error)
		error = sandbox_launch(&stand_in->sandbox, &request);
	process_streams_close(&request.streams);
	return await_process(stand_in, error);
}

static int send_process(int control, const struct process_spec *process, struct process_streams *streams)
{
	auto_message struct control_message message = {0};
	control_put_process(&message, process, streams);
	int error = control_send(control, &message, 0);
	return error ? fail(error, "cannot send the command to the container") : 0;
}

bool stand_in_exec(struct stand_in *stand_in, struct exec_request request)
{
	auto_streams struct process_streams streams = request.streams;
	int error = prepare(stand_in, &request.process, &streams);
	stand_in->sandbox.control = request.control;
	stand_in->sandbox.log = request.log;
	stand_in->relay.shown_max = request.shown_max;
	return await_process(stand_in, error ?: send_process(request.control, &request.process, &streams));
}

int stand_in_finish(struct stand_in *stand_in)
{
	while (!stand_in->ended)
		stand_in_serve(stand_in, NULL, 0);
	host_close(&stand_in->caller);
	relay_close(&stand_in->relay);
	stand_in->sandbox.failed = true; /* the verdict is in, and what fails from here on fails by it */
	relay_log(&stand_in->sandbox);
	sandbox_destroy(&stand_in->sandbox);
	host_close(&stand_in->signals);
	return stand_in->exit_code;
}
