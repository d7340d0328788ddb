/* eventfd: a counter that is a file. */
#pragma once

#include "sentry/vfs/file.h"

/* `flags` may hold EFD_NONBLOCK and EFD_SEMAPHORE. */
must_check int eventfd_create(const struct creds *creds, unsigned count, int flags, struct file **out);

bool file_is_eventfd(const struct file *file);

/* Adds one to the counter of an eventfd on the kernel's behalf, even if it is full. Never waits. */
void eventfd_signal(struct file *file);
