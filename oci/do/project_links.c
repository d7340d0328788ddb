#include "oci/do/project_links.h"

#include "base/alloc.h"
#include "base/host.h"
#include "oci/do/view.h"
#include "oci/host/files.h"
#include "oci/report.h"

static bool fails_with(int error, const char *path, unsigned resolve)
{
	auto_close int fd = file_open_resolving(AT_FDCWD, path, O_PATH, 0, RESOLVE_BENEATH | resolve);
	return fd == error;
}

static bool leaves_by_link(const char *path)
{
	return fails_with(-EXDEV, path, 0) && fails_with(-ELOOP, path, RESOLVE_NO_SYMLINKS);
}

/* The path may reach the working folder at any of its slashes, and by any name. */
static bool enters_and_leaves_by_link(const char *path)
{
	for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
		auto_free char *start = need(alloc_substring(path, (size_t)(slash + 1 - path)));
		if (file_is_same(start, ".") && leaves_by_link(slash + 1))
			return true;
	}
	return leaves_by_link(path);
}

int project_links_check(const char *flag, const char *path)
{
	if (!path || !enters_and_leaves_by_link(path) || !view_may_share_working_folder())
		return 0;
	return refuse(
		"--%s: %s goes through a link in the working folder that is absolute or leads out of it; "
		"give the real path if you mean that",
		flag, path);
}
