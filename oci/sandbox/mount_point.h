/* The one way in which oci/ opens a path in a container's root. No name or link in it can lead outside. */
#pragma once

#include <sys/types.h>

#include "sentry/boot_spec.h"

struct mount_point {
	int fd; /* O_PATH */
	mode_t mode;
	bool created;
};

/* Returns an O_PATH descriptor of what is at `path` already, as if `root` were "/". Silent. */
must_check int mount_point_find(int root, const char *path);

/*
 * The bind among the first `count` mounts in whose destination `path` lies, and which has the `rest` of it
 * by no link that leaves it; or -1. From the root, the image's links could lead the first part of that path
 * elsewhere by now. `roots` is as for rootfs_enter.
 */
int mount_point_find_bind(const struct mount_request *mounts, size_t count, const int *roots,
                          const char *path, const char **rest);

/*
 * Opens `path` as if `root` were "/", and makes what is missing of it, at the far end of a dangling link too:
 * directories, and last a directory or an empty file. The root itself gives -EBUSY. Silent.
 */
must_check int mount_point_open(int root, const char *path, bool directory, struct mount_point *out);
