#include "oci/do/volumes.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "oci/config/sections.h"
#include "oci/do/project_links.h"
#include "oci/report.h"
#include "sentry/vfs/mount.h"

static bool cut_ending(char *text, const char *ending)
{
	char *last = strrchr(text, ':');
	if (!last || strcmp(last, ending) != 0)
		return false;
	*last = '\0';
	return true;
}

int volume_read(const char *text, struct arena *owner, struct mount_request *bind)
{
	auto_free char *source = need(alloc_string(text));
	bool read_only = !cut_ending(source, ":rw") && cut_ending(source, ":ro");
	char *colon = strrchr(source, ':'); /* the source may have one too */
	if (!colon || colon == source || colon[1] != '/')
		return refuse("--volume=%s: it is not SRC:DST or SRC:DST:ro, with an absolute DST", text);
	*colon = '\0';
	const char *destination = config_plain_path(owner, colon + 1);
	auto_free char *framed = need(alloc_printf("%s/", destination));
	if (!destination[1] || strstr(framed, "/../"))
		return refuse("--volume=%s: DST must lie below /, and have no \"..\"", text);

	int error = project_links_check("volume", source);
	if (error)
		return error;
	char resolved[PATH_MAX];
	struct stat status;
	if (!realpath(source, resolved) || stat(resolved, &status) < 0)
		return fail_host("--volume=%s", text);
	if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
		return refuse("--volume=%s: SRC must be a folder or a regular file", text);
	*bind = (struct mount_request){
		.destination = destination,
		.source = arena_string(owner, resolved),
		.flags = MOUNT_NO_SUID | MOUNT_NO_DEVICES | (read_only ? MOUNT_READ_ONLY : 0),
		.recursive = true,
	};
	return 0;
}
