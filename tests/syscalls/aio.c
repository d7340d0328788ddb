/* Native asynchronous I/O. */
#include <linux/aio_abi.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "tests/syscalls/harness.h"

static aio_context_t set_up(void)
{
	aio_context_t context = 0;
	OK(syscall(SYS_io_setup, 4, &context));
	return context;
}

static long submit(aio_context_t context, struct iocb *request)
{
	return syscall(SYS_io_submit, context, 1, &request);
}

static struct io_event collect(aio_context_t context)
{
	struct io_event event;
	CHECK_EQ(syscall(SYS_io_getevents, context, 1, 1, &event, NULL), 1);
	return event;
}

TEST(contexts)
{
	aio_context_t context = set_up();
	FAILS(syscall(SYS_io_setup, 4, &context), EINVAL);
	FAILS(syscall(SYS_io_setup, 0, &(aio_context_t){0}), EINVAL);
	FAILS(submit(context, &(struct iocb){.aio_fildes = 99}), EBADF);
	CHECK_EXITS(SPAWN(FAILS(syscall(SYS_io_destroy, context), EINVAL)), 0);
	OK(syscall(SYS_io_destroy, context));
	FAILS(syscall(SYS_io_destroy, context), EINVAL);
}

FILE_TEST(writing_and_reading)
{
	aio_context_t context = set_up();
	char text[8] = "text";
	int done = OK(eventfd(0, 0));
	struct iocb request = {.aio_data = 7,
	                       .aio_lio_opcode = IOCB_CMD_PWRITE,
	                       .aio_fildes = (uint32_t)OK(open("file", O_CREAT | O_RDWR, 0644)),
	                       .aio_buf = (uintptr_t)text,
	                       .aio_nbytes = 4,
	                       .aio_offset = 2,
	                       .aio_flags = IOCB_FLAG_RESFD,
	                       .aio_resfd = (uint32_t)done};
	CHECK_EQ(submit(context, &request), 1);
	eventfd_t count;
	OK(eventfd_read(done, &count));
	CHECK_EQ(count, 1);
	struct io_event event = collect(context);
	CHECK_EQ(event.data, 7);
	CHECK_EQ(event.obj, &request);
	CHECK_EQ(event.res, 4);

	request.aio_lio_opcode = IOCB_CMD_PREAD;
	request.aio_offset = 4;
	CHECK_EQ(submit(context, &request), 1);
	CHECK_EQ(collect(context).res, 2);
	CHECK_MEM(text, "xt", 2);
}

TEST(a_poll_stays_pending)
{
	aio_context_t context = set_up();
	int ends[2];
	OK(pipe(ends));
	struct iocb request = {
		.aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = (uint32_t)ends[0], .aio_buf = POLLIN};
	struct io_event event;
	CHECK_EQ(submit(context, &request), 1);
	CHECK_EQ(syscall(SYS_io_getevents, context, 1, 1, &event, &(struct timespec){0}), 0);
	FAILS(syscall(SYS_io_cancel, context, &request, &event), EINPROGRESS);
	CHECK_EQ(collect(context).res, 0);

	CHECK_EQ(submit(context, &request), 1);
	CHECK_EQ(write(ends[1], "x", 1), 1);
	CHECK(collect(context).res & POLLIN);
}

TEST(a_finished_request_holds_no_file)
{
	aio_context_t context = set_up();
	int ends[2];
	OK(pipe2(ends, O_NONBLOCK));
	struct iocb request = {.aio_lio_opcode = IOCB_CMD_PWRITE,
	                       .aio_fildes = (uint32_t)ends[1],
	                       .aio_buf = (uintptr_t) "x",
	                       .aio_nbytes = 1};
	CHECK_EQ(submit(context, &request), 1);
	OK(close(ends[1]));
	snapshot_point();
	struct pollfd reader = {.fd = ends[0]};
	CHECK_EQ(poll(&reader, 1, 10000), 1);
	CHECK_EQ(reader.revents, POLLHUP);
	CHECK_EQ(collect(context).res, 1);
}
