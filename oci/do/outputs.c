#include "oci/do/outputs.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/host.h"
#include "oci/report.h"

enum { CHUNK_SIZE = 64 << 10 };

static bool is_one_file(int one, int other)
{
	struct stat first;
	struct stat second;
	return !fstat(one, &first) && !fstat(other, &second) && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

static int open_pipe(struct output *output, int fd, bool keeps, struct process_streams *streams)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_host("cannot make a pipe");
	output->pipe = ends[0];
	output->carries_errors = fd == STDERR_FILENO;
	streams->standard[fd] = ends[1];
	output->held = buf_growing(SIZE_MAX);
	output->destination = keeps ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, STANDARD_STREAMS);
	return !keeps && output->destination < 0 ? fail_host("cannot pass on the output") : 0;
}

int outputs_open(struct output outputs[OUTPUTS], const struct process_spec *process, uint64_t allowance,
                 bool keeps, struct process_streams *streams)
{
	outputs[0].allowance = outputs[1].allowance = allowance;
	int error = process->terminal_streams & 1U << STDOUT_FILENO
	                    ? 0
	                    : open_pipe(outputs, STDOUT_FILENO, keeps, streams);
	if (error || process->terminal_streams & 1U << STDERR_FILENO)
		return error;
	if (keeps || outputs->pipe < 0 || !is_one_file(STDOUT_FILENO, STDERR_FILENO))
		return open_pipe(outputs + 1, STDERR_FILENO, keeps, streams);
	/* After `2>&1` only one pipe keeps the order of the writes. */
	outputs->carries_errors = true;
	streams->standard[STDERR_FILENO] =
		fcntl(streams->standard[STDOUT_FILENO], F_DUPFD_CLOEXEC, STANDARD_STREAMS);
	return streams->standard[STDERR_FILENO] < 0 ? fail_host("cannot pass on the output") : 0;
}

static bool is_pending(const struct output *output)
{
	return output->destination >= 0 && buf_left(&output->held);
}

/* Either end then sees what it would have seen without a relay: the end of the file, or a broken pipe. */
static void disconnect(struct output *output)
{
	host_close(&output->pipe);
	host_close(&output->destination);
}

/* Returns how many bytes it read. */
static size_t take_in(struct output *output)
{
	static uint8_t chunk[CHUNK_SIZE];
	ssize_t count = read(output->pipe, chunk, sizeof(chunk));
	if (count <= 0) {
		disconnect(output);
		return 0;
	}
	size_t kept = MIN((size_t)count, output->allowance);
	output->allowance -= kept;
	if (output->destination >= 0)
		buf_reset(&output->held);
	buf_put(&output->held, chunk, kept);
	output->truncated |= kept < (size_t)count || output->held.error;
	return (size_t)count;
}

/* A descriptor that polls as writable takes PIPE_BUF bytes without waiting. */
static void pass_on(struct output *output, int milliseconds)
{
	struct buf *held = &output->held;
	while (is_pending(output) &&
	       poll(&(struct pollfd){output->destination, POLLOUT, 0}, 1, milliseconds) > 0) {
		long count = host_result(write(output->destination, held->data + held->position,
		                               MIN(buf_left(held), PIPE_BUF)));
		if (count >= 0 || count == -EAGAIN) {
			held->position += (size_t)MAX(count, 0);
			continue;
		}
		if (count != -EPIPE)
			output->failure = fail((int)count, "cannot write the command's output");
		disconnect(output);
	}
}

void outputs_watch(const struct output outputs[OUTPUTS], struct pollfd watches[OUTPUT_WATCHES])
{
	for (size_t i = 0; i < OUTPUTS; i++) {
		bool pending = is_pending(&outputs[i]);
		watches[2 * i] = (struct pollfd){pending ? -1 : outputs[i].pipe, POLLIN, 0};
		watches[2 * i + 1] = (struct pollfd){outputs[i].destination, pending ? POLLOUT : 0, 0};
	}
}

void outputs_serve(struct output outputs[OUTPUTS], const struct pollfd watches[OUTPUT_WATCHES])
{
	for (size_t i = 0; i < OUTPUTS; i++) {
		if (watches[2 * i].revents)
			take_in(&outputs[i]);
		if (watches[2 * i + 1].revents & ~POLLOUT)
			disconnect(&outputs[i]);
		pass_on(&outputs[i], 0);
	}
}

int outputs_drain(struct output outputs[OUTPUTS])
{
	for (struct output *output = outputs; output < outputs + OUTPUTS; output++) {
		/* No more than that, since a process in the background may write for ever. */
		int left = 0;
		ioctl(output->pipe, FIONREAD, &left);
		for (pass_on(output, -1); left > 0 && output->pipe >= 0; pass_on(output, -1))
			left -= (int)take_in(output);
		disconnect(output);
	}
	return outputs[0].failure ?: outputs[1].failure;
}

void outputs_free(struct output outputs[OUTPUTS])
{
	for (size_t i = 0; i < OUTPUTS; i++) {
		disconnect(&outputs[i]);
		buf_free(&outputs[i].held);
	}
}
