/* What the calling user is granted, and the options that apply to that user. */
#include "oci/doctor/checks.h"

#include <inttypes.h>
#include <pwd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "oci/cgroup/files.h"
#include "oci/cgroup/hierarchy.h"
#include "oci/cgroup/systemd.h"
#include "oci/host/capture.h"
#include "oci/host/files.h"
#include "oci/options/options.h"
#include "oci/report.h"

#define WITHOUT_LIMITS ", so memory and CPU cannot be limited"

enum { TEXT_SIZE_MAX = 16 << 20 };

struct finding check_rlimits(const struct invocation *invocation)
{
	static const struct {
		int resource;
		bool hard; /* glacis raises the soft one itself */
		rlim_t least;
		enum verdict verdict;
		const char *subject, *remedy;
	} needs[] = {
		{RLIMIT_FSIZE, false, 2UL << 30, VERDICT_FAILED, "a file's bytes", "ulimit -f unlimited"},
		{RLIMIT_STACK, true, 1 << 20, VERDICT_FAILED, "the stack's bytes",
	         "raise ulimit -Hs to 8192"},
		{RLIMIT_AS, false, RLIM_INFINITY, VERDICT_WARNING, "a process's mapped bytes",
	         "ulimit -v unlimited"},
		{RLIMIT_NOFILE, true, 4096, VERDICT_WARNING, "a whole sandbox's open files",
	         "raise ulimit -Hn to 524288"},
		{RLIMIT_NPROC, true, 1024, VERDICT_WARNING, "threads", "raise ulimit -Hu to 16384"},
	};
	for (size_t i = 0; i < ARRAY_SIZE(needs); i++) {
		struct rlimit limits = {0};
		getrlimit(needs[i].resource, &limits);
		uint64_t limit = needs[i].hard ? limits.rlim_max : limits.rlim_cur;
		if (limit < needs[i].least)
			return finding_make(needs[i].verdict, needs[i].remedy, "%s are limited to %" PRIu64,
			                    needs[i].subject, limit);
	}
	return found_ok("high enough");
}

/*
 * The rest of the line after the first `mark` in a file, or NULL. A newline in `mark` also matches the start.
 */
static char *find_after(const char *path, const char *mark)
{
	auto_buf struct buf text = buf_growing(TEXT_SIZE_MAX);
	buf_put_u8(&text, '\n');
	const char *found = file_load(AT_FDCWD, path, &text) ? NULL : strstr(buf_text(&text), mark);
	if (!found)
		return NULL;
	found += strlen(mark);
	return need(alloc_substring(found, strcspn(found, "\n")));
}

static struct finding check_version_1(const char *own)
{
	if (access(own, W_OK) < 0 && access(CGROUP_ROOT "/memory", W_OK) < 0)
		return finding_make(VERDICT_WARNING,
		                    "run as root, or boot with systemd.unified_cgroup_hierarchy=1",
		                    "version 1, which this user cannot write" WITHOUT_LIMITS);
	return found_ok("version 1");
}

/*
 * The highest group at or above the caller's that it may write, or else that of its systemd. NULL if neither.
 */
static char *find_delegated_group(char *own)
{
	auto_free char *highest = NULL;
	do {
		if (!access(own, W_OK)) {
			alloc_free(highest);
			highest = need(alloc_string(own));
		}
	} while (hierarchy_ascend(own));
	if (highest)
		return take(highest);
	auto_free char *manager = need(
		alloc_printf(CGROUP_ROOT "/user.slice/user-%u.slice/user@%u.service", geteuid(), geteuid()));
	return !systemd_serves_user() || access(manager, W_OK) ? NULL : take(manager);
}

static struct finding check_version_2(char *own)
{
	static const char *const controllers[] = {"memory", "cpu", "pids"};
	auto_free char *group = find_delegated_group(own);
	if (!group)
		return finding_make(VERDICT_WARNING, "run as root, or in a login session of systemd",
		                    "version 2, with no group delegated to this user" WITHOUT_LIMITS);
	auto_free char *listed = cgroup_read(CGROUP_AT(group), "cgroup.controllers");
	auto_free char *words = need(alloc_printf(" %s ", listed ?: ""));
	for (size_t i = 0; i < ARRAY_SIZE(controllers); i++) {
		auto_free char *word = need(alloc_printf(" %s ", controllers[i]));
		if (!strstr(words, word))
			return finding_make(VERDICT_WARNING,
			                    "enable it in the groups above; for a user, set Delegate=yes in "
			                    "user@.service",
			                    "version 2, but %s lacks the %s controller", group,
			                    controllers[i]);
	}
	return found_ok("version 2, in %s", group);
}

struct finding check_cgroups(const struct invocation *invocation)
{
	auto_hierarchies struct hierarchies own = hierarchies_of(0);
	for (struct hierarchy *hierarchy = own.items; hierarchy < own.items + own.count; hierarchy++) {
		if (cgroup_is_unified())
			return check_version_2(hierarchy->directory);
		if (cgroup_has(CGROUP_AT(hierarchy->directory), "memory.limit_in_bytes"))
			return check_version_1(hierarchy->directory);
	}
	return finding_make(VERDICT_WARNING, "mount -t cgroup2 cgroup2 " CGROUP_ROOT,
	                    "none is mounted" WITHOUT_LIMITS);
}

static bool has_range(const char *file)
{
	const struct passwd *user = getpwuid(geteuid());
	auto_free char *name = need(alloc_printf("\n%s:", user ? user->pw_name : ""));
	auto_free char *number = need(alloc_printf("\n%u:", geteuid()));
	auto_free char *range = find_after(file, name) ?: find_after(file, number);
	return range;
}

/* Without arguments it only prints its usage. */
static bool is_installed(const char *helper)
{
	return probe(capture_execute, (const char *[]){helper, NULL}, NULL) != ENOENT;
}

struct finding check_subordinate_ids(const struct invocation *invocation)
{
	if (!geteuid())
		return found_ok("root needs none");
	if (!has_range("/etc/subuid") || !has_range("/etc/subgid"))
		return finding_make(
			VERDICT_WARNING, "usermod --add-subuids FIRST-LAST --add-subgids FIRST-LAST USER",
			"/etc/subuid or /etc/subgid has no range for this user, so a container has one id");
	if (!is_installed("newuidmap") || !is_installed("newgidmap"))
		return finding_make(VERDICT_WARNING, "install them (Debian's package is uidmap)",
		                    "newuidmap or newgidmap is missing, so a container has one id");
	return found_ok("this user has ranges, and the helpers that map them");
}

static int read_options(const void *invocation)
{
	auto_options struct sandbox_options options = DEFAULT_OPTIONS;
	int error = options_read(&options, invocation);
	if (!error)
		fprintf(stderr, "%s\n", options.file.name ?: "no file, so the defaults");
	return error;
}

struct finding check_options(const struct invocation *invocation)
{
	char line[FINDING_SIZE] = "";
	if (probe(read_options, invocation, line))
		return finding_make(VERDICT_FAILED, "correct it; `glacis help` lists the options", "%s",
		                    line);
	return found_ok("%s", line);
}
