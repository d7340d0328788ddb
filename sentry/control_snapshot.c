#include "sentry/control_snapshot.h"

#include <unistd.h>

#include "base/alloc.h"
#include "sentry/control_connection.h"
#include "sentry/control_console.h"
#include "sentry/control_inheritance.h"
#include "sentry/fs/host/host_stream.h"
#include "sentry/identity/creds_snapshot.h"
#include "sentry/net/inet.h"
#include "sentry/snapshot/image.h"
#include "sentry/snapshot/snapshot.h"
#include "sentry/task/pids.h"
#include "sentry/tty/tty.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/file.h"

#define INPUT_CHECK_NS (2 * NS_PER_MS)

enum { STREAMS_MAX = STANDARD_STREAMS + INHERITED_DESCRIPTORS_MAX };

/* An interrupted checkpoint can leave the memory files of a second image in the folder. */
enum { FILES_MAX = 2 * IMAGE_MEMORY_FILES_MAX + 1 };

struct kept_file {
	int fd;
	char name[IMAGE_NAME_SIZE];
};

struct sleeper {
	struct waiter waiter;
	struct fiber *fiber;
};

static void on_turn(struct waiter *waiter, uint32_t events)
{
	sched_wake(container_of(waiter, struct sleeper, waiter)->fiber);
}

static void await_turn(struct server *server)
{
	struct sleeper sleeper = {{.events = WAIT_ANY_EVENT, .notify = on_turn}, sched_current()};
	wait_queue_add(&server->turns, &sleeper.waiter);
	sched_park();
	waiter_remove(&sleeper.waiter);
}

void control_snapshot_await_thaw(struct connection *connection)
{
	struct server *server = connection->server;
	while (server->freezer && server->freezer != connection)
		await_turn(server);
}

void control_snapshot_begin_change(struct connection *connection)
{
	connection->server->changes++;
}

void control_snapshot_end_change(struct connection *connection)
{
	connection->server->changes--;
	wait_queue_notify(&connection->server->turns, WAIT_ANY_EVENT);
}

static void give_way(struct server *server)
{
	server->freezer = NULL;
	wait_queue_notify(&server->turns, WAIT_ANY_EVENT);
}

/* The snapshot's own text is a whole sentence, to which an errno would add nothing. */
static int explain(struct boot_fault *fault, int error, const char *action, const char *cause)
{
	fault->is_explained = true;
	return boot_fail(fault, error, "cannot %s: %s", action, cause);
}

/* `exec` and set-id programs can make such a process. The sandbox must not be deleted for an image that its
 * own bundle would refuse. */
static int check_identities(const struct server *server, struct boot_fault *fault)
{
	for (const struct task *task = pids_next_task(server->container, 0); task;
	     task = pids_next_task(server->container, task->tid)) {
		char excess[CREDS_EXCESS_SIZE];
		int error = creds_check_within(task->creds, &server->spec->process.creds, excess);
		fault->is_explained = error == -EPERM;
		if (error == -EPERM)
			return boot_fail(fault, error,
			                 "cannot checkpoint: process %d could not be restored: it has %s",
			                 task->process->pid, excess);
		if (error)
			return boot_fail(fault, error, "cannot checkpoint");
	}
	return 0;
}

static int save_frozen(struct server *server, const struct control_message *request, struct boot_fault *fault)
{
	struct console *console = server->stand_in->console;
	auto_file struct file *master = console ? console_get_master(console) : NULL;
	struct snapshot_roots roots = {server->program, master};
	if (roots.first && process_has_ended(roots.first))
		roots.first = NULL;
	if (!roots.first && !server->spec->runs_jobs)
		return explain(fault, -ESRCH, "checkpoint", "the sandbox has ended");
	if (!roots.first && request->value)
		return explain(fault, -ESRCH, "checkpoint", "the program has ended");
	auto_kernel_task struct task *privileged = NULL;
	int error = boot_create_task(server->container, NULL, &privileged);
	if (error)
		return boot_fail(fault, error, "cannot checkpoint");
	struct snapshot_fault cause = {0};
	error = snapshot_save(privileged, &roots, request->descriptors[0], &cause);
	return error ? explain(fault, error, "checkpoint", cause.text) : 0;
}

