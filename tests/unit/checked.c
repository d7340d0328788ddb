/* Checked arithmetic at the edges of its types. */
#include "base/checked.h"
#include "tests/unit/unit.h"

UNIT_TEST(the_type_of_the_result_decides_what_fits)
{
	uint8_t small = 0;
	ck_assert(checked_add(250, 5, &small) && small == 255);
	ck_assert(!checked_add(250, 6, &small));
	ck_assert(!checked_sub(1, 2, &small));
	ck_assert(!checked_mul(16, 16, &small));
}

UNIT_TEST(aligning_up_wraps_to_zero)
{
	ck_assert_uint_eq(align_up(4096, 4096), 4096);
	ck_assert_uint_eq(align_up(4097, 4096), 8192);
	ck_assert_uint_eq(align_up(UINT64_MAX - 1, 4096), 0);
}

UNIT_TEST(sums_saturate_in_both_directions)
{
	ck_assert_int_eq(saturating_add(INT64_MAX, 1), INT64_MAX);
	ck_assert_int_eq(saturating_add(INT64_MIN, -1), INT64_MIN);
	ck_assert_int_eq(saturating_add(INT64_MAX, INT64_MIN), -1);
}
