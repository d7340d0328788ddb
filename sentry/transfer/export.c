/*
 * Walks a tree and sends what differs from another: an overlay's from its lower one, or any from nothing.
 * Where a directory still shows its lower one, only the names that the layer has touched are looked at.
 */
#include "base/alloc.h"
#include "sentry/fs/overlay/overlay.h"
#include "sentry/task/task.h"
#include "sentry/transfer/sender.h"
#include "sentry/vfs/open.h"

enum { NAMES_BYTES_MAX = 256 << 20 };

/* One name as it is, and as it was. Either path may be empty. */
struct pair {
	struct list_link link;
	struct path now, before;
	char *path;
	int64_t moved_at; /* the last time that a directory above it came to its place */
};

struct walker {
	struct transfer *transfer;
	struct list directories; /* pairs that are still to be gone through */
	size_t entry_count;
};

struct name_gatherer {
	struct listing listing;
	struct buf *names;
};

static void pair_free(struct pair *pair)
{
	if (!pair)
		return;
	path_put(&pair->now);
	path_put(&pair->before);
	alloc_free(pair->path);
	alloc_free(pair);
}

DEFINE_CLEANUP(pair, struct pair, pair_free)
#define auto_pair __attribute__((cleanup(pair_cleanup)))

static bool gather_name(struct listing *listing, const char *name, uint64_t number, unsigned type,
                        int64_t next)
{
	struct buf *names = container_of(listing, struct name_gatherer, listing)->names;
	buf_put_string(names, name);
	return !names->error;
}

static int list_names(struct transfer *transfer, const struct path *directory, struct buf *names)
{
	struct name_gatherer gatherer = {{.task = transfer->task, .receive = gather_name}, names};
	auto_file struct file *file = NULL;
	return vfs_open_path(transfer->task, directory, O_RDONLY | O_NOATIME, &file)
	               ?: file->ops->list(file, &gatherer.listing);
}

static bool is_directory(const struct path *path)
{
	return path->dentry && inode_is_directory(path_inode(path));
}

static bool is_in_place(const struct pair *pair)
{
	return pair->before.dentry && overlay_shows(path_inode(&pair->now), path_inode(&pair->before));
}

/* Times and extended attributes do not count. A directory that was made again differs only by its names. */
static bool differs(const struct pair *pair)
{
	if (!pair->before.dentry)
		return true;
	const struct attributes *now = &path_inode(&pair->now)->attributes;
	const struct attributes *before = &path_inode(&pair->before)->attributes;
	return now->mode != before->mode || now->uid != before->uid || now->gid != before->gid ||
	       (!S_ISDIR(now->mode) && !is_in_place(pair));
}

static int send_pair(struct walker *walker, const struct pair *pair, int omitted)
{
	if (walker->transfer->request.detaches)
		return 0;
	if (++walker->entry_count > STREAM_ENTRIES_MAX)
		return boot_fail(&walker->transfer->fault, -E2BIG, "there are more than %d files",
		                 STREAM_ENTRIES_MAX);
	struct stream_entry entry = {.path = pair->path, .omitted = omitted};
	entry.kind = !pair->now.dentry ? FILE_DELETED : pair->before.dentry ? FILE_MODIFIED : FILE_ADDED;
	return transfer_send_file(walker->transfer, entry, pair->now.dentry ? &pair->now : NULL);
}

static bool walks_the_layer(const struct stream_request *request)
{
	return request->changes_only || request->detaches;
}

static int detach(struct transfer *transfer, const struct pair *pair)
{
	if (transfer->request.changes_only && !differs(pair))
		return 0;
	int error = overlay_detach(path_inode(&pair->now), transfer->request.name);
	return error ? boot_fail(&transfer->fault, error, "%s", pair->path) : 0;
}

