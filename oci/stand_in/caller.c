#include "oci/stand_in/caller.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/host.h"
#include "oci/host/files.h"
#include "oci/host/sockets.h"
#include "oci/report.h"

static int open_console(const struct attachment *attachment, const struct process_spec *process, int *slave)
{
	if (attachment->console_socket && !process->terminal_streams)
		return refuse("--console-socket needs a process with a terminal");
	if (!attachment->console_socket && process->terminal_streams && attachment->detach)
		return refuse("a detached process with a terminal needs --console-socket");
	if (!attachment->console_socket)
		return 0;
	*slave = terminal_hand_over(attachment->console_socket, process);
	return MIN(*slave, 0);
}

/* In a session of its own it gets each signal once, from the caller, and none from the caller's terminal. */
static int become_stand_in(int channel, int slave, struct kept_descriptors kept)
{
	int error = setsid() < 0 ? fail_host("cannot start a session") : 0;
	if (!error && slave >= 0)
		error = terminal_adopt(slave);
	if (error)
		return error;
	error = descriptors_keep_only((int[]){channel, kept.socket, kept.lock, kept.visit, report_file()}, 5);
	return error ? fail(error, CANNOT_CONFINE "it refuses close_range") : 0;
}

int caller_fork(struct forked_stand_in *forked, const struct attachment *attachment,
                const struct process_spec *process, struct kept_descriptors kept, struct stand_in *stand_in)
{
	auto_close int slave = -1;
	auto_close int channel = -1;
	int error = open_console(attachment, process, &slave);
	if (!error)
		error = socket_pair_open(SOCK_SEQPACKET, &forked->channel, &channel);
	if (error)
		return error;
	forked->shares_terminal = process->terminal_streams && slave < 0;
	prctl(PR_SET_CHILD_SUBREAPER, 1); /* for the Sentry and the Gofer of a stand-in that is killed */
	if (forked->cgroup < 0 || child_fork_into(&forked->child, forked->cgroup))
		error = child_fork(&forked->child, 0);
	if (error)
		return fail(error, "cannot start a process");
	if (forked->child.pid)
		return 0;
	*stand_in = (struct stand_in){.caller = take_fd(&channel), .has_own_terminal = slave >= 0};
	if (become_stand_in(stand_in->caller, take_fd(&slave), kept))
		_exit(EXIT_OWN_FAILURE);
	return 0;
}

void caller_notify(struct stand_in *stand_in)
{
	struct process_identity children[ROLES];
	for (size_t role = 0; role < ROLES; role++)
		children[role] = process_identify(stand_in->sandbox.processes[role].pid);
	/* Its errors went to the caller's stream so far, and a client waits for that to close. */
	if (stand_in->has_own_terminal)
		dup2(STDOUT_FILENO, STDERR_FILENO);
	/* If the caller has died, the stand-in hears of it next. */
	ignore_result(channel_send_bytes(stand_in->caller, children, sizeof(children), 0));
}

/* Clients take it that the number has no newline. */
static int write_pid_file(const char *path, pid_t pid)
{
	auto_close int draft = file_draft(AT_FDCWD, path, 0644);
	int error = draft < 0 ? draft : (int)MIN(host_result(dprintf(draft, "%d", pid)), 0);
	error = error ?: file_publish(AT_FDCWD, path);
	return error ? fail(error, "cannot write %s", path) : 0;
}

static int send_pidfd(const char *path, int pidfd)
{
	auto_close int socket = socket_connect(path, SOCK_STREAM);
	int error = socket < 0 ? socket : socket_send_descriptor(socket, pidfd, "pidfd");
	return error ? fail(error, "cannot send a pidfd to %s", path) : 0;
}

int caller_await(struct forked_stand_in *forked, const struct attachment *attachment)
{
	if (recv(forked->channel, forked->children, sizeof(forked->children), 0) !=
	    sizeof(forked->children)) {
		int status = child_reap(&forked->child);
		if (WIFSIGNALED(status))
			return refuse("the container's process was killed by signal %d as it started",
			              WTERMSIG(status));
		return -ECHILD;
	}
	if (!attachment->detach) {
		forked->signals = stand_in_catch_signals();
		if (forked->signals < 0)
			return forked->signals;
	}
	if (forked->shares_terminal)
		terminal_make_raw(&forked->terminal);
	int error = attachment->pidfd_socket ? send_pidfd(attachment->pidfd_socket, forked->child.pidfd) : 0;
	return error || !attachment->pid_file ? error
	                                      : write_pid_file(attachment->pid_file, forked->child.pid);
}

static void tell(const struct forked_stand_in *forked, uint8_t word)
{
	ignore_result(channel_send_bytes(forked->channel, &word, sizeof(word), 0));
	recv(forked->channel, &word, sizeof(word), 0);
}

void caller_show_pid(const struct forked_stand_in *forked)
{
	tell(forked, CALLER_SHOWS_PID);
}

void caller_release(struct forked_stand_in *forked)
{
	/* One that has ended already stays a zombie, for whoever adopts it to learn its status. */
	tell(forked, CALLER_LETS_GO);
	host_close(&forked->child.pidfd);
	memset(forked->children, 0, sizeof(forked->children));
}

int caller_attend(struct forked_stand_in *forked)
{
	struct pollfd watches[] = {{.fd = forked->child.pidfd, .events = POLLIN},
	                           {.fd = forked->signals, .events = POLLIN}};
	while (!watches[0].revents) {
		struct signalfd_siginfo info;
		if (poll(watches, ARRAY_SIZE(watches), -1) > 0 && watches[1].revents &&
		    read(forked->signals, &info, sizeof(info)) == sizeof(info))
			child_signal(&forked->child, (int)info.ssi_signo);
	}
	return exit_code_of(child_reap(&forked->child));
}

void caller_close(struct forked_stand_in *forked)
{
	child_end(&forked->child);
	/* They are the caller's children, and dying, only if the stand-in was killed. */
	for (size_t role = 0; role < ROLES; role++)
		if (forked->children[role].pid)
			waitpid(forked->children[role].pid, NULL, 0);
	terminal_restore(&forked->terminal);
	host_close(&forked->cgroup);
	host_close(&forked->channel);
	host_close(&forked->signals);
	*forked = NO_FORKED_STAND_IN;
}
