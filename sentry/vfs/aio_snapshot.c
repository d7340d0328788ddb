/* A context comes back with the events that were not collected, and with its polls. */
#include "sentry/ipc/eventfd.h"
#include "sentry/mm/mm.h"
#include "sentry/snapshot/references.h"
#include "sentry/task/pids.h"
#include "sentry/task/task.h"
#include "sentry/vfs/aio_context.h"

SNAPSHOT_TYPE(context_type, "aio context", aio_context_get, aio_context_put);

static void save_requests(struct saver *saver, const struct list *requests)
{
	save_count(saver, requests->count);
	list_for_each(request, requests, struct aio_request, link) {
		save_bytes(saver, &request->event, sizeof(request->event));
		save_ref(saver, &task_kind, request->task);
		save_file(saver, request->file);
		save_file(saver, request->eventfd);
		save_u32(saver, request->waiter.events);
	}
}

static void save_context(struct saver *saver, void *object)
{
	const struct aio_context *context = object;
	save_ref(saver, &mm_kind, container_of(context->link.list, struct mm, aio_contexts));
	save_u64(saver, context->id);
	save_u32(saver, context->promised);
	save_requests(saver, &context->finished);
	save_requests(saver, &context->polls);
}

static void load_request(struct loader *loader, struct aio_context *context, struct list *requests)
{
	struct abi_aio_event event;
	load_bytes(loader, &event, sizeof(event));
	struct task *task = load_ref(loader, &task_kind);
	struct file *file = load_optional_file(loader), *eventfd = load_optional_file(loader);
	uint32_t events = load_u32_max(loader, UINT16_MAX);
	if (loader->error ||
	    !load_check(loader, (!eventfd || file_is_eventfd(eventfd)) &&
	                                ((file && file->events) || requests != &context->polls)))
		return;
	struct aio_request *request = aio_request_create(context, task);
	if (!load_allocated(loader, request))
		return;
	request->event = event;
	request->file = file ? file_get(file) : NULL;
	request->eventfd = eventfd ? file_get(eventfd) : NULL;
	request->waiter.events = events;
	list_append(requests, &request->link);
}

static void *load_aio_context(struct loader *loader)
{
	struct mm *mm = load_ref(loader, &mm_kind);
	uint64_t id = load_u64(loader);
	unsigned promised = load_u32(loader);
	struct aio_context *context = NULL;
	if (loader->error || !load_try(loader, aio_context_create(loader->container, promised, &context)))
		return NULL;
	context->id = id;
	list_append(&mm->aio_contexts, &aio_context_get(context)->link);
	load_each(loader, INT32_MAX)
		load_request(loader, context, &context->finished);
	load_each(loader, INT32_MAX)
		load_request(loader, context, &context->polls);
	return context;
}

static void start_polls(struct loader *loader, void *object)
{
	list_for_each(request, &((struct aio_context *)object)->polls, struct aio_request, link)
		aio_request_poll(request, request->waiter.events);
}

SNAPSHOT_KIND(aio_context_kind) = {
	.name = "aio context",
	.type = &context_type,
	.save = save_context,
	.load = load_aio_context,
	.start = start_polls,
};

void aio_save_all(struct saver *saver)
{
	int tid = 0;
	for (struct task *task; (task = pids_next_task(saver->container, tid));) {
		tid = task->tid;
		if (!task->mm)
			continue;
		list_for_each(context, &task->mm->aio_contexts, struct aio_context, link)
			save_include(saver, &aio_context_kind, context);
	}
}
