#include "oci/sandbox/sandbox.h"

#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/net/policy/egress.h"
#include "oci/host/files.h"
#include "oci/host/sockets.h"
#include "oci/report.h"
#include "oci/sandbox/id_maps.h"
#include "oci/sandbox/launch.h"
#include "oci/sandbox/mapped_mounts.h"
#include "oci/sandbox/rootfs.h"
#include "oci/sandbox/sysctls.h"
#include "sentry/control_protocol.h"

const struct role_names role_names[ROLES] = {
	[ROLE_STAND_IN] = {"glacis", "stand-in"},
	[ROLE_SENTRY] = {"glacis-sentry", "Sentry"},
	[ROLE_GOFER] = {"glacis-gofer", "Gofer"},
	[ROLE_NETWORK] = {"glacis-net", "network Gofer"},
};

static int prepare_stand_in(const struct config *config)
{
	/* It and its children get no more than 0, which leaves the stubs room to rank above them all. */
	int score = MIN(config->guest.process.oom_score_adj, 0);
	if (config->adjusts_oom_score && file_print(AT_FDCWD, "/proc/self/oom_score_adj", "%d", score) &&
	    score)
		log_warning("process.oomScoreAdj is lower than this host allows, and is left out");
	/* With more arenas, malloc would open files in /proc and /sys to size and to trim them. */
	mallopt(M_ARENA_MAX, 1);
	return namespaces_enter_user(config) ?: namespaces_enter(config, NAMESPACE_UTS);
}

static int open_channel(struct channel *channel)
{
	return socket_pair_open(SOCK_SEQPACKET, &channel->sentry_end, &channel->gofer_end);
}

static int open_roots(struct launch *launch)
{
	size_t count = rootfs_count(launch->request->config);
	launch->roots = need(alloc_array(int, count + 1));
	for (size_t i = 0; i < count; i++)
		launch->roots[i] = -1;
	return mapped_mounts_open(launch->request->config, launch->roots);
}

static int launch_open(struct launch *launch, struct sandbox *sandbox)
{
	const struct sandbox_request *request = launch->request;
	int error = egress_setup_open(&launch->egress, &request->options.egress, request->config);
	error = error ?: socket_pair_open(SOCK_SEQPACKET, &sandbox->log, &launch->log);
	error = error ?: socket_pair_open(SOCK_SEQPACKET, &sandbox->control, &launch->control);
	error = error ?: open_channel(&launch->files);
	return error || request->options.no_network ? error : open_channel(&launch->network);
}

static void launch_close(struct launch *launch)
{
	host_close(&launch->log);
	host_close(&launch->control);
	host_close(&launch->files.sentry_end);
	host_close(&launch->files.gofer_end);
	host_close(&launch->network.sentry_end);
	host_close(&launch->network.gofer_end);
	buf_free(&launch->inherited_sysctls);
	for (size_t i = rootfs_count(launch->request->config); i--;)
		host_close(&launch->roots[i]);
	alloc_free(launch->roots);
	egress_setup_free(&launch->egress);
}

/*
 * A fork has its parent's stack guard, so the Sentry would know the Gofers' and the stand-in's. Once it has
 * changed, no function that is running may return. Its low byte is 0, as libc's is, to end a string.
 */
static _Noreturn void run_child(void (*body)(const struct launch *), const struct launch *launch)
{
	uint64_t guard;
	host_random(&guard, sizeof(guard));
	__asm__ volatile("mov %0, %%fs:0x28" : : "r"(guard << 8) : "memory");
	body(launch);
	__builtin_trap();
}

static int start_sentry(struct sandbox *sandbox, const struct launch *launch)
{
	struct child *sentry = &sandbox->processes[ROLE_SENTRY];
	int error = child_fork(sentry, CLONE_NEWUSER | CLONE_NEWPID);
	if (error)
		return fail(error, CANNOT_CONFINE "it refuses a new user or PID namespace");
	if (!sentry->pid)
		run_child(launch_sentry, launch);

	struct id_range uid = {SENTRY_ID, launch->unprivileged.uid, 1};
	struct id_range gid = {SENTRY_ID, launch->unprivileged.gid, 1};
	error = id_maps_write(sentry->pid, &(struct id_map){&uid, 1}, &(struct id_map){&gid, 1});
	if (!error)
		ignore_result(control_tell(sandbox->control, CONTROL_DONE, 0)); /* its death is seen next */
	return error;
}

static int start_gofer(struct child *gofer, void (*body)(const struct launch *), const struct launch *launch)
{
	int error = child_fork(gofer, CLONE_NEWPID);
	if (error)
		return fail(error, CANNOT_CONFINE "it refuses a new PID namespace");
	if (!gofer->pid)
		run_child(body, launch);
	return 0;
}

/* Enters the IPC and network namespaces that exist already, or else the new ones. */
static int enter_namespaces(struct launch *launch, bool existing)
{
	static const enum namespace_kind kinds[] = {NAMESPACE_IPC, NAMESPACE_NETWORK};
	const struct config *config = launch->request->config;
	int error = 0;
	for (const enum namespace_kind *kind = kinds; !error && kind < kinds + ARRAY_SIZE(kinds); kind++)
		if (existing == !!config->namespaces[*kind].path)
			error = sysctls_enter_namespace(config, *kind, &launch->unprivileged,
			                                &launch->inherited_sysctls);
	return error;
}

int sandbox_launch(struct sandbox *sandbox, const struct sandbox_request *request)
{
	const struct config *config = request->config;
	struct launch launch = {.request = request,
	                        .log = -1,
	                        .control = -1,
	                        .files = {-1, -1},
	                        .network = {-1, -1},
	                        .inherited_sysctls = buf_growing(JSON_SIZE_MAX),
	                        .egress = NO_EGRESS_SETUP};
	int error = open_roots(&launch) ?: launch_open(&launch, sandbox) ?: prepare_stand_in(config);
	error = error ?: namespaces_unprivileged_ids(&launch.unprivileged) ?: enter_namespaces(&launch, true);
	/* The Sentry goes first, so that it and the stand-in make their network namespaces at once. */
	error = error ?: start_sentry(sandbox, &launch);
	error = error ?: enter_namespaces(&launch, false);
	error = error ?: start_gofer(&sandbox->processes[ROLE_GOFER], launch_gofer, &launch);
	if (!error && (!request->options.no_network || launch.egress.audit_log >= 0))
		error = start_gofer(&sandbox->processes[ROLE_NETWORK], launch_network, &launch);
	sandbox->has_relays = !request->options.no_network &&
	                      egress_is_wanted(&launch.egress.policy, launch.egress.audit_log);
	launch_close(&launch);
	sandbox->failed = error;
	return error;
}

void sandbox_destroy(struct sandbox *sandbox)
{
	if (sandbox->has_relays) {
		enum { PATIENCE_MS = EGRESS_FINISH_MS + 200 };
		child_signal(&sandbox->processes[ROLE_SENTRY], SIGKILL);
		child_await(&sandbox->processes[ROLE_NETWORK], PATIENCE_MS);
	}
	for (size_t role = 0; role < ROLES; role++)
		child_signal(&sandbox->processes[role], SIGKILL);
	for (size_t role = 0; role < ROLES; role++)
		child_reap(&sandbox->processes[role]);
	host_close(&sandbox->control);
	host_close(&sandbox->log);
}
