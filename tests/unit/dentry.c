/* The name cache: its bound, its refusal of outdated answers, and that it frees all that it holds. */
#include "sentry/vfs/dentry.h"

#include "base/alloc.h"
#include "tests/unit/unit.h"

enum { LIMIT = 16 };

static void release_inode(struct inode *inode)
{
	alloc_free(inode);
}

static void release_filesystem(struct filesystem *filesystem)
{
	alloc_free(filesystem);
}

static struct inode *new_directory(struct filesystem *filesystem)
{
	static const struct inode_ops ops = {.release = release_inode};
	struct inode *inode = alloc_new(struct inode);
	inode_init(inode, &ops, filesystem, S_IFDIR);
	inode->flags = INODE_CACHES_MISSING;
	return inode;
}

static struct dentry *new_root(void)
{
	static const struct filesystem_ops ops = {.release = release_filesystem};
	struct filesystem *filesystem = alloc_new(struct filesystem);
	filesystem_init(filesystem, &ops);
	filesystem->cache_limit = LIMIT;
	auto_inode struct inode *inode = new_directory(filesystem);
	filesystem_put(filesystem);
	return dentry_for_root(inode);
}

static struct dentry *add_directory(struct dentry *parent, const char *name)
{
	auto_inode struct inode *inode = new_directory(parent->inode->filesystem);
	return dentry_record(parent, name, inode);
}

UNIT_TEST(eviction_keeps_the_bound_and_what_is_in_use)
{
	struct dentry *root = new_root();
	struct filesystem *filesystem = root->inode->filesystem;
	struct dentry *parent = add_directory(root, "parent");
	struct dentry *held = add_directory(parent, "held");
	dentry_put(parent);
	for (int i = 0; i < 100 * LIMIT; i++) {
		auto_free char *name = alloc_printf("%d", i);
		EXPECT(dentry_offer(root, name, NULL, filesystem->epoch));
		dentry_cache_age(filesystem);
		EXPECT(filesystem->names.count <= LIMIT);
	}
	ck_assert_ptr_eq(dentry_find(dentry_find(root, "parent"), "held"), held);
}

UNIT_TEST(an_answer_from_before_a_change_is_refused)
{
	struct dentry *root = new_root();
	struct filesystem *filesystem = root->inode->filesystem;
	uint64_t asked = filesystem->epoch;
	dentry_change_begin(root->inode);
	ck_assert_ptr_null(dentry_offer(root, "name", NULL, asked));
	dentry_change_end(root->inode);
	ck_assert_ptr_null(dentry_offer(root, "name", NULL, asked));
	ck_assert_ptr_nonnull(dentry_offer(root, "name", NULL, filesystem->epoch));
}

UNIT_TEST(a_deep_tree_is_deleted_without_recursion_or_leaks)
{
	long objects = ref_live_objects;
	struct dentry *root = new_root();
	struct dentry *at = dentry_get(root);
	for (int depth = 0; depth < 200000; depth++) {
		auto_dentry struct dentry *parent = at;
		at = add_directory(parent, "deeper");
	}
	dentry_delete(dentry_find(root, "deeper"));
	ck_assert_uint_eq(root->inode->filesystem->names.count, 0);
	ck_assert(dentry_is_below(at, root));
	dentry_put(root);
	dentry_put(at);
	ck_assert_int_eq(ref_live_objects, objects);
}

UNIT_TEST(a_move_takes_the_names_below_along)
{
	struct dentry *root = new_root();
	struct dentry *moved = add_directory(root, "old");
	struct dentry *child = add_directory(moved, "child");
	struct dentry *destination = add_directory(root, "destination");
	dentry_move(moved, destination, alloc_string("new"));
	ck_assert_ptr_null(dentry_find(root, "old"));
	ck_assert_ptr_eq(dentry_find(dentry_find(destination, "new"), "child"), child);
}