static int freeze_and_save(struct server *server, const struct control_message *request,
                           struct boot_fault *fault)
{
	while (server->changes)
		await_turn(server);
	struct snapshot_fault cause = {0};
	int error = snapshot_freeze(server->container, &cause);
	if (error)
		return explain(fault, error, "checkpoint", cause.text);
	error = check_identities(server, fault) ?: save_frozen(server, request, fault);
	if (error)
		snapshot_thaw(server->container);
	return error;
}

int control_snapshot_save(struct connection *connection, struct control_message *message)
{
	struct server *server = connection->server;
	if (message->descriptor_count != 1 || server->freezer || connection->process ||
	    connection == server->stand_in)
		return -EBADMSG;
	server->freezer = connection;
	struct boot_fault fault = {0};
	int error = freeze_and_save(server, message, &fault);
	if (error)
		give_way(server);
	connection_answer(connection->watch.fd, error, &fault);
	return 0;
}

int control_snapshot_take_leave(struct connection *connection)
{
	if (connection->server->freezer != connection)
		return -EBADMSG;
	tcp_reset_outside_connections(connection->server->container->net);
	connection_tell(connection, CONTROL_DONE);
	return 0;
}

int control_snapshot_keep_file(struct connection *connection, struct control_message *message)
{
	struct buf *files = &connection->snapshot.files;
	struct kept_file file = {.fd = message->descriptors[0]};
	const char *name = buf_get_string(&message->payload);
	if (message->descriptor_count != 1 || !*name || strlen(name) >= sizeof(file.name))
		return -EBADMSG;
	memcpy(file.name, name, strlen(name));
	if (!files->limit)
		*files = buf_growing(FILES_MAX * sizeof(file));
	buf_put(files, &file, sizeof(file));
	if (!files->error)
		message->descriptor_count = 0;
	return files->error;
}

static void drop_files(struct buf *files)
{
	struct kept_file *kept = (struct kept_file *)files->data;
	for (size_t i = 0; i < files->size / sizeof(*kept); i++)
		host_close(&kept[i].fd);
	buf_free(files);
}

/* What the image's program gets in place of the host's descriptors that it had. */
struct successors {
	struct file **files;
	size_t count;
};

static void successors_put(struct successors *successors)
{
	while (successors->count)
		file_put(successors->files[--successors->count]);
	alloc_free(successors->files);
}

static int adopt_streams(struct task *starter, struct process_streams *streams, struct buf *inheritance,
                         struct successors *out)
{
	out->files = alloc_array(struct file *, STREAMS_MAX);
	if (!out->files)
		return -ENOMEM;
	int error = 0;
	for (; !error && (out->count < STANDARD_STREAMS || buf_left(inheritance)); out->count++) {
		struct inherited_descriptor descriptor =
			out->count < STANDARD_STREAMS
				? (struct inherited_descriptor){.host_fd = take_fd(
									&streams->standard[out->count])}
				: control_inheritance_next(inheritance);
		if (descriptor.host_fd >= 0)
			error = boot_adopt_descriptor(starter, &descriptor, (int)out->count,
			                              &out->files[out->count]);
	}
	return error;
}

/* Whoever runs `do` has written no bundle. */
static int explain_restore(const struct server *server, struct boot_fault *fault, int error,
                           const char *cause)
{
	bool needs_gloss = server->spec->runs_jobs && strstr(cause, "bundle");
	fault->is_explained = true;
	return boot_fail(fault, error, "cannot restore: %s%s", cause,
	                 needs_gloss ? " (for `do`, the bundle is its working folder and its flags)" : "");
}

