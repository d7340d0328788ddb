#include "oci/image/checkpoint.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/host.h"
#include "oci/host/sockets.h"
#include "oci/report.h"

/* A piece is hashed and written while it is still in the processor's cache. */
enum { PIECE_SIZE = 256 << 10, SOCKET_BUFFER_SIZE = 1 << 20 };
enum { FAREWELL_MS = 2000 };

/* Each memory file stays open to the end, and a limit on size must give an error like any other. */
static void prepare_for_files(void)
{
	struct rlimit files;
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
	signal(SIGXFSZ, SIG_IGN);
}

static int open_stream(int *ours, int *sentrys)
{
	int error = socket_pair_open(SOCK_STREAM, ours, sentrys);
	int size = SOCKET_BUFFER_SIZE;
	if (!error && setsockopt(*sentrys, SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof(size)) < 0)
		setsockopt(*sentrys, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
	return error;
}

static int report_end(void)
{
	return refuse(CANNOT_CHECKPOINT ": the sandbox has ended");
}

int checkpoint_request(struct checkpoint *checkpoint, int control, const char *folder)
{
	checkpoint->answers.fd = control;
	prepare_for_files();
	auto_message struct control_message message = {.type = CONTROL_CHECKPOINT,
	                                               .value = checkpoint->needs_program};
	int error = image_folder_make(&checkpoint->folder, folder);
	error = error ?: image_draft_begin(&checkpoint->draft, &checkpoint->folder);
	error = error ?: open_stream(&checkpoint->stream.fd, &message.descriptors[0]);
	if (error)
		return error;
	message.descriptor_count = 1;
	error = control_send(control, &message, MSG_DONTWAIT);
	if (error == -EPIPE || error == -ECONNRESET)
		return report_end();
	return error ? fail(error, CANNOT_CHECKPOINT) : 0;
}

static int copy_frame(struct checkpoint *checkpoint, size_t size, void *piece,
                      int (*add)(struct image_draft *, const void *, size_t))
{
	int error = 0;
	for (size_t count; !error && size; size -= count) {
		count = MIN(size, (size_t)PIECE_SIZE);
		error = file_channel_read(&checkpoint->stream, piece, count)
		                ?: add(&checkpoint->draft, piece, count);
	}
	return error;
}

static int take_frame(struct checkpoint *checkpoint, const struct image_frame *frame, void *piece)
{
	struct image_draft *draft = &checkpoint->draft;
	bool has_data = frame->size && frame->size <= IMAGE_FRAME_MAX;
	if (frame->type == FRAME_RECORDS && has_data && draft->state.size <= IMAGE_RECORDS_MAX)
		return copy_frame(checkpoint, frame->size, piece, image_draft_add_records);
	if (frame->type == FRAME_MEMORY && has_data && draft->memory_count)
		return copy_frame(checkpoint, frame->size, piece, image_draft_add_memory);
	if (frame->type == FRAME_MEMORY_FILE && !frame->size && draft->memory_count < IMAGE_MEMORY_FILES_MAX)
		return image_draft_add_memory_file(draft);
	if (frame->type == FRAME_END && !frame->size)
		return 0;
	return frame->type == FRAME_FAILED ? -EPIPE : file_channel_refuse(&checkpoint->stream);
}

/* Silent about -EPIPE, for a stream that the Sentry has given up. */
static int take_frames(struct checkpoint *checkpoint)
{
	auto_free void *piece = need(alloc_bytes(PIECE_SIZE));
	struct image_frame frame;
	int error;
	file_channel_start_clock(&checkpoint->stream);
	do
		error = file_channel_read(&checkpoint->stream, &frame, sizeof(frame))
		                ?: take_frame(checkpoint, &frame, piece);
	while (!error && frame.type != FRAME_END);
	return error;
}

int checkpoint_receive(struct checkpoint *checkpoint)
{
	int cut_short = take_frames(checkpoint);
	file_channel_close(&checkpoint->stream);
	if (cut_short && cut_short != -EPIPE)
		return cut_short;
	file_channel_start_clock(&checkpoint->answers);
	int error = file_channel_await_done(&checkpoint->answers);
	if (error)
		return error == -EPIPE ? report_end() : error;
	return cut_short ? file_channel_refuse(&checkpoint->stream) : 0;
}

/* A Sentry that does not answer is killed all the same. */
void checkpoint_say_farewell(struct checkpoint *checkpoint)
{
	int control = checkpoint->answers.fd;
	if (!control_send(control, &(struct control_message){.type = CONTROL_FAREWELL}, MSG_DONTWAIT))
		poll(&(struct pollfd){.fd = control, .events = POLLIN}, 1, FAREWELL_MS);
}

void checkpoint_release_guest(struct checkpoint *checkpoint)
{
	file_channel_close(&checkpoint->stream);
	file_channel_close(&checkpoint->answers);
}

void checkpoint_end(struct checkpoint *checkpoint)
{
	checkpoint_release_guest(checkpoint);
	image_draft_end(&checkpoint->draft);
	image_folder_close(&checkpoint->folder);
}
