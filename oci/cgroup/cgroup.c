/* Making, entering, changing and removing a cgroup. */
#include "oci/cgroup/cgroup.h"

#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "oci/cgroup/files.h"
#include "oci/cgroup/hierarchy.h"
#include "oci/cgroup/settings.h"
#include "oci/cgroup/systemd.h"
#include "oci/host/files.h"
#include "oci/report.h"

/* A new cpuset of version 1 has neither CPUs nor memory nodes, and so takes no process. */
static int inherit_cpuset(const char *parent, const char *child)
{
	static const char *const files[] = {"cpuset.cpus", "cpuset.mems"};
	int error = 0;
	for (size_t i = 0; !error && i < ARRAY_SIZE(files); i++) {
		auto_free char *own = cgroup_read(CGROUP_AT(child), files[i]);
		auto_free char *inherited = own && !*own ? cgroup_read(CGROUP_AT(parent), files[i]) : NULL;
		error = inherited ? cgroup_write(CGROUP_AT(child), files[i], inherited) : 0;
	}
	return error;
}

/*
 * One that the parent cannot pass on is missed only if a limit needs it, which is reported then. A parent
 * that holds processes is left alone: it would accept some, and turn its children into cgroups for threads.
 */
static void pass_controllers_on(const char *parent)
{
	const struct cgroup *cgroup = CGROUP_AT(parent);
	auto_free char *available = cgroup_read(cgroup, "cgroup.controllers");
	auto_free char *passed = cgroup_read(cgroup, "cgroup.subtree_control");
	if (!available || !passed || !strcmp(available, passed) ||
	    (cgroup_has(cgroup, "cgroup.type") && cgroup_read_number(cgroup, "cgroup.procs", NULL, 0)))
		return;
	for (char *rest = available, *name; (name = strsep(&rest, " "));) {
		auto_free char *request = need(alloc_printf("+%s", name));
		ignore_result(cgroup_write(cgroup, "cgroup.subtree_control", request));
	}
}

static int make_directory(const char *directory)
{
	int error = 0;
	for (size_t length = hierarchy_top(directory); !error && directory[length];) {
		auto_free char *parent = need(alloc_substring(directory, length));
		length += 1 + strcspn(directory + length + 1, "/");
		auto_free char *child = need(alloc_substring(directory, length));
		if (cgroup_is_unified())
			pass_controllers_on(parent);
		if (mkdir(child, 0755) < 0 && errno != EEXIST)
			error = host_errno();
		else if (!cgroup_is_unified())
			error = inherit_cpuset(parent, child);
	}
	return error ? fail(error, "cannot make the cgroup %s", directory) : 0;
}

static int make_with_limits(const struct cgroup *cgroup, const struct resources *resources)
{
	for (size_t i = 0; i < cgroup->count; i++) {
		int error = make_directory(cgroup->directories[i]);
		if (error)
			return error;
	}
	auto_settings struct settings settings = settings_for(cgroup, resources);
	return settings.error ?: settings_write(&settings);
}

int cgroup_create(const struct cgroup *cgroup, const struct resources *resources)
{
	if (cgroup->obstacle && resources_need_cgroup(resources))
		return refuse("a limit needs a cgroup, but %s", cgroup->obstacle);
	return cgroup->unit || !cgroup->count ? 0 : make_with_limits(cgroup, resources);
}

