/* The last step of pipe and socketpair. */
#pragma once

#include "sentry/vfs/file.h"

/* Installs both files and writes their descriptors to the guest, or does neither. Drops both references. */
must_check int fd_pair_install(struct task *task, struct file *files[2], bool close_on_exec, struct uaddr to);
