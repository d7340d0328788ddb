#include "tests/fuzz/testbed.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/alloc.h"
#include "sentry/boot.h"
#include "sentry/control_console.h"
#include "sentry/fs/gofer/watch.h"
#include "sentry/task/freeze.h"
#include "sentry/task/pids.h"
#include "sentry/task/ptrace.h"
#include "sentry/task/spawn.h"
#include "sentry/time/clock.h"
#include "sentry/vfs/anonymous.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/notify.h"
#include "tests/checked/teardown.h"
#include "tests/fuzz/platform/simulation.h"
#include "tests/fuzz/remains.h"
#include "tests/fuzz/servants.h"
#include "tests/fuzz/target.h"

enum { KEPT_MAX = 32, TURNS_MAX = 100000, TASKS_MAX = 24, MEMORY_BYTES = 64 << 20, SPARE_BYTES = 200 << 10 };
enum { DISK_BYTES = 512 << 10 };

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct mount_request mounts[] = {
	{"/proc", "proc", "proc", ""},
	{"/dev", "tmpfs", "tmpfs", "mode=755"},
	{"/dev/pts", "devpts", "devpts", "ptmxmode=666"},
	{"/dev/mqueue", "mqueue", "mqueue", ""},
	{"/sys", "sysfs", "sysfs", "", MOUNT_READ_ONLY},
	{"/sys/fs/cgroup", "cgroup2", "cgroup", ""},
	{"/tmp", "tmpfs", "tmpfs", "size=1m,nr_inodes=32"},
	{"/volume", NULL, "/", ""},
};
static const char *const *const masked_paths = LIST("/proc/swaps");
static const char *const *const read_only_paths = LIST("/proc/bus");
static const char *const *const environment = LIST("PATH=/tmp:/bin");
static const char *const *const first_arguments = LIST("program");
static const struct sockaddr_un control_name = {AF_UNIX, "\0control"};

static struct {
	struct container_spec spec;
	struct mount_request mounts[ARRAY_SIZE(mounts)];
	struct boot_request boot;
	int stand_in;
	int keyboard;
	int newest_connection;
	int kept[KEPT_MAX]; /* the outer ends of streams and connections */
	size_t kept_count;
	bool gofer_lies;
	struct fiber *fiber;
	struct process *first_process; /* the fiber holds it, and the next two */
	struct console *first_console;
	struct host_file **spare_descriptor;
	bool is_exiting, may_exit;
	void *exit_point[5];
	bool has_ended;
} bed;

_Noreturn void __wrap__exit(int status);
__typeof__(console_create) __real_console_create, __wrap_console_create;
__typeof__(host_file_create_memory) __real_host_file_create_memory, __wrap_host_file_create_memory;

int __wrap_host_file_create_memory(uint64_t size, struct host_file **out)
{
	if (!size && sched_current() == bed.fiber)
		bed.spare_descriptor = out;
	return __real_host_file_create_memory(size, out);
}

int __wrap_console_create(struct container *container, struct file *master, int socket, void (*wake)(void *),
                          void *argument, struct console **out)
{
	int error = __real_console_create(container, master, socket, wake, argument, out);
	if (!error && sched_current() == bed.fiber)
		bed.first_console = *out;
	return error;
}

/* The Sentry's process would end here, with all that it holds. */
void __wrap__exit(int status)
{
	simulation_forget_watches(bed.boot.listener);
	simulation_forget_watches(bed.boot.control);
	bed.is_exiting = true;
	while (!bed.may_exit)
		sched_park();
	host_file_put(*bed.spare_descriptor);
	console_destroy(bed.first_console);
	process_put(bed.first_process);
	container_tear_down(&bed.boot.container);
	__builtin_longjmp(bed.exit_point, 1);
}

static void run_sentry(void *argument)
{
	if (!__builtin_setjmp(bed.exit_point))
		boot_run(&bed.boot);
	bed.has_ended = true;
}

static int keep(int fd)
{
	INVARIANT(fd >= 0 && bed.kept_count < KEPT_MAX);
	return bed.kept[bed.kept_count++] = fd;
}

static struct process_streams make_streams(bool has_terminal)
{
	struct process_streams streams = NO_STREAMS;
	int ends[2];
	if (has_terminal) {
		INVARIANT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
		streams.console = ends[0];
		bed.keyboard = keep(ends[1]);
		return streams;
	}
	INVARIANT(pipe2(ends, O_NONBLOCK) == 0);
	bed.keyboard = keep(ends[1]);
	return (struct process_streams){{ends[0], dup(ends[1]), fuzz_file(buf_reading("", 0))}, -1};
}

