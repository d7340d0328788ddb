#include "sentry/fs/tmp/data.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "gofer/client.h"
#include "sentry/container.h"
#include "sentry/fs/host/host_io.h"
#include "sentry/fs/tmp/pages.h"
#include "sentry/system/budget.h"
#include "sentry/task/task.h"

enum { ZEROES_AT_ONCE = 1 << 20 };

void tmp_data_recount(struct tmp_node *node)
{
	struct attributes host;
	if (!node->data.memory)
		tmp_pages_count_as(node, tmp_pages_in(node->data.stored));
	else if (node->data.borrowed)
		tmp_pages_count_as(node, tmp_pages_in((uint64_t)node->inode.attributes.size));
	else if (host_io_attributes(node->data.memory->fd, &host) == 0)
		tmp_pages_count_as(node, (uint64_t)host.blocks / SECTORS_PER_PAGE);
}

static void free_heap(struct tmp_data *data)
{
	alloc_free(take(data->bytes));
	data->stored = 0;
	data->capacity = 0;
}

static bool outlives_processes(const struct tmp_node *node)
{
	return node->inode.attributes.links || node->data.is_segment;
}

/* Its pages are charged already. Readers go on with the image's file meanwhile. Can wait. */
static int stop_borrowing(struct tmp_node *node, int64_t size_max)
{
	struct tmp_data *data = &node->data;
	if (!data->borrowed)
		return 0;
	int64_t size = node->inode.attributes.size;
	auto_host_file struct host_file *memory = NULL;
	int result = host_file_create_memory((uint64_t)size, &memory)
	                     ?: host_io_copy(data->memory->fd, memory->fd, MIN(size, size_max));
	if (result < 0)
		return result == -EMFILE ? -ENFILE : result;
	host_file_put(data->memory);
	data->memory = take(memory);
	data->borrowed = false;
	return 0;
}

/* Can wait. */
static int move_to_memory(struct tmp_node *node)
{
	struct tmp_data *data = &node->data;
	if (data->memory)
		return stop_borrowing(node, INT64_MAX);
	if (!budget_has_descriptor(outlives_processes(node) ? BUDGET_LASTING : BUDGET_ORDINARY))
		return -ENFILE;
	auto_host_file struct host_file *memory = NULL;
	int result = host_file_create_memory((uint64_t)node->inode.attributes.size, &memory);
	if (result == 0)
		result = host_write_all(memory->fd, data->bytes, data->stored);
	if (result < 0)
		return result == -EMFILE ? -ENFILE : result;
	data->memory = take(memory);
	tmp_fs_of(&node->inode)->memfds++;
	free_heap(data);
	tmp_pages_charge(node);
	return 0;
}

/* The host ends a process that fills a mapping past the limit, which frees only files that die with it. */
static bool needs_prepaying(const struct tmp_node *node)
{
	return outlives_processes(node) && tmp_fs_of(&node->inode)->container->memory_is_limited;
}

static int prepay(struct tmp_node *node)
{
	if (!needs_prepaying(node))
		return 0;
	if (!tmp_pages_can_prepay(node, node->inode.attributes.size))
		return -ENOMEM;
	node->data.prepaid = true;
	tmp_pages_charge(node);
	return 0;
}

int tmp_data_prepare_mapping(struct tmp_node *node, struct map_intent *intent)
{
	if (node->data.borrowed && !intent->shared)
		return 0;
	int result = move_to_memory(node);
	if (result < 0)
		return result;
	result = tmp_pages_reserve_holes(node, intent) ?: prepay(node);
	if (result == 0 || (intent->shared && (intent->protection & PROT_WRITE)))
		return result;
	/* Reading fills holes too, but with zeroes, which tmp_data_note_unmapped can take back. */
	intent->may_write = false;
	return 0;
}

