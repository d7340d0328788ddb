/* FIFOs that processes outside the sandbox share. A pipe carries only bytes, so the Sentry gets its end. */
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/server/request.h"

/* An open that waits for the other end. No event tells of that, so it takes a thread. */
struct opening {
	struct server *server;
	struct handle *fifo;
	int access;
	int answer; /* a socket, whose peer the Sentry has */
};

static void opening_free(struct opening *opening)
{
	if (!opening)
		return;
	atomic_fetch_sub(&opening->server->opening_count, 1);
	handle_put(opening->fifo);
	host_close(&opening->answer);
	alloc_free(opening);
}

DEFINE_CLEANUP(opening, struct opening, opening_free)
#define auto_opening __attribute__((cleanup(opening_cleanup)))

/* An open cannot be given up, so none begins for a Sentry that has lost the socket or cannot watch it. */
static bool is_told_to_begin(const struct opening *opening)
{
	uint8_t byte = 0;
	struct buf message = buf_over(&byte, sizeof(byte));
	auto_close int unwanted = -1;
	return gofer_message_receive(opening->answer, &message, &unwanted) == 0;
}

/* The FIFO is closed here before the socket is, so that the Sentry can wait until its copy is the last. */
static void *await_other_end(void *argument)
{
	auto_opening struct opening *opening = argument;
	if (!is_told_to_begin(opening))
		return NULL;
	auto_close int fd = descriptor_reopen(opening->fifo->fd, opening->access);
	int32_t result = fd < 0 ? fd : (int)host_result(fcntl(fd, F_SETFL, O_NONBLOCK));
	struct buf message = buf_reading(&result, sizeof(result));
	ignore_result(
		gofer_message_send(opening->answer, &message, result ? -1 : fd, 0)); /* it may be gone */
	return NULL;
}

/* Takes *fifo. */
static int start_opening(struct request *request, struct handle **fifo, int access)
{
	auto_opening struct opening *opening = alloc_new(struct opening);
	if (!opening)
		return -ENOMEM;
	*opening = (struct opening){request->server, take(*fifo), access, -1};
	if (atomic_fetch_add(&request->server->opening_count, 1) >= GOFER_OPENINGS_MAX)
		return -ENFILE;
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return host_errno();
	opening->answer = ends[0];
	request->reply_fd = ends[1];
	if (server_start_thread(await_other_end, opening) < 0)
		return -ENFILE;
	opening = NULL;
	return 0;
}

int serve_open_fifo(struct request *request)
{
	auto_handle struct handle *fifo = request_handle(request);
	uint32_t access = buf_get_u32(&request->arguments);
	bool waits = buf_get_u8(&request->arguments);
	if (request->arguments.error)
		return request->arguments.error;
	if (!fifo->shares_ipc)
		return -EOPNOTSUPP;
	if (fifo->type != S_IFIFO || access > O_RDWR)
		return -EINVAL;
	if (waits)
		return start_opening(request, &fifo, (int)access);
	request->reply_fd = descriptor_reopen(fifo->fd, (int)access | O_NONBLOCK);
	return MIN(request->reply_fd, 0);
}
