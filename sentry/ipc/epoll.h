/* epoll: a set of watched files, which keeps a list of those that may be ready. */
#pragma once

#include "base/buf.h"
#include "sentry/vfs/file.h"

/* Takes a file out of every set that watches it. For its last close, while `events` is valid. Never waits. */
void epoll_forget(struct file *file);
