/*
 * The host's copy of the locks on a volume's file. One description holds all the sandbox's locks on ranges,
 * and one its flocks. Each is a guest's own if it can be, since outsiders notice an open for writing.
 */
#pragma once

#include "sentry/vfs/file.h"

/* The operations of file_ops with these names. */
int gofer_prepare_locks(struct file *file);
int gofer_mirror_lock(struct file *file, struct host_lock *lock, bool test);
