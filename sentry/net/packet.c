#include "sentry/net/packet.h"

#include "base/alloc.h"
#include "sentry/net/rights.h"
#include "sentry/system/budget.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"

struct packet *packet_create(size_t capacity)
{
	struct packet *packet = alloc_bytes(sizeof(*packet) + capacity);
	if (packet)
		*packet = (struct packet){.capacity = capacity};
	return packet;
}

int packet_from_bytes(const void *bytes, size_t size, struct packet **out)
{
	struct packet *packet = packet_create(size);
	if (!packet)
		return -ENOBUFS;
	memcpy(packet->bytes, bytes, size);
	packet->end = size;
	*out = packet;
	return 0;
}

int packet_from_io(struct io *io, struct packet **out)
{
	size_t size = io->left;
	/* A small process may be filling the many sockets of another. */
	bool fits = size > PAGE_BYTES ? budget_has_memory(BUDGET_ORDINARY, size)
	                              : fd_table_may_buffer(io->task->files, size);
	auto_packet struct packet *packet = fits ? packet_create(size) : NULL;
	if (!packet)
		return -ENOBUFS;
	if (size && io_take(io, packet->bytes, size) != (long)size)
		return -EFAULT;
	packet->end = size;
	*out = take(packet);
	return 0;
}

void packet_free(struct packet *packet)
{
	if (!packet)
		return;
	rights_discard(packet->rights);
	alloc_free(packet);
}

size_t packet_queue_room(const struct packet_queue *queue, size_t buffer_size)
{
	if (queue->net->queued_bytes >= NET_QUEUED_BYTES_MAX || !budget_has_memory(BUDGET_HOARD, 0))
		return queue->charge ? 0 : MIN(buffer_size, PAGE_BYTES);
	return buffer_size > queue->charge ? buffer_size - queue->charge : 0;
}

void packet_queue_append(struct packet_queue *queue, struct packet *packet)
{
	list_append(&queue->packets, &packet->link);
	queue->bytes += packet_size(packet);
	queue->charge += packet->capacity + PACKET_OVERHEAD;
	queue->net->queued_bytes += packet->capacity + PACKET_OVERHEAD;
}

void packet_queue_consume(struct packet_queue *queue, struct packet *packet, size_t size)
{
	packet->start += size;
	queue->bytes -= size;
	if (packet_size(packet))
		return;

	if (packet == queue->urgent)
		queue->urgent = NULL;
	list_remove(&packet->link);
	queue->charge -= packet->capacity + PACKET_OVERHEAD;
	queue->net->queued_bytes -= packet->capacity + PACKET_OVERHEAD;
	packet_free(packet);
}

void packet_queue_clear(struct packet_queue *queue)
{
	list_for_each(packet, &queue->packets, struct packet, link)
		packet_queue_consume(queue, packet, packet_size(packet));
}
