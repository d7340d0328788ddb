/* Collects the unit tests and runs them. Check's CK_RUN_SUITE picks one file, and CK_RUN_CASE one test. */
#include "tests/unit/unit.h"

enum { TIMEOUT_SECONDS = 30 };

static SRunner *runner;
static FILE *listing; /* writes `listed_names` */
static char *listed_names;
static size_t listed_size;

/* The constructors of one file run one after another, so only the latest suite can match. */
static Suite *suite_of_file(const char *file)
{
	static const char *latest_file;
	static Suite *latest;
	if (latest_file && strcmp(latest_file, file) == 0)
		return latest;
	const char *name = basename(file);
	latest = suite_create(strndup(name, strcspn(name, ".")));
	latest_file = file;
	srunner_add_suite(runner, latest);
	return latest;
}

void unit_add(const TTest *test, int rounds, int signal)
{
	if (!runner) {
		runner = srunner_create(NULL);
		listing = open_memstream(&listed_names, &listed_size);
	}
	const char *file = basename(test->file);
	fprintf(listing, "%.*s.%s\n", (int)strcspn(file, "."), file, test->name);

	TCase *group = tcase_create(test->name);
	tcase_set_timeout(group, TIMEOUT_SECONDS);
	tcase_add_loop_test_raise_signal(group, test, signal, 0, rounds);
	suite_add_tcase(suite_of_file(test->file), group);
}

/* SplitMix64, for which every seed is good, small ones too. */
uint64_t prng_next(struct prng *prng)
{
	prng->state += 0x9e3779b97f4a7c15;
	uint64_t mixed = prng->state;
	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
	return mixed ^ mixed >> 31;
}

size_t prng_below(struct prng *prng, size_t bound)
{
	return prng_next(prng) % bound;
}

int main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "--list") == 0) {
		fclose(listing);
		fputs(listed_names, stdout);
		return EXIT_SUCCESS;
	}
	srunner_run_all(runner, CK_ENV);
	bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
	srunner_free(runner);
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
