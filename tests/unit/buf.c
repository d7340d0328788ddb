/* What is written to a buffer comes back, and no sequence of calls leaves its bounds. */
#include "base/buf.h"
#include "base/alloc.h"
#include "tests/unit/unit.h"

enum { FIELDS = 300, FIELD_KINDS = 5 };

static void put_field(struct buf *buf, uint64_t value)
{
	switch (value % FIELD_KINDS) {
	case 0:
		buf_put_u8(buf, (uint8_t)value);
		break;
	case 1:
		buf_put_u16(buf, (uint16_t)value);
		break;
	case 2:
		buf_put_u32(buf, (uint32_t)value);
		break;
	case 3:
		buf_put_u64(buf, value);
		break;
	default:
		buf_printf(buf, "%lu%c", value, '\0');
	}
}

static bool next_field_is(struct buf *buf, uint64_t value)
{
	switch (value % FIELD_KINDS) {
	case 0:
		return buf_get_u8(buf) == (uint8_t)value;
	case 1:
		return buf_get_u16(buf) == (uint16_t)value;
	case 2:
		return buf_get_u32(buf) == (uint32_t)value;
	case 3:
		return buf_get_u64(buf) == value;
	default:
		return strtoul(buf_get_string(buf), NULL, 10) == value;
	}
}

static void put_fields(struct buf *buf, int seed)
{
	struct prng prng = {(uint64_t)seed};
	for (int i = 0; i < FIELDS; i++)
		put_field(buf, prng_next(&prng));
}

/* Returns how many fields came back before the first error. */
static int get_fields(struct buf *buf, int seed)
{
	struct prng prng = {(uint64_t)seed};
	for (int i = 0; i < FIELDS; i++) {
		bool equal = next_field_is(buf, prng_next(&prng));
		if (buf->error)
			return i;
		EXPECT(equal);
	}
	return FIELDS;
}

UNIT_LOOP_TEST(fields_come_back_and_every_truncation_is_noticed, 10)
{
	struct buf written = buf_growing(1 << 20);
	put_fields(&written, _i);
	ck_assert_int_eq(get_fields(&written, _i), FIELDS);
	ck_assert_uint_eq(buf_left(&written), 0);

	for (size_t size = 0; size < written.size; size++) {
		struct buf truncated = buf_reading(written.data, size);
		EXPECT(get_fields(&truncated, _i) < FIELDS && truncated.error == -EBADMSG);
		EXPECT(truncated.position <= size && buf_get_u8(&truncated) == 0);
	}
	buf_free(&written);
	ck_assert_uint_eq(alloc_bytes_in_use(), 0);
}

UNIT_LOOP_TEST(writes_stop_at_the_bound, 10)
{
	for (size_t bound = 1; bound < 100; bound++) {
		uint8_t storage[128] = {0};
		struct buf fixed = buf_over(storage, bound);
		put_fields(&fixed, _i);
		EXPECT(fixed.error == -ENOSPC && strlen(buf_text(&fixed)) < bound);
		for (size_t i = bound; i < sizeof(storage); i++)
			EXPECT(storage[i] == 0);

		auto_buf struct buf growing = buf_growing(bound * 5);
		put_fields(&growing, _i);
		EXPECT(growing.error == -ENOSPC && growing.capacity <= bound * 5);
	}
}

UNIT_TEST(the_first_error_stays_until_a_reset)
{
	auto_buf struct buf buf = buf_growing(100);
	alloc_set_limit(0);
	buf_put_u8(&buf, 1);
	alloc_set_limit(1000);
	buf_put_u8(&buf, 2);
	buf_fail(&buf, -EINVAL);
	ck_assert_int_eq(buf.error, -ENOMEM);
	ck_assert_uint_eq(buf.size, 0);

	buf_reset(&buf);
	buf_put_text(&buf, "again");
	ck_assert_str_eq(buf_text(&buf), "again");
}

UNIT_TEST(sizes_that_wrap_are_refused)
{
	auto_buf struct buf buf = buf_growing(SIZE_MAX);
	buf_put_u8(&buf, 1);
	ck_assert_ptr_null(buf_put_space(&buf, SIZE_MAX));

	struct buf reader = buf_reading("abc", 3);
	buf_seek(&reader, 2);
	ck_assert_ptr_null(buf_get_view(&reader, SIZE_MAX));
}

UNIT_TEST(a_reader_refuses_writes)
{
	struct buf reader = buf_reading("abc", 3);
	buf_put_u8(&reader, 0);
	ck_assert_int_eq(reader.error, -ENOSPC);
}

UNIT_TEST(escapes_all_but_printable_ascii)
{
	auto_buf struct buf buf = buf_growing(100);
	buf_put_escaped(&buf, "a \"\\\n\0\x7f\xff", 8);
	ck_assert_str_eq(buf_text(&buf), "a \\\"\\\\\\n\\x00\\x7f\\xff");
}
