/* Memory comes zeroed, is counted exactly, and is refused at the limit. */
#include "base/alloc.h"
#include "tests/unit/unit.h"

enum { BLOCKS = 40, STEPS = 2000, SIZE_BOUND = 3000, LIMIT = 40000 };

/* malloc rounds a size up by less than this, and the count includes what it adds. */
enum { ROUNDING = 64 };

struct block {
	uint8_t *bytes;
	size_t size;
};

/* Every block is kept full of 0xff, so that a byte that was lost or not zeroed shows. */
static void resize_block(struct block *block, size_t size)
{
	size_t before = alloc_bytes_in_use();
	uint8_t *bytes =
		block->bytes ? alloc_resize(block->bytes, block->size, size, 1) : alloc_zeroed(size, 1);
	if (!bytes) {
		EXPECT(before + size > LIMIT && alloc_bytes_in_use() == before);
		return;
	}
	for (size_t i = 0; i < size; i++)
		EXPECT(bytes[i] == (i < block->size ? 0xff : 0));
	*block = (struct block){memset(bytes, 0xff, size), size};
}

UNIT_LOOP_TEST(counts_zeroes_and_limits, 10)
{
	struct prng prng = {(uint64_t)_i};
	struct block blocks[BLOCKS] = {0};
	size_t held = 0;
	alloc_set_limit(LIMIT);
	for (int step = 0; step < STEPS; step++) {
		struct block *block = &blocks[prng_below(&prng, BLOCKS)];
		held -= block->size;
		if (prng_below(&prng, 4) == 0) {
			alloc_free(block->bytes);
			*block = (struct block){0};
		} else {
			resize_block(block, prng_below(&prng, SIZE_BOUND));
		}
		held += block->size;
		EXPECT(held <= alloc_bytes_in_use() && alloc_bytes_in_use() <= LIMIT + ROUNDING);
	}
	for (size_t i = 0; i < BLOCKS; i++)
		alloc_free(blocks[i].bytes);
	ck_assert_uint_eq(alloc_bytes_in_use(), 0);
}

UNIT_TEST(sizes_that_wrap_are_refused)
{
	ck_assert_ptr_null(alloc_zeroed(SIZE_MAX / 2 + 2, 2));
	ck_assert_ptr_null(alloc_resize(NULL, 0, SIZE_MAX / 2 + 2, 2));
	ck_assert_ptr_null(alloc_substring("", SIZE_MAX));
}

UNIT_TEST(strings_are_copied_and_freed_with_their_scope)
{
	{
		auto_free char *whole = alloc_string("whole");
		auto_free char *part = alloc_substring("partial", 4);
		auto_free char *joined = alloc_printf("%s %s", whole, part);
		ck_assert_str_eq(joined, "whole part");
	}
	ck_assert_uint_eq(alloc_bytes_in_use(), 0);
}
