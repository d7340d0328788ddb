/* The devices that a guest has. Each is implemented here or in sentry/tty, and none is the host's. */
#pragma once

#include "sentry/vfs/inode.h"

enum { MAJOR_MEMORY = 1, MAJOR_TERMINAL = 5, MAJOR_PTY_SLAVE = 136 };
enum { MINOR_NULL = 3, MINOR_ZERO = 5, MINOR_FULL = 7, MINOR_RANDOM = 8, MINOR_URANDOM = 9 };
enum { MINOR_OWN_TERMINAL = 0, MINOR_PTMX = 2 };

/* Makes the nodes and links that the OCI specification promises in /dev, but for any that exist. Can wait. */
must_check int dev_populate(struct task *task);

/* The driver of MAJOR_MEMORY. */
int memory_device_open(const struct open_request *request, struct file **out);
