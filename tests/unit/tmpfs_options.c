#include "sentry/fs/tmp/options.h"
#include "tests/unit/unit.h"

UNIT_TEST(each_option_sets_its_field)
{
	struct tmp_options options = {0};
	ck_assert_int_eq(
		tmp_options_parse("size=65536k,nr_inodes=2K,,mode=1777,uid=7,gid=8,inode64", 0, &options), 0);
	ck_assert_uint_eq(options.pages, 16384);
	ck_assert_uint_eq(options.inodes, 2048);
	ck_assert_uint_eq(options.mode, 01777);
	ck_assert_uint_eq(options.uid, 7);
	ck_assert_uint_eq(options.gid, 8);
}

UNIT_TEST(a_size_rounds_up_to_pages_and_may_be_a_share_of_memory)
{
	struct tmp_options options = {0};
	ck_assert_int_eq(tmp_options_parse("size=4097", 0, &options), 0);
	ck_assert_uint_eq(options.pages, 2);
	ck_assert_int_eq(tmp_options_parse("size=25%", 409600, &options), 0);
	ck_assert_uint_eq(options.pages, 25);
}

UNIT_TEST(a_bad_option_changes_nothing)
{
	static const char *const texts[] = {"size",
	                                    "size=",
	                                    "size=-1",
	                                    "size=1x",
	                                    "size=1kk",
	                                    "size=16e",
	                                    "size=99999999999999999999",
	                                    "nr_inodes=5%",
	                                    "mode=8",
	                                    "uid=4294967295",
	                                    "size=1m,colour=red"};
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		struct tmp_options options = {.pages = 3};
		ck_assert_msg(tmp_options_parse(texts[i], 1 << 30, &options) == -EINVAL, "%s", texts[i]);
		ck_assert_uint_eq(options.pages, 3);
	}
}
