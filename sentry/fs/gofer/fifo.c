#include "sentry/fs/gofer/fifo.h"

#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "sentry/abi/poll.h"
#include "sentry/abi/restart.h"
#include "sentry/fs/gofer/call.h"
#include "sentry/fs/gofer/file_snapshot.h"
#include "sentry/fs/host/host_events.h"
#include "sentry/fs/host/host_io.h"
#include "sentry/ipc/pipe.h"
#include "sentry/mm/guest.h"
#include "sentry/task/task.h"

/* How many of the sandbox's opens of one FIFO have begun, and how many have failed or been closed. */
struct fifo_ends {
	struct fifo_side {
		uint64_t arrived, departed;
	} readers, writers;
	uint64_t forced; /* counts calls of force_end */
};

struct fifo_end {
	struct file file;
	struct host_events host; /* its descriptor never blocks */
};

static struct host_events *host_of(struct file *file)
{
	return &container_of(file, struct fifo_end, file)->host;
}

static long read_bytes(void *host, void *bytes, size_t size, int64_t offset)
{
	return host_result(read(((struct host_events *)host)->fd, bytes, size));
}

static long write_bytes(void *host, void *bytes, size_t size, int64_t offset)
{
	return host_result(write(((struct host_events *)host)->fd, bytes, size));
}

static uint32_t end_poll(struct file *file, struct task *task)
{
	return host_poll(host_of(file)->fd, POLL_READABLE | POLL_WRITABLE);
}

static long end_read(struct file *file, struct io *io)
{
	return host_transfer(io, host_of(file)->fd, POLLIN, read_bytes, host_of(file));
}

static long end_write(struct file *file, struct io *io)
{
	return host_transfer(io, host_of(file)->fd, POLLOUT, write_bytes, host_of(file));
}

static long end_ioctl(struct file *file, struct task *task, unsigned request, struct uaddr argument)
{
	int32_t unread = 0;
	if (request != FIONREAD)
		return -ENOTTY;
	return ioctl(host_of(file)->fd, FIONREAD, &unread) < 0 ? host_errno()
	                                                       : guest_put(task, argument, &unread);
}

static long end_fcntl(struct file *file, struct task *task, int command, uint64_t argument)
{
	return host_io_pipe_size(host_of(file)->fd, command, argument);
}

static void count_end(struct fifo_ends *ends, int access, bool arrives)
{
	if (access != O_WRONLY)
		++*(arrives ? &ends->readers.arrived : &ends->readers.departed);
	if (access != O_RDONLY)
		++*(arrives ? &ends->writers.arrived : &ends->writers.departed);
}

static void end_release(struct file *file)
{
	count_end(node_of(file_inode(file))->fifo_ends, file->flags & O_ACCMODE, false);
	host_events_close(host_of(file));
	alloc_free(file);
}

static const struct file_ops end_ops = {
	.kind = "host FIFO",
	.snapshot = &host_fifo_kind,
	.read = end_read,
	.write = end_write,
	.poll = end_poll,
	.ioctl = end_ioctl,
	.fcntl = end_fcntl,
	.release = end_release,
};

/* Returns the FIFO's descriptor, or if the Gofer `waits` that of the socket which will bring it. Can wait. */
static int request_end(const struct gofer_handle *fifo, int access, bool waits)
{
	auto_gofer_call struct gofer_call call = {0};
	gofer_call_begin(&call, fifo->client, GOFER_OPEN_FIFO);
	buf_put_u64(&call.request, fifo->id);
	buf_put_u32(&call.request, (uint32_t)access);
	buf_put_u8(&call.request, waits);
	int result = gofer_call_send(&call);
	return result < 0 ? result : gofer_call_take_only_copy(&call);
}

/* Reads on to the end, which says that the Gofer's own copy no longer holds the FIFO open. Can wait. */
static int receive_end(int answer)
{
	int32_t result = -EIO;
	struct buf message = buf_over(&result, sizeof(result));
	int fd = -1;
	sched_unlock();
	if (gofer_message_receive(answer, &message, &fd) == 0)
		ignore_result(read(answer, &(char){0}, 1));
	sched_relock();
	return fd >= 0 ? fd : result ?: -ENFILE;
}

