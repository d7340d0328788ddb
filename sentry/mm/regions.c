#include "sentry/mm/regions.h"

#include <sys/mman.h>

#include "base/alloc.h"
#include "sentry/mm/restored.h"
#include "sentry/system/budget.h"
#include "sentry/vfs/file.h"

static struct region *region_of(struct tree_node *node)
{
	return tree_item(node, struct region, node);
}

static struct region *region_before(const struct region *region)
{
	return region_of(tree_previous(&region->node));
}

static uint64_t largest_gap_in(struct tree_node *subtree)
{
	return subtree ? region_of(subtree)->largest_gap : 0;
}

static void summarize_gaps(struct tree_node *node)
{
	struct region *region = region_of(node);
	uint64_t below = MAX(largest_gap_in(node->child[0]), largest_gap_in(node->child[1]));
	region->largest_gap = MAX(region->gap, below);
}

void regions_init(struct mm *mm)
{
	mm->regions.summarize = summarize_gaps;
}

static void measure_gap(struct mm *mm, struct region *region)
{
	if (!region)
		return;
	const struct region *before = region_before(region);
	uint64_t gap = region->start - (before ? before->end : 0);
	if (gap == region->gap)
		return;
	region->gap = gap;
	tree_resummarize(&mm->regions, &region->node);
}

struct region *mm_region_from(const struct mm *mm, uint64_t address)
{
	struct region *below = region_of(tree_at_most(&mm->regions, address));
	if (!below)
		return region_of(tree_first(&mm->regions));
	return below->end > address ? below : region_next(below);
}

struct region *mm_region_at(const struct mm *mm, uint64_t address)
{
	struct region *below = region_of(tree_at_most(&mm->regions, address));
	return below && below->end > address ? below : NULL;
}

bool region_is_data(int protection, unsigned flags)
{
	return (protection & PROT_WRITE) && !(flags & (REGION_SHARED | REGION_GROWS_DOWN));
}

/* Adds the region to the totals, or with a sign of -1 takes it out. */
static void count_bytes(struct mm *mm, const struct region *region, int sign)
{
	if (region->flags & REGION_TRAMPOLINES)
		return;
	uint64_t change = (uint64_t)sign * (region->end - region->start);
	mm->mapped_bytes += change;
	mm->peak_mapped_bytes = MAX(mm->peak_mapped_bytes, mm->mapped_bytes);
	if (region_is_data(region->protection, region->flags))
		mm->data_bytes += change;
	if (region->flags & REGION_LOCKED)
		mm->locked_bytes += change;
	if (region->flags & REGION_STACK)
		mm->stack_bytes += change;
}

static void tell_file(const struct region *region, int change)
{
	const unsigned writes_through = REGION_SHARED | REGION_MAY_WRITE;
	if (region->file && region->file->ops->mapped)
		region->file->ops->mapped(region->file, change,
		                          (region->flags & writes_through) == writes_through);
}

struct region *region_copy(const struct region *region)
{
	struct region *copy = alloc_copy(region, sizeof(*region));
	if (!copy)
		return NULL;
	copy->node = (struct tree_node){0};
	if (copy->file)
		file_get(copy->file);
	if (copy->memory)
		host_file_get(copy->memory);
	tell_file(copy, 1);
	return copy;
}

void region_free(struct region *region)
{
	if (!region)
		return;
	tell_file(region, -1);
	file_put(region->file);
	host_file_put(region->memory);
	alloc_free(region);
}

void regions_insert(struct mm *mm, struct region *region)
{
	region->gap = 0;
	region->was_writable |= (region->protection & PROT_WRITE) != 0;
	tree_insert(&mm->regions, &region->node, region->start);
	measure_gap(mm, region);
	measure_gap(mm, region_next(region));
	count_bytes(mm, region, 1);
}

static void detach(struct mm *mm, struct region *region)
{
	struct region *next = region_next(region);
	count_bytes(mm, region, -1);
	tree_remove(&mm->regions, &region->node);
	measure_gap(mm, next);
}

static void set_end(struct mm *mm, struct region *region, uint64_t end)
{
	count_bytes(mm, region, -1);
	region->end = end;
	count_bytes(mm, region, 1);
	measure_gap(mm, region_next(region));
}

