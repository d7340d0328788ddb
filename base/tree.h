/* An intrusive, balanced (AVL) tree ordered by a 64-bit key. A zeroed tree is empty; it owns nothing. */
#pragma once

#include "base/compiler.h"

struct tree_node {
	struct tree_node *child[2];
	struct tree_node *parent;
	uint64_t key;
	int height; /* 0 while in no tree */
};

struct tree {
	struct tree_node *root;
	size_t count;
	/* Optional: recomputes what a node knows about its subtree, from itself and its children. */
	void (*summarize)(struct tree_node *node);
};

/* Equal keys are allowed, and keep the order of their insertion. */
void tree_insert(struct tree *tree, struct tree_node *node, uint64_t key);

/* Does nothing to a node that is in no tree. */
void tree_remove(struct tree *tree, struct tree_node *node);

/* Brings the summaries up to date after a change to what they are computed from. */
void tree_resummarize(struct tree *tree, struct tree_node *node);

/* Each returns NULL when there is no such node. */
struct tree_node *tree_find(const struct tree *tree, uint64_t key);
struct tree_node *tree_at_least(const struct tree *tree, uint64_t key);
struct tree_node *tree_at_most(const struct tree *tree, uint64_t key);
struct tree_node *tree_first(const struct tree *tree);
struct tree_node *tree_last(const struct tree *tree);
struct tree_node *tree_next(const struct tree_node *node);
struct tree_node *tree_previous(const struct tree_node *node);

static inline bool tree_is_linked(const struct tree_node *node)
{
	return node->height != 0;
}

static inline void *tree_owner(struct tree_node *node, size_t offset)
{
	return node ? (char *)node - offset : NULL;
}

/* The object that holds the node, or NULL. */
#define tree_item(node, type, member) ((type *)tree_owner(node, offsetof(type, member)))
