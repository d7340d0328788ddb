/* tmpfs: files that live in the Sentry's memory, with or without a name. */
#pragma once

#include "base/compiler.h"

struct container;
struct file;
struct filesystem;
struct task;

/*
 * `options` is mount's text, such as "size=64m,nr_inodes=1k,mode=1777,uid=0,gid=0", or NULL.
 * An unknown option gives -EINVAL.
 */
must_check int tmpfs_create(struct container *container, const char *options, struct filesystem **out);

/*
 * An open, read-write file of `size` zeroes that no folder holds, for memfd_create and System V memory.
 * /proc shows it as "/NAME (deleted)". `seals` are its first F_SEAL_ bits. Can wait.
 */
must_check int tmpfs_create_unlinked(struct task *task, const char *name, uint64_t size, unsigned seals,
                                     struct file **out);

/* F_GET_SEALS and F_ADD_SEALS. Both give -EINVAL for a file of another filesystem. */
long tmpfs_get_seals(struct file *file);
must_check int tmpfs_add_seals(struct file *file, unsigned seals);
