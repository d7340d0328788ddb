#include "sentry/ipc/mqueue_fs.h"

#include <dirent.h>
#include <unistd.h>

#include "base/alloc.h"
#include "sentry/identity/creds.h"
#include "sentry/ipc/namespace.h"
#include "sentry/system/sysctl.h"
#include "sentry/task/process.h"
#include "sentry/vfs/file_snapshot.h"
#include "sentry/vfs/filesystem_snapshot.h"
#include "sentry/vfs/fs_context.h"
#include "sentry/vfs/open.h"

/* Linux's charge for each message, and the size that it shows. */
enum { MESSAGE_OVERHEAD = 96, QUEUE_FILE_SIZE = 80 };

#define MQUEUE_MAGIC 0x19800202

static void release_queue(struct inode *inode)
{
	struct mqueue *queue = container_of(inode, struct mqueue, inode);
	list_remove(&queue->in_filesystem);
	mqueue_clear(queue);
	ipc_free(queue);
}

static const struct inode_ops queue_ops = {
	.snapshot = &mqueue_kind,
	.open = mqueue_open,
	.change = inode_apply_change,
	.release = release_queue,
};

struct mqueue *mqueue_fs_find(const struct mqueue_fs *fs, const char *name)
{
	list_for_each(queue, &fs->queues, struct mqueue, in_filesystem)
		if (strcmp(queue->name, name) == 0)
			return queue;
	return NULL;
}

static uint64_t charge_for(int64_t messages_max, int64_t message_size_max)
{
	return (uint64_t)(messages_max * (message_size_max + MESSAGE_OVERHEAD));
}

static int check_limits(const struct task *task, const struct mqueue_fs *fs, const struct abi_mq_attr *limits)
{
	const struct sysctls *sysctls = task->container->sysctls;
	bool privileged = creds_capable(task->creds, CAP_SYS_RESOURCE);
	if (fs->queues.count >= (size_t)(privileged ? MQUEUES_MAX : MIN(sysctls->mq_queues_max, MQUEUES_MAX)))
		return -ENOSPC;
	if (limits->messages_max <= 0 ||
	    limits->messages_max > (privileged ? MQUEUE_MESSAGES_MAX : sysctls->mq_msg_max) ||
	    limits->message_size_max <= 0 ||
	    limits->message_size_max > (privileged ? MQUEUE_MESSAGE_SIZE_MAX : sysctls->mq_msgsize_max))
		return -EINVAL;

	uint64_t charge = charge_for(limits->messages_max, limits->message_size_max);
	list_for_each(queue, &fs->queues, struct mqueue, in_filesystem)
		if (queue->creator == task->creds->uid.real)
			charge += charge_for(queue->messages_max, queue->message_size_max);
	return charge > task_rlimit(task, RLIMIT_MSGQUEUE) ? -EMFILE : 0;
}

struct mqueue *mqueue_fs_add(struct ipc_namespace *ipc, const char *name, uint64_t number)
{
	struct mqueue_fs *fs = mqueue_fs_of(ipc->mqueue_root);
	struct mqueue *queue = ipc_alloc(ipc, sizeof(*queue));
	if (!queue)
		return NULL;
	inode_init(&queue->inode, &queue_ops, &fs->filesystem, S_IFREG);
	queue->inode.flags = INODE_UNCACHED; /* mq_unlink goes behind the back of each mount's names */
	queue->inode.attributes.number = number;
	queue->inode.attributes.size = QUEUE_FILE_SIZE;
	snprintf(queue->name, sizeof(queue->name), "%s", name);

	struct mqueue *later = list_first(&fs->queues, struct mqueue, in_filesystem);
	while (later && later->inode.attributes.number < number)
		later = list_next(later, in_filesystem);
	list_insert(&fs->queues, later ? &later->in_filesystem : NULL, &queue->in_filesystem);
	return queue;
}