/* The end of a sparse file can be gigabytes of them. Can wait. */
static long put_zeroes(struct io *io, uint64_t size)
{
	long total = 0;
	for (;;) {
		long count = io_put_zeroes(io, MIN(size - (uint64_t)total, ZEROES_AT_ONCE));
		if (count < 0)
			return total ? total : count;
		total += count;
		if (count < ZEROES_AT_ONCE || io->task->killed)
			return total;
		sched_pause();
	}
}

long tmp_data_read(struct tmp_node *node, struct io *io)
{
	const struct tmp_data *data = &node->data;
	if (data->memory) {
		auto_host_file struct host_file *memory = host_file_get(data->memory);
		return io_pread(io, memory->fd);
	}
	long total = 0;
	if (io->left && (uint64_t)io->offset < data->stored) {
		size_t wanted = data->stored - (size_t)io->offset;
		total = io_put(io, data->bytes + io->offset, wanted);
		if (total != (long)wanted)
			return total;
	}
	int64_t size = node->inode.attributes.size;
	long zeroes = io->left && io->offset < size ? put_zeroes(io, (uint64_t)(size - io->offset)) : 0;
	return zeroes < 0 && total ? total : total + zeroes;
}

static bool grow_heap(struct tmp_data *data, size_t size)
{
	if (size <= data->capacity)
		return true;
	size_t capacity = MIN(MAX(size, data->capacity * 2), (size_t)TMP_HEAP_MAX);
	/* Equal counts skip the zeroing, since nothing beyond `stored` is read. */
	uint8_t *bytes = budget_has_spare_memory(BUDGET_LASTING, capacity)
	                         ? alloc_resize(data->bytes, capacity, capacity, 1)
	                         : NULL;
	if (!bytes)
		return false;
	data->bytes = bytes;
	data->capacity = capacity;
	return true;
}

static void close_memory(struct tmp_node *node)
{
	tmp_fs_of(&node->inode)->memfds -= node->data.memory != NULL;
	host_file_put(take(node->data.memory));
	host_file_put(take(node->data.read_only_memory));
	tmp_pages_note_freed(node, 0, UINT64_MAX);
	tmp_pages_charge(node);
}

void tmp_data_note_unmapped(struct tmp_node *node)
{
	struct tmp_data *data = &node->data;
	const struct tmp_fs *fs = tmp_fs_of(&node->inode);
	/* Another reference is a read, or a mapping that is being made. */
	if (!data->memory || data->lock.owner || data->memory->ref.count > 1 ||
	    (data->read_only_memory && data->read_only_memory->ref.count > 1))
		return;
	host_file_put(take(data->read_only_memory));
	if (needs_prepaying(node) && !data->prepaid && !data->borrowed &&
	    data->pages > budget_storage_room() / TMP_PAGE) {
		host_io_punch_zeroes(data->memory->fd);
		data->allocated.start = data->allocated.end = 0;
		tmp_data_recount(node);
	}
	data->prepaid = data->reserved = false;
	tmp_pages_charge(node);
	size_t size = (size_t)node->inode.attributes.size;
	if (fs->memfds <= gofer_client_spare_descriptors(fs->container->gofer) || size > TMP_HEAP_MAX ||
	    data->pages != tmp_pages_in(size))
		return;
	if (grow_heap(data, size) && pread(data->memory->fd, data->bytes, size, 0) == (long)size) {
		data->stored = size;
		close_memory(node);
	}
}

static long write_to_heap(struct tmp_data *data, struct io *io)
{
	size_t offset = (size_t)io->offset;
	if (offset > data->stored)
		memset(data->bytes + data->stored, 0, offset - data->stored);
	long count = io_take(io, data->bytes + offset, io->left);
	if (count > 0)
		data->stored = MAX(data->stored, offset + (size_t)count);
	return count;
}

static long write_to_memory(struct tmp_node *node, struct io *io)
{
	int result = move_to_memory(node);
	if (result < 0)
		return -ENOSPC;
	int64_t promised = tmp_pages_promise(node, io->offset, io->left);
	long count = io_pwrite(io, node->data.memory->fd);
	tmp_pages_end_promise(node, promised);
	return count;
}

