#include "sentry/ipc/pipe_splice.h"

#include <signal.h>

#include "base/alloc.h"
#include "sentry/abi/poll.h"
#include "sentry/ipc/pipe_buffer.h"
#include "sentry/task/task.h"

enum { COPY_STEP_MAX = 64 << 10 };

static int await_event(struct file *end, struct task *task, uint32_t events, bool nonblocking)
{
	if (nonblocking)
		return -EAGAIN;
	return wait_queue_block(end->events, task, events, DEADLINE_NEVER) ? -ERESTARTSYS : 0;
}

/* Returns 0 at the end of the data too. */
static int await_data(struct file *end, struct task *task, bool nonblocking)
{
	const struct pipe *pipe = pipe_of(end);
	int error = 0;
	while (!error && (pipe->lent || (!pipe->bytes && pipe->writers)))
		error = await_event(end, task, POLLIN, nonblocking);
	return error;
}

static int await_room(struct file *end, struct task *task, bool nonblocking)
{
	const struct pipe *pipe = pipe_of(end);
	while (pipe->readers) {
		if (pipe_room(pipe))
			return 0;
		int error = await_event(end, task, POLLOUT, nonblocking);
		if (error)
			return error;
	}
	signal_raise(task, SIGPIPE);
	return -EPIPE;
}

static long read_end(struct splice_end from, struct task *task, void *bytes, size_t size)
{
	auto_io struct io io = {0};
	io_init_kernel(&io, task, bytes, size);
	long count = from.offset ? file_read_at(from.file, &io, *from.offset) : file_read(from.file, &io);
	if (from.offset && count > 0)
		*from.offset += count;
	return count;
}

static long write_end(struct splice_end to, struct task *task, void *bytes, size_t size)
{
	auto_io struct io io = {0};
	io_init_kernel(&io, task, bytes, size);
	long count = to.offset ? file_write_at(to.file, &io, *to.offset) : file_write(to.file, &io);
	if (to.offset && count > 0)
		*to.offset += count;
	return count;
}

long splice_from_pipe(const struct splice *splice)
{
	struct pipe *pipe = pipe_of(splice->from.file);
	int error = await_data(splice->from.file, splice->task, splice->nonblocking);
	if (error)
		return error;

	size_t total = 0;
	long count = 0;
	pipe->lent = true;
	while (total < splice->size && pipe->bytes) {
		struct pipe_chunk *chunk = list_first(&pipe->chunks, struct pipe_chunk, link);
		size_t size = MIN(chunk->end - chunk->start, splice->size - total);
		count = write_end(splice->to, splice->task, chunk->bytes + chunk->start, size);
		if (count <= 0)
			break;
		pipe_consume(pipe, (size_t)count);
		total += (size_t)count;
		if ((size_t)count < size)
			break;
	}
	pipe->lent = false;
	if (pipe->bytes || !pipe->writers)
		pipe_notify_readers(pipe, POLL_READABLE);
	return total ? (long)total : count;
}

/* Other writers can use up the room while the read waits. The pipe is then overfull, by one chunk a task. */
long splice_to_pipe(const struct splice *splice)
{
	struct pipe *pipe = pipe_of(splice->to.file);
	int error = await_room(splice->to.file, splice->task, splice->nonblocking);
	if (error)
		return error;

	size_t size = MIN(splice->size, pipe_room(pipe));
	auto_free struct pipe_chunk *chunk = pipe_chunk_create(size);
	if (!chunk)
		return -ENOMEM;
	long count = read_end(splice->from, splice->task, chunk->bytes, size);
	if (count > 0) {
		chunk->end = (size_t)count;
		pipe_append(pipe, take(chunk));
	}
	return count;
}

/* Returns 0 once the source is at its end, or has data for which there is room. */
static int await_both(const struct splice *splice)
{
	const struct pipe *from = pipe_of(splice->from.file);
	int error = 0;
	do {
		error = await_data(splice->from.file, splice->task, splice->nonblocking);
		if (!error)
			error = await_room(splice->to.file, splice->task, splice->nonblocking);
	} while (!error && !pipe_has_data(from) && (from->writers || from->lent));
	return error;
}