/* `out` receives a reference. */
static int create_queue(struct inode *root, const struct new_node *node, const struct abi_mq_attr *limits,
                        struct inode **out)
{
	struct mqueue_fs *fs = mqueue_fs_of(root);
	const struct container *container = node->task->container;
	const struct sysctls *sysctls = container->sysctls;
	struct abi_mq_attr defaults = {.messages_max = MIN(sysctls->mq_msg_default, sysctls->mq_msg_max),
	                               .message_size_max =
	                                       MIN(sysctls->mq_msgsize_default, sysctls->mq_msgsize_max)};
	if (!limits)
		limits = &defaults;
	int error = check_limits(node->task, fs, limits);
	if (error)
		return error;
	struct mqueue *queue =
		mqueue_fs_add(container->ipc, node->name, filesystem_next_number(&fs->filesystem));
	if (!queue)
		return -ENOMEM;

	queue->inode.attributes.mode = node->mode;
	queue->inode.attributes.uid = node->uid;
	queue->inode.attributes.gid = node->gid;
	queue->messages_max = limits->messages_max;
	queue->message_size_max = limits->message_size_max;
	queue->creator = node->task->creds->uid.real;
	inode_touch_modified(root);
	*out = inode_get(&queue->inode);
	return 0;
}

static int root_lookup(struct inode *root, const struct lookup *lookup, struct inode **out)
{
	struct mqueue *queue = mqueue_fs_find(mqueue_fs_of(root), lookup->name);
	if (!queue)
		return -ENOENT;
	*out = inode_get(&queue->inode);
	return 0;
}

static int root_create(struct inode *root, const struct new_node *node, struct inode **out)
{
	if (!node->name)
		return -EOPNOTSUPP;
	if (mqueue_fs_find(mqueue_fs_of(root), node->name))
		return -EEXIST;
	return S_ISREG(node->mode) ? create_queue(root, node, NULL, out) : -EPERM;
}

static int root_remove(const struct entry *entry)
{
	struct mqueue *queue = container_of(entry->inode, struct mqueue, inode);
	if (!queue->name[0])
		return -ENOENT;
	queue->name[0] = '\0';
	queue->inode.attributes.links = 0;
	inode_touch_modified(entry->directory);
	inode_put(&queue->inode);
	return 0;
}

static int list_queues(struct file *file, struct listing *listing)
{
	list_for_each(queue, &mqueue_fs_of(file_inode(file))->queues, struct mqueue, in_filesystem) {
		uint64_t number = queue->inode.attributes.number;
		if (queue->name[0] && (int64_t)number > listing->position &&
		    !listing_add(listing, queue->name, number, DT_REG, (int64_t)number))
			break;
	}
	return 0;
}

static int root_open(const struct open_request *request, struct file **out)
{
	static const struct file_ops ops = {.kind = "mqueue folder",
	                                    .snapshot = &reopened_file_kind,
	                                    .seek = file_seek_by_size,
	                                    .list = list_queues,
	                                    .release = file_free_bare};
	return file_create_bare(&ops, &request->path, request->flags, out);
}

/* The root is part of the filesystem's own memory. */
static void release_root(struct inode *root)
{
}

static const struct inode_ops root_ops = {
	.lookup = root_lookup,
	.create = root_create,
	.remove = root_remove,
	.open = root_open,
	.change = inode_apply_change,
	.release = release_root,
};

static void release_filesystem(struct filesystem *filesystem)
{
	alloc_free(container_of(filesystem, struct mqueue_fs, filesystem));
}

