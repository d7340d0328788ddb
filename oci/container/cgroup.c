#include "oci/container/cgroup.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "oci/host/files.h"
#include "oci/report.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

enum { HIERARCHIES_MAX = 32, TEXT_SIZE_MAX = 64 << 10, RETRY_US = 1000, RETRIES = 5000 };

bool cgroup_is_unified(void)
{
	struct statfs root;
	return !statfs(CGROUP_ROOT, &root) && root.f_type == CGROUP2_SUPER_MAGIC;
}

/* The length of the part of `directory` that names its hierarchy. */
static size_t hierarchy_length(const char *directory)
{
	size_t length = strlen(CGROUP_ROOT);
	return cgroup_is_unified() ? length : length + 1 + strcspn(directory + length + 1, "/");
}

static bool can_make(const char *directory)
{
	auto_free char *ancestor = need(alloc_string(directory));
	for (size_t top = hierarchy_length(directory); access(ancestor, F_OK) < 0 && strlen(ancestor) > top;)
		*strrchr(ancestor, '/') = '\0';
	return !faccessat(AT_FDCWD, ancestor, W_OK, AT_EACCESS);
}

/*
 * A line of /proc/self/cgroup is "ID:CONTROLLERS:PATH". A relative name starts from the caller's cgroup, or
 * under version 2 from its parent, since a cgroup that holds processes cannot pass controllers on.
 */
static char *name_directory(char *line, const char *name)
{
	strsep(&line, ":");
	const char *controllers = strsep(&line, ":");
	bool unified = cgroup_is_unified();
	if (!line || !strchr(line, '/') || (unified && *controllers))
		return NULL;
	if (!strncmp(controllers, "name=", strlen("name=")))
		controllers += strlen("name=");
	auto_free char *top =
		need(unified ? alloc_string(CGROUP_ROOT)
	                     : alloc_printf(CGROUP_ROOT "/%s", *controllers ? controllers : "unified"));
	if (unified)
		*strrchr(line, '/') = '\0';
	auto_free char *own = need(alloc_printf("%s%s", top, strcmp(line, "/") != 0 ? line : ""));
	/* In a container, the hierarchy may be mounted from the caller's own cgroup down. */
	const char *start = *name == '/' || access(own, F_OK) < 0 ? top : own;
	return need(alloc_printf("%s/%s", start, name + strspn(name, "/")));
}

int cgroup_plan(struct config *config, const char *id, const char *const **directories)
{
	uint32_t salt; /* an id is unique only under one --root */
	host_random(&salt, sizeof(salt));
	auto_free char *name = need(config->cgroup ? alloc_string(config->cgroup)
	                                           : alloc_printf("glacis-%.200s-%08x", id, salt));
	auto_free char *framed = need(alloc_printf("/%s/", name));
	if (strstr(framed, "/../") || !name[strspn(name, "/.")])
		return refuse("linux.cgroupsPath: \"%s\" does not name a cgroup below the root", name);

	auto_buf struct buf text = buf_growing(TEXT_SIZE_MAX);
	char *rest = file_load(AT_FDCWD, "/proc/self/cgroup", &text) ? NULL : (char *)buf_text(&text);
	const char **list = json_adopt(&config->document, alloc_array(const char *, HIERARCHIES_MAX + 1));
	size_t count = 0;
	for (char *line; count < HIERARCHIES_MAX && (line = strsep(&rest, "\n"));) {
		auto_free char *directory = name_directory(line, name);
		if (directory && can_make(directory))
			list[count++] = json_adopt(&config->document, take(directory));
	}
	if (!count && cgroup_has_limits(&config->resources))
		return refuse(
			"linux.resources sets limits, but this user can make no cgroup in " CGROUP_ROOT);
	*directories = list;
	return 0;
}

/* A new cpuset of version 1 has neither CPUs nor memory nodes, and so takes no process. */
static int inherit_cpuset(int parent, int child)
{
	static const char *const files[] = {"cpuset.cpus", "cpuset.mems"};
	int error = 0;
	for (size_t i = 0; !error && i < ARRAY_SIZE(files); i++) {
		auto_buf struct buf own = buf_growing(TEXT_SIZE_MAX);
		auto_buf struct buf inherited = buf_growing(TEXT_SIZE_MAX);
		if (file_load(child, files[i], &own) || own.size > 1)
			continue;
		error = file_load(parent, files[i], &inherited)
		                ?: file_print(child, files[i], "%s", buf_text(&inherited));
	}
	return error;
}

