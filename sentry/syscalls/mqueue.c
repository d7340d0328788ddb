/* The syscalls on POSIX message queues. */
#include "sentry/ipc/mqueue.h"

#include "sentry/ipc/mqueue_fs.h"
#include "sentry/ipc/namespace.h"
#include "sentry/mm/guest.h"
#include "sentry/net/netlink.h"
#include "sentry/net/socket_file.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/task/task.h"
#include "sentry/time/clock.h"
#include "sentry/vfs/fd_table.h"

/* A reference to the file, or NULL if the descriptor is not a queue's. */
static struct file *get_queue_file(const struct task *task, int fd)
{
	struct file *file = fd_table_peek(task->files, fd);
	return file && mqueue_of_file(file) ? file_get(file) : NULL;
}

long sys_mq_open(struct task *task, struct uaddr name_at, int flags, unsigned mode, struct uaddr limits_at)
{
	struct abi_mq_attr limits;
	if (!uaddr_is_null(limits_at) && guest_get(task, limits_at, &limits))
		return -EFAULT;
	char name[NAME_LENGTH_MAX + 1];
	long length = guest_read_string(task, name_at, name, sizeof(name));
	if (length < 0)
		return length;
	int fd = fd_reserve(task, 0);
	if (fd < 0)
		return fd;

	auto_file struct file *file = NULL;
	int error = mqueue_fs_open(task, name, flags, mode, uaddr_is_null(limits_at) ? NULL : &limits, &file);
	if (error) {
		fd_cancel(task, fd);
		return error;
	}
	fd_publish(task, fd, file, true);
	return fd;
}

long sys_mq_unlink(struct task *task, struct uaddr name_at)
{
	char name[NAME_LENGTH_MAX + 1];
	long length = guest_read_string(task, name_at, name, sizeof(name));
	return length < 0 ? length : mqueue_fs_unlink(task, name);
}

long sys_mq_timedsend(struct task *task, int fd, struct uaddr from, size_t size, unsigned priority,
                      struct uaddr timeout)
{
	int64_t deadline;
	int error = guest_read_deadline(task, timeout, CLOCK_REALTIME, &deadline);
	if (error)
		return error;
	if (priority >= MQUEUE_PRIORITIES)
		return -EINVAL;
	auto_file struct file *file = get_queue_file(task, fd);
	if (!file || !file_is_writable(file))
		return -EBADF;
	if (size > (size_t)mqueue_of_file(file)->message_size_max)
		return -EMSGSIZE;

	struct mqueue_message *message = ipc_alloc(task->container->ipc, sizeof(*message) + size);
	if (!message)
		return -ENOMEM;
	message->priority = priority;
	message->size = size;
	error = guest_read(task, from, message->bytes, size);
	if (!error)
		error = mqueue_send(task, file, message, deadline);
	if (error)
		ipc_free(message);
	return error;
}

long sys_mq_timedreceive(struct task *task, int fd, struct uaddr to, size_t capacity,
                         struct uaddr priority_at, struct uaddr timeout)
{
	int64_t deadline;
	int error = guest_read_deadline(task, timeout, CLOCK_REALTIME, &deadline);
	if (error)
		return error;
	auto_file struct file *file = get_queue_file(task, fd);
	if (!file || !file_is_readable(file))
		return -EBADF;
	if (capacity < (size_t)mqueue_of_file(file)->message_size_max)
		return -EMSGSIZE;

	auto_ipc_free struct mqueue_message *message = NULL;
	if ((error = mqueue_receive(task, file, &message, deadline)))
		return error;
	if (!uaddr_is_null(priority_at) && guest_put(task, priority_at, &message->priority))
		return -EFAULT;
	return guest_write(task, to, message->bytes, message->size) ? -EFAULT : (long)message->size;
}

/* After a failure too, the caller releases request->socket. */
static int read_notification(struct task *task, struct uaddr from, struct mqueue_notification *request)
{
	struct abi_sigevent event;
	if (guest_get(task, from, &event))
		return -EFAULT;
	request->method = event.notify;
	switch (event.notify) {
	case SIGEV_NONE:
		return 0;
	case SIGEV_SIGNAL:
		request->signal = event.signal;
		request->value = event.value;
		return event.signal == 0 || signal_is_valid(event.signal) ? 0 : -EINVAL;
	case SIGEV_THREAD:
		break;
	default:
		return -EINVAL;
	}

	/* With this method, the value is the cookie's address and the signal is the socket's descriptor. */
	if (guest_get(task, uaddr_at(event.value), &request->cookie))
		return -EFAULT;
	int error = socket_file_find(task, event.signal, &request->socket);
	if (error)
		return error;
	return socket_is_netlink(socket_of(request->socket)) ? 0 : -EINVAL;
}

long sys_mq_notify(struct task *task, int fd, struct uaddr event)
{
	auto_file struct file *file = get_queue_file(task, fd);
	struct mqueue_notification request = {.process = task->process, .file = file};
	int error = uaddr_is_null(event) ? 0 : read_notification(task, event, &request);
	if (!error && !file)
		error = -EBADF;
	if (!error && !uaddr_is_null(event))
		error = mqueue_request_notification(mqueue_of_file(file), &request);
	else if (!error && mqueue_of_file(file)->notification.process == task->process)
		mqueue_cancel_notification(mqueue_of_file(file));
	file_put(request.socket);
	return error;
}

long sys_mq_getsetattr(struct task *task, int fd, struct uaddr wanted_at, struct uaddr former_at)
{
	struct abi_mq_attr wanted = {0};
	if (!uaddr_is_null(wanted_at) && guest_get(task, wanted_at, &wanted))
		return -EFAULT;
	if (wanted.flags & ~O_NONBLOCK)
		return -EINVAL;
	auto_file struct file *file = get_queue_file(task, fd);
	if (!file)
		return -EBADF;

	const struct mqueue *queue = mqueue_of_file(file);
	struct abi_mq_attr former = {.flags = file->flags & O_NONBLOCK,
	                             .messages_max = queue->messages_max,
	                             .message_size_max = queue->message_size_max,
	                             .messages = (int64_t)queue->messages.count};
	if (!uaddr_is_null(wanted_at))
		file->flags = (file->flags & ~O_NONBLOCK) | (int)wanted.flags;
	return uaddr_is_null(former_at) ? 0 : guest_put(task, former_at, &former);
}