static int load_image(struct connection *connection, struct process_streams *streams,
                      struct snapshot_roots *roots, struct boot_fault *fault)
{
	struct server *server = connection->server;
	struct kept_file *kept = (struct kept_file *)connection->snapshot.files.data;
	size_t count = connection->snapshot.files.size / sizeof(*kept);
	auto_free struct image_file *files = alloc_array(struct image_file, count + 1);
	auto_kernel_task struct task *privileged = NULL;
	auto_kernel_task struct task *starter = NULL;
	__attribute__((cleanup(successors_put))) struct successors successors = {0};
	int error = files ? boot_create_task(server->container, NULL, &privileged) : -ENOMEM;
	error = error ?: boot_create_task(server->container, &server->spec->process, &starter);
	error = error ?: adopt_streams(starter, streams, &connection->inheritance, &successors);
	if (error)
		return boot_fail(fault, error, "cannot restore");
	for (size_t i = 0; i < count; i++)
		files[i] = (struct image_file){kept[i].name, take_fd(&kept[i].fd)};
	struct restore_request request = {.files = files,
	                                  .file_count = count,
	                                  .spec = server->spec,
	                                  .privileged = privileged,
	                                  .starter = starter,
	                                  .streams = successors.files,
	                                  .stream_count = successors.count};
	struct snapshot_fault cause = {0};
	error = snapshot_restore(&request, roots, &cause);
	return error ? explain_restore(server, fault, error, cause.text) : 0;
}

/* Why the image does not suit the command that restores it, or NULL. */
static const char *find_misfit(const struct server *server, const struct snapshot_roots *roots, bool has_heir,
                               bool has_terminal)
{
	struct process *init = server->container->pids->init;
	if (server->spec->runs_jobs && init)
		return "the image is of a container, and needs `glacis restore`";
	if (!server->spec->runs_jobs && (!init || roots->first != init))
		return "the image is of `glacis do`, and needs `glacis do --from`";
	if (!has_heir)
		return NULL;
	if (!roots->first || process_has_ended(roots->first) ||
	    (server->spec->runs_jobs && !roots->first->job))
		return "the image has no program of its own to go on with; name one to run";
	if (roots->console && !tty_of_file(roots->console))
		return "the image's terminal is not one";
	if (!!roots->console != has_terminal)
		return has_terminal ? "the bundle asks for a terminal, and the image's process had none"
		                    : "the image's process had a terminal, and the bundle asks for none";
	return NULL;
}

int control_snapshot_restore(struct connection *connection, struct connection *heir,
                             const struct process_spec *spec, struct process_streams *streams,
                             struct boot_fault *fault)
{
	struct server *server = connection->server;
	if (!server->awaits_image)
		return boot_fail(fault, -EALREADY, "cannot restore into a sandbox that is in use");
	server->awaits_image = false;
	struct snapshot_roots roots = {0};
	int error = load_image(connection, streams, &roots, fault);
	drop_files(&connection->snapshot.files);
	auto_file struct file *master = roots.console;
	server->program = roots.first;
	const char *misfit = error ? NULL : find_misfit(server, &roots, heir, heir && spec->terminal_streams);
	if (error || misfit)
		return error ?: explain(fault, -EINVAL, "restore", misfit);
	if (!heir)
		return 0;
	if (master && spec->rows)
		tty_resize(tty_of_file(master), spec->rows, spec->columns);
	connection_adopt(heir, roots.first, take(master), take_fd(&streams->console));
	return 0;
}

/* A blocked read, a poll and an epoll set each keep a waiter there. */
static void check_input(struct timer *timer)
{
	struct connection *connection = container_of(timer, struct connection, snapshot.input_check);
	if (list_is_empty(&connection->snapshot.input->events->waiters))
		timer_arm(timer, sched_now() + INPUT_CHECK_NS);
	else
		connection_tell(connection, CONTROL_WAITING);
}

void control_snapshot_watch_input(struct connection *connection)
{
	struct snapshot_requests *requests = &connection->snapshot;
	struct task *thread = process_live_thread(connection->process);
	requests->input = thread ? fd_table_get(thread->files, STDIN_FILENO) : NULL;
	requests->input_check.fire = check_input;
	if (requests->input && requests->input->events)
		timer_arm(&requests->input_check, sched_now());
}

void control_snapshot_drop(struct connection *connection)
{
	struct server *server = connection->server;
	timer_cancel(&connection->snapshot.input_check);
	drop_files(&connection->snapshot.files);
	if (server->freezer == connection) {
		snapshot_thaw(server->container);
		give_way(server);
	}
	file_put(take(connection->snapshot.input));
}
