#include "sentry/control_connection.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "sentry/control_console.h"
#include "sentry/control_inheritance.h"
#include "sentry/control_protocol.h"
#include "sentry/control_requests.h"
#include "sentry/system/incidents.h"
#include "sentry/task/job.h"
#include "sentry/vfs/file.h"

#define NO_ROOM "the Sentry cannot take the request"

static void wake(void *argument)
{
	struct connection *connection = argument;
	connection->has_news = true;
	if (connection->fiber)
		sched_wake(connection->fiber);
}

static void await_news(struct connection *connection)
{
	if (!connection->has_news)
		sched_park();
	connection->has_news = false;
}

static void on_readable(struct host_watch *watch, uint32_t events)
{
	wake(container_of(watch, struct connection, watch));
}

struct connection connection_over(struct server *server, int socket)
{
	return (struct connection){.server = server, .watch = {.ready = on_readable, .fd = socket}};
}

static void on_exit_of(struct process *process, int status, void *argument)
{
	struct connection *connection = argument;
	connection->exited = true;
	connection->status = status;
	wake(connection);
}

/* A connection gets a few small answers, which its socket has room for. A peer that left needs none. */
static void answer(int fd, enum control_type type, int32_t value, const char *text)
{
	struct control_message message = {
		.type = type, .value = value, .payload = buf_reading(text, strlen(text))};
	ignore_result(control_send(fd, &message, MSG_DONTWAIT));
}

void connection_answer(int fd, int error, const struct boot_fault *fault)
{
	if (error && fault->is_explained)
		answer(fd, CONTROL_REFUSED, error, fault->subject);
	else if (error)
		answer(fd, fault->in_program ? CONTROL_NOT_STARTED : CONTROL_FAILED, error, fault->subject);
	else
		answer(fd, CONTROL_DONE, 0, "");
}

void connection_tell(const struct connection *connection, enum control_type type)
{
	answer(connection->watch.fd, type, 0, "");
}

int connection_load(struct connection *connection, const struct process_spec *spec,
                    struct process_streams *streams, struct boot_fault *fault)
{
	struct container *container = connection->server->container;
	struct spawn_request request = {.job = connection->job,
	                                .seccomp = connection->server->spec->seccomp,
	                                .exited = on_exit_of,
	                                .argument = connection};
	struct outside_process made = {0};
	int error = boot_process(container, spec, streams, request, &made, fault);
	connection->process = made.process;
	if (error || !made.master)
		return error;
	error = console_create(container, made.master, take_fd(&streams->console), wake, connection,
	                       &connection->console);
	return error ? boot_fail(fault, error, "cannot connect the terminal") : 0;
}

void connection_adopt(struct connection *connection, struct process *process, struct file *master,
                      int console_socket)
{
	connection->process = process_get(process);
	process_watch_exit(process, on_exit_of, connection);
	connection->job = job_get(process->job);
	if (connection->job) {
		connection->job->shrunk = wake;
		connection->job->argument = connection;
	}
	connection->master = master;
	connection->console_socket = console_socket;
	wake(connection);
}

static int connect_adopted_terminal(struct connection *connection)
{
	if (!connection->master)
		return 0;
	return console_create(connection->server->container, take(connection->master),
	                      connection->console_socket, wake, connection, &connection->console);
}

int connection_begin_job(struct connection *connection)
{
	incidents_forget();
	connection->job = job_create(wake, connection);
	return connection->job ? 0 : -ENOMEM;
}

void connection_end_job(struct connection *connection)
{
	while (connection->job && job_kill(connection->job, connection->server->container))
		await_news(connection);
}

/* Until the peer leaves or breaks the protocol or, with `until_exit`, the process ends. */
static int take_requests(struct connection *connection, bool until_exit)
{
	int error = 0;
	while (!error && !(until_exit && connection->exited)) {
		auto_message struct control_message message = {0};
		error = connect_adopted_terminal(connection);
		control_snapshot_await_thaw(connection);
		error = error ?: control_receive(connection->watch.fd, &message, MSG_DONTWAIT);
		if (error != -EAGAIN) {
			error = error ? error : control_request_obey(connection, &message);
			continue;
		}
		error = 0;
		if (connection->console && console_pump(connection->console))
			sched_pause();
		else
			await_news(connection);
	}
	return error;
}

/* For a job whose process has ended, so that nothing else which its stand-in may send still matters. */
static bool is_told_to_end(const struct connection *connection)
{
	for (;;) {
		auto_message struct control_message message = {0};
		int error = control_receive(connection->watch.fd, &message, MSG_DONTWAIT);
		if (error || message.type == CONTROL_END_JOB)
			return error != -EAGAIN;
	}
}

/* A timeout must be seen to be obeyed, even if nobody reads the terminal. */
static void drain_console(struct connection *connection)
{
	while (connection->console && !console_drain(connection->console)) {
		if (connection->job && is_told_to_end(connection)) {
			connection_end_job(connection);
			return;
		}
		await_news(connection);
	}
}

void connection_converse(struct connection *connection)
{
	connection->fiber = sched_current();
	int error = host_watch_start(&connection->watch, connection->watch.fd, POLLIN)
	                    ?: take_requests(connection, true);
	if (error == -ENOMEM || error == -ENOSPC || error == -EMFILE)
		answer(connection->watch.fd, CONTROL_FAILED, error, NO_ROOM);
	if (error)
		return;
	drain_console(connection);
	answer(connection->watch.fd, CONTROL_EXITED, connection->status, "");
	if (!connection->job)
		return;
	console_destroy(take(connection->console));
	take_requests(connection, false);
}

void server_keep_spare(struct server *server)
{
	if (!server->spare)
		ignore_result(host_file_create_memory(0, &server->spare)); /* the next command tries again */
}

/* A process dies with its stand-in, as it would if the two were one. */
static void serve_command(void *argument)
{
	auto_free struct connection *connection = argument;
	connection_converse(connection);
	host_watch_stop(&connection->watch);
	control_snapshot_drop(connection);
	if (connection->process && !connection->exited && !connection->disowned) {
		process_signal_from_outside(connection->process, SIGKILL);
		connection_end_job(connection);
	}
	while (connection->process && !connection->exited)
		await_news(connection);
	if (connection->job)
		connection->job->shrunk = NULL;
	job_put(connection->job);
	control_inheritance_drop(&connection->inheritance);
	console_destroy(connection->console);
	process_put(connection->process);
	close(connection->watch.fd);
	server_keep_spare(connection->server);
}

int connection_spawn(struct server *server, int socket)
{
	auto_close int fd = socket;
	auto_free struct connection *connection = alloc_new(struct connection);
	if (!connection || !sched_spawn(serve_command, connection)) {
		answer(fd, CONTROL_FAILED, -ENOMEM, NO_ROOM);
		return -ENOMEM;
	}
	*take(connection) = connection_over(server, take_fd(&fd));
	return 0;
}
