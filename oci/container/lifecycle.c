#include "oci/container/lifecycle.h"

#include <limits.h>
#include <signal.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/utf8.h"
#include "oci/container/hooks.h"
#include "oci/container/inheritance.h"
#include "oci/image/restore.h"
#include "oci/report.h"
#include "oci/sandbox/rootfs.h"
#include "sentry/control_protocol.h"

enum { KILL_TIMEOUT_MS = 30000, THAW_INTERVAL_MS = 100 };

void lifecycle_remove_from_within(struct state *state, struct cgroup planned)
{
	if (!state_lock(state) && !state_is_gone(state) && !cgroup_leave_and_remove(&planned))
		ignore_result(state_remove(state)); /* it has reported why, and `delete` can try again */
}

bool lifecycle_has_creation_hooks(const struct config *config)
{
	size_t count = 0;
	for (enum hook_stage stage = HOOK_PRESTART; stage <= HOOK_CREATE_CONTAINER; stage++)
		count += config->hooks[stage].count;
	return count;
}

static _Noreturn void be_stand_in(struct creation *creation, struct stand_in *stand_in, int listener)
{
	if (cgroup_enter(&creation->state.cgroup, &creation->config.resources))
		_exit(EXIT_OWN_FAILURE);
	struct sandbox_request sandbox = {
		.config = &creation->config, .options = creation->options, .listener = listener};
	if (stand_in_create(stand_in, sandbox)) {
		/* What a hook mounts in the namespace of the container's pid must not stay on the host. */
		if (lifecycle_has_creation_hooks(&creation->config) && rootfs_keep_mounts_apart())
			_exit(EXIT_OWN_FAILURE);
		caller_notify(stand_in);
	}
	close(listener);
	int exit_code = stand_in_finish(stand_in);
	/* With its caller dead, nobody else knows that the container was not meant to stay. */
	if (stand_in->abandoned)
		lifecycle_remove_from_within(&creation->state, creation->state.cgroup);
	_exit(exit_code);
}

static int load_bundle(struct config *config, const char *name, const char **bundle)
{
	char directory[PATH_MAX];
	if (!realpath(name, directory))
		return fail_host("cannot open the bundle %s", name);
	if (!utf8_is_valid(directory))
		return refuse("cannot use the bundle %s: a state is JSON, and needs a path in UTF-8",
		              directory);
	auto_free char *path = need(alloc_printf("%s/config.json", directory));
	int error = config_load(config, path, directory) ?: config_check_host(config);
	if (!error)
		*bundle = arena_string(&config->arena, directory);
	return error;
}

/*
 * A cgroup takes milliseconds to enter and to remove, so a container gets one only if something may use it:
 * a limit, a client that named it, or `pause`. It is recorded first, so that `delete` can always find it.
 */
static int create_cgroup(struct creation *creation, const struct creation_request *request)
{
	struct config *config = &creation->config;
	struct state *state = &creation->state;
	if (!config->cgroup && !resources_need_cgroup(&config->resources) && !request->attachment.detach)
		return 0;
	return cgroup_plan(&state->cgroup, config, state->id, request->cgroup) ?: state_save(state)
	       ?: cgroup_create(&state->cgroup, &config->resources);
}

static int start_stand_in(struct creation *creation, const struct creation_request *request)
{
	struct state *state = &creation->state;
	struct forked_stand_in *forked = &creation->stand_in;
	auto_close int listener = state_listen(state);
	if (listener < 0)
		return listener;
	struct stand_in stand_in;
	forked->cgroup = cgroup_open_for_fork(&state->cgroup, &creation->config.resources);
	/* It shares the lock, so that `delete` waits for it even if this process dies before recording it. */
	struct kept_descriptors kept = {.socket = listener, .lock = state->directory, .visit = -1};
	int error =
		caller_fork(forked, &request->attachment, &creation->config.guest.process, kept, &stand_in);
	if (error)
		return error;
	if (!forked->child.pid)
		be_stand_in(creation, &stand_in, listener);

	state->processes[ROLE_STAND_IN] = process_identify(forked->child.pid);
	error = state_save(state) ?: caller_await(forked, &request->attachment);
	creation->pid_file = error ? NULL : request->attachment.pid_file;
	for (size_t role = ROLE_SENTRY; role < ROLES; role++)
		state->processes[role] = forked->children[role];
	return error;
}

static int pass_descriptors(const struct state *state, const struct inheritance *inheritance)
{
	if (!inheritance->count)
		return 0;
	auto_close int control = state_connect(state);
	return control < 0 ? control : inheritance_give_to_first(inheritance, control);
}

static int pass_image(const struct state *state, const struct inheritance *inheritance,
                      const struct image_folder *image)
{
	auto_close int control = state_connect(state);
	return MIN(control, 0) ?: inheritance_send(inheritance, control) ?: restore_load(image, control);
}

