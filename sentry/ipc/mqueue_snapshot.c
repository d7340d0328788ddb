/* POSIX message queues in a snapshot: their messages, who is to be notified, and their open files. */
#include "sentry/ipc/ipc_snapshot.h"
#include "sentry/ipc/mqueue_fs.h"
#include "sentry/net/netlink.h"
#include "sentry/net/socket_file.h"
#include "sentry/signal/signal.h"
#include "sentry/vfs/file_snapshot.h"
#include "sentry/vfs/inode_snapshot.h"
#include "sentry/vfs/path.h"

static struct mqueue *queue_of(struct inode *inode)
{
	return container_of(inode, struct mqueue, inode);
}

static void save_queue(struct saver *saver, void *inode)
{
	const struct mqueue *queue = queue_of(inode);
	save_string(saver, queue->name);
	save_attributes(saver, &queue->inode.attributes);
	save_u32(saver, queue->creator);
	save_i64(saver, queue->messages_max);
	save_i64(saver, queue->message_size_max);
	save_count(saver, queue->messages.count);
	for (struct tree_node *node = tree_first(&queue->messages); node; node = tree_next(node)) {
		const struct mqueue_message *message = tree_item(node, struct mqueue_message, node);
		save_u32(saver, message->priority);
		save_blob(saver, message->bytes, message->size);
	}
}

static void load_message(struct loader *loader, struct mqueue *queue)
{
	unsigned priority = load_u32_max(loader, MQUEUE_PRIORITIES - 1);
	size_t size = 0;
	const void *bytes = load_blob(loader, (size_t)queue->message_size_max, &size);
	auto_ipc_free struct mqueue_message *message =
		ipc_alloc(loader->container->ipc, sizeof(*message) + size);
	if (!load_allocated(loader, message))
		return;
	message->priority = priority;
	message->size = size;
	memcpy(message->bytes, bytes, size);
	mqueue_push(queue, take(message));
}

/* A queue that was unlinked has the empty name. */
static bool may_add(const struct mqueue_fs *fs, const char *name)
{
	bool is_name = !strchr(name, '/') && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
	return fs->queues.count < MQUEUES_MAX && is_name && (!name[0] || !mqueue_fs_find(fs, name));
}

static void *load_queue(struct loader *loader)
{
	struct ipc_namespace *ipc = loader->container->ipc;
	const char *name = load_string(loader, NAME_LENGTH_MAX);
	struct attributes attributes = load_attributes(loader);
	const struct inode *root = mqueue_fs_root(ipc);
	if (!root || !load_check(loader, S_ISREG(attributes.mode) && may_add(mqueue_fs_of(root), name)))
		return NULL;
	struct mqueue *queue = mqueue_fs_add(ipc, name, attributes.number);
	if (!queue)
		return NULL;
	inode_restore_attributes(&queue->inode, &attributes);
	queue->inode.attributes.links = name[0] != '\0';
	queue->creator = load_u32(loader);
	queue->messages_max = load_i64_in(loader, 1, MQUEUE_MESSAGES_MAX);
	queue->message_size_max = load_i64_in(loader, 1, MQUEUE_MESSAGE_SIZE_MAX);
	load_each(loader, (size_t)queue->messages_max)
		load_message(loader, queue);
	return name[0] ? inode_get(&queue->inode) : &queue->inode;
}

static void save_notification(struct saver *saver, void *inode)
{
	const struct mqueue_notification *notification = &queue_of(inode)->notification;
	save_ref(saver, &process_kind, notification->process);
	if (!notification->process)
		return;
	save_file(saver, notification->file);
	save_i32(saver, notification->method);
	save_i32(saver, mqueue_signal_due(notification));
	save_u64(saver, notification->value);
	save_file(saver, notification->socket);
	save_bytes(saver, notification->cookie, sizeof(notification->cookie));
}

static void load_notification(struct loader *loader, void *inode)
{
	struct mqueue_notification request = {.process = load_optional_ref(loader, &process_kind)};
	if (!request.process)
		return;
	request.file = load_file(loader);
	request.method = load_i32_in(loader, SIGEV_SIGNAL, SIGEV_THREAD);
	request.signal = load_i32(loader);
	request.value = load_u64(loader);
	request.socket = load_optional_file(loader);
	load_bytes(loader, request.cookie, sizeof(request.cookie));
	if (loader->error)
		return;
	const struct socket *socket = request.socket ? socket_of(request.socket) : NULL;
	load_check(loader, !request.socket || (socket && socket_is_netlink(socket)));
	load_check(loader, !request.signal || signal_is_valid(request.signal));
	if (load_check(loader, mqueue_of_file(request.file) == queue_of(inode)))
		load_try(loader, mqueue_request_notification(queue_of(inode), &request));
}

SNAPSHOT_KIND(mqueue_kind) = {
	.name = "message queue",
	.type = &inode_snapshot_type,
	.save = save_queue,
	.load = load_queue,
	.save_links = save_notification,
	.load_links = load_notification,
};

static void save_queue_file(struct saver *saver, void *file)
{
	save_file_base(saver, file);
}

static void *load_queue_file(struct loader *loader)
{
	struct file_base base = load_file_base(loader);
	struct file *file = NULL;
	if (!loader->error && load_check(loader, path_inode(&base.path)->ops->snapshot == &mqueue_kind))
		load_try(loader,
		         mqueue_open(&(struct open_request){.path = base.path, .flags = base.flags}, &file));
	return file;
}

SNAPSHOT_KIND(mqueue_file_kind) = {
	.name = "open message queue", .type = &file_type, .save = save_queue_file, .load = load_queue_file};

void save_mqueue_folder(struct saver *saver)
{
	const struct inode *root = saver->container->ipc->mqueue_root;
	save_bool(saver, root);
	if (!root)
		return;
	save_attributes(saver, &root->attributes);
	save_u64(saver, root->filesystem->last_number);
	list_for_each(queue, &mqueue_fs_of(root)->queues, struct mqueue, in_filesystem)
		if (queue->name[0])
			save_include(saver, &mqueue_kind, &queue->inode);
}

void load_mqueue_folder(struct loader *loader)
{
	if (!load_bool(loader))
		return;
	struct inode *root = mqueue_fs_root(loader->container->ipc);
	if (!load_allocated(loader, root))
		return;
	load_attributes_into(loader, root);
	root->filesystem->last_number = load_u64_max(loader, INT64_MAX / 2);
}
