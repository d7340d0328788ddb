#include "oci/transfer/spool.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/checked.h"
#include "base/host.h"

enum { FREEING_STEP = 64 << 10 };

struct record {
	uint32_t type;
	int32_t value;
	uint32_t size;
	uint32_t stored; /* 0 for a payload of zeroes, which may be a hole */
};

static int whole(ssize_t count, size_t size)
{
	return count < 0 ? host_errno() : (size_t)count < size ? -EIO : 0;
}

struct spool spool_over(int fd)
{
	struct statvfs disk;
	return (struct spool){fd, .room = fstatvfs(fd, &disk) ? 0 : disk.f_bavail / 2 * disk.f_frsize};
}

int spool_put(struct spool *spool, const struct control_message *message)
{
	const struct buf *payload = &message->payload;
	struct record record = {message->type, message->value, (uint32_t)payload->size, 0};
	if (payload->size && !bytes_are_zero(payload->data, payload->size))
		record.stored = record.size;
	uint64_t start = spool->size + sizeof(record);
	if (start + record.stored > spool->room)
		return -ENOSPC;
	int error = whole(pwrite(spool->fd, &record, sizeof(record), (off_t)spool->size), sizeof(record));
	if (!error && record.stored)
		error = whole(pwrite(spool->fd, payload->data, record.stored, (off_t)start), record.stored);
	if (!error)
		spool->size = start + record.stored;
	return error;
}

int spool_take(struct spool *spool, struct control_message *message)
{
	struct record record;
	int error = whole(pread(spool->fd, &record, sizeof(record), (off_t)spool->position), sizeof(record));
	if (error)
		return error;
	uint64_t start = spool->position + sizeof(record);
	*message = (struct control_message){record.type, record.value,
	                                    .payload = buf_growing(CONTROL_PAYLOAD_MAX + 1)};
	void *bytes = buf_put_space(&message->payload, record.size);
	if (message->payload.error || record.stored > record.size)
		return message->payload.error ?: -EIO;
	if (record.stored)
		error = whole(pread(spool->fd, bytes, record.stored, (off_t)start), record.stored);
	uint64_t freed = align_down(spool->position, FREEING_STEP);
	spool->position = start + record.stored;
	uint64_t end = align_down(spool->position, FREEING_STEP);
	if (end > freed) /* where that fails, the room comes back at the close */
		fallocate(spool->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)freed,
		          (off_t)(end - freed));
	return error;
}
