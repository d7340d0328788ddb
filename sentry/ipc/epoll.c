#include "sentry/ipc/epoll.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "sentry/ipc/epoll_set.h"
#include "sentry/mm/guest.h"
#include "sentry/system/budget.h"
#include "sentry/system/sysctl.h"
#include "sentry/task/task.h"
#include "sentry/vfs/inode.h"

/* The longest chain of sets that watch sets. It bounds every recursion in this file. */
enum { NESTING_MAX = 4, EVENT_BATCH = 128 };

enum { ORDINARY_ITEMS = 64 };

#define MODE_BITS (EPOLLET | EPOLLONESHOT | EPOLLEXCLUSIVE | EPOLLWAKEUP)

static uint64_t hash_key(struct epoll_key key)
{
	return hash_number((uintptr_t)key.file, (uint64_t)key.fd);
}

static struct epoll_item *find_item(const struct epoll *epoll, struct epoll_key key)
{
	hash_for_each(item, &epoll->items, hash_key(key), struct epoll_item, hash_link)
		if (item->key.file == key.file && item->key.fd == key.fd)
			return item;
	return NULL;
}

uint32_t epoll_poll_item(const struct epoll_item *item, struct task *task)
{
	return file_poll(item->key.file, task) & item->waiter.events;
}

static void wake_one_sleeper(struct epoll *epoll)
{
	const struct waiter *sleeper = list_pop(&epoll->sleepers, struct waiter, link);
	if (sleeper)
		task_wake(sleeper->task);
}

/*
 * An item that is listed already is still news to an outer set that waits for edges. News is told only once
 * between two polls, so one event does not take every path through sets that nest.
 */
void epoll_mark_ready(struct epoll_item *item)
{
	struct epoll *epoll = item->epoll;
	if (!list_is_linked(&item->ready_link)) {
		list_append(&epoll->ready, &item->ready_link);
		wake_one_sleeper(epoll);
	}
	if (epoll->is_announced)
		return;
	epoll->is_announced = true;
	wait_queue_notify(&epoll->events, POLL_READABLE);
}

static void on_event(struct waiter *waiter, uint32_t events)
{
	epoll_mark_ready(container_of(waiter, struct epoll_item, waiter));
}

static void set_event(struct epoll_item *item, struct abi_epoll_event event)
{
	item->event = event;
	item->waiter.events = event.events & ~MODE_BITS;
}

static void arm(struct epoll_item *item, struct task *task, struct abi_epoll_event event)
{
	event.events |= POLL_UNMASKABLE;
	set_event(item, event);
	if (epoll_poll_item(item, task))
		epoll_mark_ready(item);
}

static void destroy_item(struct epoll_item *item)
{
	waiter_remove(&item->waiter);
	hash_remove(&item->epoll->items, &item->hash_link);
	list_remove(&item->ready_link);
	list_remove(&item->nested_link);
	list_remove(&item->file_link);
	alloc_free(item);
}

void epoll_forget(struct file *file)
{
	list_for_each(item, &file->epoll_items, struct epoll_item, file_link)
		destroy_item(item);
}

/* A poll may end before it reaches an inner set, whose next news must get out. Sets nest five deep. */
static void expect_news(struct epoll *epoll)
{
	if (!epoll->is_announced)
		return;
	epoll->is_announced = false;
	list_for_each(item, &epoll->nested, struct epoll_item, nested_link)
		expect_news(epoll_of(item->key.file));
}

static uint32_t set_poll(struct file *file, struct task *task)
{
	struct epoll *epoll = epoll_of(file);
	expect_news(epoll);
	if (!task) /* a signalfd is ready only for a task, and a checkpoint has none */
		return list_is_empty(&epoll->ready) ? 0 : POLL_READABLE;
	list_for_each(item, &epoll->ready, struct epoll_item, ready_link) {
		if (epoll_poll_item(item, task))
			return POLL_READABLE;
		list_remove(&item->ready_link);
	}
	return 0;
}

struct epoll_item *epoll_next_item(const struct epoll *epoll, const struct epoll_item *after)
{
	return hash_item(hash_walk(&epoll->items, after ? &after->hash_link : NULL), struct epoll_item,
	                 hash_link);
}

