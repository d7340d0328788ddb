/* The bytes of a regular file in a snapshot. */
#pragma once

#include "sentry/fs/tmp/node.h"
#include "sentry/snapshot/references.h"

/* They are in `file`, or else are `stored` bytes and then zeroes. */
struct saved_data {
	struct host_file *file; /* a reference */
	bool borrowed;          /* it is the image's own */
	const void *bytes;
	size_t stored;
	uint8_t *copy;  /* holds `bytes` if they come from a pool */
	uint64_t pages; /* that it had, which fallocate can make more than its data needs */
};

/* The first `size` bytes of a host file that is open for reading. NULL stands for zeroes. Can wait. */
void save_host_data(struct saver *saver, const struct host_file *file, int64_t size);

/* Those of a node, in the same fields. If it is `pooled`, tmp_save_to_pool has had it. */
void tmp_save_data(struct saver *saver, struct tmp_node *node, bool pooled);

/*
 * Many small files lie end to end in one memory file, the pool, since the Sentry holds a record whole. These
 * give a node's share of it, which may be 0, and append that.
 */
size_t tmp_pooled_size(const struct tmp_node *node);
void tmp_save_to_pool(struct saver *saver, struct tmp_node *node);

struct data_pool {
	struct host_file *file; /* or NULL */
	uint64_t size, position;
};

/* Data with holes goes straight to the empty `target`, since it may not fit in memory, and none is returned.
 */
must_check struct saved_data load_data(struct loader *loader, int64_t size, const struct host_file *target);
void saved_data_release(struct saved_data *data);
#define auto_saved_data __attribute__((cleanup(saved_data_release)))

/* Loads them into a node that has only its size. `pool` may be NULL. */
void tmp_load_data(struct loader *loader, struct tmp_node *node, struct data_pool *pool);
