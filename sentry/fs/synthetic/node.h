/* What the inodes and the open files of a synthetic filesystem share. */
#pragma once

#include "sentry/fs/synthetic/synthetic.h"

struct synthetic_node {
	struct inode inode;
	const struct synthetic_entry *entry;
	struct subject subject; /* holds references */
	bool found_by_subject;  /* the process that it is about looked it up */
};

struct synthetic_file {
	struct file file;
	struct buf content;  /* made anew by each read from the start, so that the reads after it agree */
	uint64_t exec_count; /* for its queries */
};

extern const struct snapshot_kind synthetic_node_kind, synthetic_file_kind;

static inline struct synthetic_node *synthetic_node_of(struct inode *inode)
{
	return container_of(inode, struct synthetic_node, inode);
}

/* -ESRCH if the subject is gone. Declare the query as `auto_query struct query query = {0}`. */
must_check int query_begin(struct query *query, struct synthetic_node *node, struct task *caller);
void query_end(struct query *query);
#define auto_query __attribute__((cleanup(query_end)))

/* The same, and -EACCES if the entry needs a right of inspection that the caller lacks. */
must_check int query_begin_inspection(struct query *query, struct synthetic_node *node, struct task *caller);

/* Appends the content of a file or a link. Can wait. */
must_check int synthetic_show(const struct synthetic_entry *entry, const struct query *query,
                              struct buf *out);

/* The child of a directory with the lowest position that is at least `from`. */
bool synthetic_next_child(const struct synthetic_entry *directory, const struct query *query, int64_t from,
                          struct member *child);

/* The same for every lookup of this child, in every sandbox. */
uint64_t synthetic_child_number(const struct inode *directory, const struct member *child);

/* inode_ops.open. */
int synthetic_open(const struct open_request *request, struct file **out);

/* A file of text or a directory, without asking about its subject. NULL without memory. */
must_check struct synthetic_file *synthetic_file_create(const struct path *path, int flags);
