/* The open files of a synthetic filesystem: text that is made when it is read, and directory listings. */
#include <dirent.h>
#include <linux/magic.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "sentry/fs/synthetic/node.h"
#include "sentry/system/budget.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"

static struct synthetic_node *node_of_file(const struct file *file)
{
	return synthetic_node_of(file_inode(file));
}

static int query_begin_on_file(struct query *query, struct file *file, struct task *caller)
{
	int error = query_begin_inspection(query, node_of_file(file), caller);
	query->exec_count = container_of(file, struct synthetic_file, file)->exec_count;
	return error;
}

enum { SMALL_CONTENT_MAX = 16 << 10 };

static int make_content(struct synthetic_file *opened, struct task *caller)
{
	struct synthetic_node *node = node_of_file(&opened->file);
	auto_query struct query query = {0};
	int error = query_begin_on_file(&query, &opened->file, caller);
	if (error)
		return error;

	/* Showing can wait while another thread reads the old content. */
	auto_buf struct buf fresh = buf_growing(SYNTHETIC_CONTENT_MAX);
	error = synthetic_show(node->entry, &query, &fresh);
	bool fits = fresh.size > SMALL_CONTENT_MAX ? budget_has_memory(BUDGET_ORDINARY, 0)
	                                           : fd_table_may_buffer(caller->files, 0);
	if (error || fresh.error || !fits)
		return error ? error : -ENOMEM;
	struct buf old = opened->content;
	opened->content = fresh;
	fresh = old;
	return 0;
}

static long text_read(struct file *file, struct io *io)
{
	struct synthetic_file *opened = container_of(file, struct synthetic_file, file);
	if (io->offset == 0 || !opened->content.data) {
		int error = make_content(opened, io->task);
		if (error)
			return error;
	}
	size_t offset = (size_t)io->offset;
	if (offset >= opened->content.size)
		return 0;
	return io_put(io, opened->content.data + offset, opened->content.size - offset);
}

static long text_write(struct file *file, struct io *io)
{
	struct synthetic_node *node = node_of_file(file);
	auto_query struct query query = {0};
	int error = node->entry->store ? query_begin(&query, node, io->task) : -EINVAL;
	if (error)
		return error;

	char text[PAGE_BYTES];
	long size = io_take(io, text, sizeof(text) - 1);
	if (size <= 0)
		return size;
	text[size] = '\0';
	error = node->entry->store(&query, text);
	if (error)
		io_rewind(io, (size_t)size);
	return error ? error : size;
}

static long text_ioctl(struct file *file, struct task *task, unsigned request, struct uaddr argument)
{
	struct synthetic_node *node = node_of_file(file);
	auto_query struct query query = {0};
	int error = node->entry->ioctl ? query_begin_on_file(&query, file, task) : -ENOTTY;
	return error ? error : node->entry->ioctl(&query, request, argument);
}

int64_t synthetic_seek(struct file *file, int64_t offset, int whence)
{
	if (whence == SEEK_CUR && !checked_add(offset, file->offset, &offset))
		return -EINVAL;
	return (whence == SEEK_SET || whence == SEEK_CUR) && offset >= 0 ? offset : -EINVAL;
}

static int64_t text_seek(struct file *file, int64_t offset, int whence)
{
	bool has_end = node_of_file(file)->entry->seeks_to_end ||
	               file_inode(file)->filesystem->ops->magic != PROC_SUPER_MAGIC;
	return (has_end ? file_seek_by_size : synthetic_seek)(file, offset, whence);
}

static int directory_list(struct file *file, struct listing *listing)
{
	struct synthetic_node *node = node_of_file(file);
	auto_query struct query query = {0};
	if (query_begin(&query, node, listing->task))
		return -ENOENT;

	struct member child;
	while (synthetic_next_child(node->entry, &query, listing->position, &child)) {
		uint32_t mode = child.inode ? child.inode->attributes.mode : child.entry->mode;
		if (!listing_add(listing, child.name, synthetic_child_number(&node->inode, &child),
		                 IFTODT(mode), child.position + 1))
			break;
	}
	return 0;
}

static void synthetic_file_release(struct file *file)
{
	struct synthetic_file *opened = container_of(file, struct synthetic_file, file);
	buf_free(&opened->content);
	alloc_free(opened);
}

static const struct file_ops text_ops = {
	.kind = "synthetic file",
	.snapshot = &synthetic_file_kind,
	.read = text_read,
	.write = text_write,
	.ioctl = text_ioctl,
	.seek = text_seek,
	.release = synthetic_file_release,
};

static const struct file_ops directory_ops = {
	.kind = "synthetic directory",
	.snapshot = &synthetic_file_kind,
	.list = directory_list,
	.seek = synthetic_seek,
	.release = synthetic_file_release,
};

struct synthetic_file *synthetic_file_create(const struct path *path, int flags)
{
	struct synthetic_file *opened = alloc_new(struct synthetic_file);
	if (opened)
		file_init(&opened->file, inode_is_directory(path_inode(path)) ? &directory_ops : &text_ops,
		          path, flags);
	return opened;
}

int synthetic_open(const struct open_request *request, struct file **out)
{
	struct synthetic_node *node = synthetic_node_of(request->inode);
	auto_query struct query query = {0};
	int error = query_begin_inspection(&query, node, request->task);
	if (error)
		return error;
	if (node->entry->open)
		return node->entry->open(&query, request, out);

	struct synthetic_file *opened = synthetic_file_create(&request->path, request->flags);
	if (!opened)
		return -ENOMEM;
	opened->exec_count = query.exec_count;
	*out = &opened->file;
	return 0;
}
