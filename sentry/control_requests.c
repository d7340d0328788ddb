#include "sentry/control_requests.h"

#include <signal.h>
#include <sys/socket.h>

#include "sentry/control_console.h"
#include "sentry/control_inheritance.h"
#include "sentry/fs/gofer/gofer_fs.h"
#include "sentry/snapshot/snapshot.h"
#include "sentry/task/job.h"
#include "sentry/task/pids.h"
#include "sentry/transfer/transfer.h"

static int bequeath(struct connection *connection)
{
	struct boot_fault fault = {0};
	struct process *heir = connection->server->stand_in->process;
	int error = heir ? control_inheritance_pass(&connection->inheritance, heir, &fault) : -ESRCH;
	connection_answer(connection->watch.fd, error, &fault);
	return error;
}

static int tell_usage(const struct connection *connection)
{
	if (!connection->job)
		return -ESRCH;
	const struct usage *used = &connection->job->usage;
	struct job_usage usage = {(uint64_t)(used->cpu.user_ns + used->cpu.system_ns),
	                          used->memory.peak_resident_bytes};
	struct control_message message = {.type = CONTROL_DONE,
	                                  .payload = buf_reading(&usage, sizeof(usage))};
	return control_send(connection->watch.fd, &message, MSG_DONTWAIT);
}

static int load_command(struct connection *connection, const struct process_spec *spec,
                        struct process_streams *streams, struct boot_fault *fault)
{
	struct server *server = connection->server;
	server->awaits_image = false;
	/* It must see what `docker cp` has just put in the root. */
	gofer_fs_doubt_caches(server->container->gofer);
	int error = server->spec->runs_jobs ? connection_begin_job(connection) : 0;
	error = error ?: connection_load(connection, spec, streams, fault);
	error = error ?: control_inheritance_pass(&connection->inheritance, connection->process, fault);
	if (!error && spec->roles & PROCESS_IS_PROGRAM) {
		process_put(server->program);
		server->program = process_get(connection->process);
	}
	return error;
}

static int exec(struct connection *connection, struct control_message *message)
{
	struct boot_fault fault = {.subject = "cannot read the request"};
	struct process_spec spec = {0};
	auto_streams struct process_streams streams = NO_STREAMS;
	int error = connection->process ? -EALREADY : control_get_process(message, &spec, &streams);
	bool resumes = spec.roles & PROCESS_RESUMES;
	if (!error && spec.roles && !connection->server->spec->runs_jobs)
		error = -EBADMSG;
	if (!error)
		error = resumes ? control_snapshot_restore(connection, connection, &spec, &streams, &fault)
		                : load_command(connection, &spec, &streams, &fault);
	control_free_process(&spec);
	connection_answer(connection->watch.fd, error, &fault);
	if (error)
		return error;
	if (spec.roles & PROCESS_TELLS_WAITING)
		control_snapshot_watch_input(connection);
	if (resumes)
		snapshot_thaw(connection->server->container);
	else
		process_start(connection->process);
	return 0;
}

/* A container then waits to be started, like any other. Jobs go on at once, in the background. */
static int restore(struct connection *connection)
{
	struct server *server = connection->server;
	struct boot_fault fault = {0};
	bool runs_jobs = server->spec->runs_jobs;
	int error = control_snapshot_restore(connection, runs_jobs ? NULL : server->stand_in,
	                                     &server->spec->process, server->streams, &fault);
	connection_answer(connection->watch.fd, error, &fault);
	if (!error && runs_jobs)
		snapshot_thaw(server->container);
	return error;
}

static void start(struct connection *connection)
{
	struct server *server = connection->server;
	connection_tell(connection, CONTROL_DONE);
	struct process *first = server->started ? NULL : server->stand_in->process;
	server->started = true;
	control_snapshot_begin_change(connection);
	if (first && server->spec->awaits_image)
		snapshot_thaw(server->container);
	else if (first)
		process_start(first);
	control_snapshot_end_change(connection);
}

static void send_signal(struct connection *connection, enum control_type reach, int signal)
{
	struct container *container = connection->server->container;
	struct process *target = connection->process ?: connection->server->stand_in->process;
	if (!target)
		reach = CONTROL_SIGNAL_ALL;
	if (reach == CONTROL_SIGNAL) {
		if (!process_has_ended(target))
			process_signal_from_outside(target, signal);
		return;
	}
	for (struct process *process = pids_next_process(container, 0); process;
	     process = pids_next_process(container, process->pid))
		if (reach == CONTROL_SIGNAL_ALL || process->group == target->group)
			process_signal_from_outside(process, signal);
}

static int change_limits(struct container *container, struct buf *payload)
{
	struct limit_change change;
	buf_get(payload, &change, sizeof(change));
	boot_change_limits(container, &change);
	return payload->error;
}

/* The requests that wait while they change the container. */
static int change(struct connection *connection, struct control_message *message)
{
	struct server *server = connection->server;
	control_snapshot_begin_change(connection);
	int error = message->type == CONTROL_EXEC ? exec(connection, message)
	            : message->type == CONTROL_RESTORE
	                    ? restore(connection)
	                    : transfer_serve(server->container, &server->spec->process, message);
	control_snapshot_end_change(connection);
	return error;
}

int control_request_obey(struct connection *connection, struct control_message *message)
{
	switch (message->type) {
	case CONTROL_START:
		start(connection);
		return 0;
	case CONTROL_EXEC:
	case CONTROL_RESTORE:
	case CONTROL_EXPORT:
	case CONTROL_IMPORT:
		return change(connection, message);
	case CONTROL_CHECKPOINT:
		return control_snapshot_save(connection, message);
	case CONTROL_FAREWELL:
		return control_snapshot_take_leave(connection);
	case CONTROL_IMAGE_FILE:
		return control_snapshot_keep_file(connection, message);
	case CONTROL_DESCRIPTOR:
		return control_inheritance_keep(&connection->inheritance, message);
	case CONTROL_BEQUEATH:
		return bequeath(connection);
	case CONTROL_SIGNAL:
	case CONTROL_SIGNAL_GROUP:
	case CONTROL_SIGNAL_ALL:
		if (message->value < 1 || message->value >= NSIG)
			return -EINVAL;
		send_signal(connection, message->type, message->value);
		return 0;
	case CONTROL_RESIZE:
		if (connection->console)
			console_resize(connection->console, (uint16_t)(message->value >> 16),
			               (uint16_t)message->value);
		return 0;
	case CONTROL_LIMITS:
		return change_limits(connection->server->container, &message->payload);
	case CONTROL_CONNECT:
		return message->descriptor_count == 1
		               ? connection_spawn(connection->server, take_fd(message->descriptors))
		               : -EBADMSG;
	case CONTROL_END_JOB:
		connection_end_job(connection);
		return 0;
	case CONTROL_DISOWN:
		connection->disowned = true;
		return 0;
	case CONTROL_USAGE:
		return tell_usage(connection);
	default:
		return -EBADMSG;
	}
}
