/* Which call sites can be patched, and where their trampolines may lie. */
#include "sentry/mm/trampoline.h"

#include "tests/unit/unit.h"

#define SHAPE_OF(bytes, shape) site_shape_read((const uint8_t *)("\x0f\x05" bytes), sizeof(bytes) + 1, shape)

UNIT_TEST(the_shapes_of_glibc_musl_and_go_are_known)
{
	struct site_shape shape;
	ck_assert(SHAPE_OF("\x48\x3d\x00\xf0\xff\xff", &shape) && shape.moved == 6 && shape.starts == 0x04);
	ck_assert(SHAPE_OF("\xc3\x0f\x1f\x84\x00\x00\x00\x00\x00", &shape) && shape.moved == 9 &&
	          shape.starts == 0x0c);
	ck_assert(SHAPE_OF("\x48\x89\xc7", &shape) && shape.moved == 3);
	ck_assert(SHAPE_OF("\x89\x44\x24\x30", &shape) && shape.moved == 4);
	ck_assert(SHAPE_OF("\x85\xc0\x78\x10", &shape) && shape.last == 4 && shape.starts == 0x14);
}

UNIT_TEST(what_would_mean_something_else_elsewhere_is_refused)
{
	struct site_shape shape;
	ck_assert(!SHAPE_OF("\x48\x8b\x05\x00\x00\x00\x00", &shape)); /* a load relative to rip */
	ck_assert(!SHAPE_OF("\xe8\x00\x00\x00\x00", &shape));         /* a call */
	ck_assert(!SHAPE_OF("\x0f\x05\x48\x89\xc7", &shape));         /* another site */
	ck_assert(!SHAPE_OF("\x78\x10\x48\x89\xc7", &shape));         /* a branch that is not last */
	ck_assert(!SHAPE_OF("\x48\x3d\x00", &shape));                 /* cut off */
}

UNIT_LOOP_TEST(each_moved_instruction_starts_at_an_invalid_opcode, 5)
{
	static const char invalid[] =
		"\x06\x07\x0e\x16\x17\x1e\x1f\x27\x2f\x37\x3f\x60\x61\x82\x9a\xce\xd4\xd6\xea";
	struct prng prng = {(uint64_t)_i};
	for (int round = 0; round < 1000; round++) {
		uint64_t site = (UINT64_C(1) << 40) + prng_below(&prng, UINT64_C(1) << 32);
		struct site_shape shape = {.starts = (uint8_t)(0x04 | prng_below(&prng, 4) << 3)};
		uint64_t arena = trampoline_arena_candidate(site, prng_below(&prng, 13));
		uint64_t place = trampoline_next_place(site, shape, arena, arena + (4 << 20));
		EXPECT(place >= arena && place % TRAMPOLINE_SIZE == 0);
		uint8_t jump[JUMP_SIZE];
		int32_t distance;
		site_write_jump(jump, site, place);
		memcpy(&distance, jump + 1, sizeof(distance));
		EXPECT(site + JUMP_SIZE + (uint64_t)(int64_t)distance == place);
		for (unsigned byte = 0; byte < JUMP_SIZE; byte++)
			EXPECT(!(shape.starts >> byte & 1) ||
			       memchr(invalid, jump[byte], sizeof(invalid) - 1));
	}
}