/* One that the parent lacks or cannot pass on is missed only if a limit needs it, which is reported then. */
static void pass_controllers_on(int parent)
{
	static const char *const controllers[] = {"memory", "pids", "cpu", "cpuset", "io"};
	for (size_t i = 0; i < ARRAY_SIZE(controllers); i++)
		ignore_result(file_print(parent, "cgroup.subtree_control", "+%s", controllers[i]));
}

static int create_directory(const char *directory)
{
	bool unified = cgroup_is_unified();
	auto_free char *names = need(alloc_string(directory));
	char *rest = names + hierarchy_length(directory);
	*rest++ = '\0';
	auto_close int parent = open(names, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int error = (int)MIN(host_result(parent), 0);
	for (const char *name; !error && (name = strsep(&rest, "/"));) {
		if (!*name)
			continue;
		if (unified)
			pass_controllers_on(parent);
		if (mkdirat(parent, name, 0755) < 0 && errno != EEXIST)
			return host_errno();
		auto_close int above = take_fd(&parent);
		parent = openat(above, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (parent < 0)
			return host_errno();
		error = unified ? 0 : inherit_cpuset(above, parent);
	}
	return error;
}

int cgroup_create(const char *const *directories, const struct resources *resources)
{
	for (const char *const *directory = directories; *directory; directory++) {
		int error = create_directory(*directory);
		if (error)
			return fail(error, "cannot make the cgroup %s", *directory);
	}
	return *directories ? cgroup_set_limits(directories, resources) : 0;
}

/* Moving one thread, by "tasks", spares the host a lock that takes milliseconds. */
static int move_to(const char *directory, size_t length)
{
	auto_free char *path = need(alloc_substring(directory, length));
	auto_close int cgroup = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int error = cgroup < 0 ? host_errno() : file_print(cgroup, "tasks", "0");
	return error == -ENOENT && cgroup >= 0 ? file_print(cgroup, "cgroup.procs", "0") : error;
}

int cgroup_enter(const char *const *directories)
{
	for (; *directories; directories++) {
		int error = move_to(*directories, strlen(*directories));
		if (error)
			return fail(error, "cannot enter the cgroup %s", *directories);
	}
	return 0;
}

void cgroup_leave(const char *const *directories)
{
	for (; *directories; directories++)
		move_to(*directories, hierarchy_length(*directories));
}

int cgroup_write(const char *const *directories, const char *file, const char *value)
{
	int error = -ENOENT;
	for (; error == -ENOENT && *directories; directories++) {
		auto_free char *path = need(alloc_printf("%s/%s", *directories, file));
		error = file_print(AT_FDCWD, path, "%s", value);
	}
	return error;
}

static bool any_shows(const char *const *directories, const char *file, const char *text)
{
	for (; *directories; directories++) {
		auto_free char *path = need(alloc_printf("%s/%s", *directories, file));
		auto_buf struct buf content = buf_growing(TEXT_SIZE_MAX);
		if (!file_load(AT_FDCWD, path, &content) && strstr(buf_text(&content), text))
			return true;
	}
	return false;
}

int cgroup_freeze(const char *const *directories, bool frozen)
{
	static const struct freezer {
		const char *control, *thawed, *frozen, *report, *when_frozen;
	} versions[] = {
		{"freezer.state", "THAWED", "FROZEN", "freezer.state", "FROZEN"},
		{"cgroup.freeze", "0", "1", "cgroup.events", "frozen 1"},
	};
	const struct freezer *freezer = &versions[cgroup_is_unified()];
	for (int i = 0; i < RETRIES; i++) {
		int error = cgroup_write(directories, freezer->control,
		                         frozen ? freezer->frozen : freezer->thawed);
		if (error == -ENOENT)
			return refuse("the container has no cgroup that can be frozen");
		if (error)
			return fail(error, "cannot write to %s", freezer->control);
		if (!frozen || any_shows(directories, freezer->report, freezer->when_frozen))
			return 0;
		usleep(RETRY_US);
	}
	ignore_result(
		cgroup_write(directories, freezer->control, freezer->thawed)); /* it has failed anyway */
	return fail(-ETIME, "cannot freeze the container");
}

int cgroup_remove(const char *const *directories)
{
	for (int retries = RETRIES; *directories;) {
		if (!rmdir(*directories) || errno == ENOENT)
			directories++;
		else if (errno == EBUSY && retries--)
			usleep(RETRY_US);
		else
			return fail_host("cannot remove the cgroup %s", *directories);
	}
	return 0;
}