static void set_describe(struct file *file, struct buf *out)
{
	const struct epoll *epoll = epoll_of(file);
	for (const struct epoll_item *item = epoll_next_item(epoll, NULL); item;
	     item = epoll_next_item(epoll, item)) {
		const struct attributes *target = &file_inode(item->key.file)->attributes;
		buf_printf(out, "tfd: %8d events: %8x data: %16" PRIx64 "  pos:%" PRId64, item->key.fd,
		           item->event.events, item->event.data, item->key.file->offset);
		buf_printf(out, " ino:%" PRIx64 " sdev:%" PRIx64 "\n", target->number, target->device);
	}
}

static void set_release(struct file *file)
{
	struct epoll *epoll = epoll_of(file);
	for (struct epoll_item *item = epoll_next_item(epoll, NULL), *next = NULL; item; item = next) {
		next = epoll_next_item(epoll, item);
		destroy_item(item);
	}
	hash_clear(&epoll->items);
	alloc_free(epoll);
}

static const struct file_ops set_ops = {
	.kind = "eventpoll",
	.snapshot = &epoll_kind,
	.stream = true,
	.seek = file_seek_nowhere,
	.describe = set_describe,
	.poll = set_poll,
	.release = set_release,
};

struct epoll *epoll_of(struct file *file)
{
	return file->ops == &set_ops ? container_of(file, struct epoll, file) : NULL;
}

int epoll_open(struct task *task, struct file **out)
{
	auto_free struct epoll *epoll = alloc_new(struct epoll);
	if (!epoll)
		return -ENOMEM;
	int error = file_init_anonymous(&epoll->file, &set_ops, task->creds, 0, "[eventpoll]", O_RDWR);
	if (error)
		return error;
	epoll->file.events = &epoll->events;
	*out = &take(epoll)->file;
	return 0;
}

enum direction { INWARD, OUTWARD };

/* Steps through the sets that `epoll` watches, or those that watch it. */
static struct epoll *next_neighbour(struct epoll *epoll, enum direction direction, struct list_link **link)
{
	const struct list *items = direction == INWARD ? &epoll->nested : &epoll->file.epoll_items;
	*link = *link ? (*link)->next : items->first;
	if (!*link)
		return NULL;
	if (direction == INWARD)
		return epoll_of(container_of(*link, struct epoll_item, nested_link)->key.file);
	return container_of(*link, struct epoll_item, file_link)->epoll;
}

/* The number of sets on the longest chain from `epoll`. It marks each, so that none is measured twice. */
static int measure(struct epoll *epoll, enum direction direction) // NOLINT(misc-no-recursion)
{
	if (epoll->height)
		return epoll->height;
	int longest = 0;
	struct list_link *link = NULL;
	for (struct epoll *next = NULL; (next = next_neighbour(epoll, direction, &link));) {
		int height = measure(next, direction);
		longest = MAX(longest, height);
	}
	epoll->height = longest + 1;
	return epoll->height;
}

static void unmark(struct epoll *epoll, enum direction direction) // NOLINT(misc-no-recursion)
{
	if (!epoll->height)
		return;
	epoll->height = 0;
	struct list_link *link = NULL;
	for (struct epoll *next = NULL; (next = next_neighbour(epoll, direction, &link));)
		unmark(next, direction);
}

static bool may_nest(struct epoll *outer, struct epoll *inner)
{
	int sets = measure(inner, INWARD);
	bool is_loop = outer->height;
	unmark(inner, INWARD);
	sets += measure(outer, OUTWARD);
	unmark(outer, OUTWARD);
	return !is_loop && sets <= NESTING_MAX + 1;
}

int epoll_insert(struct epoll *epoll, struct epoll_key key, struct abi_epoll_event event,
                 struct epoll_item **out)
{
	struct epoll *inner = epoll_of(key.file);
	if (inner && !may_nest(epoll, inner))
		return -ELOOP;
	if (find_item(epoll, key))
		return -EEXIST;
	enum budget_claim claim = epoll->items.count < ORDINARY_ITEMS ? BUDGET_ORDINARY : BUDGET_HOARD;
	struct epoll_item *item = budget_has_memory(claim, 0) ? alloc_new(struct epoll_item) : NULL;
	if (!item)
		return -ENOMEM;

