/*
 * Feeds a guest's inotify watches on a volume from the host's, so that it hears of changes from outside.
 * Where the host has no watch to spare, the guest hears only of the sandbox's own.
 */
#pragma once

#include "sentry/vfs/inode.h"

/* Zeroed, there are none. */
struct subscriptions {
	struct host_file *instance;
	struct host_watch readable;
	struct hash by_number;
	struct list ended; /* the Gofer has yet to hear of these */
	bool reading;      /* passing a report on can ask for newer ones, which must wait their turn */
	bool cancelling;
	struct timer retry; /* for when there was no memory to start cancelling */
	/* Held across a request: one host file has one number, whichever volumes show it. */
	struct mutex lock;
};

/* inode_ops.watch, unwatch and has_reported. */
void gofer_subscribe(struct inode *inode);
void gofer_unsubscribe(struct inode *inode);
bool gofer_has_reported(struct inode *inode, uint32_t event);
