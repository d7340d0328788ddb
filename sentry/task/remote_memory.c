#include "sentry/task/remote_memory.h"

#include "base/alloc.h"
#include "sentry/mm/guest.h"
#include "sentry/mm/io.h"
#include "sentry/mm/mm.h"
#include "sentry/task/pids.h"

enum { CHUNK_BYTES = 64 * 1024 };

struct transfer {
	struct io *local;
	struct space *remote;
	uint8_t *chunk;
	bool writing;
	size_t done;
};

/* Returns the bytes that reached the other side. */
static size_t copy_chunk(const struct transfer *transfer, struct uaddr remote, size_t size)
{
	if (transfer->writing) {
		long taken = io_take(transfer->local, transfer->chunk, size);
		return taken > 0 ? space_write(transfer->remote, remote, transfer->chunk, (size_t)taken) : 0;
	}
	long put = io_put(transfer->local, transfer->chunk,
	                  space_read(transfer->remote, remote, transfer->chunk, size));
	return put > 0 ? (size_t)put : 0;
}

/* False after a fault. It lets others run between chunks, since one call can copy gigabytes. */
static bool copy_segment(struct transfer *transfer, struct io_segment segment)
{
	for (uint64_t offset = 0; offset < segment.size && transfer->local->left;) {
		if (offset)
			sched_pause();
		struct uaddr remote = uaddr_add(segment.base, offset);
		size_t size = MIN(MIN(segment.size - offset, transfer->local->left), CHUNK_BYTES);
		size_t copied =
			remote.raw < GUEST_ADDRESS_END - size ? copy_chunk(transfer, remote, size) : 0;
		transfer->done += copied;
		if (copied < size)
			return false;
		offset += size;
	}
	return true;
}

/* Returns whether any segment has bytes in it, or an errno. */
static int read_segments(struct task *task, const struct remote_copy *copy, struct io_segment **out)
{
	if (copy->remote_count > IO_VECTOR_MAX)
		return -EINVAL;
	if (!copy->remote_count)
		return false;
	struct io_segment *segments = *out = alloc_array(struct io_segment, copy->remote_count);
	if (!segments)
		return -ENOMEM;
	if (guest_read(task, copy->remote_vector, segments, copy->remote_count * sizeof(*segments)))
		return -EFAULT;
	uint64_t size_bits = 0;
	for (size_t i = 0; i < copy->remote_count; i++)
		size_bits |= segments[i].size;
	return size_bits > INT64_MAX ? -EINVAL : size_bits != 0;
}

long remote_memory_copy(struct task *task, const struct remote_copy *copy)
{
	auto_io struct io local = {0};
	int error = io_init_vector(&local, task, copy->local_vector, copy->local_count);
	if (error || !local.left)
		return error;
	auto_free struct io_segment *segments = NULL;
	int has_bytes = read_segments(task, copy, &segments);
	if (has_bytes <= 0)
		return has_bytes;

	const struct task *target = pids_find_task(task->container, copy->pid);
	if (!target || !target->mm)
		return -ESRCH;
	if (!task_may_inspect(task, target, false))
		return -EPERM;
	auto_mm struct mm *mm = mm_get(target->mm);
	auto_free uint8_t *chunk = alloc_bytes(CHUNK_BYTES);
	if (!chunk)
		return -ENOMEM;
	struct transfer transfer = {
		.local = &local, .remote = mm->space, .chunk = chunk, .writing = copy->writing};
	for (size_t i = 0; i < copy->remote_count && copy_segment(&transfer, segments[i]); i++)
		continue;
	return (long)transfer.done ?: -EFAULT;
}
