#include "gofer/client.h"

#include <sys/socket.h>

#include "base/alloc.h"
#include "platform/sched.h"

/* How long a released handle waits for a request to travel with, while a removed file keeps its space. */
#define RELEASE_DELAY (20 * NS_PER_MS)

struct gofer_channel {
	struct list_link link;
	int fd;
	int cpu;
	uint8_t storage[GOFER_MESSAGE_MAX]; /* the request, and then the reply */
};

struct gofer_client {
	/* Asks for the other channels, and serves in turns when no more can be had. */
	struct gofer_channel *first;
	struct mutex first_lock;
	struct list idle;
	size_t channel_count;
	size_t spare_descriptors;
	size_t handle_count;
	struct gofer_files *files;
	struct list released;
	struct timer release_timer;
};

/* Takes `fd`. */
static struct gofer_channel *channel_create(int fd, int cpu)
{
	struct gofer_channel *channel = alloc_bytes(sizeof(*channel));
	if (!channel) {
		host_close(&fd);
		return NULL;
	}
	channel->link = (struct list_link){0};
	channel->fd = fd;
	channel->cpu = cpu;
	return channel;
}

/* Starts a request with the oldest of the released handles, and returns how many it named. */
static size_t put_header(struct gofer_client *client, struct buf *request, enum gofer_operation operation)
{
	size_t count = MIN(client->released.count, (size_t)GOFER_RELEASES_MAX);
	buf_put_u32(request, (uint32_t)count);
	struct gofer_handle *handle = list_first(&client->released, struct gofer_handle, link);
	for (size_t i = 0; i < count; i++, handle = list_next(handle, link))
		buf_put_u64(request, handle->id);
	buf_put_u32(request, operation);
	return count;
}

static void forget_released(struct gofer_client *client, size_t count)
{
	while (count--)
		alloc_free(list_pop(&client->released, struct gofer_handle, link));
}

/* This request has no reply, so it can share the first channel with one that is under way. */
static void flush_released(struct timer *timer)
{
	struct gofer_client *client = container_of(timer, struct gofer_client, release_timer);
	uint64_t storage[GOFER_RELEASES_MAX + 1];
	while (!list_is_empty(&client->released)) {
		struct buf request = buf_over(storage, sizeof(storage));
		size_t count = put_header(client, &request, GOFER_RELEASE);
		if (gofer_message_send(client->first->fd, &request, -1, MSG_DONTWAIT) == -EAGAIN) {
			timer_arm(timer, sched_now() + RELEASE_DELAY);
			return;
		}
		forget_released(client, count);
	}
}

struct gofer_client *gofer_client_create(int channel)
{
	auto_free struct gofer_channel *first = channel_create(channel, -1);
	struct gofer_client *client = first ? alloc_new(struct gofer_client) : NULL;
	if (!client)
		return NULL;
	client->first = take(first);
	client->channel_count = 1;
	client->spare_descriptors = gofer_reserve_descriptors(channel) / 4;
	client->release_timer.fire = flush_released;
	return client;
}

size_t gofer_client_spare_descriptors(const struct gofer_client *client)
{
	return client->spare_descriptors;
}

size_t gofer_client_handle_count(const struct gofer_client *client)
{
	return client->handle_count;
}

struct gofer_files **gofer_client_files(struct gofer_client *client)
{
	return &client->files;
}

void gofer_handle_decline(struct gofer_client *client, uint64_t id)
{
	uint64_t storage[2];
	struct buf request = buf_over(storage, sizeof(storage));
	buf_put_u32(&request, 1);
	buf_put_u64(&request, id);
	buf_put_u32(&request, GOFER_RELEASE);
	/* With the channel full as well, the Gofer keeps the handle. */
	if (id)
		ignore_result(gofer_message_send(client->first->fd, &request, -1, MSG_DONTWAIT));
}

struct gofer_handle *gofer_handle_adopt(struct gofer_client *client, uint64_t id)
{
	struct gofer_handle *handle = id ? alloc_new(struct gofer_handle) : NULL;
	if (!handle) {
		gofer_handle_decline(client, id);
		return NULL;
	}
	ref_init(&handle->ref);
	handle->client = client;
	handle->id = id;
	client->handle_count++;
	return handle;
}

struct gofer_handle *gofer_handle_get(struct gofer_handle *handle)
{
	if (handle)
		ref_get(&handle->ref);
	return handle;
}

void gofer_handle_put(struct gofer_handle *handle)
{
	if (!handle || !ref_put(&handle->ref))
		return;
	struct gofer_client *client = handle->client;
	client->handle_count--;
	list_append(&client->released, &handle->link);
	if (!tree_is_linked(&client->release_timer.node))
		timer_arm(&client->release_timer, sched_now() + RELEASE_DELAY);
}

