/* The pages that a tmpfs file counts for: in its filesystem, its quota and the budget. Nothing here waits. */
#pragma once

#include "sentry/fs/tmp/node.h"

enum { SECTORS_PER_PAGE = TMP_PAGE / 512 };

uint64_t tmp_pages_in(uint64_t size);

/* Records how many pages the file has. The second is for any other change that its count rests on. */
void tmp_pages_count_as(struct tmp_node *node, uint64_t pages);
void tmp_pages_charge(struct tmp_node *node);

/* How much of a range fits. */
uint64_t tmp_pages_room_for(const struct tmp_node *node, uint64_t offset, uint64_t length);

/* Gives -ENOSPC, and reports a limit of the sandbox that is the cause. */
int tmp_pages_refuse(const struct tmp_node *node, uint64_t offset, uint64_t length);

/* These bracket a wait, during which other files are written and must not be promised the same pages. */
int64_t tmp_pages_promise(struct tmp_node *node, int64_t offset, uint64_t length);
void tmp_pages_end_promise(struct tmp_node *node, int64_t pages);

/* Whether the budget, and the quota, could take a file of this size with its holes. */
bool tmp_pages_can_prepay(const struct tmp_node *node, int64_t size);
bool tmp_pages_can_reserve(const struct tmp_node *node, uint64_t size);

/* Has the holes count in the quota, if this mapping can fill them. */
must_check int tmp_pages_reserve_holes(struct tmp_node *node, const struct map_intent *intent);

/* After the host has allocated a range, and after it has freed the whole pages from `offset` to `end`. */
void tmp_pages_note_allocated(struct tmp_node *node, uint64_t offset, uint64_t length);
void tmp_pages_note_freed(struct tmp_node *node, uint64_t offset, uint64_t end);
