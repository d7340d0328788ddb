#include "sentry/fs/gofer/subscription.h"

#include <poll.h>
#include <unistd.h>

#include "base/alloc.h"
#include "sentry/fs/gofer/call.h"
#include "sentry/vfs/notify.h"

/* An outsider that never pauses must not keep the Sentry here. Its next event brings us back. */
enum { READS_AT_ONCE_MAX = 1024 };

enum { RETRY_MS = 20 };

/* It needs no reference to its node, because it ends with the node's last watch. */
struct subscription {
	struct hash_link by_number;
	struct list_link ended;
	struct gofer_node *node;
	uint32_t number;
	bool saw_close;
};

static void pass_on(struct subscription *subscription, const struct inotify_event *report)
{
	auto_node struct gofer_node *node = node_get(subscription->node);
	if (report->mask & (IN_DELETE_SELF | IN_IGNORED)) {
		notify_inode_gone(&node->inode, report->mask & IN_DELETE_SELF);
		return;
	}
	/* It may have lost its last name, and the host says so only once nothing holds it open. */
	if (report->mask == IN_ATTRIB && !report->len)
		node_close_unused(node);
	if (report->mask & IN_CLOSE_WRITE)
		subscription->saw_close = true;
	struct file_event event = {
		.mask = report->mask, .cookie = report->cookie, .name = report->len ? report->name : NULL};
	notify_report(&node->inode, &event);
}

static void take_report(struct subscriptions *all, const struct inotify_event *report)
{
	bool for_all = report->mask & IN_Q_OVERFLOW;
	struct hash_link *link = for_all ? hash_walk(&all->by_number, NULL)
	                                 : hash_first(&all->by_number, (uint32_t)report->wd);
	while (link) {
		struct subscription *subscription = hash_item(link, struct subscription, by_number);
		link = for_all ? hash_walk(&all->by_number, link) : hash_next(link);
		pass_on(subscription, report);
	}
}

static void read_reports(struct host_watch *readable, uint32_t events)
{
	struct subscriptions *all = container_of(readable, struct subscriptions, readable);
	_Alignas(struct inotify_event) char reports[2048];
	if (all->reading)
		return;
	all->reading = true;
	long size = 1;
	for (int round = 0; size > 0 && round < READS_AT_ONCE_MAX; round++) {
		size = read(all->instance->fd, reports, sizeof(reports));
		for (long at = 0; at < size;) {
			const struct inotify_event *report = (const void *)(reports + at);
			take_report(all, report);
			at += (long)(sizeof(*report) + report->len);
		}
	}
	all->reading = false;
}

bool gofer_has_reported(struct inode *inode, uint32_t event)
{
	struct gofer_node *node = node_of(inode);
	if (!node->subscription)
		return false;
	read_reports(&node_fs(node)->gofer->subscriptions.readable, POLLIN);

	/* The host reports these only when its own last descriptor goes, which can be later. */
	if (!node->subscription || (event & IN_DELETE_SELF))
		return false;
	if (event & IN_CLOSE_WRITE) {
		bool reported = node->subscription->saw_close;
		node->subscription->saw_close = false;
		return reported;
	}
	return event & GOFER_SUBSCRIBED_EVENTS;
}

static int start_listening(struct subscriptions *all, struct node_call *call)
{
	auto_host_file struct host_file *instance = NULL;
	int result = node_call_take_file(call, &instance);
	if (result < 0)
		return result;
	all->readable.ready = read_reports;
	result = host_watch_start(&all->readable, instance->fd, POLLIN);
	if (result == 0)
		all->instance = take(instance);
	return result;
}

void gofer_subscribe(struct inode *inode)
{
	struct gofer_node *node = node_of(inode);
	if (!node_fs(node)->shared)
		return;
	struct subscriptions *all = &node_fs(node)->gofer->subscriptions;
	auto_unlock struct mutex *lock = mutex_lock(&all->lock);
	auto_free struct subscription *subscription =
		node->subscription ? NULL : alloc_new(struct subscription);
	auto_node_call struct node_call call = {0};
	if (!subscription || node_call_on_target(&call, node, GOFER_SUBSCRIBE) < 0 ||
	    node_call_send(&call) < 0)
		return;
	if (!all->instance && start_listening(all, &call) < 0)
		return;
	subscription->node = node;
	subscription->number = buf_get_u32(&call.wire.reply);
	hash_insert(&all->by_number, &subscription->by_number, subscription->number);
	node->subscription = take(subscription);
	if (list_is_empty(&inode->watches))
		gofer_unsubscribe(inode);
}

static void cancel_ended(void *argument)
{
	struct gofer_files *gofer = argument;
	struct subscriptions *all = &gofer->subscriptions;
	auto_unlock struct mutex *lock = mutex_lock(&all->lock);
	while (!list_is_empty(&all->ended)) {
		auto_free struct subscription *subscription =
			list_pop(&all->ended, struct subscription, ended);
		if (hash_first(&all->by_number, subscription->number))
			continue;
		auto_gofer_call struct gofer_call call = {0};
		gofer_call_begin(&call, gofer->client, GOFER_UNSUBSCRIBE);
		buf_put_u32(&call.request, subscription->number);
		ignore_result(gofer_call_send(&call)); /* it fails if the host has ended the watch itself */
	}
	all->cancelling = false;
}

static void start_cancelling(struct timer *retry)
{
	struct gofer_files *gofer = container_of(retry, struct gofer_files, subscriptions.retry);
	struct subscriptions *all = &gofer->subscriptions;
	all->cancelling = all->cancelling || sched_spawn(cancel_ended, gofer);
	retry->fire = start_cancelling;
	timer_arm(retry, all->cancelling ? DEADLINE_NEVER : sched_now() + RETRY_MS * NS_PER_MS);
}

void gofer_unsubscribe(struct inode *inode)
{
	struct subscriptions *all = &node_fs(node_of(inode))->gofer->subscriptions;
	struct subscription *subscription = take(node_of(inode)->subscription);
	if (!subscription)
		return;
	hash_remove(&all->by_number, &subscription->by_number);
	list_append(&all->ended, &subscription->ended);
	start_cancelling(&all->retry);
}
