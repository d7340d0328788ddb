#include "sentry/fs/tmp/data_snapshot.h"

#include <unistd.h>

#include "base/alloc.h"
#include "sentry/fs/host/host_io.h"
#include "sentry/fs/tmp/data.h"
#include "sentry/fs/tmp/pages.h"
#include "sentry/mm/contents.h"
#include "sentry/snapshot/stream.h"
#include "sentry/system/budget.h"

enum { CHUNK_SIZE = 256 << 10 };

/* An image holds these numbers. */
enum data_form {
	FORM_BYTES,   /* in the record, for the heap */
	FORM_WHOLE,   /* a memory file, which a restore reads in place */
	FORM_EXTENTS, /* as save_contents has them, for a memfd */
	FORM_POOLED,  /* next in the pool, for the heap */
};

static void save_as_bytes(struct saver *saver, const void *bytes, size_t size, uint64_t pages)
{
	save_u32(saver, FORM_BYTES);
	save_blob(saver, bytes, size);
	save_u64(saver, pages);
}

static void save_without_holes(struct saver *saver, int fd, int64_t size, uint64_t pages)
{
	auto_free uint8_t *chunk = alloc_bytes((size_t)MIN(size, CHUNK_SIZE));
	int error = chunk ? 0 : -ENOMEM;
	if (!error && size <= TMP_HEAP_MAX) {
		error = read_exactly(fd, chunk, (size_t)size, 0);
		save_as_bytes(saver, chunk, error ? 0 : (size_t)size, pages);
	} else {
		save_u32(saver, FORM_WHOLE);
		save_memory_file(saver);
		for (int64_t offset = 0; offset < size && !error && !saver->error; offset += CHUNK_SIZE) {
			size_t count = (size_t)MIN(size - offset, CHUNK_SIZE);
			if (!(error = read_exactly(fd, chunk, count, (uint64_t)offset)))
				save_memory(saver, chunk, count);
		}
		save_u64(saver, pages);
	}
	if (error)
		save_fail(saver, error, "cannot read the data of a file");
}

static void save_file_data(struct saver *saver, const struct host_file *file, int64_t size, uint64_t pages)
{
	_Static_assert((int)CHUNK_SIZE >= TMP_HEAP_MAX, "a file for the heap is read at once");
	if (!file || size == 0) {
		save_as_bytes(saver, "", 0, pages);
	} else if (host_io_seek(file->fd, 0, SEEK_HOLE) >= size) {
		save_without_holes(saver, file->fd, size, pages);
	} else {
		save_u32(saver, FORM_EXTENTS);
		save_contents(saver, file);
		save_u64(saver, pages);
	}
}

void save_host_data(struct saver *saver, const struct host_file *file, int64_t size)
{
	save_file_data(saver, file, size, 0);
}

size_t tmp_pooled_size(const struct tmp_node *node)
{
	int64_t size = node->inode.attributes.size;
	if (!node->data.memory)
		return node->data.stored;
	return size <= TMP_HEAP_MAX && host_io_seek(node->data.memory->fd, 0, SEEK_HOLE) >= size
	               ? (size_t)size
	               : 0;
}

/* It takes a copy, since a file that is no longer mapped can move to the heap during a wait. */
void tmp_save_to_pool(struct saver *saver, struct tmp_node *node)
{
	size_t size = tmp_pooled_size(node);
	if (size == 0)
		return;
	auto_free uint8_t *bytes = alloc_bytes(size);
	struct io io = {0};
	io_init_kernel(&io, NULL, bytes, size);
	long count = bytes ? tmp_data_read(node, &io) : -ENOMEM;
	if (count == (long)size)
		save_memory(saver, bytes, size);
	else
		save_fail(saver, count < 0 ? (int)count : -EIO, "cannot read the data of a file");
}

