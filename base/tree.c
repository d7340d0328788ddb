#include "base/tree.h"

enum { LEFT, RIGHT };

static int height_of(const struct tree_node *node)
{
	return node ? node->height : 0;
}

static void refresh(const struct tree *tree, struct tree_node *node)
{
	node->height = 1 + MAX(height_of(node->child[LEFT]), height_of(node->child[RIGHT]));
	if (tree->summarize)
		tree->summarize(node);
}

static void attach(struct tree_node *parent, int side, struct tree_node *child)
{
	parent->child[side] = child;
	if (child)
		child->parent = parent;
}

/* Gives `old`'s place under its parent to `heir`. */
static void replace(struct tree *tree, const struct tree_node *old, struct tree_node *heir)
{
	struct tree_node *parent = old->parent;
	*(parent ? &parent->child[parent->child[RIGHT] == old] : &tree->root) = heir;
	if (heir)
		heir->parent = parent;
}

/* Lifts the child on `side` above `node`, and returns it. */
static struct tree_node *rotate(struct tree *tree, struct tree_node *node, int side)
{
	struct tree_node *lifted = node->child[side];
	replace(tree, node, lifted);
	attach(node, side, lifted->child[!side]);
	attach(lifted, !side, node);
	refresh(tree, node);
	refresh(tree, lifted);
	return lifted;
}

void tree_resummarize(struct tree *tree, struct tree_node *node)
{
	for (; node; node = node->parent) {
		refresh(tree, node);
		int lean = height_of(node->child[RIGHT]) - height_of(node->child[LEFT]);
		if (abs(lean) < 2)
			continue;
		int side = lean > 0;
		struct tree_node *tall = node->child[side];
		if (height_of(tall->child[!side]) > height_of(tall->child[side]))
			rotate(tree, tall, !side);
		node = rotate(tree, node, side);
	}
}

void tree_insert(struct tree *tree, struct tree_node *node, uint64_t key)
{
	INVARIANT(!tree_is_linked(node));
	struct tree_node *parent = NULL;
	struct tree_node **place = &tree->root;
	while (*place) {
		parent = *place;
		place = &parent->child[key >= parent->key];
	}
	*node = (struct tree_node){.parent = parent, .key = key};
	*place = node;
	tree->count++;
	tree_resummarize(tree, node);
}

static struct tree_node *outermost(struct tree_node *node, int side)
{
	while (node && node->child[side])
		node = node->child[side];
	return node;
}

void tree_remove(struct tree *tree, struct tree_node *node)
{
	if (!tree_is_linked(node))
		return;
	struct tree_node *lowest_change = node->parent;
	if (node->child[LEFT] && node->child[RIGHT]) {
		struct tree_node *heir = outermost(node->child[RIGHT], LEFT);
		lowest_change = heir->parent == node ? heir : heir->parent;
		replace(tree, heir, heir->child[RIGHT]);
		attach(heir, LEFT, node->child[LEFT]);
		attach(heir, RIGHT, node->child[RIGHT]);
		replace(tree, node, heir);
	} else {
		replace(tree, node, node->child[!node->child[LEFT]]);
	}
	*node = (struct tree_node){.key = node->key};
	tree->count--;
	tree_resummarize(tree, lowest_change);
}

/* The nearest node whose key is `key` or lies on `side` of it. */
static struct tree_node *nearest(const struct tree *tree, uint64_t key, int side)
{
	struct tree_node *best = NULL;
	for (struct tree_node *node = tree->root; node;) {
		bool qualifies = side == RIGHT ? node->key >= key : node->key <= key;
		if (qualifies)
			best = node;
		node = node->child[qualifies ? !side : side];
	}
	return best;
}

struct tree_node *tree_at_least(const struct tree *tree, uint64_t key)
{
	return nearest(tree, key, RIGHT);
}

struct tree_node *tree_at_most(const struct tree *tree, uint64_t key)
{
	return nearest(tree, key, LEFT);
}

struct tree_node *tree_find(const struct tree *tree, uint64_t key)
{
	struct tree_node *node = tree_at_least(tree, key);
	return node && node->key == key ? node : NULL;
}

struct tree_node *tree_first(const struct tree *tree)
{
	return outermost(tree->root, LEFT);
}

struct tree_node *tree_last(const struct tree *tree)
{
	return outermost(tree->root, RIGHT);
}

static struct tree_node *neighbour(const struct tree_node *node, int side)
{
	if (node->child[side])
		return outermost(node->child[side], !side);
	while (node->parent && node->parent->child[side] == node)
		node = node->parent;
	return node->parent;
}

struct tree_node *tree_next(const struct tree_node *node)
{
	return neighbour(node, RIGHT);
}

struct tree_node *tree_previous(const struct tree_node *node)
{
	return neighbour(node, LEFT);
}
