/* No text from a guest can forge a line of the log or drive the terminal that shows it. */
#include "base/log.h"
#include "tests/unit/unit.h"

static char logged[8 * LOG_MESSAGE_MAX];

static void record(enum log_level level, const char *message)
{
	snprintf(logged, sizeof(logged), "%s", message);
}

UNIT_LOOP_TEST(no_control_character_gets_through, 10)
{
	struct prng prng = {(uint64_t)_i};
	log_configure(LOG_ERROR, record);
	for (int round = 0; round < 100; round++) {
		char text[2 * LOG_MESSAGE_MAX] = "";
		/* 0xc2 begins the C1 controls in UTF-8, so it comes up more often than chance would have it.
		 */
		for (size_t left = 1 + prng_below(&prng, sizeof(text) - 1); left; left--)
			text[left - 1] = (char)(prng_below(&prng, 4) ? 1 + prng_below(&prng, 255) : 0xc2);
		logged[0] = '\0';
		log_error("%s", text);

		EXPECT(logged[0] && strlen(logged) <= 4 * LOG_MESSAGE_MAX);
		for (const uint8_t *at = (const uint8_t *)logged; *at; at++)
			EXPECT(at[0] >= ' ' && at[0] != 0x7f &&
			       !(at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f));
	}
}

UNIT_TEST(ordinary_text_stays_readable)
{
	log_configure(LOG_ERROR, record);
	log_error("\"%s\"", "café\n\033[2J");
	ck_assert_str_eq(logged, "\"café\\n\\x1b[2J\"");
}

UNIT_TEST(more_verbose_levels_are_dropped)
{
	log_configure(LOG_INFO, record);
	log_info("kept");
	log_debug("dropped");
	ck_assert_str_eq(logged, "kept");
}