static void begin_on(struct gofer_call *call, struct gofer_client *client, struct gofer_channel *channel,
                     enum gofer_operation operation)
{
	*call = (struct gofer_call){
		.client = client,
		.channel = channel,
		.request = buf_over(channel->storage, sizeof(channel->storage)),
		.reply = buf_over(channel->storage, sizeof(channel->storage)),
		.sent_fd = -1,
		.received_fd = -1,
	};
	forget_released(client, put_header(client, &call->request, operation));
}

static struct gofer_channel *borrow_first(struct gofer_client *client)
{
	mutex_lock(&client->first_lock);
	return client->first;
}

static struct gofer_channel *request_channel(struct gofer_client *client, int cpu)
{
	auto_gofer_call struct gofer_call call = {0};
	client->channel_count++;
	begin_on(&call, client, borrow_first(client), GOFER_NEW_CHANNEL);
	buf_put_u32(&call.request, (uint32_t)cpu);
	struct gofer_channel *channel = NULL;
	if (gofer_call_send(&call) == 0 && call.received_fd >= 0)
		channel = channel_create(take_fd(&call.received_fd), cpu);
	if (!channel)
		client->channel_count--;
	return channel;
}

static struct gofer_channel *borrow_channel(struct gofer_client *client)
{
	int cpu = sched_cpu();
	list_for_each(idle, &client->idle, struct gofer_channel, link) {
		if (idle->cpu == cpu) {
			list_remove(&idle->link);
			return idle;
		}
	}
	struct gofer_channel *channel = NULL;
	if (client->channel_count < GOFER_CHANNELS_MAX)
		channel = request_channel(client, cpu);
	if (!channel)
		channel = list_pop(&client->idle, struct gofer_channel, link);
	return channel ? channel : borrow_first(client);
}

void gofer_call_begin(struct gofer_call *call, struct gofer_client *client, enum gofer_operation operation)
{
	begin_on(call, client, borrow_channel(client), operation);
}

int gofer_call_send(struct gofer_call *call)
{
	if (call->request.error)
		return call->request.error;
	sched_unlock();
	int result = gofer_message_send(call->channel->fd, &call->request, call->sent_fd, 0);
	if (result == 0)
		result = gofer_message_receive(call->channel->fd, &call->reply, &call->received_fd);
	sched_relock();
	if (result < 0)
		return -EIO;
	/* The results still count when their descriptor did not fit, since they may hold a handle. */
	if (call->reply.error == -ENFILE)
		call->reply.error = 0;
	result = gofer_result_from_wire((int32_t)buf_get_u32(&call->reply));
	return call->reply.error ? -EIO : result;
}

int gofer_call_take_file(struct gofer_call *call, struct host_file **out)
{
	if (call->received_fd < 0)
		return -ENFILE;
	struct host_file *file = host_file_adopt(take_fd(&call->received_fd));
	if (!file)
		return -ENOMEM;
	*out = file;
	return 0;
}

int gofer_call_take_only_copy(struct gofer_call *call)
{
	auto_close int fd = take_fd(&call->received_fd);
	begin_on(call, call->client, call->channel, GOFER_SETTLE);
	int result = gofer_call_send(call);
	if (result < 0)
		return result;
	return fd < 0 ? -ENFILE : take_fd(&fd);
}

void gofer_call_end(struct gofer_call *call)
{
	struct gofer_channel *channel = take(call->channel);
	if (!channel)
		return;
	host_close(&call->received_fd);
	if (channel == call->client->first)
		mutex_unlock(&call->client->first_lock);
	else
		list_prepend(&call->client->idle, &channel->link);
}

int gofer_reopen_read_only(struct gofer_client *client, const struct host_file *memory,
                           struct host_file **out)
{
	auto_gofer_call struct gofer_call call = {0};
	gofer_call_begin(&call, client, GOFER_REOPEN_READ_ONLY);
	call.sent_fd = memory->fd;
	int result = gofer_call_send(&call);
	return result < 0 ? result : gofer_call_take_file(&call, out);
}

int gofer_open_page_map(struct gofer_client *client, int host_pid, struct host_file **out)
{
	auto_gofer_call struct gofer_call call = {0};
	gofer_call_begin(&call, client, GOFER_OPEN_PAGE_MAP);
	buf_put_u32(&call.request, (uint32_t)host_pid);
	int result = gofer_call_send(&call);
	return result < 0 ? result : gofer_call_take_file(&call, out);
}

int gofer_read_stub_report(struct gofer_client *client, int host_pid, int host_tid, enum stub_report report,
                           struct buf *text)
{
	auto_gofer_call struct gofer_call call = {0};
	gofer_call_begin(&call, client, GOFER_STUB_REPORT);
	buf_put_u32(&call.request, (uint32_t)host_pid);
	buf_put_u32(&call.request, (uint32_t)host_tid);
	buf_put_u32(&call.request, report);
	int result = gofer_call_send(&call);
	if (result < 0)
		return result;
	size_t size = buf_left(&call.reply);
	buf_put(text, buf_get_view(&call.reply, size), size);
	return text->error;
}
