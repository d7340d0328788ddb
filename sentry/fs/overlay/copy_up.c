#include "sentry/fs/overlay/copy_up.h"

#include <unistd.h>

#include "base/alloc.h"
#include "sentry/fs/tmp/data.h"
#include "sentry/fs/tmp/xattr.h"
#include "sentry/mm/mm.h"
#include "sentry/vfs/attributes.h"

enum { CHUNK_SIZE = 256 << 10, SECTOR_SIZE = 512 };

/* Returns the count, which is 0 if the host has shortened the file. Host calls run without the lock. */
static long copy_chunk(struct overlay_node *node, struct file *lower, void *chunk, int64_t offset,
                       int64_t end)
{
	struct io io = {.offset = offset};
	io_init_kernel(&io, NULL, chunk, (size_t)MIN(end - offset, CHUNK_SIZE));
	long count = lower->ops->read(lower, &io);
	if (count <= 0)
		return count;
	io = (struct io){.offset = offset};
	io_init_kernel(&io, NULL, chunk, (size_t)count);
	return tmp_data_write(&node->upper, &io);
}

/* Holes stay holes. */
static int copy_extents(struct overlay_node *node, struct file *lower, int64_t size)
{
	auto_free void *chunk = alloc_bytes((size_t)MIN(size, CHUNK_SIZE));
	if (!chunk)
		return -ENOMEM;
	for (int64_t offset = 0, end = 0; offset < size;) {
		if (offset >= end) {
			int64_t start = lower->ops->seek(lower, offset, SEEK_DATA);
			if (start == -ENXIO)
				break;
			offset = MAX(start, offset);
			end = lower->ops->seek(lower, offset, SEEK_HOLE);
			end = end > offset ? MIN(end, size) : size;
			continue;
		}
		long count = copy_chunk(node, lower, chunk, offset, end);
		if (count <= 0)
			return (int)count;
		offset += count;
	}
	return 0;
}

static int copy_bytes(struct overlay_node *node, struct file *lower, int64_t size_max)
{
	const struct attributes *original = &file_inode(lower)->attributes;
	int result = inode_refresh(file_inode(lower));
	if (result < 0)
		return result;
	int64_t size = MIN(original->size, size_max);
	/* A copy that is bound to fail would, while it ran, take the room that others could use. */
	int64_t sectors = MIN(size / SECTOR_SIZE, MAX(original->blocks, 0));
	if (!quota_admits(&overlay_fs_of(node)->layer, sectors * SECTOR_SIZE))
		return -ENOSPC;
	node->upper.inode.attributes.size = original->size;
	return (size ? copy_extents(node, lower, size) : 0) ?: tmp_data_resize(&node->upper, size);
}

int overlay_copy_data(struct overlay_node *node, struct file *lower, int64_t size_max)
{
	if (node->data == DATA_UPPER)
		return 0;
	/* First, since a name that is out of date can be looked up again only until the node is anchored. */
	auto_file struct file *opened = NULL;
	int result = lower || !size_max ? 0 : overlay_open_lower(node, &opened);
	result = result ?: overlay_copy_xattrs(node);
	if (result < 0)
		return result;
	auto_unlock struct mutex *held = mutex_lock(&node->upper.data.lock);
	if (node->data == DATA_UPPER)
		return 0;
	result = overlay_node_prepare_change(node);
	if (result < 0)
		return result;

	node->data = DATA_COPYING;
	result = size_max ? copy_bytes(node, lower ?: opened, size_max) : tmp_data_resize(&node->upper, 0);
	node->data = result < 0 ? DATA_LOWER : DATA_UPPER;
	if (result < 0)
		tmp_data_release(&node->upper);
	else if (node->is_mapped_shared)
		mm_note_data_moved(overlay_fs_of(node)->layer.container, &node->upper.inode);
	return result;
}

/* Appends each name, then the size of its value as a u32, then that value. */
static int fetch_xattrs(struct inode *lower, struct buf *pairs)
{
	auto_buf struct buf names = buf_growing(XATTR_VALUE_MAX + 1);
	auto_buf struct buf value = buf_growing(XATTR_VALUE_MAX + 1);
	int result = lower->ops->list_xattrs(lower, &names) ?: names.error;
	while (result == 0 && buf_left(&names) && !names.error) {
		const char *name = buf_get_string(&names);
		buf_reset(&value);
		result = lower->ops->get_xattr(lower, name, &value) ?: value.error;
		/* One that no guest could read may be left out only if it grants and denies nothing. */
		if (result == -ENODATA || (result == -EACCES && !strncmp(name, "user.", strlen("user.")))) {
			result = 0;
			continue;
		}
		buf_put_string(pairs, name);
		buf_put_u32(pairs, (uint32_t)value.size);
		buf_put(pairs, value.data, value.size);
	}
	return result == -EOPNOTSUPP ? 0 : result ?: pairs->error;
}

int overlay_copy_xattrs(struct overlay_node *node)
{
	if (!node->has_lower_xattrs)
		return 0;
	auto_buf struct buf pairs = buf_growing(TMP_XATTR_BYTES_MAX);
	int result = overlay_lower_result(node, fetch_xattrs(node->lower->inode, &pairs));
	if (!node->has_lower_xattrs)
		return 0;
	result = result && result != -ENOENT ? result : overlay_node_prepare_change(node);
	while (result == 0 && buf_left(&pairs)) {
		const char *name = buf_get_string(&pairs);
		size_t size = buf_get_u32(&pairs);
		result = tmp_set_xattr(&node->upper.inode, name, buf_get_view(&pairs, size), size, 0);
		if (result == -EOPNOTSUPP)
			result = 0; /* a kind that only the host knows, such as a list of NFS */
	}
	if (result < 0)
		tmp_xattrs_clear(&node->upper);
	node->has_lower_xattrs = result < 0;
	return result;
}
