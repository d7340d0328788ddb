/* Opening files by name. Each function can wait, and `out` receives a reference. */
#pragma once

#include "sentry/vfs/lookup.h"

/* As openat, without a descriptor. */
must_check int vfs_open(struct task *task, int dirfd, const char *text, int flags, unsigned mode,
                        struct file **out);

struct open_options {
	int flags;
	unsigned mode;
	unsigned lookup_flags;
	bool to_execute;
};

/* Drops the bits that openat ignores. Never waits. */
struct open_options open_options_from_flags(int flags, unsigned mode);

must_check int vfs_open_with(struct task *task, int dirfd, const char *text, const struct open_options *how,
                             struct file **out);

/* Opens what `path` names, with no check of permissions: for the kernel's own files, such as a memfd. */
must_check int vfs_open_path(struct task *task, const struct path *path, int flags, struct file **out);

/* Keeps a directory within reach when an outsider moves it. Leaves `out` alone if no file is needed. */
must_check int vfs_pin(const struct path *path, struct file **out);

/* O_PATH: a file that only stands for its place. */
must_check int vfs_open_place(const struct path *path, int flags, struct file **out);

/*
 * Opens a program for reading, after execve's checks of type, mode and noexec. `flags` are execveat's.
 * Until the file's last reference goes, opening it for writing fails with ETXTBSY.
 */
must_check int vfs_open_executable(struct task *task, int dirfd, const char *text, int flags,
                                   struct file **out);
