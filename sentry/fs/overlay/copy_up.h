/* Copying what a lower file holds into the layer, ahead of a change to it. All can wait. */
#pragma once

#include "sentry/fs/overlay/node.h"

/*
 * Anchors a regular file and gives it its own bytes, cut short at `size_max`. `lower` is its open lower
 * file, or NULL. Others go on reading the lower file meanwhile, and still do after a failure.
 */
must_check int overlay_copy_data(struct overlay_node *node, struct file *lower, int64_t size_max);

/*
 * Anchors a node and gives it its own extended attributes. It needs them with its own bytes or mode too, or
 * the host's capabilities and access control list would apply to those.
 */
must_check int overlay_copy_xattrs(struct overlay_node *node);