static struct process_spec describe_process(const struct testbed_options *options)
{
	uint64_t caps = options->unprivileged ? 0 : CAPABILITIES_ALL;
	return (struct process_spec){
		.arguments = first_arguments,
		.environment = environment,
		.directory = "/tmp",
		.creds = {.uid = options->unprivileged, .caps = {caps, caps, .bounding = CAPABILITIES_ALL}},
		.terminal_streams = options->has_terminal ? ALL_STANDARD_STREAMS : 0,
	};
}

static int open_listener(void)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
	INVARIANT(bind(fd, &control_name, sizeof(control_name)) == 0 && listen(fd, KEPT_MAX) == 0);
	return fd;
}

/* A finding can be replayed only if nothing that an image has set is left for the next input. */
static void forget_images(void)
{
	for (int clock = 0; clock <= CLOCK_TAI; clock++)
		clock_shift(clock, 0);
	filesystem_set_last_minor(0);
	notify_last_cookie = 0;
	static const uint32_t anonymous_types[] = {S_IFIFO, S_IFSOCK, 0};
	for (size_t i = 0; i < ARRAY_SIZE(anonymous_types); i++) {
		auto_inode struct inode *inode = anonymous_inode_create(anonymous_types[i]);
		INVARIANT(inode);
		inode->filesystem->last_number = 0;
	}
}

void testbed_boot(const struct testbed_options *options)
{
	memset(&bed, 0, sizeof(bed));
	simulation_reset(options->yielding);
	forget_images();
	memcpy(bed.mounts, mounts, sizeof(mounts));
	for (size_t i = 0; i < ARRAY_SIZE(mounts); i++)
		bed.mounts[i].overlay = options->overlays && !mounts[i].type;
	bed.spec = (struct container_spec){.process = describe_process(options),
	                                   .awaits_image = options->awaits_image,
	                                   .root_overlay = options->overlays,
	                                   .disk_bytes = options->overlays ? DISK_BYTES : 0,
	                                   .mounts = bed.mounts,
	                                   .mount_count = ARRAY_SIZE(mounts),
	                                   .masked_paths = masked_paths,
	                                   .read_only_paths = read_only_paths};
	int ends[2];
	INVARIANT(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends) == 0);
	bed.stand_in = ends[0];
	int trace = getenv("GLACIS_FUZZ_TRACE") ? STDERR_FILENO
	            : options->traced           ? keep(fuzz_file(buf_reading("", 0)))
	                                        : -1;
	bed.boot = (struct boot_request){
		.spec = &bed.spec,
		.container = {.cpu_count = 2,
	                      .host_memory_bytes = 2 * (uint64_t)MEMORY_BYTES,
	                      .trace_fd = trace,
	                      .audit_fd = -1,
	                      .patch_calls = true},
		.limits = {.memory = MEMORY_BYTES, .tasks = TASKS_MAX},
		.streams = make_streams(options->has_terminal),
		.gofer = gofers_start_files(options->program),
		.network = gofers_start_network(options->network),
		.control = ends[1],
		.listener = open_listener(),
	};
	bed.fiber = sched_spawn(run_sentry, NULL);
	INVARIANT(boot_prepare(&bed.boot, NULL) == 0 && bed.fiber);
	testbed_run();
	auto_message struct control_message answer = {0};
	INVARIANT(control_receive(bed.stand_in, &answer, 0) == 0 && answer.type == CONTROL_DONE);
	bed.first_process = bed.boot.container.pids->init;
	bed.gofer_lies = options->gofer_lies;
	if (options->watches_volumes)
		(*gofer_client_files(bed.boot.container.gofer))->unwatched_requests =
			REQUESTS_BEFORE_WATCHER - 1;
	if (options->short_of_memory)
		alloc_set_limit(alloc_bytes_in_use() + SPARE_BYTES);
}

struct container *testbed_container(void)
{
	return &bed.boot.container;
}

bool testbed_is_over(void)
{
	return bed.is_exiting;
}

void testbed_settle(void)
{
	/* Timers and fibers that poll can keep it busy for as long as something is held. */
	for (int turn = 0; turn < 16 && (simulation_turn() || servants_run()); turn++)
		continue;
}

