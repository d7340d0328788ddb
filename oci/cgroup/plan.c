/* Decides where a sandbox's cgroup will be, and whether the caller can have it. */
#include "oci/cgroup/cgroup.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/path_text.h"
#include "oci/cgroup/files.h"
#include "oci/cgroup/hierarchy.h"
#include "oci/cgroup/systemd.h"
#include "oci/host/files.h"
#include "oci/report.h"

static bool may_write(const char *path)
{
	return !faccessat(AT_FDCWD, path, W_OK, AT_EACCESS);
}

static bool can_make(const char *directory)
{
	auto_free char *ancestor = need(alloc_string(directory));
	while (access(ancestor, F_OK) < 0 && hierarchy_ascend(ancestor))
		continue;
	return may_write(ancestor);
}

/* Version 2 lets a process move only if it may write to the cgroup that holds both ends. */
static bool can_move(const struct hierarchy *from, const char *directory)
{
	if (!from->unified)
		return true;
	auto_free char *ancestor = need(alloc_string(from->directory));
	while (!path_is_within(directory, ancestor) && hierarchy_ascend(ancestor))
		continue;
	auto_free char *members = need(alloc_printf("%s/cgroup.procs", ancestor));
	return may_write(members);
}

/*
 * A relative path starts from the caller's cgroup, or on a host of version 2 from its parent, since a cgroup
 * that holds processes cannot pass controllers on.
 */
static char *resolve(const struct hierarchy *hierarchy, const char *path)
{
	auto_free char *start = need(alloc_string(hierarchy->directory));
	if (*path == '/')
		start[hierarchy->top] = '\0';
	else if (cgroup_is_unified())
		hierarchy_ascend(start);
	auto_free char *names = need(alloc_string(path));
	for (char *rest = names, *name; (name = strsep(&rest, "/"));) {
		if (!*name || !strcmp(name, "."))
			continue;
		auto_free char *above = take(start);
		start = need(alloc_printf("%s/%s", above, name));
	}
	return take(start);
}

static void list_directories(struct cgroup *cgroup, struct arena *owner, const char *path, bool lean)
{
	auto_hierarchies struct hierarchies own = hierarchies_of(0);
	const char **directories = arena_array(owner, const char *, HIERARCHIES_MAX);
	const char **origins = arena_array(owner, const char *, HIERARCHIES_MAX);
	for (struct hierarchy *hierarchy = own.items; hierarchy < own.items + own.count; hierarchy++) {
		if (lean && !hierarchy->limits && !hierarchy->counts_cpu)
			continue;
		auto_free char *directory = resolve(hierarchy, path);
		bool systemd_moves = cgroup->unit && cgroup_is_unified();
		if (!systemd_moves && !(can_make(directory) && can_move(hierarchy, directory)))
			continue;
		origins[cgroup->count] = arena_adopt(owner, take(hierarchy->directory));
		directories[cgroup->count++] = arena_adopt(owner, take(directory));
	}
	cgroup->directories = directories;
	cgroup->origins = origins;
	if (cgroup->count)
		return;
	cgroup->obstacle = cgroup_is_unified() ? "this user can make no cgroup there; name one in a "
	                                         "delegated tree, or use the user's systemd"
	                                       : "this user can make no cgroup in " CGROUP_ROOT
	                                         ", which has version 1 of cgroups";
}

static int plan_path(struct cgroup *cgroup, struct config *config, const char *unique, bool lean)
{
	auto_free char *path =
		need(config->cgroup ? alloc_string(config->cgroup) : alloc_printf("glacis-%s", unique));
	auto_free char *framed = need(alloc_printf("/%s/", path));
	if (strstr(framed, "/../") || !path[strspn(path, "/.")])
		return refuse("linux.cgroupsPath: \"%s\" does not name a cgroup below the root", path);
	list_directories(cgroup, &config->arena, path, lean);
	return 0;
}

static int plan_scope(struct cgroup *cgroup, struct config *config, const char *unique)
{
	if (cgroup->user_bus && !cgroup_is_unified()) {
		cgroup->obstacle =
			"this user can make no cgroup through systemd, which needs version 2 for that";
		return 0;
	}
	auto_free char *name =
		need(config->cgroup ? alloc_string(config->cgroup) : alloc_printf(":glacis:%s", unique));
	auto_free char *path = NULL;
	int error = systemd_plan(cgroup, &config->arena, name, &path);
	if (!error)
		list_directories(cgroup, &config->arena, path, false);
	return error;
}

/* Its limits, a pause and its removal would all reach processes that are not the sandbox's. */
static int refuse_if_taken(const struct cgroup *cgroup)
{
	const char *taken = cgroup_find_processes(cgroup);
	if (taken)
		return refuse("the cgroup %s already holds processes", taken);
	return cgroup->count && cgroup_is_frozen(cgroup)
	               ? refuse("the cgroup %s is frozen", *cgroup->directories)
	               : 0;
}

int cgroup_plan(struct cgroup *cgroup, struct config *config, const char *id, struct cgroup_options options)
{
	uint32_t salt; /* an id is unique only under one --root */
	host_random(&salt, sizeof(salt));
	auto_free char *unique = need(alloc_printf("%.200s-%08x", id, salt));
	for (char *plus; (plus = strchr(unique, '+'));)
		*plus = '_'; /* the one character of an id that a unit's name cannot have */

	struct cgroup planned = {.user_bus = options.rights ? options.rights == CGROUP_RIGHTS_USER
	                                                    : !systemd_is_callers()};
	bool by_choice = !config->cgroup && planned.user_bus && resources_need_cgroup(&config->resources) &&
	                 systemd_serves_user();
	report_set_place(config->cgroup ? config->document.name : NULL);
	int error = options.systemd || by_choice ? plan_scope(&planned, config, unique)
	                                         : plan_path(&planned, config, unique, options.lean);
	report_set_place(NULL);
	if (!error && planned.obstacle && options.rights == CGROUP_RIGHTS_ROOT)
		return refuse("--rootless is false, but %s", planned.obstacle);
	/* The limits of its parents would not hold. A root of a user namespace can expect no better. */
	if (!error && planned.obstacle && config->cgroup && !options.rights && caller_owns(CGROUP_ROOT))
		return refuse("linux.cgroupsPath is set, but %s", planned.obstacle);
	if (!error && config->cgroup)
		error = refuse_if_taken(&planned);
	if (!error)
		*cgroup = planned;
	return error;
}
