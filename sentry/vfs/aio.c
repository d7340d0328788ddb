#include "sentry/vfs/aio.h"

#include <linux/aio_abi.h>
#include <poll.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "sentry/ipc/eventfd.h"
#include "sentry/mm/guest.h"
#include "sentry/mm/mm.h"
#include "sentry/system/sysctl.h"
#include "sentry/task/replay.h"
#include "sentry/task/task.h"
#include "sentry/vfs/aio_context.h"
#include "sentry/vfs/fd_table.h"

/* Linux gives a context at least a page of events, and programs lean on the slack. */
enum { CONTEXT_ROOM_MIN = 127, CONTEXT_EVENTS_MAX = 1 << 22 };

enum { FROZEN_RECHECK_MS = 2 };

static void request_free(struct aio_request *request)
{
	if (!request)
		return;
	list_remove(&request->link);
	waiter_remove(&request->waiter);
	timer_cancel(&request->recheck);
	request->context->requests--;
	task_put(request->task);
	file_put(request->file);
	file_put(request->eventfd);
	alloc_free(request);
}

DEFINE_CLEANUP(request, struct aio_request, request_free)
#define auto_request __attribute__((cleanup(request_cleanup)))

struct aio_context *aio_context_get(struct aio_context *context)
{
	ref_get(&context->ref);
	return context;
}

void aio_context_put(struct aio_context *context)
{
	if (!context || !ref_put(&context->ref))
		return;
	while (!list_is_empty(&context->polls))
		request_free(list_pop(&context->polls, struct aio_request, link));
	while (!list_is_empty(&context->finished))
		request_free(list_pop(&context->finished, struct aio_request, link));
	context->container->aio_events -= context->promised;
	alloc_free(context);
}

DEFINE_CLEANUP(context, struct aio_context, aio_context_put)
#define auto_context __attribute__((cleanup(context_cleanup)))

static struct aio_context *context_find(struct task *task, uint64_t id)
{
	list_for_each(context, &task->mm->aio_contexts, struct aio_context, link)
		if (context->id == id)
			return aio_context_get(context);
	return NULL;
}

int aio_context_create(struct container *container, unsigned events, struct aio_context **out)
{
	if (events == 0 || events > CONTEXT_EVENTS_MAX)
		return -EINVAL;
	if (container->aio_events + events > (uint64_t)container->sysctls->aio_max_nr)
		return -EAGAIN;
	struct aio_context *context = alloc_new(struct aio_context);
	if (!context)
		return -ENOMEM;
	*context = (struct aio_context){.container = container, .promised = events};
	ref_init(&context->ref);
	container->aio_events += events;
	*out = context;
	return 0;
}

int aio_setup(struct task *task, unsigned events, uint64_t *id)
{
	auto_context struct aio_context *context = NULL;
	int error = aio_context_create(task->container, events, &context);
	if (error)
		return error;

	/* Libraries look for a ring of events here, and make the call when it has no magic number. */
	struct mapping page = {
		.length = PAGE_BYTES, .protection = PROT_READ, .flags = MAP_PRIVATE | MAP_ANONYMOUS};
	long address = mm_map(task, &page);
	if (address < 0)
		return (int)address;
	*id = context->id = (uint64_t)address;
	list_append(&task->mm->aio_contexts, &take(context)->link);
	return 0;
}

static void context_close(struct aio_context *context)
{
	list_remove(&context->link);
	wait_queue_notify(&context->collectors, WAIT_ANY_EVENT);
	aio_context_put(context);
}

int aio_destroy(struct task *task, uint64_t id)
{
	auto_context struct aio_context *context = context_find(task, id);
	if (!context)
		return -EINVAL;
	context_close(context);
	return mm_unmap(task, uaddr_at(id), PAGE_BYTES);
}

void aio_destroy_all(struct mm *mm)
{
	while (!list_is_empty(&mm->aio_contexts))
		context_close(list_first(&mm->aio_contexts, struct aio_context, link));
}

