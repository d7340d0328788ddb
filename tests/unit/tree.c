/* The tree against a plain array, under random insertions and removals. */
#include "base/tree.h"
#include "tests/unit/unit.h"

enum { ITEMS = 200, KEYS = 120, STEPS = 1500 };

struct item {
	struct tree_node node;
	uint64_t inserted_at;
	uint64_t weight;
	uint64_t subtree_weight;
};

static struct item items[ITEMS];

static struct item *item_of(struct tree_node *node)
{
	return tree_item(node, struct item, node);
}

static uint64_t weight_of(struct tree_node *node)
{
	return node ? item_of(node)->subtree_weight : 0;
}

static void sum_weights(struct tree_node *node)
{
	item_of(node)->subtree_weight =
		item_of(node)->weight + weight_of(node->child[0]) + weight_of(node->child[1]);
}

/* Returns the subtree's height. */
static int check_shape(struct tree_node *node, struct tree_node *parent)
{
	if (!node)
		return 0;
	int left = check_shape(node->child[0], node);
	int right = check_shape(node->child[1], node);
	EXPECT(node->parent == parent);
	EXPECT(abs(left - right) <= 1 && node->height == 1 + MAX(left, right));
	EXPECT(weight_of(node) ==
	       item_of(node)->weight + weight_of(node->child[0]) + weight_of(node->child[1]));
	return node->height;
}

static void check_order(const struct tree *tree, size_t count)
{
	struct tree_node *before = NULL;
	size_t visited = 0;
	for (struct tree_node *node = tree_first(tree); node;
	     before = node, node = tree_next(node), visited++) {
		EXPECT(tree_previous(node) == before);
		if (before && before->key == node->key)
			EXPECT(item_of(before)->inserted_at < item_of(node)->inserted_at);
		else if (before)
			EXPECT(before->key < node->key);
	}
	EXPECT(tree_last(tree) == before);
	EXPECT(visited == count && tree->count == count);
}

static int64_t key_or(const struct tree_node *node, int64_t otherwise)
{
	return node ? (int64_t)node->key : otherwise;
}

static void check_searches(const struct tree *tree, int64_t key)
{
	int64_t below = -1;
	int64_t above = KEYS;
	for (const struct item *item = items; item < items + ITEMS; item++) {
		int64_t held = (int64_t)item->node.key;
		if (item->inserted_at && held <= key)
			below = MAX(below, held);
		if (item->inserted_at && held >= key)
			above = MIN(above, held);
	}
	EXPECT(key_or(tree_at_most(tree, (uint64_t)key), -1) == below);
	EXPECT(key_or(tree_at_least(tree, (uint64_t)key), KEYS) == above);
	EXPECT(key_or(tree_find(tree, (uint64_t)key), -1) == (below == key ? key : -1));
}

UNIT_LOOP_TEST(stays_ordered_balanced_and_summarized, 10)
{
	struct prng prng = {(uint64_t)_i};
	struct tree tree = {.summarize = sum_weights};
	size_t count = 0;
	for (uint64_t step = 1; step <= STEPS; step++) {
		struct item *item = &items[prng_below(&prng, ITEMS)];
		item->weight = prng_below(&prng, 1000);
		if (!item->inserted_at) {
			tree_insert(&tree, &item->node, prng_below(&prng, KEYS));
			item->inserted_at = step;
			count++;
		} else if (prng_below(&prng, 4) == 0) {
			tree_resummarize(&tree, &item->node);
		} else {
			tree_remove(&tree, &item->node);
			item->inserted_at = 0;
			count--;
		}
		EXPECT(tree_is_linked(&item->node) == (item->inserted_at != 0));
		check_shape(tree.root, NULL);
		check_order(&tree, count);
		check_searches(&tree, (int64_t)prng_below(&prng, KEYS));
	}
}

UNIT_TEST(removing_a_node_that_is_in_no_tree_does_nothing)
{
	struct tree tree = {0};
	tree_insert(&tree, &items[0].node, UINT64_MAX);
	tree_remove(&tree, &items[1].node);
	ck_assert_uint_eq(tree.count, 1);
	ck_assert_ptr_eq(tree_at_least(&tree, UINT64_MAX), &items[0].node);
}
