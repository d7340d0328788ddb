/* The one way in which oci/ opens a path in a container's root. No name or link in it can lead outside. */
#pragma once

#include <sys/types.h>

#include "base/compiler.h"

struct mount_point {
	int fd; /* O_PATH */
	mode_t mode;
	bool created;
};

/* Returns an O_PATH descriptor of what is at `path` already, as if `root` were "/". Silent. */
must_check int mount_point_find(int root, const char *path);

/* Whether a relative path leads to something below `directory`, by no link that leaves it. */
bool mount_point_is_below(int directory, const char *path);

/*
 * Opens `path` as if `root` were "/", and makes what is missing of it, at the far end of a dangling link too:
 * directories, and last a directory or an empty file. The root itself gives -EBUSY. Silent.
 */
must_check int mount_point_open(int root, const char *path, bool directory, struct mount_point *out);
