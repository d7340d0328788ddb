#include "oci/sandbox/namespaces.h"

#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "oci/host/child.h"
#include "oci/host/files.h"
#include "oci/report.h"
#include "oci/sandbox/id_maps.h"

static const struct {
	const char *name;
	int flag;
} kinds[NAMESPACE_KINDS] = {
	[NAMESPACE_USER] = {"user", CLONE_NEWUSER},
	[NAMESPACE_IPC] = {"IPC", CLONE_NEWIPC},
	[NAMESPACE_UTS] = {"UTS", CLONE_NEWUTS},
	[NAMESPACE_NETWORK] = {"network", CLONE_NEWNET},
};

static int join(enum namespace_kind kind, const char *path)
{
	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
	if (fd < 0 || setns(fd, kinds[kind].flag) < 0)
		return fail_host("cannot join the %s namespace %s", kinds[kind].name, path);
	return 0;
}

/* Only a process outside a namespace may map a range of ids, so a child makes it and the caller follows. */
int namespaces_open_user(const struct id_map *uids, const struct id_map *gids)
{
	pid_t parent = getpid();
	auto_child struct child holder = NO_CHILD;
	int error = child_fork(&holder, CLONE_NEWUSER);
	if (error)
		return fail(error, CANNOT_CONFINE "it refuses a new user namespace");
	if (!holder.pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		while (getppid() == parent)
			pause();
		_exit(EXIT_FAILURE);
	}
	error = id_maps_write(holder.pid, uids, gids);
	if (error)
		return error;
	auto_free char *path = need(alloc_printf("/proc/%d/ns/user", holder.pid));
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? fail_host("cannot open a user namespace") : fd;
}

static int create_user_namespace(const struct id_map *uids, const struct id_map *gids)
{
	auto_close int created = namespaces_open_user(uids, gids);
	if (created >= 0 && setns(created, CLONE_NEWUSER) < 0)
		return fail_host("cannot enter a user namespace");
	return MIN(created, 0);
}

/* The caller's own ids need not be mapped in the container's namespace, and could then make no file there. */
static int become_container_root(bool must)
{
	if (setresgid(0, 0, 0) < 0 || setresuid(0, 0, 0) < 0)
		return must ? fail_host("cannot become root in the container's user namespace") : 0;
	setgroups(0, NULL);        /* refused where an ordinary user made the namespace alone */
	prctl(PR_SET_DUMPABLE, 1); /* or its children's maps in /proc would belong to the host's root */
	return 0;
}

int namespaces_enter_user(const struct config *config)
{
	const struct namespace_request *request = &config->namespaces[NAMESPACE_USER];
	bool is_root = geteuid() == 0;
	if (request->wanted) {
		int error = request->path ? join(NAMESPACE_USER, request->path)
		                          : create_user_namespace(&config->uids, &config->gids);
		/* A mapped ordinary user stays who they are, and so can still reach their folders. */
		if (error || (!is_root && geteuid() != NOBODY && getegid() != NOBODY))
			return error;
		return become_container_root(is_root);
	}
	if (is_root)
		return 0;
	const struct creds_spec *guest = &config->guest.process.creds;
	struct id_range uid = {guest->uid, geteuid(), 1};
	struct id_range gid = {guest->gid, getegid(), 1};
	return create_user_namespace(&(struct id_map){&uid, 1}, &(struct id_map){&gid, 1});
}

int namespaces_enter(const struct config *config, enum namespace_kind kind)
{
	const struct namespace_request *request = &config->namespaces[kind];
	if (!request->wanted)
		return 0;
	if (request->path)
		return join(kind, request->path);
	if (unshare(kinds[kind].flag) < 0)
		return fail_host(CANNOT_CONFINE "it refuses a new %s namespace", kinds[kind].name);
	/* The other containers of a pod join this namespace, and take their name from it. */
	const char *hostname = kind == NAMESPACE_UTS ? config->hostname : NULL;
	if (hostname && sethostname(hostname, strlen(hostname)) < 0)
		return fail_host("cannot set the hostname");
	return 0;
}

/* Whether the map has nobody, as an id that is not root's one level up. */
static bool maps_nobody(const char *path)
{
	auto_buf struct buf text = buf_growing(ID_MAP_SIZE_MAX);
	if (file_load(AT_FDCWD, path, &text))
		return false;
	for (char *at = (char *)buf_text(&text);;) {
		uint64_t inside = strtoull(at, &at, 10);
		uint64_t outside = strtoull(at, &at, 10);
		uint64_t count = strtoull(at, &at, 10);
		if (!count)
			return false;
		if (inside <= NOBODY && NOBODY - inside < count)
			return outside + (NOBODY - inside) != 0;
	}
}

int namespaces_unprivileged_ids(struct host_ids *ids)
{
	struct stat proc; /* it belongs to the host's root, under whatever id that has here */
	if (stat("/proc/sys", &proc) < 0)
		return fail_host(CANNOT_CONFINE "it has no /proc");
	ids->uid = maps_nobody("/proc/self/uid_map") ? NOBODY : geteuid();
	ids->gid = maps_nobody("/proc/self/gid_map") ? NOBODY : getegid();
	if (ids->uid == proc.st_uid && ids->uid != NOBODY)
		return refuse(CANNOT_CONFINE "its user namespace has no user but the host's root");
	return 0;
}
