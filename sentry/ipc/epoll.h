/* epoll: a set of watched files, which keeps a list of those that may be ready. */
#pragma once

#include "sentry/abi/poll.h"
#include "sentry/vfs/file.h"

struct epoll;

/* What a set knows a watch by. It holds no reference to the file. */
struct epoll_key {
	struct file *file;
	int fd;
};

must_check int epoll_open(struct task *task, struct file **out);

/* NULL if the file is of another kind. */
struct epoll *epoll_of(struct file *file);

/* The file must be one that can be polled, and not the set itself. None of these waits. */
must_check int epoll_add(struct epoll *epoll, struct task *task, struct epoll_key key,
                         struct abi_epoll_event event);
must_check int epoll_modify(struct epoll *epoll, struct task *task, struct epoll_key key,
                            struct abi_epoll_event event);
must_check int epoll_delete(struct epoll *epoll, struct epoll_key key);

/* Writes up to `most` events to the guest. Returns their count, 0 at the deadline, or an errno. Can wait. */
must_check long epoll_collect(struct epoll *epoll, struct task *task, struct uaddr to, size_t most,
                              int64_t deadline);

/* Takes a file out of every set that watches it. For its last close, while `events` is valid. Never waits. */
void epoll_forget(struct file *file);
