#include "sentry/fs/gofer/directory.h"

#include "sentry/fs/gofer/call.h"
#include "sentry/fs/gofer/file.h"
#include "sentry/fs/gofer/file_snapshot.h"
#include "sentry/fs/gofer/roster.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"

static int directory_list(struct file *file, struct listing *listing)
{
	struct gofer_file *opened = gofer_file_of(file);
	if (!opened->roster || listing->position == 0) {
		if (listing->task && !fd_table_may_buffer(listing->task->files, 0))
			return -ENOMEM;
		struct roster *fresh;
		int result = roster_take(file->path.dentry, &fresh);
		if (result < 0)
			return result;
		roster_put(opened->roster);
		opened->roster = fresh;
	}
	struct roster *roster = opened->roster;
	for (uint64_t index = (uint64_t)listing->position; index < roster->count; index++) {
		struct roster_entry entry = roster_entry_at(roster, index);
		if (!listing_add(listing, entry.name, entry.number, entry.type, (int64_t)index + 1))
			break;
	}
	return 0;
}

static int directory_sync(struct file *file, bool data_only)
{
	auto_node_call struct node_call call = {0};
	int result = node_call_on_handle(&call, node_of(file_inode(file)), GOFER_SYNC);
	if (result < 0)
		return result;
	buf_put_u8(&call.wire.request, false);
	return node_call_send(&call);
}

static void directory_release(struct file *file)
{
	if (gofer_file_of(file)->roster)
		roster_note_closed(file->path.dentry);
	gofer_file_release(file);
}

const struct file_ops gofer_directory_ops = {
	.kind = "host directory",
	.snapshot = &host_directory_kind,
	.seek = file_seek_by_size,
	.list = directory_list,
	.sync = directory_sync,
	.release = directory_release,
};
