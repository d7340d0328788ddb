#include "oci/do/project_links.h"

#include <limits.h>
#include <unistd.h>

#include "base/host.h"
#include "base/path_text.h"
#include "oci/do/view.h"
#include "oci/host/files.h"
#include "oci/report.h"

/* The path from the working folder, which a shell may know by another name. Absolute if it lies elsewhere. */
static const char *from_working_folder(const char *path)
{
	char own[PATH_MAX];
	const char *names[] = {getcwd(own, sizeof(own)), getenv("PWD")};
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (names[i] && *names[i] == '/' && path_is_within(path, names[i])) {
			const char *rest = path + strlen(names[i]);
			return rest + strspn(rest, "/");
		}
	}
	return path;
}

static bool fails_with(int error, const char *path, unsigned resolve)
{
	auto_close int fd = file_open_resolving(AT_FDCWD, path, O_PATH, 0, RESOLVE_BENEATH | resolve);
	return fd == error;
}

int project_links_check(const char *flag, const char *path)
{
	if (!path)
		return 0;
	const char *rest = from_working_folder(path);
	if (!fails_with(-EXDEV, rest, 0) || !fails_with(-ELOOP, rest, RESOLVE_NO_SYMLINKS) ||
	    !view_may_share_working_folder())
		return 0;
	return refuse(
		"--%s: %s goes through a link in the working folder that is absolute or leads out of it; "
		"give the real path if you mean that",
		flag, path);
}