static long copy_chunks(const struct splice *splice, bool consume)
{
	int error = await_both(splice);
	if (error)
		return error;

	struct pipe *from = pipe_of(splice->from.file);
	struct pipe *to = pipe_of(splice->to.file);
	size_t total = 0;
	list_for_each(chunk, &from->chunks, struct pipe_chunk, link) {
		size_t allowed = MIN(splice->size - total, pipe_room(to));
		size_t size = MIN(chunk->end - chunk->start, allowed);
		if (!size)
			break;
		struct pipe_chunk *copy = pipe_chunk_create(size);
		if (!copy)
			return total ? (long)total : -ENOMEM;
		memcpy(copy->bytes, chunk->bytes + chunk->start, size);
		copy->end = size;
		copy->is_packet = chunk->is_packet;
		pipe_append(to, copy);
		if (consume)
			pipe_consume(from, size);
		total += size;
	}
	return (long)total;
}

long splice_between_pipes(const struct splice *splice)
{
	return copy_chunks(splice, true);
}

long splice_duplicate(const struct splice *splice)
{
	return copy_chunks(splice, false);
}

int64_t splice_end_offset(struct splice_end end)
{
	return end.offset ? *end.offset : file_seek(end.file, 0, SEEK_CUR);
}

static long copy_from_offset(const struct splice *splice, int64_t start)
{
	size_t step = MIN(splice->size, COPY_STEP_MAX);
	auto_free void *bytes = alloc_bytes(step);
	if (!bytes)
		return -ENOMEM;

	struct splice_end from = {splice->from.file, &start};
	size_t total = 0;
	for (;;) {
		long held = read_end(from, splice->task, bytes, MIN(step, splice->size - total));
		long written = held > 0 ? write_end(splice->to, splice->task, bytes, (size_t)held) : held;
		if (written <= 0)
			return total ? (long)total : written;
		total += (size_t)written;
		if (written < held || total == splice->size || task_is_interrupted(splice->task))
			return (long)total;
		sched_pause();
	}
}

/* The source's offset moves last, and only by what was written, since a write can be short. */
long splice_between_files(const struct splice *splice)
{
	int64_t start = splice_end_offset(splice->from);
	long count = start < 0 ? start : copy_from_offset(splice, start);
	if (count <= 0)
		return count;
	if (splice->from.offset)
		*splice->from.offset = start + count;
	else /* it was just read there, so the seek cannot fail */
		ignore_result(file_seek(splice->from.file, start + count, SEEK_SET));
	return count;
}

long splice_from_host_pipe(const struct splice *splice)
{
	size_t size = MIN(splice->size, COPY_STEP_MAX);
	auto_free void *bytes = alloc_bytes(size);
	long held = bytes ? read_end(splice->from, splice->task, bytes, size) : -ENOMEM;
	/* A short count would tell the guest that the rest is still in the pipe. */
	for (long done = 0; done < held;) {
		long written =
			write_end(splice->to, splice->task, (uint8_t *)bytes + done, (size_t)(held - done));
		if (written <= 0)
			return written ?: -ENOSPC;
		done += written;
	}
	return held;
}

long splice_with_memory(struct file *end, struct io *io, bool nonblocking)
{
	if (file_is_writable(end)) {
		int error = await_room(end, io->task, nonblocking);
		return error ? error : pipe_write(pipe_of(end), io, false);
	}
	int error = await_data(end, io->task, nonblocking);
	return error ? error : pipe_read(pipe_of(end), io);
}

long splice_host_pipe_with_memory(struct file *end, struct io *io, bool nonblocking)
{
	bool writing = file_is_writable(end);
	uint32_t events = (writing ? POLLOUT : POLLIN) | POLL_UNMASKABLE;
	io->flags |= O_NONBLOCK;
	long result;
	while ((result = writing ? file_write(end, io) : file_read(end, io)) == -EAGAIN) {
		bool is_ready = !nonblocking && (file_poll(end, io->task) & events);
		if (is_ready && task_is_interrupted(io->task))
			return -ERESTARTSYS;
		int error = is_ready ? 0 : await_event(end, io->task, events, nonblocking);
		if (error)
			return error;
	}
	return result;
}
