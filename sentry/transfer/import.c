/*
 * Makes the files of a stream in the container. The guest runs meanwhile and the task has every capability,
 * so below the destination no link is followed, and only a file that has just been made is written.
 */
#include "base/alloc.h"
#include "sentry/task/task.h"
#include "sentry/transfer/session.h"
#include "sentry/vfs/attributes.h"
#include "sentry/vfs/fs_context.h"
#include "sentry/vfs/names.h"
#include "sentry/vfs/open.h"

struct importer {
	struct transfer *transfer;
	struct stream_place place;
	struct path directory; /* that of the place, once the top has come */

	/* While there is a `name`, the last file or link is a draft in the task's working directory. */
	char *name;
	char draft[STREAM_DRAFT_NAME_SIZE];
	struct file *file;
	struct timespec modified;
};

static int choose_place(struct importer *importer, uint32_t mode)
{
	struct transfer *transfer = importer->transfer;
	auto_path struct path found = {0};
	int error = transfer_find(transfer, NULL, transfer->request.path, LOOKUP_FOLLOW, &found);
	if (error && error != -ENOENT)
		return error;
	return stream_place_choose(&importer->place, transfer->request.path,
	                           error ? 0 : inode_type(path_inode(&found)), transfer->request.name, mode)
	               ?: transfer_find(transfer, NULL, importer->place.directory,
	                                LOOKUP_FOLLOW | LOOKUP_DIRECTORY, &importer->directory);
}

/* Makes the directory that holds `path` the task's working directory, and finds the last name. */
static int enter_parent(struct importer *importer, char *path, const char **name)
{
	struct task *task = importer->transfer->task;
	char *slash = strrchr(path, '/');
	*name = slash ? slash + 1 : path;
	if (slash)
		*slash = '\0';
	auto_path struct path parent = {0};
	int error = transfer_find(importer->transfer, &importer->directory, slash ? path : ".",
	                          LOOKUP_FOLLOW | LOOKUP_NO_SYMLINKS | LOOKUP_DIRECTORY, &parent);
	if (error)
		return error;
	return transfer_can_reach(&parent) ? fs_context_set_cwd(task->fs, task->creds, &parent) : -EOPNOTSUPP;
}

static int make_directory(struct task *task, const char *name, uint32_t mode)
{
	auto_path struct path existing = {0};
	int error = vfs_make_node(task, (struct path_at){AT_FDCWD, name}, S_IFDIR | mode, 0, NULL);
	return error == -EEXIST ? vfs_lookup(task, AT_FDCWD, name, LOOKUP_DIRECTORY, &existing) : error;
}

static int make(struct importer *importer, const char *name, const struct stream_entry *entry)
{
	struct task *task = importer->transfer->task;
	uint32_t mode = entry->mode & ACCESSPERMS;
	if (S_ISDIR(entry->mode))
		return make_directory(task, name, mode);
	if (!S_ISREG(entry->mode) && !S_ISLNK(entry->mode))
		return -EBADMSG;
	importer->name = alloc_string(name);
	if (!importer->name)
		return -ENOMEM;
	stream_name_draft(importer->draft);
	struct path_at at = {AT_FDCWD, importer->draft};
	importer->modified = entry->modified;
	return S_ISLNK(entry->mode) ? vfs_make_symlink(task, at, entry->target)
	                            : vfs_open(task, AT_FDCWD, importer->draft, O_WRONLY | O_CREAT | O_EXCL,
	                                       mode, &importer->file);
}

static int take_entry(struct importer *importer, struct buf *payload)
{
	struct stream_entry entry;
	int error = stream_get_entry(payload, &entry);
	if (!error && !importer->directory.dentry)
		error = choose_place(importer, entry.mode);
	if (error)
		return error;
	auto_free char *path = stream_join(importer->place.name, entry.path);
	if (!path)
		return -ENOMEM;
	boot_fail(&importer->transfer->fault, 0, "%s", path); /* should it or its data fail */
	const char *name;
	return enter_parent(importer, path, &name) ?: make(importer, name, &entry);
}

static int take_data(struct importer *importer, struct buf *payload)
{
	auto_io struct io io = {0};
	io_init_kernel(&io, importer->transfer->task, payload->data, payload->size);
	long count = importer->file ? 1 : -EBADMSG;
	while (count > 0 && io.left)
		count = file_write(importer->file, &io);
	return count ? (int)MIN(count, 0) : -ENOSPC;
}

static int finish_file(struct importer *importer)
{
	auto_file struct file *file = take(importer->file);
	struct attribute_change change = {.fields = CHANGE_MODIFIED, .modified = importer->modified};
	struct task *task = importer->transfer->task;
	int error = file ? vfs_change(task, &file->path, &change) : 0;
	if (!error && importer->name)
		error = vfs_rename(task, (struct path_at){AT_FDCWD, importer->draft},
		                   (struct path_at){AT_FDCWD, importer->name}, 0);
	if (!error)
		alloc_free(take(importer->name));
	return error;
}

int transfer_import(struct transfer *transfer)
{
	struct importer importer = {.transfer = transfer};
	int error = 0;
	for (bool ended = false; !error && !ended;) {
		auto_message struct control_message message = {0};
		error = transfer_receive(transfer, &message);
		if (!error && message.type == CONTROL_DATA) {
			error = take_data(&importer, &message.payload);
		} else if (!error) {
			ended = message.type != CONTROL_ENTRY;
			error = finish_file(&importer) ?: ended ? 0 : take_entry(&importer, &message.payload);
		}
	}
	file_put(importer.file);
	if (importer.name) /* the failure to report is the first */
		ignore_result(vfs_unlink(transfer->task, (struct path_at){AT_FDCWD, importer.draft}));
	alloc_free(importer.name);
	path_put(&importer.directory);
	stream_place_free(&importer.place);
	return error;
}
