/* Finding the pages that an address space has written, and sending them to its memory file. */
#include "base/alloc.h"
#include "base/bytes.h"
#include "gofer/client.h"
#include "platform/page_map.h"
#include "sentry/container.h"
#include "sentry/fs/overlay/file.h"
#include "sentry/mm/change.h"
#include "sentry/mm/restored.h"
#include "sentry/mm/saved_pages.h"

/* Fewer zeroes than this are saved, since each gap in a run costs the restored process two mappings. */
enum { ZERO_BLOCK_BYTES = 64 << 10 };

/* Without a page map, all that has ever been writable must be read. */
#define BLIND_READING_MAX (UINT64_C(64) << 30)

struct harvest {
	struct saver *saver;
	struct mm *mm;
	struct page_map map;
	uint8_t *chunk;
	size_t held; /* at the start of the chunk, and not yet sent */
	uint64_t read_blindly;

	const struct region *region;
	bool is_exposed;  /* the host lets it be read, although the guest does not */
	struct range run; /* kept, and not yet in the record */
};

static bool has_page_map(const struct harvest *harvest)
{
	return harvest->map.fd >= 0;
}

/* Mapping its file again would give other bytes, so its clean pages are saved too. */
static bool is_outdated(const struct region *region)
{
	return region->file && overlay_file_may_map_old_bytes(region->file);
}

static void expose_region(struct harvest *harvest, bool exposed)
{
	if (harvest->is_exposed == exposed || (harvest->region->protection & PROT_READ))
		return;
	harvest->is_exposed = exposed;
	struct context *context = harvest->mm->snapshot.context;
	struct order order = order_on(region_range(harvest->region), ORDER_PROTECT);
	order.protection = harvest->region->protection | (exposed ? PROT_READ : 0);
	int result = context ? context_order(context, &order, 1) : -ESRCH;
	if (result < 0)
		save_fail(harvest->saver, result, "cannot read a process's protected memory");
}

static void end_run(struct harvest *harvest)
{
	if (range_size(harvest->run)) {
		save_u64(harvest->saver, range_size(harvest->run));
		save_u64(harvest->saver, harvest->run.start);
	}
	harvest->run = (struct range){0};
}

static void keep(struct harvest *harvest, uint64_t address, const uint8_t *bytes, size_t size)
{
	if (harvest->run.end != address) {
		end_run(harvest);
		harvest->run.start = address;
	}
	harvest->run.end = address + size;
	if (bytes != harvest->chunk + harvest->held)
		memmove(harvest->chunk + harvest->held, bytes, size);
	harvest->held += size;
}

static void send_chunk(struct harvest *harvest)
{
	save_memory(harvest->saver, harvest->chunk, harvest->held);
	harvest->held = 0;
}

/* Takes the bytes that have just been read into the chunk. */
static void keep_all_but_zeroes(struct harvest *harvest, uint64_t address, size_t size)
{
	const uint8_t *bytes = harvest->chunk + harvest->held;
	for (size_t at = 0; at < size; at += ZERO_BLOCK_BYTES) {
		size_t block = MIN(size - at, ZERO_BLOCK_BYTES);
		if (harvest->region->file || !bytes_are_zero(bytes + at, block))
			keep(harvest, address + at, bytes + at, block);
	}
}

static void save_range(struct harvest *harvest, struct range range)
{
	expose_region(harvest, true);
	while (range_size(range) && !harvest->saver->error) {
		size_t wanted = MIN(range_size(range), PAGE_CHUNK_BYTES);
		if (wanted > PAGE_CHUNK_BYTES - harvest->held)
			send_chunk(harvest);
		else if (wanted == PAGE_CHUNK_BYTES) /* a long stretch of zeroes sends nothing */
			sched_pause();
		size_t size = space_read(harvest->mm->space, uaddr_at(range.start),
		                         harvest->chunk + harvest->held, wanted);
		keep_all_but_zeroes(harvest, range.start, size);
		range.start += size;
		if (size == wanted)
			continue;
		bool may_be_past_end =
			harvest->region->file && (!has_page_map(harvest) || is_outdated(harvest->region));
		if (!may_be_past_end)
			save_fail(harvest->saver, -EFAULT, "cannot read a process's memory at %#lx",
			          range.start);
		return;
	}
}

static void save_blindly(struct harvest *harvest, struct range range)
{
	harvest->read_blindly += range_size(range);
	if (harvest->read_blindly > BLIND_READING_MAX)
		save_fail(harvest->saver, -EFBIG,
		          "the host hides /proc/PID/pagemap, and a process has over %lu GiB of writable "
		          "addresses",
		          BLIND_READING_MAX >> 30);
	else if (range_size(range))
		save_range(harvest, range);
}

static void save_written(struct harvest *harvest, struct range range)
{
	struct page_map *map = &harvest->map;
	for (map->from = range.start, map->end = range.end; map->from < map->end && !harvest->saver->error;) {
		long count = page_map_step(map);
		if (count < 0)
			save_fail(harvest->saver, (int)count, "cannot find the pages of a process");
		for (long i = 0; i < count; i++)
			save_range(harvest, (struct range){map->runs[i].start, map->runs[i].end});
		if (map->from < map->end)
			sched_pause();
	}
}

static void save_between_runs(struct harvest *harvest, struct range range)
{
	if (is_outdated(harvest->region))
		save_range(harvest, range);
	else
		(has_page_map(harvest) ? save_written : save_blindly)(harvest, range);
}

/* The host takes the pages of a restored run for a file's, so they are saved whether written or not. */
static void save_region(struct harvest *harvest)
{
	for (struct range left = region_range(harvest->region); range_size(left);) {
		const struct restored_run *next = restored_find(harvest->mm, left);
		struct range run = next ? run_range(next) : (struct range){left.end, left.end};
		save_between_runs(harvest, (struct range){left.start, run.start});
		if (next)
			save_range(harvest, run);
		left.start = run.end;
	}
	end_run(harvest);
	expose_region(harvest, false);
}

void save_pages(struct saver *saver, struct mm *mm)
{
	auto_free uint8_t *chunk = alloc_bytes(PAGE_CHUNK_BYTES);
	auto_host_file struct host_file *page_map = NULL;
	int result =
		chunk ? gofer_open_page_map(saver->container->gofer, space_host_pid(mm->space), &page_map)
		      : -ENOMEM;
	if (result < 0 && result != -EACCES && result != -ENOTSUP) {
		save_fail(saver, result, "cannot find the pages of a process");
		return;
	}

	struct harvest harvest = {saver, mm, .map.fd = page_map ? page_map->fd : -1, .chunk = chunk};
	save_memory_file(saver);
	regions_for_each(region, mm, GUEST_RANGE) {
		harvest.region = region;
		if (!saver->error && (region->was_writable || is_outdated(region)) &&
		    !(region->flags & (REGION_SHARED | REGION_WIPE_ON_FORK)))
			save_region(&harvest);
	}
	send_chunk(&harvest);
	save_u64(saver, 0);
}
