/* A POSIX message queue: an inode of the mqueue filesystem, and the files that are opened on it. */
#pragma once

#include "sentry/abi/ipc.h"
#include "sentry/abi/signal.h"
#include "sentry/vfs/inode.h"

enum { MQUEUE_PRIORITIES = 32768, MQUEUE_COOKIE_SIZE = 32 };

/* Who is told when a message arrives in an empty queue that nobody waits on. */
struct mqueue_notification {
	struct process *process; /* a reference, or NULL if there is nobody */
	struct file *file;       /* through which it was asked for; it ends no later than that */
	int method;              /* SIGEV_SIGNAL, SIGEV_THREAD or SIGEV_NONE */
	int signal;
	uint64_t value;
	uint64_t exec_count; /* the process's when it asked; set by mqueue_request_notification */

	/* For SIGEV_THREAD: libc waits on a netlink socket for its cookie, and then starts the thread. */
	struct file *socket; /* a reference */
	uint8_t cookie[MQUEUE_COOKIE_SIZE];
};

/* 0 once the process has executed another program, which did not ask for it and may be privileged. */
int mqueue_signal_due(const struct mqueue_notification *notification);

struct mqueue {
	struct inode inode;
	int64_t messages_max, message_size_max;
	struct tree messages; /* the most urgent first */
	size_t bytes;
	struct wait_queue changes;
	unsigned receivers; /* that are blocked */
	struct mqueue_notification notification;

	/* The filesystem's own. */
	struct list_link in_filesystem;
	uint32_t creator;
	char name[NAME_LENGTH_MAX + 1]; /* empty once it is unlinked */
};

struct mqueue_message {
	struct tree_node node;
	unsigned priority;
	size_t size;
	uint8_t bytes[];
};

/* For the inode's operations. The second frees what the queue holds, but not the queue. */
must_check int mqueue_open(const struct open_request *request, struct file **out);
void mqueue_clear(struct mqueue *queue);

/* Takes the message, whether or not there is room, and tells no one. */
void mqueue_push(struct mqueue *queue, struct mqueue_message *message);

extern const struct snapshot_kind mqueue_kind, mqueue_file_kind;

/* NULL for a file of another kind. */
struct mqueue *mqueue_of_file(const struct file *file);

/*
 * Both give -EAGAIN under O_NONBLOCK, -ETIMEDOUT or -ERESTARTSYS, and can wait. Messages are from ipc_alloc.
 */
must_check int mqueue_send(struct task *task, struct file *file, struct mqueue_message *message,
                           int64_t deadline);
must_check int mqueue_receive(struct task *task, struct file *file, struct mqueue_message **out,
                              int64_t deadline);

/* -EBUSY if a process has asked already. Takes its own references. Both can wait. */
must_check int mqueue_request_notification(struct mqueue *queue, const struct mqueue_notification *request);
void mqueue_cancel_notification(struct mqueue *queue);
