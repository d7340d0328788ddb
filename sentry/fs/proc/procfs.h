/* /proc: the sandbox's own processes and limits, in the formats of Linux. It shows nothing of the host's. */
#pragma once

#include "sentry/vfs/filesystem.h"

struct file;
struct process;

filesystem_constructor procfs_create;

/* The process whose /proc/PID directory the file is, or NULL. Gives no reference. */
struct process *procfs_process_of(struct file *file);

/* The CLONE_NEW flag of the namespace that a file from /proc/PID/ns stands for; 0 for any other file. */
int procfs_namespace_of(struct file *file);