int cgroup_open_for_fork(const struct cgroup *cgroup, const struct resources *resources)
{
	/* Before Linux 6.3, a process that is born in a cpuset keeps its parent's CPUs. */
	if (cgroup->unit || (cgroup_is_unified() && (resources->cpus || resources->unified_count)))
		return -1;
	for (size_t i = 0; i < cgroup->count; i++)
		if (cgroup_has(CGROUP_AT(cgroup->directories[i]), "cgroup.controllers"))
			return open(cgroup->directories[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
	return -1;
}

/* Moving one thread, by "tasks", spares the host a lock that takes milliseconds. */
static int move_to(const char *directory)
{
	const struct cgroup *cgroup = CGROUP_AT(directory);
	int error = cgroup_write(cgroup, "tasks", "0");
	if (error != -ENOENT)
		return error;
	bool is_there = cgroup_read_number(cgroup, "cgroup.procs", NULL, 0) == (uint64_t)getpid();
	return is_there ? 0 : cgroup_write(cgroup, "cgroup.procs", "0");
}

/* Under version 1 systemd keeps only some of the hierarchies, and under either only some of the settings. */
static int start_scope(const struct cgroup *cgroup, const struct resources *resources)
{
	auto_settings struct settings settings = settings_for(cgroup, resources);
	int error = settings.error ?: systemd_start(&settings);
	if (!error && !cgroup_has(cgroup, "cgroup.procs"))
		return refuse("systemd has not put %s at %s", cgroup->unit, *cgroup->directories);
	return error ?: make_with_limits(cgroup, resources);
}

int cgroup_enter(const struct cgroup *cgroup, const struct resources *resources)
{
	int error = cgroup->unit && cgroup->count ? start_scope(cgroup, resources) : 0;
	for (size_t i = 0; !error && i < cgroup->count; i++) {
		error = move_to(cgroup->directories[i]);
		if (error)
			return fail(error, "cannot enter the cgroup %s", cgroup->directories[i]);
	}
	return error;
}

int cgroup_update(const struct cgroup *cgroup, const struct resources *resources)
{
	if (!cgroup->count)
		return resources_need_cgroup(resources)
		               ? refuse("the container has no cgroup to hold that limit")
		               : 0;
	auto_settings struct settings settings = settings_for(cgroup, resources);
	int error = settings.error ?: settings_write_or_undo(&settings);
	/* systemd writes the files again, and rounds some of the values. */
	return error || !cgroup->unit ? error : systemd_update(&settings) ?: settings_write(&settings);
}

/* The stand-ins of `exec` take a moment to notice that their sandbox has ended. */
static bool becomes_empty(const struct cgroup *cgroup)
{
	for (int retries = CGROUP_RETRIES; retries--; usleep(CGROUP_RETRY_US))
		if (!cgroup_find_processes(cgroup))
			return true;
	return false;
}

static int remove_if_below(const char *path, const struct stat *status, int type, struct FTW *place)
{
	if (type == FTW_DP && place->level)
		rmdir(path); /* one that stays keeps the top busy */
	return 0;
}

static int remove_with_children(const char *directory)
{
	enum { DESCRIPTORS_MAX = 8 };
	int error = (int)host_result(rmdir(directory));
	if (error != -EBUSY)
		return error;
	nftw(directory, remove_if_below, DESCRIPTORS_MAX, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	return (int)host_result(rmdir(directory));
}

int cgroup_remove(const struct cgroup *cgroup)
{
	/* Once the container has stopped, another may have been given the same path. */
	if (!becomes_empty(cgroup)) {
		log_warning("the cgroup %s holds other processes by now, and is left", *cgroup->directories);
		return 0;
	}
	/* A scope is gone, or going, once it is empty. Asking makes sure that its name is free on return. */
	if (cgroup->unit)
		systemd_stop(cgroup);
	int retries = CGROUP_RETRIES;
	for (size_t i = 0; i < cgroup->count;) {
		int error = remove_with_children(cgroup->directories[i]);
		if (!error || error == -ENOENT)
			i++;
		else if (error == -EBUSY && retries--)
			usleep(CGROUP_RETRY_US);
		else
			return fail(error, "cannot remove the cgroup %s", cgroup->directories[i]);
	}
	return 0;
}

int cgroup_leave_and_remove(const struct cgroup *cgroup)
{
	if (cgroup->unit && cgroup_is_unified())
		return 0;
	for (size_t i = 0; i < cgroup->count; i++) {
		/* The caller's cgroup may have gone with the caller. */
		auto_free char *refuge = need(alloc_string(cgroup->origins[i]));
		while (move_to(refuge) && hierarchy_ascend(refuge))
			continue;
	}
	return cgroup_remove(cgroup);
}
