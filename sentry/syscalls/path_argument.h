/* The ways in which a syscall names a file: a path in guest memory, or a descriptor. */
#pragma once

#include "sentry/vfs/lookup.h"

must_check int path_argument_read(struct task *task, struct uaddr address, char text[PATH_SIZE]);

/* Reads the path and resolves it with lookup_flags. Can wait. */
must_check int path_argument_lookup(struct task *task, int dirfd, struct uaddr address, unsigned flags,
                                    struct path *out);

/* The same with vfs_lookup_permitted. Can wait. */
must_check int path_argument_permitted(struct task *task, int dirfd, struct uaddr address, unsigned flags,
                                       int access, struct path *out);

/* path_argument_lookup for a call whose only flags are AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH. Can wait. */
must_check int path_argument_lookup_at(struct task *task, int dirfd, struct uaddr address, int at_flags,
                                       struct path *out);

/* The path of an open file. Only the second takes one that was opened with O_PATH. */
must_check int path_argument_of_file(struct task *task, int fd, struct path *out);
must_check int path_argument_of_any_file(struct task *task, int fd, struct path *out);
