#include "sentry/mm/contents.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "sentry/fs/host/host_io.h"
#include "sentry/mm/saved_pages.h"
#include "sentry/snapshot/stream.h"
#include "sentry/system/budget.h"

/* Each memory file costs a sync to write and a descriptor to restore. */
enum { IN_RECORD_MAX = 256 << 10 };

struct extent {
	uint64_t offset, size;
};

/* The first data at or after the end of `last`. Its size is 0 if there is none. */
static struct extent next_extent(struct saver *saver, int fd, struct extent last, uint64_t file_size)
{
	uint64_t from = last.offset + last.size;
	int64_t start = from < file_size ? host_io_seek(fd, (int64_t)from, SEEK_DATA) : -ENXIO;
	int64_t end = start < 0 ? start : host_io_seek(fd, start, SEEK_HOLE);
	if (end < 0 && end != -ENXIO)
		save_fail(saver, (int)end, "cannot find the data of a file");
	if (end < 0 || saver->error || (uint64_t)start >= file_size)
		return (struct extent){0};
	return (struct extent){(uint64_t)start, MIN((uint64_t)end, file_size) - (uint64_t)start};
}

static void save_extent(struct saver *saver, int fd, struct extent extent, bool in_record)
{
	auto_free uint8_t *chunk = alloc_bytes(MIN(extent.size, PAGE_CHUNK_BYTES));
	int result = chunk ? 0 : -ENOMEM;
	save_u64(saver, extent.size);
	save_u64(saver, extent.offset);
	for (uint64_t done = 0; done < extent.size && result == 0 && !saver->error;) {
		size_t size = MIN(extent.size - done, PAGE_CHUNK_BYTES);
		if ((result = read_exactly(fd, chunk, size, extent.offset + done)) == 0)
			(in_record ? save_bytes : save_memory)(saver, chunk, size);
		done += size;
	}
	if (result < 0)
		save_fail(saver, result, "cannot read the data of a file");
}

void save_contents(struct saver *saver, const struct host_file *file)
{
	struct attributes host = {0};
	int result = host_io_attributes(file->fd, &host);
	if (result < 0)
		save_fail(saver, result, "cannot examine a file");
	uint64_t size = (uint64_t)host.size, held = 0;
	struct extent extent = {0};
	while (held <= IN_RECORD_MAX && (extent = next_extent(saver, file->fd, extent, size)).size)
		held += extent.size;

	bool in_record = held <= IN_RECORD_MAX;
	save_u64(saver, size);
	save_bool(saver, in_record);
	if (!in_record)
		save_memory_file(saver);
	for (extent = (struct extent){0}; (extent = next_extent(saver, file->fd, extent, size)).size;)
		save_extent(saver, file->fd, extent, in_record);
	save_u64(saver, 0);
}

/* Where the bytes of the extents lie end to end. Without a file, each follows its extent in the record. */
struct source {
	struct host_file *file;
	uint64_t position, size;
};

static int write_chunk(int fd, const uint8_t *bytes, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		long count = host_result(pwrite(fd, bytes + done, size - done, (off_t)(offset + done)));
		if (count <= 0 && count != -EINTR)
			return count ? (int)count : -ENOSPC;
		done += (size_t)MAX(count, 0);
	}
	return 0;
}

static void load_extent(struct loader *loader, struct source *source, int fd, struct extent extent)
{
	auto_free uint8_t *chunk = alloc_bytes(MIN(extent.size, PAGE_CHUNK_BYTES));
	load_check(loader, !source->file || extent.size <= source->size - source->position);
	load_allocated(loader, chunk);
	for (uint64_t done = 0; done < extent.size && !loader->error;) {
		size_t size = MIN(extent.size - done, PAGE_CHUNK_BYTES);
		if (source->file)
			load_try(loader, read_exactly(source->file->fd, chunk, size, source->position));
		else
			load_bytes(loader, chunk, size);
		if (!loader->error)
			load_try(loader, write_chunk(fd, chunk, size, extent.offset + done));
		source->position += size;
		done += size;
	}
}

/* Returns the file's size. */
static uint64_t load_head(struct loader *loader, struct source *source)
{
	uint64_t size = load_u64_max(loader, INT64_MAX);
	if (!load_bool(loader))
		source->file = load_memory_file(loader, &source->size);
	return size;
}

static void load_extents(struct loader *loader, struct source *source, int fd, uint64_t size, uint64_t room)
{
	uint64_t end = 0;
	for (struct extent extent; (extent.size = load_u64_max(loader, size));) {
		extent.offset = load_u64_max(loader, size - extent.size);
		if (!load_check(loader, extent.offset >= end))
			return;
		uint64_t paid_to = MAX(align_up(end, PAGE_BYTES), align_down(extent.offset, PAGE_BYTES));
		end = extent.offset + extent.size;
		if (!checked_sub(room, align_up(end, PAGE_BYTES) - paid_to, &room)) {
			load_fail(loader, -ENOSPC, "no room for a saved file of %lu bytes", size);
			return;
		}
		load_extent(loader, source, fd, extent);
	}
}

struct host_file *load_contents(struct loader *loader, uint64_t room, uint64_t *size_out)
{
	struct source source = {0};
	uint64_t size = load_head(loader, &source);
	auto_host_file struct host_file *memory = NULL;
	if (loader->error || !load_try(loader, budget_has_descriptor(BUDGET_ORDINARY) ? 0 : -ENFILE) ||
	    !load_try(loader, host_file_create_memory(size, &memory)))
		return NULL;
	load_extents(loader, &source, memory->fd, size, room);
	if (loader->error)
		return NULL;
	if (size_out)
		*size_out = size;
	return take(memory);
}

void load_contents_onto(struct loader *loader, const struct host_file *file, uint64_t size)
{
	struct source source = {0};
	if (load_check(loader, load_head(loader, &source) == size))
		load_extents(loader, &source, file->fd, size, UINT64_MAX);
}
