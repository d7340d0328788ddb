#include "oci/sandbox/sandbox.h"

#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/host.h"
#include "oci/host/files.h"
#include "oci/host/sockets.h"
#include "oci/report.h"
#include "oci/sandbox/launch.h"
#include "sentry/control_protocol.h"

const struct role_names role_names[ROLES] = {
	[ROLE_STAND_IN] = {"glacis", "stand-in"},
	[ROLE_SENTRY] = {"glacis-sentry", "Sentry"},
	[ROLE_GOFER] = {"glacis-gofer", "Gofer"},
	[ROLE_NETWORK] = {"glacis-net", "network Gofer"},
};

static int prepare_stand_in(const struct config *config)
{
	int score = config->guest.process.oom_score_adj;
	if (config->adjusts_oom_score && file_print(AT_FDCWD, "/proc/self/oom_score_adj", "%d", score))
		log_warning("process.oomScoreAdj is lower than this host allows, and is left out");
	/* With more arenas, malloc would open files in /proc and /sys to size and to trim them. */
	mallopt(M_ARENA_MAX, 1);
	int error = namespaces_enter_user(config);
	return error ? error : namespaces_enter(config, NAMESPACE_UTS);
}

static int start_sentry(struct sandbox *sandbox, struct launch launch)
{
	struct child *sentry = &sandbox->processes[ROLE_SENTRY];
	auto_close int control = -1;
	int error = socket_pair_open(SOCK_SEQPACKET, &sandbox->control, &control);
	if (error)
		return error;
	launch.control = control;
	error = child_fork(sentry, CLONE_NEWUSER | CLONE_NEWPID);
	if (error)
		return fail(error, CANNOT_CONFINE "it refuses a new user or PID namespace");
	if (!sentry->pid)
		launch_sentry(&launch);

	struct id_range uid = {NOBODY, launch.unprivileged.uid, 1};
	struct id_range gid = {NOBODY, launch.unprivileged.gid, 1};
	error = namespaces_map_ids(sentry->pid, &(struct id_map){&uid, 1}, &(struct id_map){&gid, 1});
	if (!error)
		ignore_result(
			control_tell(sandbox->control, CONTROL_DONE, 0)); /* a dead Sentry has said why */
	return error;
}

static int start_gofer(struct child *gofer, void (*body)(const struct launch *launch), struct launch launch)
{
	int error = child_fork(gofer, CLONE_NEWPID);
	if (error)
		return fail(error, CANNOT_CONFINE "it refuses a new PID namespace");
	if (!gofer->pid)
		body(&launch);
	return 0;
}

int sandbox_launch(struct sandbox *sandbox, const struct sandbox_request *request)
{
	auto_close int log = -1;
	auto_close int sentry_end = -1;
	auto_close int gofer_end = -1;
	auto_close int client_end = -1;
	auto_close int network_end = -1;
	struct host_ids ids;
	auto_egress_setup struct egress_setup egress = NO_EGRESS_SETUP;
	int error = egress_setup_open(&egress, &request->options.egress, request->config);
	if (!error && egress.policy.rule_count && request->options.no_network)
		error = refuse("--allow has no effect on a sandbox without a network");
	error = error ?: prepare_stand_in(request->config);
	if (!error)
		error = namespaces_unprivileged_ids(&ids);
	if (!error)
		error = socket_pair_open(SOCK_SEQPACKET, &sandbox->log, &log);
	if (!error)
		error = socket_pair_open(SOCK_SEQPACKET, &sentry_end, &gofer_end);
	if (!error && !request->options.no_network)
		error = socket_pair_open(SOCK_SEQPACKET, &client_end, &network_end);
	/* The Sentry goes first, so that it and the stand-in make their network namespaces at once. */
	if (!error)
		error = start_sentry(sandbox,
		                     (struct launch){request, ids, log, sentry_end, -1, client_end, &egress});
	error = error ?: namespaces_enter(request->config, NAMESPACE_IPC);
	error = error ?: namespaces_enter(request->config, NAMESPACE_NETWORK);
	if (!error)
		error = start_gofer(&sandbox->processes[ROLE_GOFER], launch_gofer,
		                    (struct launch){request, ids, log, gofer_end, -1, -1, &egress});
	if (!error && (network_end >= 0 || egress.audit_log >= 0))
		error = start_gofer(&sandbox->processes[ROLE_NETWORK], launch_network,
		                    (struct launch){request, ids, log, -1, -1, network_end, &egress});
	sandbox->failed = error;
	return error;
}

void sandbox_destroy(struct sandbox *sandbox)
{
	for (size_t role = 0; role < ROLES; role++)
		child_signal(&sandbox->processes[role], SIGKILL);
	for (size_t role = 0; role < ROLES; role++)
		child_reap(&sandbox->processes[role]);
	host_close(&sandbox->control);
	host_close(&sandbox->log);
}
