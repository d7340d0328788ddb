/* The server's threads, one for each channel, and the closed table of what they will do. */
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/server/request.h"

enum { THREAD_STACK_SIZE = 256 * 1024 };

struct channel {
	int fd;
	int cpu;
	struct request request;
	uint8_t storage[2][GOFER_MESSAGE_MAX];
};

static request_handler serve_new_channel, serve_settle;

static request_handler *const handlers[GOFER_OPERATION_COUNT] = {
	[GOFER_NEW_CHANNEL] = serve_new_channel,
	[GOFER_ATTACH] = serve_attach,
	[GOFER_WALK] = serve_walk,
	[GOFER_LIST] = serve_list,
	[GOFER_HOLD] = serve_hold,
	[GOFER_STAT] = serve_stat,
	[GOFER_STATFS] = serve_statfs,
	[GOFER_READ_LINK] = serve_read_link,
	[GOFER_OPEN] = serve_open,
	[GOFER_SYNC] = serve_sync,
	[GOFER_WATCHER] = serve_watcher,
	[GOFER_WATCH] = serve_watch,
	[GOFER_SUBSCRIBE] = serve_subscribe,
	[GOFER_UNSUBSCRIBE] = serve_unsubscribe,
	[GOFER_CREATE] = serve_create,
	[GOFER_LINK] = serve_link,
	[GOFER_REMOVE] = serve_remove,
	[GOFER_RENAME] = serve_rename,
	[GOFER_CHANGE] = serve_change,
	[GOFER_GET_XATTR] = serve_get_xattr,
	[GOFER_LIST_XATTRS] = serve_list_xattrs,
	[GOFER_SET_XATTR] = serve_set_xattr,
	[GOFER_REMOVE_XATTR] = serve_remove_xattr,
	[GOFER_OPEN_FIFO] = serve_open_fifo,
	[GOFER_BIND] = serve_bind,
	[GOFER_CONNECT] = serve_connect,
	[GOFER_LISTEN] = serve_listen,
	[GOFER_ACCEPT] = serve_accept,
	[GOFER_SEND] = serve_send,
	[GOFER_RECEIVE] = serve_receive,
	[GOFER_SHUTDOWN] = serve_shutdown,
	[GOFER_CLOSE] = serve_close,
	[GOFER_REOPEN_READ_ONLY] = serve_reopen_read_only,
	[GOFER_STUB_REPORT] = serve_stub_report,
	[GOFER_OPEN_PAGE_MAP] = serve_open_page_map,
	[GOFER_SETTLE] = serve_settle,
};

/* Takes `fd`. NULL when there are too many channels, or no memory. */
static struct channel *channel_create(struct server *server, int fd, int cpu)
{
	bool allowed = atomic_fetch_add(&server->channel_count, 1) < GOFER_CHANNELS_MAX;
	struct channel *channel = allowed ? alloc_bytes(sizeof(*channel)) : NULL;
	if (!channel) {
		atomic_fetch_sub(&server->channel_count, 1);
		host_close(&fd);
		return NULL;
	}
	channel->fd = fd;
	channel->cpu = cpu;
	channel->request = (struct request){
		.server = server,
		.arguments = buf_over(channel->storage[0], GOFER_MESSAGE_MAX),
		.reply = buf_over(channel->storage[1], GOFER_MESSAGE_MAX),
		.received_fd = -1,
		.reply_fd = -1,
		.file_uid = GOFER_UNCHANGED,
		.file_gid = GOFER_UNCHANGED,
	};
	return channel;
}

static void channel_destroy(struct channel *channel)
{
	atomic_fetch_sub(&channel->request.server->channel_count, 1);
	host_close(&channel->fd);
	alloc_free(channel);
}

static void release_handles(struct request *request)
{
	uint32_t count = buf_get_u32(&request->arguments);
	if (count > GOFER_RELEASES_MAX)
		buf_fail(&request->arguments, -EINVAL);
	for (uint32_t i = 0; i < count && !request->arguments.error; i++)
		handle_release(&request->server->handles, buf_get_u64(&request->arguments));
}

static int run_handler(struct request *request, uint32_t operation)
{
	if (request->arguments.error)
		return request->arguments.error;
	if (operation >= GOFER_OPERATION_COUNT || !handlers[operation])
		return -ENOSYS;
	int result = handlers[operation](request);
	return result < 0 ? result : request->reply.error;
}

static int answer(struct channel *channel)
{
	struct request *request = &channel->request;
	release_handles(request);
	uint32_t operation = buf_get_u32(&request->arguments);
	if (operation == GOFER_RELEASE && !request->arguments.error)
		return 0;

	buf_reset(&request->reply);
	buf_put_u32(&request->reply, 0);
	int result = run_handler(request, operation);
	if (result < 0) {
		host_close(&request->reply_fd);
		buf_reset(&request->reply);
		/* The guest's own table is not the one that is full. */
		buf_put_u32(&request->reply, (uint32_t)(result == -EMFILE ? -ENFILE : result));
	}
	return gofer_message_send(channel->fd, &request->reply, request->reply_fd, 0);
}

/* Takes the channel. */
static int channel_serve(struct channel *channel)
{
	struct request *request = &channel->request;
	int result = 0;
	while (result == 0) {
		result = gofer_message_receive(channel->fd, &request->arguments, &request->received_fd);
		if (result == 0)
			result = answer(channel);
		host_close(&request->received_fd);
		host_close(&request->reply_fd);
	}
	channel_destroy(channel);
	return result == -EPIPE || result == -ECONNRESET ? 0 : result;
}

/* channel_serve has done the work, before it read this request. */
static int serve_settle(struct request *request)
{
	return 0;
}

static void *channel_thread(void *argument)
{
	struct channel *channel = argument;
	if (channel->cpu >= 0 && channel->cpu < CPU_SETSIZE) {
		cpu_set_t only;
		CPU_ZERO(&only);
		CPU_SET((size_t)channel->cpu, &only);
		/* A thread that cannot be pinned is only slower to wake. */
		sched_setaffinity(0, sizeof(only), &only);
	}
	channel_serve(channel);
	return NULL;
}

int server_start_thread(void *(*body)(void *argument), void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	int error = pthread_create(&thread, &attributes, body, argument);
	pthread_attr_destroy(&attributes);
	return -error;
}

static int serve_new_channel(struct request *request)
{
	int cpu = (int)buf_get_u32(&request->arguments);
	if (request->arguments.error)
		return request->arguments.error;
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return host_errno();
	request->reply_fd = ends[1];
	struct channel *channel = channel_create(request->server, ends[0], cpu);
	if (!channel)
		return -EAGAIN;
	int result = server_start_thread(channel_thread, channel);
	if (result < 0)
		channel_destroy(channel);
	return result;
}

int gofer_serve(const struct gofer_config *config)
{
	/* It outlives this call, as the other channels' threads may. */
	static struct server server = {.handles = {.lock = PTHREAD_MUTEX_INITIALIZER, .watcher = -1},
	                               .subscriptions = -1};
	server.config = *config;
	server.own_uid = (uint32_t)setfsuid(GOFER_UNCHANGED);
	server.own_gid = (uint32_t)setfsgid(GOFER_UNCHANGED);
	gofer_reserve_descriptors(config->channel);
	struct channel *first = channel_create(&server, config->channel, -1);
	return first ? channel_serve(first) : -ENOMEM;
}