/* Nothing but another end gets the Gofer out of its open, so one is supplied for a moment. Can wait. */
static int force_end(struct fifo_ends *ends, const struct gofer_handle *fifo, int answer)
{
	ends->forced++;
	auto_close int other = request_end(fifo, O_RDWR, false);
	return other < 0 ? other : receive_end(answer);
}

/*
 * A snapshot must not undo an open that another guest has met, which may have written and left by now. Nor
 * may an open succeed only because another was forced.
 */
static int await_end(struct task *task, struct fifo_ends *ends, const struct gofer_handle *fifo, int access)
{
	uint64_t forced = ends->forced;
	const struct fifo_side *peers = access == O_RDONLY ? &ends->writers : &ends->readers;
	uint64_t departed = peers->departed;
	auto_host_events struct host_events answer = {.fd = -1};
	int error = host_events_open(&answer, request_end(fifo, access, true));
	struct buf begin = buf_reading("", 1);
	error = error ?: gofer_message_send(answer.fd, &begin, -1, MSG_DONTWAIT);
	if (error)
		return error;
	while (!error && !host_poll(answer.fd, POLLIN))
		error = wait_queue_block(&answer.queue, task, WAIT_ANY_EVENT, DEADLINE_NEVER);

	auto_close int fd =
		host_poll(answer.fd, POLLIN) ? receive_end(answer.fd) : force_end(ends, fifo, answer.fd);
	bool was_met = peers->arrived > departed;
	if (ends->forced == forced || (was_met && (!error || task->replay.cut)))
		return take_fd(&fd);
	return error ? -ERESTARTSYS : -ERESTARTNOINTR;
}

static int obtain_end(const struct open_request *request)
{
	int access = request->flags & O_ACCMODE;
	struct gofer_node *node = node_of(request->inode);
	auto_gofer_handle struct gofer_handle *fifo = NULL;
	int error = node_hold(node, &fifo);
	if (error)
		return error;
	bool waits = access != O_RDWR && !(request->flags & O_NONBLOCK);
	return waits ? await_end(request->task, node->fifo_ends, fifo, access)
	             : request_end(fifo, access, false);
}

static int create_end(const struct open_request *request, int fd, struct file **out)
{
	auto_free struct fifo_end *end = alloc_new(struct fifo_end);
	if (!end) {
		host_close(&fd);
		return -ENOMEM;
	}
	int error = host_events_open(&end->host, fd);
	if (error)
		return error;
	file_init(&end->file, &end_ops, &request->path, request->flags);
	end->file.events = &end->host.queue;
	*out = &take(end)->file;
	return 0;
}

int gofer_open_fifo(const struct open_request *request, struct file **out)
{
	struct gofer_node *node = node_of(request->inode);
	if (!node->fifo_ends && !(node->fifo_ends = alloc_new(struct fifo_ends)))
		return -ENOMEM;
	count_end(node->fifo_ends, request->flags & O_ACCMODE, true);
	int fd = obtain_end(request);
	int error = fd < 0 ? fd : create_end(request, fd, out);
	if (error)
		count_end(node->fifo_ends, request->flags & O_ACCMODE, false);
	return error == -EOPNOTSUPP ? pipe_open(request->task, &request->path, request->flags, out) : error;
}

int gofer_fifo_peek(struct file *file, struct buf *out)
{
	int fd = host_of(file)->fd, unread = 0, ends[2];
	if (ioctl(fd, FIONREAD, &unread) < 0 || unread == 0)
		return 0;
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return host_errno();
	auto_close int reader = ends[0];
	auto_close int writer = ends[1];
	long count = host_result(fcntl(writer, F_SETPIPE_SZ, fcntl(fd, F_GETPIPE_SZ)));
	if (count > 0)
		count = host_result(tee(fd, writer, (size_t)count, SPLICE_F_NONBLOCK));
	void *bytes = count > 0 ? buf_put_space(out, (size_t)count) : NULL;
	if (!bytes)
		return count < 0 && count != -EAGAIN ? (int)count : out->error;
	return read(reader, bytes, (size_t)count) == count ? 0 : -EIO;
}