	item->epoll = epoll;
	item->key = key;
	item->waiter.notify = on_event;
	hash_insert(&epoll->items, &item->hash_link, hash_key(key));
	list_append(&key.file->epoll_items, &item->file_link);
	if (inner)
		list_append(&epoll->nested, &item->nested_link);
	if (key.file->events)
		wait_queue_add(key.file->events, &item->waiter);
	set_event(item, event);
	*out = item;
	return 0;
}

int epoll_add(struct epoll *epoll, struct task *task, struct epoll_key key, struct abi_epoll_event event)
{
	if ((int64_t)epoll->items.count >= task->container->sysctls->epoll_max_user_watches)
		return find_item(epoll, key) ? -EEXIST : -ENOSPC;
	struct epoll_item *item = NULL;
	int error = epoll_insert(epoll, key, event, &item);
	if (!error)
		arm(item, task, event);
	return error;
}

int epoll_modify(struct epoll *epoll, struct task *task, struct epoll_key key, struct abi_epoll_event event)
{
	struct epoll_item *item = find_item(epoll, key);
	if (!item)
		return -ENOENT;
	if (item->event.events & EPOLLEXCLUSIVE)
		return -EINVAL;
	arm(item, task, event);
	return 0;
}

int epoll_delete(struct epoll *epoll, struct epoll_key key)
{
	struct epoll_item *item = find_item(epoll, key);
	if (!item)
		return -ENOENT;
	destroy_item(item);
	return 0;
}

/* Looks at up to *unseen items. Those that are ready stay at the head of the list, in the batch's order. */
static size_t fill_batch(struct epoll *epoll, struct task *task, struct abi_epoll_event *batch, size_t most,
                         size_t *unseen)
{
	size_t count = 0;
	list_for_each(item, &epoll->ready, struct epoll_item, ready_link) {
		if (count == most || !*unseen)
			break;
		--*unseen;
		uint32_t events = epoll_poll_item(item, task);
		if (events)
			batch[count++] = (struct abi_epoll_event){events, item->event.data};
		else
			list_remove(&item->ready_link);
	}
	return count;
}

/* A level-triggered item goes to the back, so that every ready file has its turn. */
static void settle_first(struct epoll *epoll)
{
	struct epoll_item *item = list_pop(&epoll->ready, struct epoll_item, ready_link);
	if (item->event.events & EPOLLONESHOT)
		set_event(item, (struct abi_epoll_event){item->event.events & MODE_BITS, item->event.data});
	else if (!(item->event.events & EPOLLET))
		list_append(&epoll->ready, &item->ready_link);
}

static long harvest(struct epoll *epoll, struct task *task, struct uaddr to, size_t most)
{
	size_t total = 0;
	for (size_t unseen = epoll->ready.count; unseen && total < most;) {
		struct abi_epoll_event batch[EVENT_BATCH] __attribute__((uninitialized));
		size_t count = fill_batch(epoll, task, batch, MIN(most - total, EVENT_BATCH), &unseen);
		if (!count)
			break;
		struct uaddr at = uaddr_add(to, total * sizeof(*batch));
		size_t given = guest_write_some(task, at, batch, count * sizeof(*batch)) / sizeof(*batch);
		for (size_t i = 0; i < given; i++)
			settle_first(epoll);
		total += given;
		if (given < count)
			return total ? (long)total : -EFAULT;
	}
	return (long)total;
}

static int sleep_on(struct epoll *epoll, struct task *task, int64_t deadline)
{
	auto_waiter struct waiter sleeper = {.task = task};
	list_prepend(&epoll->sleepers, &sleeper.link);
	return task_block(task, deadline);
}

long epoll_collect(struct epoll *epoll, struct task *task, struct uaddr to, size_t most, int64_t deadline)
{
	long count = harvest(epoll, task, to, most);
	for (int error = 0; !count && deadline && error != -ETIMEDOUT;) {
		error = sleep_on(epoll, task, deadline);
		if (error == -EINTR)
			return error;
		count = harvest(epoll, task, to, most);
	}
	if (!list_is_empty(&epoll->ready))
		wake_one_sleeper(epoll);
	return count;
}
