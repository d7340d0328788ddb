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

/* Whether there is more data before `file_size`. */
static bool next_extent(struct saver *saver, int fd, struct host_extent *extent, int64_t file_size)
{
	int result = extent->end < file_size ? host_io_next_extent(fd, extent) : -ENXIO;
	if (result < 0 && result != -ENXIO)
		save_fail(saver, result, "cannot find the data of a file");
	extent->end = MIN(extent->end, file_size);
	return result == 0 && !saver->error && extent->start < file_size;
}

static void save_extent(struct saver *saver, int fd, struct host_extent extent, bool in_record)
{
	uint64_t offset = (uint64_t)extent.start, length = (uint64_t)(extent.end - extent.start);
	auto_free uint8_t *chunk = alloc_bytes(MIN(length, PAGE_CHUNK_BYTES));
	int result = chunk ? 0 : -ENOMEM;
	save_u64(saver, length);
	save_u64(saver, offset);
	for (uint64_t done = 0; done < length && result == 0 && !saver->error;) {
		size_t size = MIN(length - done, PAGE_CHUNK_BYTES);
		if ((result = read_exactly(fd, chunk, size, offset + done)) == 0)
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
	int64_t held = 0;
	struct host_extent extent = {0};
	while (held <= IN_RECORD_MAX && next_extent(saver, file->fd, &extent, host.size))
		held += extent.end - extent.start;

	bool in_record = held <= IN_RECORD_MAX;
	save_u64(saver, (uint64_t)host.size);
	save_bool(saver, in_record);
	if (!in_record)
		save_memory_file(saver);
	for (extent = (struct host_extent){0}; next_extent(saver, file->fd, &extent, host.size);)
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

static void load_extent(struct loader *loader, struct source *source, int fd, uint64_t offset,
                        uint64_t length)
{
	auto_free uint8_t *chunk = alloc_bytes(MIN(length, PAGE_CHUNK_BYTES));
	load_check(loader, !source->file || length <= source->size - source->position);
	load_allocated(loader, chunk);
	for (uint64_t done = 0; done < length && !loader->error;) {
		size_t size = MIN(length - done, PAGE_CHUNK_BYTES);
		if (source->file)
			load_try(loader, read_exactly(source->file->fd, chunk, size, source->position));
		else
			load_bytes(loader, chunk, size);
		if (!loader->error)
			load_try(loader, write_chunk(fd, chunk, size, offset + done));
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
	for (uint64_t length; (length = load_u64_max(loader, size));) {
		uint64_t offset = load_u64_max(loader, size - length);
		if (!load_check(loader, offset >= end))
			return;
		uint64_t paid_to = MAX(align_up(end, PAGE_BYTES), align_down(offset, PAGE_BYTES));
		end = offset + length;
		if (!checked_sub(room, align_up(end, PAGE_BYTES) - paid_to, &room)) {
			load_fail(loader, -ENOSPC, "no room for a saved file of %lu bytes", size);
			return;
		}
		load_extent(loader, source, fd, offset, length);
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
