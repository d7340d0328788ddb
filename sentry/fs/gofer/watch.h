/* Watches on the busy directories of volumes, through the host's inotify. Without one, nothing is lost but
 * time. */
#pragma once

#include "sentry/fs/gofer/node.h"

/* Counts a request about the directory's names, and starts a watch once that is worth its cost. Can wait. */
void watch_if_busy(struct gofer_node *directory);

/* Starts one at once if any are in use: after a listing, its entries are likely to be asked about. Can wait.
 */
void watch_before_listing(struct gofer_node *directory);

/* For when its handle goes, which ends the watch on the host. */
void watch_forget(struct gofer_node *directory);

/* Takes in what the host has reported so far. */
void watch_read_reports(struct gofer_files *gofer);

/* Whether the directory was watched all the time from `since`, and `name` did not change; or nothing, for
 * NULL. */
bool watch_saw_no_change(const struct gofer_node *directory, const char *name, int64_t since);