static void finish(struct aio_request *request, long result)
{
	list_remove(&request->link);
	waiter_remove(&request->waiter);
	timer_cancel(&request->recheck);
	request->event.result = result;
	list_append(&request->context->finished, &request->link);
	wait_queue_notify(&request->context->collectors, WAIT_ANY_EVENT);
	if (request->eventfd)
		eventfd_signal(request->eventfd);
}

/* A snapshot may have saved the eventfd by now, and must find the poll still pending. */
static void recheck_poll(struct timer *timer)
{
	struct aio_request *request = container_of(timer, struct aio_request, recheck);
	if (request->context->container->freeze.phase == FREEZE_COMPLETE) {
		timer_arm(timer, sched_now() + FROZEN_RECHECK_MS * NS_PER_MS);
		return;
	}
	uint32_t ready = file_poll(request->file, request->task) & request->waiter.events;
	if (ready)
		finish(request, ready);
}

/* Finishing wakes other queues, which must not happen from within this one's notification. */
static void on_poll_event(struct waiter *waiter, uint32_t events)
{
	timer_arm(&container_of(waiter, struct aio_request, waiter)->recheck, sched_now());
}

void aio_request_poll(struct aio_request *request, uint32_t events)
{
	request->waiter = (struct waiter){.events = events | POLLERR | POLLHUP, .notify = on_poll_event};
	request->recheck.fire = recheck_poll;
	wait_queue_add(request->file->events, &request->waiter);
	recheck_poll(&request->recheck);
}

static int start_poll(struct aio_request *request, const struct abi_aio_request *given)
{
	if (given->buffer > UINT16_MAX || given->offset || given->count || given->rw_flags ||
	    !request->file->events)
		return -EINVAL;
	list_append(&request->context->polls, &request->link);
	aio_request_poll(request, (uint32_t)given->buffer);
	return 0;
}

static int run_transfer(struct aio_request *request, const struct abi_aio_request *given, bool writing)
{
	struct file *file = request->file;
	if (!(writing ? file_is_writable(file) : file_is_readable(file)))
		return -EBADF;
	if (given->offset < 0 || !(writing ? file->ops->write : file->ops->read))
		return -EINVAL;
	auto_io struct io io = {0};
	bool vector = given->operation == IOCB_CMD_PREADV || given->operation == IOCB_CMD_PWRITEV;
	int error = vector ? io_init_vector(&io, request->task, uaddr_at(given->buffer), given->count)
	                   : io_init_guest(&io, request->task, uaddr_at(given->buffer), given->count);
	if (!error)
		error = file_apply_call_flags(&io, given->rw_flags);
	if (error)
		return error;
	replay_skip(&io);
	long result;
	if (file_has_offsets(file))
		result = writing ? file_write_at(file, &io, given->offset)
		                 : file_read_at(file, &io, given->offset);
	else
		result = writing ? file_write(file, &io) : file_read(file, &io);
	result = replay_total(request->task, result);
	if (result == -ERESTARTNOINTR && request->task->replay.cut)
		return (int)result;
	finish(request, result <= -ERESTARTSYS ? -EINTR : result);
	return 0;
}

static int run_sync(struct aio_request *request, const struct abi_aio_request *given)
{
	if (given->buffer || given->offset || given->count || given->rw_flags || !request->file->ops->sync)
		return -EINVAL;
	finish(request, file_sync(request->file, given->operation == IOCB_CMD_FDSYNC));
	return 0;
}

static int start(struct aio_request *request, const struct abi_aio_request *given)
{
	switch (given->operation) {
	case IOCB_CMD_PREAD:
	case IOCB_CMD_PREADV:
		return run_transfer(request, given, false);
	case IOCB_CMD_PWRITE:
	case IOCB_CMD_PWRITEV:
		return run_transfer(request, given, true);
	case IOCB_CMD_FSYNC:
	case IOCB_CMD_FDSYNC:
		return run_sync(request, given);
	case IOCB_CMD_POLL:
		return start_poll(request, given);
	default:
		return -EINVAL;
	}
}

