/* The product just lets the Sentry die. Here it first gives up all that it holds, and is counted. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "sentry/boot_steps.h"
#include "sentry/control_console.h"
#include "sentry/control_requests.h"
#include "sentry/snapshot/snapshot.h"
#include "sentry/task/pids.h"
#include "sentry/task/process.h"
#include "tests/checked/census.h"
#include "tests/checked/faults.h"
#include "tests/checked/teardown.h"
#include "tests/checked/wrap.h"
#include "tests/checked/yield.h"

/* The second is longer than the Sentry keeps a released handle before it tells the Gofer. */
enum { STEP_MS = 2, SETTLING_MS = 25, PATIENCE_MS = 10000 };

/* What the Sentry's first fiber holds. */
static struct container *container;
static struct process *first_process;
static struct console *first_console;

static bool is_ending;
static unsigned open_requests;

WRAP(int, boot_mounts, struct container *booted, const struct container_spec *spec, struct boot_fault *fault)
{
	container = booted;
	census_begin();
	return REAL(boot_mounts)(booted, spec, fault);
}

WRAP(int, process_spawn, struct task *starter, const struct spawn_request *request, struct process **out)
{
	int error = REAL(process_spawn)(starter, request, out);
	if (!error && !first_process)
		first_process = *out;
	return error;
}

WRAP(int, snapshot_restore, const struct restore_request *request, struct snapshot_roots *roots,
     struct snapshot_fault *fault)
{
	int error = REAL(snapshot_restore)(request, roots, fault);
	if (!error)
		first_process = roots->first;
	return error;
}

WRAP(int, console_create, struct container *owner, struct file *master, int socket, void (*wake)(void *),
     void *argument, struct console **out)
{
	int error = REAL(console_create)(owner, master, socket, wake, argument, out);
	if (!error && argument == first_process->exited_argument)
		first_console = *out;
	return error;
}

/* The product would be dead by now, so a late command is hung up on. */
WRAP(int, control_request_obey, struct connection *connection, struct control_message *message)
{
	if (is_ending)
		return -ESRCH;
	open_requests++;
	int error = REAL(control_request_obey)(connection, message);
	open_requests--;
	return error;
}

static void end_processes(void)
{
	if (first_process)
		process_kill(first_process, SIGKILL);
	if (container->freeze.phase == FREEZE_COMPLETE)
		snapshot_thaw(container);
	for (int waited = 0; container->pids->task_count || open_requests; waited += STEP_MS) {
		if (waited > PATIENCE_MS) {
			journal_write(NULL, "%u tasks and %u requests do not end",
			              container->pids->task_count, open_requests);
			return;
		}
		yield_sleep(STEP_MS * NS_PER_MS);
	}
}

static void settle(void)
{
	for (size_t before = SIZE_MAX; census_count() != before;) {
		before = census_count();
		yield_sleep(SETTLING_MS * NS_PER_MS);
	}
}

static void end_sentry(void)
{
	faults_stop();
	is_ending = true;
	end_processes();
	console_destroy(first_console);
	process_put(first_process);
	container_tear_down(container);
	settle();
	census_end("Sentry");
}

WRAP(void, _exit, int status)
{
	if (container && status == EXIT_SUCCESS)
		end_sentry();
	REAL(_exit)(status);
	__builtin_unreachable();
}
