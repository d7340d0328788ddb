/*
 * Images of guests that the input has driven anywhere, damaged and then restored. A valid image is too large
 * and too exact for a fuzzer to find, so the input says how to make one and what to do to it.
 */
#include "tests/fuzz/image.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "tests/fuzz/program/guest.h"

/* Of an input's steps after the first, these few kinds are taken out. The others are the guest's. */
enum { STEP_KINDS = 16, STEP_HARM = 0, STEP_MORE_HARM = 1, STEP_LEAVE_RUNNING = 2, STEPS_AFTER_RESTORE = 4 };

/* Making an image costs more than loading it, so a step of harm has several, and each gets a restore. */
enum { HARM_STEPS_MAX = 4, HARM_SIZE = 16 };

static const struct guest_script script = {.book = BOOK_ALL};

/* The errno of the Sentry's answer. A finding may not come again in a replay, so its refusal is always shown.
 */
static int await_answer(int connection, bool may_be_malformed)
{
	auto_message struct control_message answer = {0};
	int error = testbed_await(connection, &answer);
	if (error || answer.type == CONTROL_DONE)
		return error;
	error = control_errno(&answer);
	if (getenv("GLACIS_FUZZ_TRACE") || (error == -EBADMSG && !may_be_malformed))
		fprintf(stderr, "%.*s\n", (int)answer.payload.size, answer.payload.data);
	return error;
}

/* The guest goes on afterwards. */
static bool checkpoint(struct fuzz_image *image)
{
	auto_close int connection = testbed_connect_alone();
	auto_close int stream = fuzz_file(buf_reading("", 0));
	auto_message struct control_message request = {
		.type = CONTROL_CHECKPOINT, .descriptors = {dup(stream)}, .descriptor_count = 1};
	int error = control_send(connection, &request, 0) ?: await_answer(connection, false);
	INVARIANT(error != -ELOOP);
	host_close(&connection);
	testbed_await_thaw();
	fuzz_image_free(image);
	return !error && fuzz_image_read(image, stream);
}

static size_t kind_of(struct buf step)
{
	return step.data[step.size - 1] % STEP_KINDS;
}

static void restore(struct testbed_options options, struct fuzz_image *image, bool is_damaged,
                    struct buf steps)
{
	options.awaits_image = true;
	guest_boot(&options);
	auto_close int connection = testbed_connect_alone();
	fuzz_image_send(image, connection, testbed_run);
	int error = control_tell(connection, CONTROL_RESTORE, 0) ?: await_answer(connection, is_damaged);
	/* What one Sentry saves, another must understand. */
	INVARIANT(is_damaged || error != -EBADMSG);
	host_close(&connection);
	if (!error) {
		testbed_note_restored();
		testbed_tell(CONTROL_START, 0);
		testbed_await_thaw();
	}
	while (!error && buf_left(&steps) && !testbed_is_over())
		guest_take_step(&script, fuzz_take(&steps, STEP_SIZE));
	struct fuzz_image again = {0};
	if (!error && !testbed_is_over())
		checkpoint(&again);
	fuzz_image_free(&again);
	testbed_end();
}

/* With STEP_MORE_HARM, each adds to the one before. */
static void restore_harmed(const struct testbed_options *options, const struct fuzz_image *whole,
                           struct buf harm, struct buf steps)
{
	struct fuzz_image image = {0};
	while (buf_left(&harm)) {
		if (!image.records.size || kind_of(harm) == STEP_HARM)
			fuzz_image_copy(&image, whole);
		fuzz_image_damage(&image, fuzz_take(&harm, HARM_SIZE));
		restore(*options, &image, true, steps);
	}
	fuzz_image_free(&image);
}

FUZZ_TARGET(fuzz_image, .name = "image", .prepare = gofers_prepare, .record_size = STEP_SIZE)
{
	struct buf first = fuzz_take(input, STEP_SIZE);
	struct testbed_options options = guest_choose_options(&script, &first);
	options.short_of_memory = false;
	struct buf later = *input;
	struct buf harms[HARM_STEPS_MAX];
	size_t harm_count = 0;
	struct fuzz_image image = {0};

	guest_boot(&options);
	testbed_tell(CONTROL_START, 0);
	testbed_run();
	while (buf_left(input) && !testbed_is_over()) {
		struct buf step = fuzz_take(input, STEP_SIZE);
		if (kind_of(step) <= STEP_MORE_HARM && harm_count < HARM_STEPS_MAX)
			harms[harm_count++] = step;
		else if (kind_of(step) == STEP_LEAVE_RUNNING)
			checkpoint(&image);
		else
			guest_take_step(&script, step);
	}
	bool is_saved = !testbed_is_over() && checkpoint(&image);
	gofers_keep_files(is_saved);
	testbed_end();

	/* A clone takes the last steps again, which use what the earlier ones made. */
	later.position = later.size - MIN(buf_left(&later), (size_t)STEPS_AFTER_RESTORE * STEP_SIZE);
	for (size_t i = 0; is_saved && i < harm_count; i++)
		restore_harmed(&options, &image, harms[i], later);
	gofers_keep_files(false);
	if (is_saved)
		restore(options, &image, false, later);
	fuzz_image_free(&image);
}
