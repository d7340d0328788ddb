/* Whole files and sets of descriptors on the host. These functions are silent. */
#pragma once

#include <fcntl.h>
#include <linux/openat2.h>

#include "base/buf.h"

/* These append the file's content, and leave room for buf_text. -EFBIG beyond the buffer's limit. */
must_check int file_load(int directory, const char *path, struct buf *content);
must_check int descriptor_load(int fd, struct buf *content);

/* Writes to a file that exists, in one call, as /proc and cgroups need it. */
must_check int file_print(int directory, const char *path, const char *format, ...) printf_like(3, 4);

/*
 * Replacing a file so that a reader sees the old content or the new, and never a part: write to the
 * descriptor that the first returns, then call the second with the same name, or the third to give up.
 */
must_check int file_draft(int directory, const char *path, mode_t mode);
must_check int file_publish(int directory, const char *path);
void file_discard(int directory, const char *path);

/* Whether file_draft, in any process, could have made `name` for `path`. */
bool file_is_draft_of(const char *name, const char *path);

/* As mkdir, which gives -EEXIST, after making the parents that are missing. */
must_check int directory_make_with_parents(const char *path, mode_t mode);

/* Whether both paths lead to one file. */
bool file_is_same(const char *first, const char *second);

/* Of a system folder, true for the host's root and not for a user namespace's, as under rootless Podman. */
bool caller_owns(const char *path);

/*
 * The caller's ~/.config, to be freed, or NULL. The host's root has none, so that a daemon's environment
 * cannot choose its settings.
 */
char *caller_config_folder(void);

/* Closes every descriptor but the standard streams and these, of which any may be -1. */
must_check int descriptors_keep_only(const int *kept, size_t count);

/* Puts /dev/null in the place of a descriptor. */
must_check int descriptor_silence(int fd);

/* As openat2 with these RESOLVE_ flags, and closed on exec. Returns a descriptor. */
must_check int file_open_resolving(int directory, const char *path, int flags, mode_t mode, unsigned resolve);