void tmp_save_data(struct saver *saver, struct tmp_node *node, bool pooled)
{
	const struct tmp_data *data = &node->data;
	size_t share = pooled ? tmp_pooled_size(node) : 0;
	if (share) {
		save_u32(saver, FORM_POOLED);
		save_u32(saver, (uint32_t)share);
		save_u64(saver, data->pages);
	} else if (data->memory) {
		auto_host_file struct host_file *memory = host_file_get(data->memory);
		save_file_data(saver, memory, node->inode.attributes.size, data->pages);
	} else {
		save_as_bytes(saver, data->bytes, data->stored, 0);
	}
}

static void load_from_pool(struct loader *loader, struct data_pool *pool, int64_t size,
                           struct saved_data *data)
{
	size_t share = load_u32_max(loader, (uint32_t)MIN(size, TMP_HEAP_MAX));
	bool is_there = pool && pool->file && share && share <= pool->size - pool->position;
	load_check(loader, is_there);
	if (!is_there)
		return;
	data->bytes = data->copy = alloc_bytes(share);
	data->stored = share;
	if (load_allocated(loader, data->copy))
		load_try(loader, read_exactly(pool->file->fd, data->copy, share, pool->position));
	pool->position += share;
}

static struct saved_data load_any_form(struct loader *loader, int64_t size, struct data_pool *pool,
                                       const struct host_file *target)
{
	struct saved_data data = {0};
	uint64_t file_size = (uint64_t)size;
	switch (load_u32_max(loader, FORM_POOLED)) {
	case FORM_BYTES:
		data.bytes = load_blob(loader, (size_t)MIN(size, TMP_HEAP_MAX), &data.stored);
		break;
	case FORM_WHOLE:
		data.file = load_memory_file(loader, &file_size);
		data.borrowed = data.file && host_file_get(data.file);
		load_check(loader, size > TMP_HEAP_MAX);
		break;
	case FORM_POOLED:
		load_from_pool(loader, pool, size, &data);
		break;
	default:
		if (target)
			load_contents_onto(loader, target, file_size);
		else
			data.file = load_contents(loader, budget_storage_room(), &file_size);
	}
	load_check(loader, file_size == (uint64_t)size);
	data.pages = load_u64_max(loader, INT64_MAX / TMP_PAGE);
	return data;
}

struct saved_data load_data(struct loader *loader, int64_t size, const struct host_file *target)
{
	return load_any_form(loader, size, NULL, target);
}

void saved_data_release(struct saved_data *data)
{
	alloc_free(take(data->copy));
	host_file_put(take(data->file));
}

static int write_bytes(struct tmp_node *node, const struct saved_data *data)
{
	struct io io = {0};
	io_init_kernel(&io, NULL, (void *)data->bytes, data->stored);
	long count = data->stored ? tmp_data_write(node, &io) : 0;
	return count < 0 ? (int)count : (size_t)count < data->stored ? -ENOSPC : 0;
}

static int take_file(struct tmp_node *node, const struct saved_data *data)
{
	const struct tmp_fs *fs = tmp_fs_of(&node->inode);
	uint64_t room = budget_storage_room() / TMP_PAGE;
	int error = tmp_data_adopt(node, data->file, data->borrowed);
	return error ?: node->data.pages > room || fs->pages > fs->page_limit ? -ENOSPC : 0;
}

/* The host cannot tell a hole from a page that was allocated and never written, so only whole files are. */
static int allocate_again(struct tmp_node *node, uint64_t pages)
{
	if (pages <= node->data.pages || pages < tmp_pages_in((uint64_t)node->inode.attributes.size))
		return 0;
	return tmp_data_allocate(node, FALLOC_FL_KEEP_SIZE, 0, (int64_t)pages * TMP_PAGE);
}

void tmp_load_data(struct loader *loader, struct tmp_node *node, struct data_pool *pool)
{
	int64_t size = node->inode.attributes.size;
	auto_saved_data struct saved_data data = load_any_form(loader, size, pool, NULL);
	if (loader->error)
		return;
	int error = (data.file ? take_file(node, &data) : write_bytes(node, &data))
	                    ?: allocate_again(node, data.pages);
	if (error)
		load_fail(loader, error, "cannot hold a saved file of %ld bytes: %s", size, strerror(-error));
}
