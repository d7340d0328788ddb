#include "sentry/fs/tmp/pages.h"

#include <unistd.h>

#include "base/checked.h"
#include "sentry/fs/host/host_io.h"
#include "sentry/fs/tmp/quota.h"
#include "sentry/system/budget.h"
#include "sentry/system/incidents.h"

uint64_t tmp_pages_in(uint64_t size)
{
	return align_up(size, TMP_PAGE) / TMP_PAGE;
}

static uint64_t pages_touched(uint64_t offset, uint64_t length)
{
	return tmp_pages_in(offset + length) - offset / TMP_PAGE;
}

static uint64_t free_pages(const struct tmp_node *node)
{
	const struct tmp_fs *fs = tmp_fs_of(&node->inode);
	uint64_t paid_for = node->data.prepaid ? node->data.charged_pages - node->data.pages : 0;
	uint64_t in_quota = (uint64_t)quota_room(fs) / TMP_PAGE + node->data.quota_pages - node->data.pages;
	uint64_t in_filesystem = fs->page_limit - MIN(fs->pages, fs->page_limit);
	return MIN(MIN(in_filesystem, in_quota), budget_storage_room() / TMP_PAGE + paid_for);
}

static bool quota_admits_pages(const struct tmp_node *node, uint64_t pages)
{
	return quota_admits(tmp_fs_of(&node->inode), (int64_t)MIN(pages, INT64_MAX / TMP_PAGE) * TMP_PAGE);
}

int tmp_pages_refuse(const struct tmp_node *node, uint64_t offset, uint64_t length)
{
	uint64_t pages = pages_touched(offset, length);
	if (quota_admits_pages(node, pages) && budget_storage_room() / TMP_PAGE < pages)
		incident_limit("memory");
	return -ENOSPC;
}

int64_t tmp_pages_promise(struct tmp_node *node, int64_t offset, uint64_t length)
{
	int64_t pages = (int64_t)MIN(pages_touched((uint64_t)offset, length), free_pages(node));
	tmp_pages_end_promise(node, -pages);
	return pages;
}

void tmp_pages_end_promise(struct tmp_node *node, int64_t pages)
{
	tmp_fs_of(&node->inode)->pages -= (uint64_t)pages;
	budget_count_storage(-pages * TMP_PAGE);
	quota_count(tmp_fs_of(&node->inode), -pages * TMP_PAGE);
}

void tmp_pages_charge(struct tmp_node *node)
{
	struct tmp_data *data = &node->data;
	uint64_t whole = data->prepaid ? tmp_pages_in((uint64_t)node->inode.attributes.size) : 0;
	uint64_t pages = data->memory ? MAX(data->pages, whole) : 0;
	budget_count_storage((int64_t)(pages - data->charged_pages) * TMP_PAGE);
	data->charged_pages = pages;

	pages = MAX(data->pages, data->reserved ? tmp_pages_in((uint64_t)node->inode.attributes.size) : 0);
	quota_count(tmp_fs_of(&node->inode), (int64_t)(pages - data->quota_pages) * TMP_PAGE);
	data->quota_pages = pages;
}

bool tmp_pages_can_reserve(const struct tmp_node *node, uint64_t size)
{
	return quota_admits_pages(node, tmp_pages_in(size) - MIN(tmp_pages_in(size), node->data.quota_pages));
}

bool tmp_pages_can_prepay(const struct tmp_node *node, int64_t size)
{
	return tmp_pages_in((uint64_t)size) <= node->data.charged_pages + budget_storage_room() / TMP_PAGE;
}

void tmp_pages_count_as(struct tmp_node *node, uint64_t pages)
{
	tmp_fs_of(&node->inode)->pages += pages - node->data.pages;
	node->data.pages = pages;
	node->inode.attributes.blocks = (int64_t)pages * SECTORS_PER_PAGE;
	tmp_pages_charge(node);
}

int tmp_pages_reserve_holes(struct tmp_node *node, const struct map_intent *intent)
{
	const struct tmp_fs *fs = tmp_fs_of(&node->inode);
	/* Some runtimes map parts of a memfd that is terabytes long, and use it as any other memory. */
	bool is_part_of_memfd = &fs->filesystem == fs->container->unlinked_files &&
	                        intent->length < (uint64_t)node->inode.attributes.size;
	if (!fs->quota->limit || !intent->may_write || is_part_of_memfd)
		return 0;
	if (!tmp_pages_can_reserve(node, (uint64_t)node->inode.attributes.size))
		return -ENOSPC;
	node->data.reserved = true;
	tmp_pages_charge(node);
	return 0;
}

/* Where the run of pages that the file has from `offset` on ends. */
static uint64_t end_of_own_pages(const struct tmp_node *node, uint64_t offset)
{
	const struct tmp_data *data = &node->data;
	uint64_t start = align_down(offset, TMP_PAGE);
	uint64_t span = MAX((uint64_t)node->inode.attributes.size, data->allocated.furthest);
	if (!data->memory || data->pages * TMP_PAGE >= span)
		return MAX(data->pages * TMP_PAGE, start);
	int64_t hole = host_io_seek(data->memory->fd, (int64_t)offset, SEEK_HOLE);
	uint64_t end = hole > (int64_t)offset ? align_up((uint64_t)hole, TMP_PAGE) : start;
	return end >= data->allocated.start ? MAX(end, data->allocated.end) : end;
}

void tmp_pages_note_allocated(struct tmp_node *node, uint64_t offset, uint64_t length)
{
	struct tmp_data *data = &node->data;
	uint64_t start = align_down(offset, TMP_PAGE), end = align_up(offset + length, TMP_PAGE);
	bool joins = start <= data->allocated.end && end >= data->allocated.start;
	data->allocated.start = joins ? MIN(start, data->allocated.start) : start;
	data->allocated.end = joins ? MAX(end, data->allocated.end) : end;
	data->allocated.furthest = MAX(data->allocated.furthest, end);
}

void tmp_pages_note_freed(struct tmp_node *node, uint64_t offset, uint64_t end)
{
	struct tmp_data *data = &node->data;
	offset = align_up(offset, TMP_PAGE);
	if (end > data->allocated.start)
		data->allocated.end = MIN(data->allocated.end, offset);
	if (data->allocated.end <= data->allocated.start)
		data->allocated.start = data->allocated.end = 0;
	if (end >= data->allocated.furthest)
		data->allocated.furthest = MIN(data->allocated.furthest, offset);
}

uint64_t tmp_pages_room_for(const struct tmp_node *node, uint64_t offset, uint64_t length)
{
	uint64_t spare = free_pages(node);
	if (pages_touched(offset, length) <= spare)
		return length;
	uint64_t end = end_of_own_pages(node, offset) + spare * TMP_PAGE;
	return end > offset ? MIN(length, end - offset) : 0;
}
