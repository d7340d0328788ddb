#include "oci/transfer/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/host.h"
#include "oci/host/interrupts.h"
#include "oci/host/sockets.h"
#include "oci/report.h"

#define PATIENCE (30 * NS_PER_SECOND)
#define TIME_FOR_AN_ENTRY (10 * NS_PER_MS)
#define TIME_FOR_A_BYTE NS_PER_US
#define BETWEEN_LOOKS_FOR_AN_INTERRUPT (100 * NS_PER_MS)

void file_channel_start_clock(struct file_channel *channel)
{
	channel->deadline = host_clock(CLOCK_MONOTONIC) + PATIENCE;
}

static void extend(struct file_channel *channel, int64_t earned)
{
	channel->deadline = MIN(channel->deadline + earned, host_clock(CLOCK_MONOTONIC) + PATIENCE);
}

static void credit(struct file_channel *channel, const struct control_message *message)
{
	extend(channel, message->type == CONTROL_DATA ? (int64_t)message->payload.size * TIME_FOR_A_BYTE
	                                              : TIME_FOR_AN_ENTRY);
}

static int await(const struct file_channel *channel, short events)
{
	int64_t left = channel->deadline - host_clock(CLOCK_MONOTONIC);
	if (left <= 0)
		return -ETIMEDOUT;
	left = MIN(left, BETWEEN_LOOKS_FOR_AN_INTERRUPT);
	poll(&(struct pollfd){.fd = channel->fd, .events = events}, 1, (int)(left / NS_PER_MS) + 1);
	return 0;
}

static int report_unless_gone(const struct file_channel *channel, int error)
{
	if (error == -ECONNRESET || error == -EPIPE)
		return -EPIPE;
	return error ? fail(error, "%s", channel->purpose) : 0;
}

int file_channel_open(struct file_channel *channel, int control, enum control_type type,
                      const struct stream_request *request)
{
	auto_message struct control_message message = {.type = type,
	                                               .payload = buf_growing(CONTROL_PAYLOAD_MAX)};
	int error = socket_pair_open(SOCK_SEQPACKET, &channel->fd, &message.descriptors[0]);
	if (error)
		return error;
	message.descriptor_count = 1;
	stream_put_request(&message.payload, request);
	file_channel_start_clock(channel);
	return report_unless_gone(channel, control_send(control, &message, MSG_DONTWAIT));
}

void file_channel_close(struct file_channel *channel)
{
	host_close(&channel->fd);
	control_message_release(&channel->last);
}

int file_channel_refuse(const struct file_channel *channel)
{
	return refuse("%s: the Sentry breaks the protocol", channel->purpose);
}

static int check_interrupts(const struct file_channel *channel)
{
	return channel->heeds_interrupts && interrupts_are_pending() ? -EINTR : 0;
}

static int receive(const struct file_channel *channel, struct control_message *message)
{
	int error;
	do
		error = check_interrupts(channel)
		                ?: await(channel, POLLIN) ?: control_receive(channel->fd, message, MSG_DONTWAIT);
	while (error == -EAGAIN);
	return report_unless_gone(channel, error);
}

bool file_channel_read_ahead(struct file_channel *channel, int file, uint64_t bytes_max)
{
	struct control_message *message = &channel->last;
	channel->spool = spool_over(file);
	for (uint64_t entries = 0, bytes = 0; !(channel->failure = receive(channel, message));) {
		credit(channel, message);
		channel->holds_last = true;
		if (message->type != CONTROL_DATA && message->type != CONTROL_ENTRY)
			break;
		entries += message->type == CONTROL_ENTRY;
		bytes += message->payload.size;
		if (entries > STREAM_ENTRIES_MAX || bytes > bytes_max || spool_put(&channel->spool, message))
			return false;
		channel->holds_last = false;
		control_message_release(message);
	}
	return true;
}

static int receive_in_order(struct file_channel *channel, struct control_message *message)
{
	if (!spool_is_empty(&channel->spool) && channel->failure != -EINTR)
		return report_unless_gone(channel,
		                          check_interrupts(channel) ?: spool_take(&channel->spool, message));
	if (!channel->holds_last)
		return channel->failure ?: receive(channel, message);
	channel->holds_last = false;
	*message = channel->last;
	channel->last = (struct control_message){0};
	file_channel_start_clock(channel);
	return 0;
}

int file_channel_await_done(struct file_channel *channel)
{
	auto_message struct control_message answer = {0};
	int error = receive(channel, &answer);
	if (error || answer.type == CONTROL_DONE)
		return error;
	report_failure(&answer);
	return -EIO;
}

int file_channel_read(struct file_channel *channel, void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		int error = await(channel, POLLIN);
		long count = error
		                     ?: host_result(recv(channel->fd, (char *)bytes + done, size - done,
		                                         MSG_DONTWAIT));
		if (count <= 0 && count != -EAGAIN)
			return report_unless_gone(channel, count ? (int)count : -EPIPE);
		done += (size_t)MAX(count, 0);
		extend(channel, MAX(count, 0) * TIME_FOR_A_BYTE);
	}
	return 0;
}

int file_channel_receive(struct file_channel *channel, struct control_message *message,
                         struct stream_entry *entry)
{
	int error = receive_in_order(channel, message);
	if (error)
		return error;
	credit(channel, message);
	struct buf *payload = &message->payload;
	if (message->type == CONTROL_FAILED) {
		error = control_errno(message);
		return fail(error == -EPIPE ? -EIO : error, "%s%s%.512s", channel->purpose,
		            payload->size ? ": " : "", buf_text(payload));
	}
	bool valid =
		message->type == CONTROL_ENTRY
			? ++channel->entry_count <= STREAM_ENTRIES_MAX && !stream_get_entry(payload, entry)
			: message->type == CONTROL_DONE || (message->type == CONTROL_DATA && payload->size);
	return valid ? 0 : file_channel_refuse(channel);
}

int file_channel_send(struct file_channel *channel, enum control_type type, struct buf payload)
{
	struct control_message message = {.type = type, .payload = payload};
	int error;
	do
		error = await(channel, POLLOUT) ?: control_send(channel->fd, &message, MSG_DONTWAIT);
	while (error == -EAGAIN);
	credit(channel, &message);
	return report_unless_gone(channel, error);
}
