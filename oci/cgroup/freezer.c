/* Stopping all the processes of a cgroup at once. */
#include "oci/cgroup/cgroup.h"

#include <unistd.h>

#include "base/alloc.h"
#include "oci/cgroup/files.h"
#include "oci/report.h"

enum { TRIES_BETWEEN_THAWS = 200 };

bool cgroup_is_frozen(const struct cgroup *cgroup)
{
	if (cgroup_is_unified())
		return cgroup_read_number(cgroup, "cgroup.events", "frozen", 0);
	auto_free char *state = cgroup_read(cgroup, "freezer.state");
	return state && !strcmp(state, "FROZEN");
}

static int request(const struct cgroup *cgroup, bool frozen)
{
	return cgroup_is_unified() ? cgroup_write(cgroup, "cgroup.freeze", frozen ? "1" : "0")
	                           : cgroup_write(cgroup, "freezer.state", frozen ? "FROZEN" : "THAWED");
}

int cgroup_freeze(const struct cgroup *cgroup, bool frozen)
{
	for (int i = 0; i < CGROUP_RETRIES; i++) {
		int error = request(cgroup, frozen);
		/* systemd removes a scope whose processes were killed while it was frozen. */
		if (error == -ENOENT)
			return frozen ? refuse("the container has no cgroup that can be frozen") : 0;
		if (error)
			return fail(error, "cannot %s the container", frozen ? "freeze" : "thaw");
		if (!frozen || cgroup_is_frozen(cgroup))
			return 0;
		/* A stub that awaits a verdict on an order cannot freeze until the Sentry has run. */
		if (i % TRIES_BETWEEN_THAWS == TRIES_BETWEEN_THAWS - 1)
			ignore_result(request(cgroup, false)); /* the next turn meets the same error */
		usleep(CGROUP_RETRY_US);
	}
	ignore_result(request(cgroup, false)); /* it has failed anyway */
	return fail(-ETIME, "cannot freeze the container");
}
