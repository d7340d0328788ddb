/* Character devices: which driver opens a device node. No node ever reaches a device of the host. */
#pragma once

#include "sentry/vfs/inode.h"

struct char_driver {
	unsigned major;
	unsigned first_minor, last_minor;

	/* As inode_ops.open. The number is request->inode->attributes.special_device. Can wait. */
	int (*open)(const struct open_request *request, struct file **out);
};

/* sentry/fs/dev defines the table. A row without `open` ends it. */
extern const struct char_driver char_drivers[];
