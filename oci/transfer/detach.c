#include "oci/transfer/detach.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/path_text.h"
#include "oci/report.h"
#include "oci/transfer/channel.h"

/* What a copy would replace, as an absolute path with no slash at its end. NULL if nothing is there. */
static char *find_replaced(const char *destination, const char *name)
{
	char resolved[PATH_MAX];
	struct stat found;
	if (!realpath(destination, resolved) || stat(resolved, &found))
		return NULL;
	const char *folder = strcmp(resolved, "/") ? resolved : "";
	if (!S_ISDIR(found.st_mode) || !strcmp(name, STREAM_TOP))
		return need(alloc_string(folder));
	auto_free char *path = need(alloc_printf("%s/%s", folder, name));
	return lstat(path, &found) ? NULL : take(path);
}

int detach_from_host(int control, const char *working_folder, const char *destination, const char *name,
                     bool changes_only)
{
	auto_free char *replaced = find_replaced(destination, name);
	struct stream_request request = {.path = STREAM_TOP, .changes_only = changes_only, .detaches = true};
	if (replaced && path_is_within(working_folder, replaced))
		request.name = "";
	else if (replaced && path_is_within(replaced, working_folder))
		request.name = replaced + strlen(working_folder) + 1;
	else
		return 0;
	auto_file_channel struct file_channel channel =
		NO_FILE_CHANNEL("the session cannot copy a file that it still reads from the destination");
	auto_message struct control_message answer = {0};
	struct stream_entry entry;
	int error = file_channel_open(&channel, control, CONTROL_EXPORT, &request)
	                    ?: file_channel_receive(&channel, &answer, &entry);
	return error ?: answer.type == CONTROL_DONE ? 0 : file_channel_refuse(&channel);
}