long tmp_data_write(struct tmp_node *node, struct io *io)
{
	struct tmp_data *data = &node->data;
	uint64_t offset = (uint64_t)io->offset;
	if (io->offset == INT64_MAX)
		return -EFBIG;
	if ((data->prepaid && !tmp_pages_can_prepay(node, io->offset)) ||
	    (data->reserved && !tmp_pages_can_reserve(node, offset + io->left)))
		return -ENOSPC;
	io->left = tmp_pages_room_for(node, offset, MIN(io->left, INT64_MAX - offset));
	if (!io->left)
		return tmp_pages_refuse(node, offset, 1);
	bool suits_heap = !data->memory && offset + io->left <= TMP_HEAP_MAX &&
	                  offset / TMP_PAGE <= tmp_pages_in(data->stored);
	long count = suits_heap && grow_heap(data, offset + io->left) ? write_to_heap(data, io)
	                                                              : write_to_memory(node, io);
	if (count > 0)
		node->inode.attributes.size = MAX(node->inode.attributes.size, io->offset);
	tmp_data_recount(node);
	return count;
}

int tmp_data_resize(struct tmp_node *node, int64_t size)
{
	struct tmp_data *data = &node->data;
	if ((data->prepaid && !tmp_pages_can_prepay(node, size)) ||
	    (data->reserved && !tmp_pages_can_reserve(node, (uint64_t)size)))
		return -ENOSPC;
	int result =
		data->memory ? stop_borrowing(node, size) ?: host_io_truncate(data->memory->fd, size) : 0;
	if (result < 0)
		return result;
	if (size <= node->inode.attributes.size)
		tmp_pages_note_freed(node, (uint64_t)size, UINT64_MAX);
	data->stored = MIN(data->stored, (uint64_t)size);
	if (!data->stored)
		free_heap(data);
	node->inode.attributes.size = size;
	tmp_data_recount(node);
	return 0;
}

int tmp_data_allocate(struct tmp_node *node, int mode, int64_t offset, int64_t length)
{
	if (move_to_memory(node) < 0)
		return -ENOSPC;
	int64_t promised = 0;
	if (!(mode & FALLOC_FL_PUNCH_HOLE)) {
		if (tmp_pages_room_for(node, (uint64_t)offset, (uint64_t)length) < (uint64_t)length ||
		    (node->data.prepaid && !tmp_pages_can_prepay(node, offset)) ||
		    (node->data.reserved && !tmp_pages_can_reserve(node, (uint64_t)(offset + length))))
			return tmp_pages_refuse(node, (uint64_t)offset, (uint64_t)length);
		promised = tmp_pages_promise(node, offset, (uint64_t)length);
	}
	int result = host_io_allocate(node->data.memory->fd, mode, offset, length);
	tmp_pages_end_promise(node, promised);
	if (result == 0 && (mode & FALLOC_FL_PUNCH_HOLE))
		tmp_pages_note_freed(node, (uint64_t)offset, (uint64_t)(offset + length));
	else if (result == 0)
		tmp_pages_note_allocated(node, (uint64_t)offset, (uint64_t)length);
	if (result == 0 && !(mode & FALLOC_FL_KEEP_SIZE))
		node->inode.attributes.size = MAX(node->inode.attributes.size, offset + length);
	tmp_data_recount(node);
	return result;
}

void tmp_data_release(struct tmp_node *node)
{
	node->data.reserved = node->data.borrowed = false;
	tmp_pages_count_as(node, 0);
	free_heap(&node->data);
	close_memory(node);
}

int tmp_data_adopt(struct tmp_node *node, struct host_file *memory, bool borrowed)
{
	if (!budget_has_descriptor(outlives_processes(node) ? BUDGET_LASTING : BUDGET_ORDINARY))
		return -ENFILE;
	node->data.memory = host_file_get(memory);
	node->data.borrowed = borrowed;
	tmp_fs_of(&node->inode)->memfds++;
	tmp_data_recount(node);
	return 0;
}
