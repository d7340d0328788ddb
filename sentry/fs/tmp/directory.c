#include "sentry/fs/tmp/directory.h"

#include <dirent.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "sentry/fs/tmp/quota.h"
#include "sentry/system/budget.h"

static uint64_t name_hash(const char *name)
{
	return hash_bytes(name, strlen(name), 0);
}

static struct tmp_entry *find(struct inode *directory, const char *name)
{
	const struct hash *by_name = &tmp_node_of(directory)->directory.by_name;
	if (!by_name->count)
		return NULL;
	hash_for_each(entry, by_name, name_hash(name), struct tmp_entry, by_name) {
		if (!strcmp(entry->name, name))
			return entry;
	}
	return NULL;
}

static struct tmp_entry *entry_create(const char *name)
{
	size_t size = strlen(name) + 1;
	struct tmp_entry *entry = alloc_zeroed(1, sizeof(*entry) + size);
	if (entry)
		memcpy(entry->name, name, size);
	return entry;
}

/* Takes `entry`, and a new reference to `inode`. The directory's own counts follow; the inode's do not. */
static void attach(struct inode *directory, struct tmp_entry *entry, struct inode *inode)
{
	struct tmp_directory *entries = &tmp_node_of(directory)->directory;
	entry->inode = inode_get(inode);
	hash_insert(&entries->by_name, &entry->by_name, name_hash(entry->name));
	tree_insert(&entries->by_age, &entry->by_age, ++entries->last_serial);
	quota_count(tmp_fs_of(directory), quota_cost_of_name(entry->name));
	directory->attributes.size = saturating_add(directory->attributes.size, TMP_ENTRY_SIZE);
	directory->attributes.links += inode_is_directory(inode);
	inode_touch_modified(directory);
}

/* The reverse, which gives `entry` back. The caller holds a reference to its inode. */
static struct tmp_entry *detach(struct inode *directory, struct tmp_entry *entry)
{
	struct tmp_directory *entries = &tmp_node_of(directory)->directory;
	hash_remove(&entries->by_name, &entry->by_name);
	tree_remove(&entries->by_age, &entry->by_age);
	quota_count(tmp_fs_of(directory), -quota_cost_of_name(entry->name));
	directory->attributes.size = saturating_add(directory->attributes.size, -TMP_ENTRY_SIZE);
	directory->attributes.links -= inode_is_directory(entry->inode);
	inode_touch_modified(directory);
	inode_put(take(entry->inode));
	return entry;
}

struct inode *tmp_directory_find(struct inode *directory, const char *name)
{
	struct tmp_entry *entry = find(directory, name);
	return entry ? entry->inode : NULL;
}

int tmp_directory_adopt(const struct entry *entry)
{
	struct tmp_entry *added = entry_create(entry->name);
	if (!added)
		return -ENOMEM;
	struct attributes before = entry->directory->attributes;
	attach(entry->directory, added, entry->inode);
	entry->directory->attributes = before;
	return 0;
}

void tmp_directory_reorder(struct inode *directory, const char *name, uint64_t serial)
{
	struct tree *by_age = &tmp_node_of(directory)->directory.by_age;
	struct tmp_entry *entry = find(directory, name);
	tree_remove(by_age, &entry->by_age);
	tree_insert(by_age, &entry->by_age, serial);
}

void tmp_directory_discard(struct inode *directory, struct tmp_entry *entry)
{
	auto_inode struct inode *inode = inode_get(entry->inode);
	alloc_free(detach(directory, entry));
}

void tmp_directory_put_names(struct inode *directory, struct buf *names)
{
	const struct tree *by_age = &tmp_node_of(directory)->directory.by_age;
	for (struct tree_node *next = tree_first(by_age); next; next = tree_next(next))
		buf_put_string(names, tree_item(next, struct tmp_entry, by_age)->name);
}

int tmp_lookup(struct inode *directory, const struct lookup *lookup, struct inode **out)
{
	struct inode *found = tmp_directory_find(directory, lookup->name);
	if (!found)
		return -ENOENT;
	*out = inode_get(found);
	return 0;
}

int tmp_create(struct inode *directory, const struct new_node *request, struct inode **out)
{
	if (!request->name)
		return tmp_node_create(tmp_fs_of(directory), request, out);
	if (find(directory, request->name))
		return -EEXIST;
	auto_free struct tmp_entry *entry = entry_create(request->name);
	int result = entry ? tmp_node_create(tmp_fs_of(directory), request, out) : -ENOMEM;
	if (result == 0)
		attach(directory, take(entry), *out);
	return result;
}

