#include "tests/checked/teardown.h"

#include "base/alloc.h"
#include "sentry/boot_steps.h"
#include "sentry/fs/gofer/node.h"
#include "sentry/ipc/mqueue_fs.h"
#include "sentry/ipc/namespace.h"
#include "sentry/net/namespace.h"
#include "sentry/net/rights.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/vfs/mount.h"

static void remove_system_v_objects(struct task *task)
{
	const struct ipc_namespace *ipc = task->container->ipc;
	const struct sysv_object *object;
	while ((object = sysv_next(&ipc->semaphore_sets, NULL)))
		INVARIANT(sys_semctl(task, object->id, 0, IPC_RMID, 0) == 0);
	while ((object = sysv_next(&ipc->queues, NULL)))
		INVARIANT(sys_msgctl(task, object->id, IPC_RMID, uaddr_at(0)) == 0);
	/* A segment that is wrongly still attached outlives its removal. */
	for (size_t left = ipc->segments.by_index.count; left; left--)
		INVARIANT(sys_shmctl(task, sysv_next(&ipc->segments, NULL)->id, IPC_RMID, uaddr_at(0)) == 0);
}

static const struct mqueue *first_named_queue(const struct inode *root)
{
	list_for_each(queue, &mqueue_fs_of(root)->queues, struct mqueue, in_filesystem)
		if (queue->name[0])
			return queue;
	return NULL;
}

/* Not by listing the folder, which leaves out a queue that a damaged image has given the number 0. */
static void remove_message_queues(struct task *task)
{
	const struct inode *root = task->container->ipc->mqueue_root;
	for (const struct mqueue *queue; root && (queue = first_named_queue(root));) {
		char name[sizeof(queue->name)];
		memcpy(name, queue->name, sizeof(name));
		INVARIANT(mqueue_fs_unlink(task, name) == 0);
	}
}

static void remove_ipc(struct container *container)
{
	auto_kernel_task struct task *task = NULL;
	INVARIANT(boot_create_task(container, NULL, &task) == 0);
	remove_system_v_objects(task);
	remove_message_queues(task);
}

static void unmount_all(struct mount_table *table)
{
	for (struct mount *mount; (mount = list_first(&table->root->children, struct mount, sibling));) {
		mount->flags &= ~(unsigned)MOUNT_LOCKED;
		INVARIANT(mount_detach(mount, true) == 0);
	}
	list_remove(&table->root->in_table);
	table->root->table = NULL;
	mount_put(table->root);
	hash_clear(&table->by_place);
	alloc_free(table);
}

void container_tear_down(struct container *container)
{
	/* As on Linux, sockets that hold only each other wait for the next socket to be closed. */
	rights_suspect_cycles(container->net);
	rights_settle(container->net);
	remove_ipc(container);
	unmount_all(take(container->mounts));
	struct inode *queues = take(container->ipc->mqueue_root);
	inode_put(queues);
	filesystem_put(take(container->unlinked_files));
	alloc_free(take(container->net->outside.scratch));
}