void testbed_run(void)
{
	for (int turn = 0; simulation_turn() || servants_run() || simulation_held(HOLD_PAUSED, 0); turn++) {
		INVARIANT(turn < TURNS_MAX);
		if (simulation_held(HOLD_PAUSED, 0))
			simulation_release(simulation_held(HOLD_PAUSED, (size_t)turn));
	}
}

static bool has_room(void)
{
	return bed.kept_count + 2 <= KEPT_MAX;
}

int testbed_connect_alone(void)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
	INVARIANT(connect(fd, &control_name, sizeof(control_name)) == 0);
	return fd;
}

int testbed_connect(void)
{
	if (has_room())
		bed.newest_connection = keep(testbed_connect_alone());
	return bed.newest_connection;
}

int testbed_await(int connection, struct control_message *answer)
{
	int error;
	do {
		testbed_run();
		error = control_receive(connection, answer, 0);
	} while (error == -EAGAIN && simulation_skip_to_timer(NS_PER_SECOND));
	INVARIANT(error != -EAGAIN || bed.is_exiting);
	return error;
}

void testbed_await_thaw(void)
{
	for (testbed_run(); bed.boot.container.freeze.phase != FREEZE_NONE; testbed_run())
		INVARIANT(simulation_skip_to_timer(NS_PER_SECOND));
}

void testbed_note_restored(void)
{
	bed.first_process = bed.boot.container.pids->init;
}

void testbed_describe_exec(const char *program, struct control_message *out)
{
	struct process_spec spec = bed.spec.process;
	spec.arguments = LIST(program, "argument");
	auto_streams struct process_streams streams = NO_STREAMS;
	if (has_room())
		streams = make_streams(spec.terminal_streams);
	control_put_process(out, &spec, &streams);
}

void testbed_exec(const char *program)
{
	auto_message struct control_message message = {0};
	testbed_describe_exec(program, &message);
	ignore_result(control_send(testbed_connect(), &message, 0)); /* it fails after too many */
}

void testbed_tell(enum control_type type, int32_t value)
{
	ignore_result(control_tell(bed.stand_in, type, value)); /* the Sentry may have stopped reading */
}

void testbed_type(struct buf bytes)
{
	ignore_result(write(bed.keyboard, bytes.data, bytes.size)); /* so may the guest */
}

static void run_out(void)
{
	do
		testbed_run();
	while (simulation_skip_to_timer(NS_PER_SECOND));
}

static void abandon(void *container)
{
	processes_abandon(container);
}

/* The command would kill a Sentry that has refused its image, with whatever it had loaded. */
static void end_unrestored(void)
{
	INVARIANT(sched_spawn(abandon, &bed.boot.container));
	run_out();
	shutdown(bed.stand_in, SHUT_RDWR);
}

static bool is_held_at_exit(const struct process *process)
{
	list_for_each(thread, &process->threads, struct task, thread_link)
		if (thread->life == TASK_EXITING && ptrace_is_stopped(thread))
			return true;
	return false;
}

/* As on Linux, a tracer can hold a process that was killed. The command needs no such help: it kills the
 * Sentry. */
static void kill_all_if_init_is_held(struct container *container)
{
	if (!container->pids->init || !is_held_at_exit(container->pids->init))
		return;
	for (struct process *process = pids_next_process(container, 0); process;
	     process = pids_next_process(container, process->pid))
		process_signal_from_outside(process, SIGKILL);
	run_out();
}

void testbed_end(void)
{
	alloc_set_limit(MEMORY_BYTES);
	servants_tamper = NULL;
	if (!bed.first_process)
		end_unrestored();
	else if (bed.boot.container.pids->init)
		process_signal_from_outside(bed.first_process, SIGKILL);
	for (size_t i = 0; i < bed.kept_count; i++)
		if (bed.kept[i] != bed.boot.container.trace_fd)
			host_close(&bed.kept[i]);
	run_out();
	kill_all_if_init_is_held(&bed.boot.container);
	INVARIANT(bed.is_exiting && !simulation_held(HOLD_IDLE, 0));
	bed.may_exit = true;
	sched_wake(bed.fiber);
	run_out();
	INVARIANT(bed.has_ended);

	while (bed.kept_count)
		host_close(&bed.kept[--bed.kept_count]);
	process_streams_close(&bed.boot.streams);
	close(bed.boot.listener);
	close(bed.boot.control);
	close(bed.stand_in);
	host_close(&bed.boot.network);
	container_free_remains(&bed.boot.container);
	gofers_stop(bed.gofer_lies);
}
