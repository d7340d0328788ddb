#include "oci/sandbox/launch.h"

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/net/policy/egress.h"
#include "gofer/net/server.h"
#include "oci/report.h"
#include "oci/sandbox/confine.h"
#include "oci/sandbox/filter.h"
#include "oci/sandbox/rootfs.h"

static int raise_loopback(void)
{
	struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
	auto_close int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &loopback) < 0)
		return fail_host("cannot bring loopback up");
	return 0;
}

static int confine(const struct launch *launch)
{
	const struct config *config = launch->request->config;
	const struct namespace_request *network = &config->namespaces[NAMESPACE_NETWORK];
	int kept[] = {launch->network.gofer_end, launch->egress.audit_log, launch->egress.exec_reader};
	int error = confine_begin(role_names[ROLE_NETWORK].process, launch->log, kept, ARRAY_SIZE(kept));
	if (!error && launch->network.gofer_end >= 0 && network->wanted && !network->path)
		error = raise_loopback();
	if (!error && unshare(CLONE_NEWNS) < 0)
		error = fail_host(CANNOT_CONFINE "it refuses a new mount namespace");
	if (!error)
		error = rootfs_enter_empty();
	if (!error)
		error = confine_ids(&launch->unprivileged);
	uint64_t needed = config->guest.outbound_only ? 0 : config->guest.process.creds.caps.bounding;
	if (!error)
		error = confine_privileges(filter_capabilities(&network_filter) & needed);
	return error ? error : filter_load(&network_filter);
}

static int serve(const struct launch *launch)
{
	const struct egress_setup *setup = &launch->egress;
	struct net_config config = {.channel = launch->network.gofer_end,
	                            .outbound_only = launch->request->config->guest.outbound_only};
	int error =
		egress_start(&(struct egress_config){&setup->policy, setup->audit_log, setup->exec_reader},
	                     &config.egress);
	if (error)
		return error;
	/* Without a network, all that is left is the thread that writes the audit log. */
	while (config.channel < 0)
		pause();
	config.connect = config.egress ? egress_connect : NULL;
	error = net_serve(&config);
	if (config.egress)
		egress_finish(config.egress);
	return error;
}

void launch_network(const struct launch *launch)
{
	if (confine(launch))
		_exit(EXIT_FAILURE);
	int error = serve(launch);
	if (error)
		fail(error, "the network Gofer has failed");
	_exit(error ? EXIT_FAILURE : EXIT_SUCCESS);
}
