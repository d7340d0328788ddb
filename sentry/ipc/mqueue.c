#include "sentry/ipc/mqueue.h"

#include "sentry/abi/poll.h"
#include "sentry/ipc/namespace.h"
#include "sentry/net/netlink.h"
#include "sentry/net/socket_file.h"
#include "sentry/task/process.h"

enum { STATUS_TEXT_SIZE = 80 };

enum cookie_outcome { COOKIE_WOKEN = 1, COOKIE_CANCELLED };

static struct mqueue *queue_of(const struct file *file)
{
	return container_of(file_inode(file), struct mqueue, inode);
}

static bool has_room(const struct mqueue *queue)
{
	return queue->messages.count < (size_t)queue->messages_max;
}

/* Can wait. */
static void end_notification(struct mqueue *queue, enum cookie_outcome outcome)
{
	struct mqueue_notification ended = queue->notification;
	queue->notification = (struct mqueue_notification){0};
	if (ended.socket) {
		ended.cookie[MQUEUE_COOKIE_SIZE - 1] = (uint8_t)outcome;
		netlink_post(socket_of(ended.socket), ended.cookie, sizeof(ended.cookie));
	}
	process_put(ended.process);
	file_put(ended.socket);
}

void mqueue_cancel_notification(struct mqueue *queue)
{
	end_notification(queue, COOKIE_CANCELLED);
}

/* The process's end would have closed its descriptor, but the file may live on in another process. */
static void forget_ended_process(struct mqueue *queue)
{
	if (queue->notification.process && process_has_ended(queue->notification.process))
		mqueue_cancel_notification(queue);
}

int mqueue_request_notification(struct mqueue *queue, const struct mqueue_notification *request)
{
	forget_ended_process(queue);
	if (queue->notification.process)
		return -EBUSY;
	queue->notification = *request;
	queue->notification.exec_count = request->process->exec_count;
	process_get(request->process);
	if (request->socket)
		file_get(request->socket);
	return 0;
}

int mqueue_signal_due(const struct mqueue_notification *notification)
{
	const struct process *process = notification->process;
	return process && process->exec_count == notification->exec_count ? notification->signal : 0;
}

static void notify(struct mqueue *queue, const struct task *sender)
{
	forget_ended_process(queue);
	const struct mqueue_notification *notification = &queue->notification;
	if (mqueue_signal_due(notification)) {
		struct signal_info info = signal_info_from_task(sender, notification->signal, SI_MESGQ);
		info.sender.value = notification->value;
		signal_send_to_process(notification->process, &info);
	}
	end_notification(queue, COOKIE_WOKEN);
}

static int wait_for(struct task *task, struct file *file, uint32_t event, int64_t deadline)
{
	int error = 0;
	while (!(file_poll(file, task) & event)) {
		if (error)
			return error == -EINTR ? -ERESTARTSYS : error;
		if (file->flags & O_NONBLOCK)
			return -EAGAIN;
		error = wait_queue_block(file->events, task, event, deadline);
	}
	return 0;
}

static void record_change(struct mqueue *queue, uint32_t events)
{
	inode_touch_modified(&queue->inode);
	wait_queue_notify(&queue->changes, events);
}

void mqueue_push(struct mqueue *queue, struct mqueue_message *message)
{
	tree_insert(&queue->messages, &message->node, MQUEUE_PRIORITIES - message->priority);
	queue->bytes += message->size;
}

int mqueue_send(struct task *task, struct file *file, struct mqueue_message *message, int64_t deadline)
{
	int error = wait_for(task, file, POLLOUT, deadline);
	if (error)
		return error;
	struct mqueue *queue = queue_of(file);
	mqueue_push(queue, message);
	/* The messages before this one are as good as taken by the receivers that are waking. */
	if (queue->messages.count == queue->receivers + 1)
		notify(queue, task);
	record_change(queue, POLL_READABLE);
	return 0;
}

static struct mqueue_message *pop_message(struct mqueue *queue)
{
	struct mqueue_message *message = tree_item(tree_first(&queue->messages), struct mqueue_message, node);
	tree_remove(&queue->messages, &message->node);
	queue->bytes -= message->size;
	return message;
}

int mqueue_receive(struct task *task, struct file *file, struct mqueue_message **out, int64_t deadline)
{
	struct mqueue *queue = queue_of(file);
	queue->receivers++;
	int error = wait_for(task, file, POLLIN, deadline);
	queue->receivers--;
	if (error)
		return error;
	*out = pop_message(queue);
	record_change(queue, POLL_WRITABLE);
	return 0;
}

void mqueue_clear(struct mqueue *queue)
{
	while (queue->messages.count)
		ipc_free(pop_message(queue));
}

/* Reading the file gives the queue's status, and never a message. */
static long read_status(struct file *file, struct io *io)
{
	struct mqueue *queue = queue_of(file);
	forget_ended_process(queue);
	const struct mqueue_notification *notification = &queue->notification;
	char text[STATUS_TEXT_SIZE];
	int length = snprintf(text, sizeof(text), "QSIZE:%-10zu NOTIFY:%-5d SIGNO:%-5d NOTIFY_PID:%-6d\n",
	                      queue->bytes, notification->method, notification->signal,
	                      notification->process ? notification->process->pid : 0);
	return io->offset < length ? io_put(io, text + io->offset, (size_t)(length - io->offset)) : 0;
}

static uint32_t poll_queue(struct file *file, struct task *task)
{
	const struct mqueue *queue = queue_of(file);
	return (queue->messages.count ? POLL_READABLE : 0) | (has_room(queue) ? POLL_WRITABLE : 0);
}

static void note_close(struct file *file, const struct fd_table *table)
{
	const struct process *process = queue_of(file)->notification.process;
	if (!process)
		return;
	bool is_its_table = false;
	list_for_each(thread, &process->threads, struct task, thread_link)
		is_its_table |= thread->files == table;
	if (is_its_table)
		mqueue_cancel_notification(queue_of(file));
}

static void release_file(struct file *file)
{
	if (queue_of(file)->notification.file == file)
		mqueue_cancel_notification(queue_of(file));
	file_free_bare(file);
}

static const struct file_ops queue_file_ops = {
	.kind = "mqueue",
	.snapshot = &mqueue_file_kind,
	.read = read_status,
	.seek = file_seek_by_size,
	.poll = poll_queue,
	.closed = note_close,
	.release = release_file,
};

int mqueue_open(const struct open_request *request, struct file **out)
{
	int error = file_create_bare(&queue_file_ops, &request->path, request->flags, out);
	if (!error)
		(*out)->events = &queue_of(*out)->changes;
	return error;
}

struct mqueue *mqueue_of_file(const struct file *file)
{
	return file->ops == &queue_file_ops ? queue_of(file) : NULL;
}