static int find_files(struct aio_request *request, const struct abi_aio_request *given)
{
	request->file = fd_table_get(request->task->files, given->fd);
	if (!request->file)
		return -EBADF;
	if (!(given->flags & IOCB_FLAG_RESFD))
		return 0;
	request->eventfd = fd_table_get(request->task->files, given->eventfd);
	if (!request->eventfd)
		return -EBADF;
	return file_is_eventfd(request->eventfd) ? 0 : -EINVAL;
}

struct aio_request *aio_request_create(struct aio_context *context, struct task *task)
{
	if (context->requests >= MAX(2 * context->promised, CONTEXT_ROOM_MIN))
		return NULL;
	struct aio_request *request = alloc_new(struct aio_request);
	if (request) {
		*request = (struct aio_request){.context = context, .task = task_get(task)};
		context->requests++;
	}
	return request;
}

/* Another thread can collect the request meanwhile. Can wait. */
static void close_files_if_finished(struct aio_request *request)
{
	if (request->link.list != &request->context->finished)
		return;
	struct file *eventfd = take(request->eventfd);
	file_put(take(request->file));
	file_put(eventfd);
}

static int submit_one(struct task *task, struct aio_context *context, struct uaddr pointer)
{
	struct uaddr address;
	struct abi_aio_request given;
	if (guest_get(task, pointer, &address) || guest_get(task, address, &given))
		return -EFAULT;
	if (given.reserved || given.count > INT64_MAX)
		return -EINVAL;

	auto_request struct aio_request *request = aio_request_create(context, task);
	if (!request)
		return -EAGAIN;
	request->event = (struct abi_aio_event){.data = given.data, .request = address.raw};
	int error = find_files(request, &given);
	if (!error)
		error = start(request, &given);
	if (!error)
		close_files_if_finished(take(request)); /* one of the context's lists has it */
	return error;
}

long aio_submit(struct task *task, uint64_t id, int64_t count, struct uaddr requests)
{
	auto_context struct aio_context *context = context_find(task, id);
	if (!context || count < 0)
		return -EINVAL;
	for (long done = (long)MIN(task->replay.items, (uint64_t)count); done < count; done++) {
		int error =
			submit_one(task, context, uaddr_add(requests, (uint64_t)done * sizeof(struct uaddr)));
		task->replay.items = (uint64_t)done;
		if (error == -ERESTARTNOINTR)
			return error;
		if (error || task_is_interrupted(task))
			return error ? (done ? done : error) : done + 1;
	}
	return count;
}

int aio_cancel(struct task *task, uint64_t id, struct uaddr address)
{
	struct abi_aio_request given;
	if (guest_get(task, address, &given))
		return -EFAULT;
	auto_context struct aio_context *context = context_find(task, id);
	if (!context)
		return -EINVAL;
	list_for_each(request, &context->polls, struct aio_request, link) {
		if (request->event.request == address.raw) {
			finish(request, 0);
			close_files_if_finished(request);
			return -EINPROGRESS; /* the event is collected as usual */
		}
	}
	return -EINVAL;
}

long aio_collect(struct task *task, uint64_t id, int64_t least, int64_t most, struct uaddr events,
                 int64_t deadline)
{
	auto_context struct aio_context *context = context_find(task, id);
	if (!context || least < 0 || least > most)
		return -EINVAL;
	long done = (long)MIN(task->replay.items, (uint64_t)most);
	int error = 0;
	while (!error && done < most) {
		struct aio_request *request = list_first(&context->finished, struct aio_request, link);
		if (request) {
			error = guest_put(task, uaddr_add(events, (uint64_t)done * sizeof(request->event)),
			                  &request->event);
			done += !error;
			request_free(error ? NULL : request);
		} else if (done >= least) {
			break;
		} else {
			error = list_is_linked(&context->link) ? wait_queue_block(&context->collectors, task,
			                                                          WAIT_ANY_EVENT, deadline)
			                                       : -EINVAL;
		}
	}
	task->replay.items = (uint64_t)done;
	if (error == -EINTR && task->replay.cut)
		return error;
	return done || error == -ETIMEDOUT ? done : error;
}
