#include "sentry/fs/overlay/file.h"

#include <sys/mman.h>

#include "base/alloc.h"
#include "sentry/fs/overlay/copy_up.h"
#include "sentry/fs/overlay/directory.h"
#include "sentry/fs/tmp/file.h"
#include "sentry/time/clock.h"
#include "sentry/vfs/file_snapshot.h"

struct overlay_file {
	struct file file;
	struct file *lower; /* NULL if the bytes were in the layer by the end of the open */
	bool has_mapped_lower_privately;
};

static struct overlay_node *node_of_file(struct file *file)
{
	return overlay_node_of(file_inode(file));
}

/* The file that has the bytes now. */
static struct file *source_of(struct file *file)
{
	return node_of_file(file)->data == DATA_UPPER ? NULL
	                                              : container_of(file, struct overlay_file, file)->lower;
}

int overlay_file_adopt_name(struct file *file)
{
	const struct dentry *name = file->path.dentry;
	if (name->inode->attributes.links < 2 || !name->parent || name->deleted)
		return 0;
	return overlay_adopt(&(struct entry){name->parent->inode, name->name, name->inode});
}

static int copy_up(struct file *file)
{
	return overlay_copy_data(node_of_file(file), source_of(file), INT64_MAX)
	               ?: overlay_file_adopt_name(file);
}

static long regular_read(struct file *file, struct io *io)
{
	struct file *lower = source_of(file);
	return lower ? lower->ops->read(lower, io) : tmp_regular_ops.read(file, io);
}

static long regular_write(struct file *file, struct io *io)
{
	return copy_up(file) ?: tmp_regular_ops.write(file, io);
}

static int64_t regular_seek(struct file *file, int64_t offset, int whence)
{
	struct file *lower = whence == SEEK_SET || whence == SEEK_CUR ? NULL : source_of(file);
	return lower ? lower->ops->seek(lower, offset, whence) : tmp_regular_ops.seek(file, offset, whence);
}

static int regular_sync(struct file *file, bool data_only)
{
	return tmp_regular_ops.sync(file, data_only);
}

static int regular_allocate(struct file *file, int mode, int64_t offset, int64_t length)
{
	return copy_up(file) ?: tmp_regular_ops.allocate(file, mode, offset, length);
}

/* A mapping that cannot write costs no copy. If it is shared, it moves when another causes one. */
static int regular_map(struct file *file, struct map_intent *intent, struct host_file **backing)
{
	struct file *lower = source_of(file);
	if (lower && !intent->may_write) {
		node_of_file(file)->is_mapped_shared |= intent->shared;
		container_of(file, struct overlay_file, file)->has_mapped_lower_privately |= !intent->shared;
		return lower->ops->map(lower, intent, backing);
	}
	int result = copy_up(file) ?: tmp_regular_ops.map(file, intent, backing);
	/* No later sign of a write would come. */
	if (result == 0 && intent->may_write && (intent->protection & PROT_WRITE))
		inode_touch_modified(file_inode(file));
	return result;
}

static void regular_mapped(struct file *file, int change, bool may_write_shared)
{
	struct overlay_node *node = node_of_file(file);
	if (may_write_shared)
		node->placed_at = clock_realtime(); /* stores leave no other trace */
	if (node->data == DATA_UPPER)
		tmp_regular_ops.mapped(file, change, may_write_shared);
	else
		node->upper.data.mappings += change;
}

static void regular_release(struct file *file)
{
	auto_free struct overlay_file *opened = container_of(file, struct overlay_file, file);
	file_put(opened->lower);
}

static const struct file_ops regular_ops = {
	.kind = "overlay file",
	.snapshot = &reopened_file_kind,
	.read = regular_read,
	.write = regular_write,
	.seek = regular_seek,
	.sync = regular_sync,
	.allocate = regular_allocate,
	.map = regular_map,
	.mapped = regular_mapped,
	.release = regular_release,
};

struct file *overlay_file_lower(struct file *file)
{
	return file->ops == &regular_ops ? source_of(file) : NULL;
}

bool overlay_file_may_map_old_bytes(struct file *file)
{
	return file->ops == &regular_ops && !source_of(file) &&
	       container_of(file, struct overlay_file, file)->has_mapped_lower_privately;
}

int overlay_open(const struct open_request *request, struct file **out)
{
	if (inode_is_directory(request->inode))
		return overlay_open_directory(request, out);
	struct overlay_node *node = overlay_node_of(request->inode);
	auto_file struct file *lower = NULL;
	int result =
		node->data == DATA_UPPER || (request->flags & O_TRUNC) ? 0 : overlay_open_lower(node, &lower);
	if (result < 0)
		return result;
	struct overlay_file *opened = alloc_new(struct overlay_file);
	if (!opened)
		return -ENOMEM;
	file_init(&opened->file, &regular_ops, &request->path, request->flags);
	opened->lower = take(lower);
	*out = &opened->file;
	return 0;
}
