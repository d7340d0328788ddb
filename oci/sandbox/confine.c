#include "oci/sandbox/confine.h"

#include <grp.h>
#include <linux/securebits.h>
#include <poll.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "oci/host/child.h"
#include "oci/host/files.h"
#include "oci/report.h"

/* The process is a fork, so that the caller's secrets are still in its memory. */
static void forget_environment(void)
{
	for (char **variable = environ; variable && *variable; variable++)
		explicit_bzero(*variable, strlen(*variable));
	clearenv();
}

static void raise_limit(int resource)
{
	struct rlimit limit;
	if (getrlimit(resource, &limit) < 0)
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(resource, &limit);
}

int confine_begin(const char *name, int log, const int *kept, size_t count)
{
	int error = report_through(log);
	if (error)
		return error;
	error = descriptors_keep_only(kept, count);
	if (error)
		return fail(error, CANNOT_CONFINE "it refuses close_range");
	forget_environment();
	raise_limit(RLIMIT_NOFILE);
	raise_limit(RLIMIT_NPROC);
	raise_limit(RLIMIT_MEMLOCK);

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	/* No filter can read what sched_setattr asks for, and a real-time thread is outside a CPU quota. */
	const struct rlimit none = {0};
	if (prctl(PR_SET_NAME, name) < 0 || setsid() < 0 || setrlimit(RLIMIT_CORE, &none) < 0 ||
	    setrlimit(RLIMIT_RTPRIO, &none) < 0 || setrlimit(RLIMIT_NICE, &none) < 0)
		return fail_host("cannot set up %s", name);
	signals_unblock_all();
	return 0;
}

int confine_ids(const struct host_ids *ids)
{
	if (prctl(PR_SET_KEEPCAPS, 1) < 0 || setresgid(ids->gid, ids->gid, ids->gid) < 0 ||
	    setresuid(ids->uid, ids->uid, ids->uid) < 0)
		return fail_host("cannot become user %u", ids->uid);
	/* Nested namespaces can hide whose an id is, but only the host's true root may read this. */
	if (!faccessat(AT_FDCWD, "/proc/sys/vm/mmap_rnd_bits", R_OK, AT_EACCESS))
		return refuse(CANNOT_CONFINE "its user %u is the host's root", ids->uid);
	return 0;
}

/* Narrows the permitted set to `capabilities`, and makes all that is left of it effective. */
static int keep_capabilities(uint64_t capabilities)
{
	cap_t held = need(cap_get_proc());
	cap_clear_flag(held, CAP_INHERITABLE);
	for (cap_value_t number = 0; number < cap_max_bits(); number++)
		if (!(capabilities & CAPABILITY_BIT(number)))
			cap_set_flag(held, CAP_PERMITTED, 1, &number, CAP_CLEAR);
	cap_fill(held, CAP_EFFECTIVE, CAP_PERMITTED);
	int error = cap_set_proc(held) < 0 ? fail_host("cannot drop capabilities") : 0;
	cap_free(held);
	return error;
}

int confine_privileges(uint64_t capabilities)
{
	static const unsigned securebits = SECBIT_NOROOT | SECBIT_NOROOT_LOCKED | SECBIT_NO_SETUID_FIXUP |
	                                   SECBIT_NO_SETUID_FIXUP_LOCKED | SECBIT_NO_CAP_AMBIENT_RAISE |
	                                   SECBIT_NO_CAP_AMBIENT_RAISE_LOCKED;
	int error = keep_capabilities(UINT64_MAX); /* a change of ids empties the effective set */
	if (error)
		return error;
	if (setgroups(0, NULL) < 0 && errno != EPERM)
		return fail_host("cannot leave the caller's groups");
	for (cap_value_t number = 0; number < cap_max_bits(); number++)
		if (!(capabilities & CAPABILITY_BIT(number)) && prctl(PR_CAPBSET_DROP, number) < 0)
			return fail_host("cannot drop capabilities");
	if (prctl(PR_SET_SECUREBITS, securebits) < 0)
		return fail_host("cannot lock capabilities");
	error = keep_capabilities(capabilities);
	if (error)
		return error;
	if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		return fail_host("cannot give up privileges");
	/* No signal comes if the stand-in has died already. */
	return poll(&(struct pollfd){.fd = STDERR_FILENO}, 1, 0) ? -EPIPE : 0;
}
