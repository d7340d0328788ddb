#include "gofer/net/listing.h"

#include <linux/rtnetlink.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/host.h"

enum { BATCH_SIZE_MAX = 32 << 10 };

/* Returns 1 if more batches follow. */
static int copy_batch(struct buf batch, struct buf *out)
{
	struct nlmsghdr header;
	while (buf_left(&batch) >= sizeof(header)) {
		size_t start = batch.position;
		buf_get(&batch, &header, sizeof(header));
		size_t size = align_up(header.nlmsg_len, NLMSG_ALIGNTO);
		if (header.nlmsg_type == NLMSG_ERROR || size < sizeof(header) || size > batch.size - start)
			return -EIO;
		if (header.nlmsg_type == NLMSG_DONE || size > out->capacity - out->size)
			return 0;
		buf_put(out, batch.data + start, size);
		buf_seek(&batch, start + size);
	}
	return 1;
}

int net_list(int type, struct buf *out)
{
	if (type != RTM_GETLINK && type != RTM_GETADDR && type != RTM_GETROUTE)
		return -EINVAL;
	struct {
		struct nlmsghdr header;
		struct ifinfomsg any;
	} question = {.header = {sizeof(question), (uint16_t)type, NLM_F_REQUEST | NLM_F_DUMP, 0, 0}};
	auto_close int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	if (fd < 0 || write(fd, &question, sizeof(question)) < 0)
		return host_errno();

	auto_free void *batch = alloc_bytes(BATCH_SIZE_MAX);
	int result = batch ? 1 : -ENOMEM;
	while (result > 0) {
		long size = host_result(read(fd, batch, BATCH_SIZE_MAX));
		result = size < 0 ? (int)size : copy_batch(buf_reading(batch, (size_t)size), out);
	}
	return result;
}
