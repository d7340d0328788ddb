#include "base/outlet.h"

#include <limits.h>
#include <poll.h>
#include <unistd.h>

#include "base/host.h"

enum { PATIENCE_MS = 1000 };

/* A pipe that polls as writable takes PIPE_BUF bytes without blocking. */
static int write_piece(struct outlet *outlet, const char *bytes, size_t size)
{
	struct pollfd room = {.fd = outlet->fd, .events = POLLOUT};
	outlet->stalled = poll(&room, 1, outlet->stalled ? 0 : PATIENCE_MS) == 0;
	if (outlet->stalled)
		return -EAGAIN;
	for (size_t done = 0; done < size;) {
		long count = host_result(write(outlet->fd, bytes + done, size - done));
		if (count < 0 && count != -EINTR)
			return (int)count;
		if (count > 0) {
			done += (size_t)count;
			outlet->in_mid_line = bytes[done - 1] != '\n';
		}
	}
	return 0;
}

int outlet_write(struct outlet *outlet, const void *line, size_t size)
{
	/* Others may append to a file, so it gets each line in one write. */
	bool is_file = size > PIPE_BUF && lseek(outlet->fd, 0, SEEK_CUR) >= 0;
	size_t piece = is_file ? size : PIPE_BUF;
	int error = outlet->in_mid_line ? write_piece(outlet, "\n", 1) : 0;
	for (size_t done = 0; !error && done < size; done += piece)
		error = write_piece(outlet, (const char *)line + done, MIN(size - done, piece));
	return error;
}