struct inode *mqueue_fs_root(struct ipc_namespace *ipc)
{
	static const struct filesystem_ops ops = {.type = "mqueue",
	                                          .magic = MQUEUE_MAGIC,
	                                          .snapshot = &plain_filesystem_kind,
	                                          .release = release_filesystem};
	if (ipc->mqueue_root)
		return ipc->mqueue_root;
	struct mqueue_fs *fs = alloc_new(struct mqueue_fs);
	if (!fs)
		return NULL;
	filesystem_init(&fs->filesystem, &ops);
	inode_init(&fs->root, &root_ops, &fs->filesystem, S_IFDIR | S_ISVTX | ACCESSPERMS);
	fs->root.attributes.number = filesystem_next_number(&fs->filesystem);
	fs->root.attributes.links = 2;
	filesystem_put(&fs->filesystem);
	ipc->mqueue_root = &fs->root;
	return &fs->root;
}

int mqueue_fs_create(const struct filesystem_request *request, struct inode **root)
{
	if (!mqueue_fs_root(request->container->ipc))
		return -ENOMEM;
	*root = inode_get(request->container->ipc->mqueue_root);
	return 0;
}

/* Finds what a name means to `task`. *queue is NULL if the name is free. */
static int find_by_name(struct task *task, const char *name, struct inode **root, struct mqueue **queue)
{
	if (!name[0])
		return -ENOENT;
	if (strchr(name, '/') || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
		return -EACCES;
	*root = mqueue_fs_root(task->container->ipc);
	if (!*root)
		return -ENOMEM;
	*queue = mqueue_fs_find(mqueue_fs_of(*root), name);
	return inode_permit_by_mode(*root, task->creds, X_OK);
}

static int open_or_create(struct inode *root, struct mqueue *queue, const struct new_node *node,
                          const struct abi_mq_attr *limits, struct inode **out)
{
	static const int access_for[] = {[O_RDONLY] = R_OK, [O_WRONLY] = W_OK, [O_RDWR] = R_OK | W_OK};
	const struct creds *creds = node->task->creds;
	int flags = node->open_flags;
	if (!queue) {
		int error = flags & O_CREAT ? inode_permit_by_mode(root, creds, W_OK) : -ENOENT;
		return error ? error : create_queue(root, node, limits, out);
	}
	if ((flags & O_CREAT) && (flags & O_EXCL))
		return -EEXIST;
	int error = (flags & O_ACCMODE) == O_ACCMODE
	                    ? -EINVAL
	                    : inode_permit_by_mode(&queue->inode, creds, access_for[flags & O_ACCMODE]);
	if (!error)
		*out = inode_get(&queue->inode);
	return error;
}

int mqueue_fs_open(struct task *task, const char *name, int flags, unsigned mode,
                   const struct abi_mq_attr *limits, struct file **out)
{
	struct inode *root;
	struct mqueue *queue;
	int error = find_by_name(task, name, &root, &queue);
	if (error)
		return error;
	struct new_node node = {.task = task,
	                        .name = name,
	                        .mode = S_IFREG | (mode & ALLPERMS & ~task->fs->umask),
	                        .uid = task->creds->uid.fs,
	                        .gid = task->creds->gid.fs,
	                        .open_flags = flags};
	auto_inode struct inode *inode = NULL;
	if ((error = open_or_create(root, queue, &node, limits, &inode)))
		return error;

	char shown[NAME_LENGTH_MAX + 2];
	snprintf(shown, sizeof(shown), "/%s", name);
	auto_path struct path path = {0};
	error = path_create_detached(inode, shown, &path);
	return error ? error : vfs_open_path(task, &path, flags & (O_ACCMODE | O_NONBLOCK), out);
}

int mqueue_fs_unlink(struct task *task, const char *name)
{
	struct inode *root;
	struct mqueue *queue;
	int error = find_by_name(task, name, &root, &queue);
	if (!error)
		error = queue ? inode_permit_by_mode(root, task->creds, W_OK) : -ENOENT;
	if (error)
		return error;
	if ((root->attributes.mode & S_ISVTX) && !inode_is_owned_by(&queue->inode, task->creds) &&
	    !inode_is_owned_by(root, task->creds))
		return -EPERM;
	return root_remove(&(struct entry){root, name, &queue->inode});
}