/* Sends a name that exists if it has changed, and takes *owned if that is a directory to go through. */
static int visit(struct walker *walker, struct pair **owned)
{
	const struct stream_request *request = &walker->transfer->request;
	struct pair *pair = *owned;
	if (!transfer_can_reach(&pair->now))
		return send_pair(walker, pair, -EOPNOTSUPP);
	if (is_directory(&pair->now) && !stream_can_descend(pair->path))
		return send_pair(walker, pair, -ENAMETOOLONG);
	int64_t changed_at = request->changes_only ? overlay_changed_at(path_inode(&pair->now)) : INT64_MAX;
	changed_at = MAX(changed_at, pair->moved_at);
	int error = 0;
	if (request->detaches)
		error = detach(walker->transfer, pair);
	else if (changed_at > request->since && differs(pair))
		error = send_pair(walker, pair, 0);
	if (error || !is_directory(&pair->now))
		return error;
	if (!is_in_place(pair))
		pair->moved_at = changed_at;
	list_append(&walker->directories, &take(*owned)->link);
	return 0;
}

/* Leaves `out` empty if there is no such name. */
static int find_child(struct walker *walker, const struct path *directory, const char *name, struct path *out)
{
	int error = is_directory(directory) ? transfer_find(walker->transfer, directory, name, 0, out) : 0;
	return error == -ENOENT ? 0 : error;
}

static int visit_name(struct walker *walker, const struct pair *parent, const char *name,
                      bool only_if_deleted)
{
	const struct stream_request *request = &walker->transfer->request;
	auto_pair struct pair *pair = alloc_new(struct pair);
	if (!pair || !(pair->path = stream_join(parent->path, name)))
		return -ENOMEM;
	pair->moved_at = parent->moved_at;
	int error = find_child(walker, &parent->now, name, &pair->now)
	                    ?: find_child(walker, &parent->before, name, &pair->before);
	if (error)
		return error;
	if (pair->now.dentry) {
		bool is_volume = walks_the_layer(request) && pair->now.mount != parent->now.mount;
		return only_if_deleted || is_volume ? 0 : visit(walker, &pair);
	}
	if (!pair->before.dentry)
		return 0;
	int64_t removed_at = MAX(overlay_removed_at(path_inode(&parent->now), name), pair->moved_at);
	return removed_at > request->since ? send_pair(walker, pair, 0) : 0;
}

static int visit_names(struct walker *walker, const struct pair *pair, const struct path *side)
{
	auto_buf struct buf names = buf_growing(NAMES_BYTES_MAX);
	int error = 0;
	if (is_in_place(pair))
		overlay_put_touched_names(path_inode(side), &names);
	else
		error = list_names(walker->transfer, side, &names);
	error = error ?: names.error;
	if (error)
		return error == -ENOENT ? 0 : send_pair(walker, pair, error);
	while (!error && buf_left(&names))
		error = visit_name(walker, pair, buf_get_string(&names), side == &pair->before);
	return error;
}

static int visit_directory(struct walker *walker, const struct pair *pair)
{
	int error = visit_names(walker, pair, &pair->now);
	if (!error && is_directory(&pair->before) && !is_in_place(pair))
		error = visit_names(walker, pair, &pair->before);
	return error;
}

/* Not by its path, since the guest may have moved a directory above it. NULL if it is a volume. */
static struct mount *find_working_folder(const struct mount_table *table)
{
	struct mount *mount = mount_table_next(table, table->root->id);
	while (mount && (!overlay_owns(mount->root->inode) || (mount->flags & MOUNT_READ_ONLY)))
		mount = mount_table_next(table, mount->id);
	return mount;
}

static int visit_top(struct walker *walker)
{
	struct stream_request *request = &walker->transfer->request;
	auto_pair struct pair *top = alloc_new(struct pair);
	if (!top || !(top->path = alloc_string(STREAM_TOP)))
		return -ENOMEM;
	if (!walks_the_layer(request))
		return transfer_find(walker->transfer, NULL, request->path, LOOKUP_FOLLOW, &top->now)
		               ?: visit(walker, &top);
	struct mount *mount = find_working_folder(walker->transfer->task->container->mounts);
	if (!mount)
		return 0;
	struct path lower = overlay_lower_root(mount->root->inode);
	top->now = path_get(&(struct path){mount, mount->root});
	top->before = path_get(&lower);
	request->since = MAX(request->since, overlay_settled_at(mount->root->inode));
	return visit(walker, &top);
}

int transfer_export(struct transfer *transfer)
{
	struct walker walker = {.transfer = transfer};
	int error = visit_top(&walker);
	while (!list_is_empty(&walker.directories)) {
		auto_pair struct pair *pair = list_pop(&walker.directories, struct pair, link);
		error = error ?: visit_directory(&walker, pair);
	}
	return error;
}