bool mm_may_add_region(const struct mm *mm)
{
	enum { ORDINARY_REGIONS = 256 };
	size_t count = mm->regions.count;
	return count < ORDINARY_REGIONS || (count < MM_REGIONS_MAX && budget_has_descriptor(BUDGET_HOARD));
}

static int split_at(struct mm *mm, uint64_t address)
{
	struct region *lower = mm_region_at(mm, address);
	if (!lower || lower->start == address)
		return 0;
	struct region *upper =
		mm_may_add_region(mm) && restored_split(mm, address) == 0 ? region_copy(lower) : NULL;
	if (!upper)
		return -ENOMEM;
	upper->offset += address - lower->start;
	upper->start = address;
	set_end(mm, lower, address);
	regions_insert(mm, upper);
	return 0;
}

int regions_isolate(struct mm *mm, struct range range)
{
	int result = split_at(mm, range.start);
	return result < 0 ? result : split_at(mm, range.end);
}

void regions_remove(struct mm *mm, struct range range)
{
	restored_forget(mm, range);
	for (struct region *region;
	     (region = mm_region_from(mm, range.start)) && region->start < range.end;) {
		INVARIANT(region->start >= range.start && region->end <= range.end);
		detach(mm, region);
		region_free(region);
	}
}

void region_change(struct mm *mm, struct region *region, int protection, unsigned flags)
{
	count_bytes(mm, region, -1);
	region->protection = protection;
	region->was_writable |= (protection & PROT_WRITE) != 0;
	region->flags = flags;
	count_bytes(mm, region, 1);
}

static bool continues(const struct region *lower, const struct region *upper)
{
	if (lower->end != upper->start || lower->protection != upper->protection ||
	    lower->flags != upper->flags)
		return false;
	if (lower->file != upper->file || lower->memory != upper->memory)
		return false;
	return (!lower->file && !lower->memory) ||
	       lower->offset + (lower->end - lower->start) == upper->offset;
}

void regions_merge(struct mm *mm, struct range range)
{
	struct region *lower = mm_region_from(mm, range.start ? range.start - 1 : 0);
	for (struct region *upper; lower && lower->end <= range.end && (upper = region_next(lower));) {
		if (!continues(lower, upper)) {
			lower = upper;
			continue;
		}
		detach(mm, upper);
		restored_join(mm, upper->start);
		lower->was_writable |= upper->was_writable;
		set_end(mm, lower, upper->end);
		region_free(upper); /* does not wait, since `lower` holds the same file */
	}
}

bool regions_are_free(const struct mm *mm, struct range range)
{
	const struct region *region = mm_region_from(mm, range.start);
	return !region || region->start >= range.end;
}

bool regions_are_sealed(const struct mm *mm, struct range range)
{
	regions_for_each(region, mm, range)
		if (region->flags & REGION_SEALED)
			return true;
	return false;
}

uint64_t regions_covered_to(const struct mm *mm, struct range range)
{
	uint64_t covered = range.start;
	regions_for_each(region, mm, range) {
		if (region->start > covered)
			break;
		covered = region->end;
	}
	return MIN(covered, range.end);
}

/* The highest region of a subtree that has a gap of `size` below it; there must be one. */
static struct region *highest_with_gap(struct tree_node *node, uint64_t size)
{
	for (;;) {
		if (largest_gap_in(node->child[1]) >= size)
			node = node->child[1];
		else if (region_of(node)->gap >= size)
			return region_of(node);
		else
			node = node->child[0];
	}
}

/* The same, among `node` and all that come before it. */
static struct region *highest_with_gap_from(struct tree_node *node, uint64_t size)
{
	while (node) {
		if (region_of(node)->gap >= size)
			return region_of(node);
		if (largest_gap_in(node->child[0]) >= size)
			return highest_with_gap(node->child[0], size);
		while (node->parent && node->parent->child[0] == node)
			node = node->parent;
		node = node->parent;
	}
	return NULL;
}

uint64_t regions_find_free(const struct mm *mm, uint64_t size, struct range bounds)
{
	if (size > range_size(bounds))
		return 0;
	uint64_t start = bounds.end - size;
	struct region *highest = region_of(tree_at_most(&mm->regions, bounds.end - 1));
	if (!highest || highest->end <= start)
		return start;
	struct region *above = highest_with_gap_from(&highest->node, size);
	return above && above->start - size >= bounds.start ? above->start - size : 0;
}
