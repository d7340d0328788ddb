/* The map of regions against a plain array of pages, under random changes. */
#include "sentry/mm/regions.h"

#include "tests/unit/unit.h"

enum { PAGES = 200, STEPS = 2000, UNMAPPED = 0 };

/* A page's protection, plus one. */
static int model[PAGES];

static struct range pages(size_t first, size_t end)
{
	return (struct range){first * PAGE_BYTES, end * PAGE_BYTES};
}

static void change_at_random(struct mm *mm, struct prng *prng)
{
	size_t first = 1 + prng_below(prng, PAGES - 1);
	size_t end = first + 1 + prng_below(prng, MIN(12, PAGES - first));
	int state = (int)prng_below(prng, 3);
	struct range range = pages(first, end);
	EXPECT(regions_isolate(mm, range) == 0);
	regions_remove(mm, range);
	if (state != UNMAPPED)
		regions_insert(mm, region_copy(&(struct region){
					   .start = range.start, .end = range.end, .protection = state - 1}));
	regions_merge(mm, range);
	for (size_t page = first; page < end; page++)
		model[page] = state;
}

static void check_contents(const struct mm *mm)
{
	size_t runs = 0;
	size_t mapped = 0;
	for (size_t page = 1; page < PAGES; page++) {
		const struct region *region = mm_region_at(mm, page * PAGE_BYTES);
		EXPECT((region ? region->protection + 1 : UNMAPPED) == model[page]);
		mapped += model[page] != UNMAPPED;
		runs += model[page] != UNMAPPED && model[page] != model[page - 1];
	}
	EXPECT(mm->regions.count == runs && mm->mapped_bytes == mapped * PAGE_BYTES);
}

static size_t highest_free_run(size_t size, size_t first, size_t end)
{
	for (size_t page = end, run = 0; page-- > first;) {
		run = model[page] == UNMAPPED ? run + 1 : 0;
		if (run == size)
			return page;
	}
	return 0;
}

UNIT_LOOP_TEST(the_map_matches_a_model, 5)
{
	struct prng prng = {(uint64_t)_i};
	struct mm mm = {0};
	regions_init(&mm);
	for (int step = 0; step < STEPS; step++) {
		change_at_random(&mm, &prng);
		check_contents(&mm);
		size_t size = 1 + prng_below(&prng, 15);
		size_t first = 1 + prng_below(&prng, PAGES / 2);
		size_t end = first + 1 + prng_below(&prng, PAGES - first);
		EXPECT(regions_find_free(&mm, size * PAGE_BYTES, pages(first, end)) ==
		       highest_free_run(size, first, end) * PAGE_BYTES);
	}
}