int tmp_link(const struct entry *entry)
{
	struct tmp_fs *fs = tmp_fs_of(entry->directory);
	struct attributes *attributes = &entry->inode->attributes;
	if (find(entry->directory, entry->name))
		return -EEXIST;
	if ((attributes->links && fs->inodes >= fs->inode_limit) ||
	    !quota_admits(fs, quota_cost_of_name(entry->name)) || !budget_has_memory(BUDGET_LASTING, 0))
		return -ENOSPC;
	struct tmp_entry *added = entry_create(entry->name);
	if (!added)
		return -ENOMEM;
	attach(entry->directory, added, entry->inode);
	fs->inodes += attributes->links > 0;
	attributes->links++;
	inode_touch_changed(entry->inode);
	return 0;
}

static bool has_entries(struct inode *inode)
{
	return inode_is_directory(inode) && tmp_node_of(inode)->directory.by_age.count;
}

static void drop_link(struct inode *inode)
{
	inode->attributes.links = inode_is_directory(inode) ? 0 : inode->attributes.links - 1;
	tmp_fs_of(inode)->inodes -= inode->attributes.links > 0;
	inode_touch_changed(inode);
}

/* The entry, if it still is what the VFS saw. */
static struct tmp_entry *find_exactly(const struct entry *entry)
{
	struct tmp_entry *found = find(entry->directory, entry->name);
	return found && found->inode == entry->inode ? found : NULL;
}

int tmp_remove(const struct entry *entry)
{
	struct tmp_entry *found = find_exactly(entry);
	if (!found)
		return -ENOENT;
	if (has_entries(entry->inode))
		return -ENOTEMPTY;
	drop_link(entry->inode);
	alloc_free(detach(entry->directory, found));
	return 0;
}

int tmp_rename(const struct entry *from, const struct entry *to, unsigned flags)
{
	if (flags & ~(unsigned)(RENAME_NOREPLACE | RENAME_EXCHANGE))
		return -EINVAL;
	struct tmp_entry *source = find_exactly(from);
	struct tmp_entry *target = find(to->directory, to->name);
	if (!source || (target ? target->inode : NULL) != to->inode)
		return -ENOENT;
	bool exchange = target && (flags & RENAME_EXCHANGE);
	if (target && !exchange && has_entries(to->inode))
		return -ENOTEMPTY;
	/* A name that stays keeps its place, or a listing that is under way would miss it. */
	uint64_t source_serial = source->by_age.key, target_serial = target ? target->by_age.key : 0;
	target = target ? detach(to->directory, target) : entry_create(to->name);
	if (!target)
		return -ENOMEM;

	detach(from->directory, source);
	attach(to->directory, target, from->inode);
	if (target_serial)
		tmp_directory_reorder(to->directory, to->name, target_serial);
	inode_touch_changed(from->inode);
	if (exchange) {
		attach(from->directory, source, to->inode);
		tmp_directory_reorder(from->directory, from->name, source_serial);
		inode_touch_changed(to->inode);
		return 0;
	}
	if (to->inode)
		drop_link(to->inode);
	alloc_free(source);
	return 0;
}

/* Newest first, so that a reader which renames each entry comes to an end. A position is a serial number. */
int tmp_list(struct file *file, struct listing *listing)
{
	const struct tree *by_age = &tmp_node_of(file_inode(file))->directory.by_age;
	for (struct tree_node *next = tree_at_most(by_age, (uint64_t)listing->position - 1); next;
	     next = tree_previous(next)) {
		const struct tmp_entry *entry = tree_item(next, struct tmp_entry, by_age);
		const struct attributes *attributes = &entry->inode->attributes;
		if (!listing_add(listing, entry->name, attributes->number, IFTODT(attributes->mode),
		                 (int64_t)next->key))
			break;
	}
	return 0;
}

void tmp_directory_clear(struct tmp_node *node)
{
	struct tmp_fs *fs = tmp_fs_of(&node->inode);
	struct list *dropped = &fs->dropped;
	bool nested = !list_is_empty(dropped);
	for (struct tree_node *next = tree_first(&node->directory.by_age); next; next = tree_next(next))
		list_append(dropped, &tree_item(next, struct tmp_entry, by_age)->dropped);
	hash_clear(&node->directory.by_name);

	/* A guest decides how deep the tree is, so the outermost call frees all of it in a loop. */
	struct tmp_entry *entry;
	while (!nested && (entry = list_first(dropped, struct tmp_entry, dropped))) {
		quota_count(fs, -quota_cost_of_name(entry->name));
		inode_put(entry->inode);
		list_remove(&entry->dropped);
		alloc_free(entry);
	}
}