int lifecycle_create(struct creation *creation, const struct creation_request *request)
{
	struct config *config = &creation->config;
	struct state *state = &creation->state;
	const char *bundle = NULL;
	struct inheritance inheritance;
	int error = inheritance_find(request->preserved_descriptors, true, &inheritance);
	auto_image_folder struct image_folder image = NO_IMAGE_FOLDER;
	error = error ?: request->image ? restore_find(&image, request->image) : 0;
	error = error ?: load_bundle(config, request->bundle, &bundle) ?: options_fit(&creation->options, config, request->id)
	                    ?: state_create(state, request->root, request->id, config);
	if (error)
		return error;
	state->bundle = bundle;
	config->guest.awaits_image = request->image;
	inheritance_announce(&inheritance, config);
	error = create_cgroup(creation, request) ?: start_stand_in(creation, request);
	error = error ?: request->image ? 0 : pass_descriptors(state, &inheritance);
	for (enum hook_stage stage = HOOK_PRESTART; !error && stage <= HOOK_CREATE_CONTAINER; stage++)
		error = hooks_run(config, stage, state);
	/* The hooks have made the network, in which the image's listeners listen again. */
	error = error ?: request->image ? pass_image(state, &inheritance, &image) : 0;
	state->status = STATUS_CREATED;
	return error;
}

static int start_program(struct state *state)
{
	/* Recorded first, so that whoever sees the guest's output also sees it running. */
	state->status = STATUS_RUNNING;
	int error = state_save(state);
	auto_close int control = error ?: state_connect(state);
	if (control < 0)
		return control;
	auto_message struct control_message answer = {0};
	if (control_tell(control, CONTROL_START, 0) || control_receive(control, &answer, 0))
		return refuse("container \"%s\" has stopped before it could start", state->id);
	if (answer.type == CONTROL_FAILED)
		return refuse("container \"%s\" has no memory or descriptor to start with", state->id);
	state_unlock(state);
	return 0;
}

int lifecycle_start(struct state *state, const struct config *config)
{
	/* That hook is a guest process, and a restored guest stays frozen until it is started. */
	int error = config->guest.awaits_image ? 0 : hooks_run(config, HOOK_START_CONTAINER, state);
	error = error ?: start_program(state) ?: hooks_run(config, HOOK_POSTSTART, state);
	if (error)
		ignore_result(lifecycle_kill(state)); /* the first failure is the one to return */
	return error;
}

/* Under version 1 of cgroups, a frozen process does not die. */
static int thaw(const struct state *state)
{
	return state_is_gone(state) ? 0 : cgroup_freeze(&state->cgroup, false);
}

/* The caller holds no lock, so a `pause` may have frozen the process since the state was read. */
static int await_death(const struct state *state, const struct child *process)
{
	for (int waited = 0; waited < KILL_TIMEOUT_MS; waited += THAW_INTERVAL_MS) {
		if (child_await(process, THAW_INTERVAL_MS))
			return 0;
		int error = thaw(state);
		if (error)
			return error;
	}
	return refuse("process %d of container \"%s\" does not die", process->pid, state->id);
}

int lifecycle_kill(const struct state *state)
{
	struct child processes[ROLES];
	/* The stand-in goes first, or it would report the others' deaths as a fault. */
	for (size_t role = 0; role < ROLES; role++) {
		processes[role] = process_find(&state->processes[role]);
		child_signal(&processes[role], SIGKILL);
	}
	int error = state->status == STATUS_PAUSED ? thaw(state) : 0;
	for (size_t role = 0; role < ROLES; role++) {
		error = error ?: await_death(state, &processes[role]);
		host_close(&processes[role].pidfd);
	}
	return error;
}

/* Needs the lock. */
static int remove_remains(const struct state *state, const struct config *config)
{
	if (state_is_gone(state))
		return 0;
	return cgroup_remove(&state->cgroup) ?: state_remove(state) ?: hooks_run(config, HOOK_POSTSTOP, state);
}

int lifecycle_delete(struct state *state)
{
	/* The first kill frees the lock, and the second ends what its holder had started meanwhile. */
	int error = lifecycle_kill(state) ?: state_lock(state);
	if (error || state_is_gone(state))
		return error;
	auto_config struct config config = {0};
	if (state_load_config_if_present(state, &config))
		config.hooks[HOOK_POSTSTOP].count = 0; /* a damaged copy must not keep the container alive */
	return lifecycle_kill(state) ?: remove_remains(state, &config);
}

void lifecycle_keep(struct creation *creation)
{
	state_unlock(&creation->state);
	caller_release(&creation->stand_in);
	creation->kept = true;
}

void lifecycle_end(struct creation *creation)
{
	struct state *state = &creation->state;
	caller_close(&creation->stand_in);
	if (!creation->kept && creation->pid_file)
		unlink(creation->pid_file);
	if (!creation->kept && state->bundle && !state_lock(state))
		remove_remains(state, &creation->config);
	state_close(state);
	config_free(&creation->config);
	options_free(&creation->options);
}
