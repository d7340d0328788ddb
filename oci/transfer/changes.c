#include "oci/transfer/changes.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "oci/host/files.h"
#include "oci/report.h"
#include "oci/transfer/saver.h"

const char *change_kind_name(enum change_kind kind)
{
	static const char *const names[CHANGE_KINDS] = {
		[FILE_ADDED] = "added", [FILE_MODIFIED] = "modified", [FILE_DELETED] = "deleted"};
	return names[kind];
}

static int compare_changes(const void *left, const void *right)
{
	return strcmp(((const struct change *)left)->path, ((const struct change *)right)->path);
}

static int read_list(struct file_channel *channel, struct change_list *list)
{
	for (size_t bytes = 0;;) {
		auto_message struct control_message message = {0};
		struct stream_entry entry;
		int error = file_channel_receive(channel, &message, &entry);
		if (error || message.type == CONTROL_DONE)
			return error;
		if (message.type != CONTROL_ENTRY)
			return file_channel_refuse(channel);
		bytes += strlen(entry.path);
		bool is_full = list->count == CHANGES_LISTED_MAX || bytes > CHANGES_LISTED_BYTES_MAX;
		list->truncated |= is_full || entry.omitted;
		if (is_full)
			return 0;
		list->items[list->count++] = (struct change){need(alloc_string(entry.path)), entry.kind};
	}
}

int changes_list(int control, int64_t since, struct change_list *list)
{
	auto_file_channel struct file_channel channel = NO_FILE_CHANNEL("cannot list the changed files");
	struct stream_request request = {.path = STREAM_TOP, .changes_only = true, .since = since};
	list->items = need(alloc_array(struct change, CHANGES_LISTED_MAX));
	int error =
		file_channel_open(&channel, control, CONTROL_EXPORT, &request) ?: read_list(&channel, list);
	qsort(list->items, list->count, sizeof(*list->items), compare_changes);
	return error;
}

void change_list_free(struct change_list *list)
{
	while (list->count)
		alloc_free(list->items[--list->count].path);
	alloc_free(take(list->items));
}

int keep_open(const char *path)
{
	int error = directory_make_with_parents(path, ACCESSPERMS);
	if (error && error != -EEXIST)
		return fail(error, "--keep: cannot make %s", path);
	auto_close int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0 || faccessat(folder, ".", W_OK | X_OK, AT_EACCESS) < 0)
		return fail_host("--keep: cannot write in %s", path);
	return take_fd(&folder);
}

int changes_keep(int control, int64_t since, int folder, uint64_t bytes_max)
{
	auto_file_channel struct file_channel channel = NO_FILE_CHANNEL("cannot keep the changed files");
	struct stream_request request = {.path = STREAM_TOP,
	                                 .changes_only = true,
	                                 .with_data = true,
	                                 .since = since,
	                                 .bytes_max = bytes_max};
	struct saving saving = {folder, .bytes_max = bytes_max, .directories_max = STREAM_ENTRIES_MAX};
	long lost = file_channel_open(&channel, control, CONTROL_EXPORT, &request)
	                    ?: stream_save(&channel, saving);
	return lost > 0 ? refuse("cannot keep %ld of the changed files", lost) : (int)lost;
}
