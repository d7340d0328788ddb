#include "sentry/syscalls/socket_address.h"

#include "sentry/mm/guest.h"

int socket_address_read(struct task *task, struct uaddr from, int size, struct socket_address *out)
{
	if (size < 0 || size > ABI_SOCKADDR_MAX)
		return -EINVAL;
	memset(out, 0, sizeof(*out));
	out->size = (uint32_t)size;
	return size ? guest_read(task, from, out->bytes, out->size) : 0;
}

int socket_address_write(struct task *task, const struct socket_address *address, struct uaddr to,
                         struct uaddr size_at)
{
	int32_t room = 0;
	if (guest_get(task, size_at, &room))
		return -EFAULT;
	if (room < 0)
		return -EINVAL;
	size_t size = MIN((size_t)room, address->size);
	if (size && guest_write(task, to, address->bytes, size))
		return -EFAULT;
	return guest_put(task, size_at, &address->size);
}
