#include "sentry/fs/gofer/node.h"

#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "sentry/fs/gofer/roster.h"
#include "sentry/fs/gofer/watch.h"

/* Keeps the device numbers of host filesystems that are mounted below a root apart from the Sentry's. */
enum { SUBMOUNT_MAJOR_BASE = 1024 };

static struct timespec time_from_wire(struct gofer_time time)
{
	return (struct timespec){time.seconds, time.nanoseconds};
}

static uint64_t hash_identity(struct gofer_identity identity)
{
	return hash_number(identity.number, identity.device);
}

static void make_unfindable(struct gofer_node *node)
{
	if (node->findable)
		hash_remove(&node_fs(node)->nodes, &node->by_identity);
	hash_shrink(&node_fs(node)->nodes);
	node->findable = false;
}

static void make_findable(struct gofer_node *node, struct gofer_identity identity)
{
	struct gofer_fs *fs = node_fs(node);
	node->identity = identity;
	node->inode.attributes.number = identity.number;
	node->inode.attributes.device =
		identity.device == fs->host_device
			? fs->filesystem.device
			: makedev(major(identity.device) + SUBMOUNT_MAJOR_BASE, minor(identity.device));
	hash_insert(&fs->nodes, &node->by_identity, hash_identity(identity));
	node->findable = true;
}

void node_update(struct gofer_node *node, const struct gofer_attributes *attributes, int64_t asked_at)
{
	if (node->may_part && node->findable &&
	    !gofer_identity_equals(node->identity, attributes->identity)) {
		node->may_part = false;
		make_unfindable(node);
		make_findable(node, attributes->identity);
	}
	/* An older reply may even be about a removed file that had the same number. */
	if (asked_at < MAX(node->changed_at, node->asked_at))
		return;
	struct attributes *known = &node->inode.attributes;
	if (known->changed.tv_sec != attributes->changed.seconds ||
	    known->changed.tv_nsec != attributes->changed.nanoseconds) {
		node->xattrs = XATTRS_UNKNOWN;
		alloc_free(take(node->link_text));
		roster_put(take(node->roster));
	}
	/* The host's times may be too coarse to show the list that came with a new mode. */
	if ((known->mode ^ attributes->mode) & ALLPERMS) {
		node->xattrs = XATTRS_UNKNOWN;
		node->without_acl_at = 0;
	}
	known->mode = inode_type(&node->inode) | (attributes->mode & ALLPERMS);
	known->uid = attributes->uid;
	known->gid = attributes->gid;
	known->links = attributes->links;
	known->special_device = makedev(attributes->device_major, attributes->device_minor);
	/* A FUSE server chooses these, and the kernel computes with them. */
	known->size = (int64_t)MIN(attributes->size, INT64_MAX);
	known->blocks = (int64_t)MIN(attributes->blocks, INT64_MAX / S_BLKSIZE);
	known->block_size = attributes->block_size;
	known->accessed = time_from_wire(attributes->accessed);
	known->modified = time_from_wire(attributes->modified);
	known->changed = time_from_wire(attributes->changed);
	known->born = attributes->has_birth ? time_from_wire(attributes->born) : (struct timespec){0};
	node->asked_at = asked_at;
	node->checked_at = sched_now();
}

void node_invalidate(struct gofer_node *node)
{
	node->checked_at = 0;
	node->changed_at = sched_now();
	roster_put(take(node->roster));
}

static struct gofer_node *find(struct gofer_fs *fs, struct gofer_identity identity)
{
	hash_for_each(node, &fs->nodes, hash_identity(identity), struct gofer_node, by_identity) {
		if (gofer_identity_equals(node->identity, identity))
			return node;
	}
	return NULL;
}

static struct gofer_node *create(struct gofer_fs *fs, const struct gofer_attributes *attributes)
{
	struct gofer_node *node = alloc_new(struct gofer_node);
	if (!node)
		return NULL;
	inode_init(&node->inode, &gofer_inode_ops, &fs->filesystem, attributes->mode);
	node->inode.flags = INODE_CACHES_MISSING | INODE_NEEDS_PIN;
	if (fs->shared && S_ISFIFO(attributes->mode))
		node->inode.flags |= INODE_OPENS_ITSELF;
	make_findable(node, attributes->identity);
	return node;
}

static struct gofer_node *reuse_or_create(struct gofer_fs *fs, struct gofer_node *node,
                                          const struct gofer_attributes *attributes, int64_t asked_at)
{
	if (node && inode_type(&node->inode) != (attributes->mode & S_IFMT))
		make_unfindable(take(node));
	node = node ? node_get(node) : create(fs, attributes);
	if (node)
		node_update(node, attributes, asked_at);
	return node;
}

struct gofer_node *node_obtain(struct gofer_fs *fs, const struct gofer_attributes *attributes,
                               int64_t asked_at)
{
	return reuse_or_create(fs, find(fs, attributes->identity), attributes, asked_at);
}

/*
 * overlayfs copies up only the name through which a lower file is changed, and that becomes another file. So
 * no request for one such name may go through another. Only its age tells a lower file from an upper.
 */
static bool may_part_from_links(const struct gofer_fs *fs, const struct gofer_attributes *attributes)
{
	const struct gofer_time *changed = &attributes->changed;
	int64_t seconds = fs->layered_at / NS_PER_SECOND;
	return fs->layered_at && attributes->links > 1 && !S_ISDIR(attributes->mode) &&
	       (changed->seconds < seconds ||
	        (changed->seconds == seconds && changed->nanoseconds < fs->layered_at % NS_PER_SECOND));
}

struct gofer_node *node_obtain_at(struct gofer_fs *fs, struct dentry *parent, const char *name,
                                  const struct gofer_attributes *attributes, int64_t asked_at)
{
	/* A name keeps its node even once the file proves to be an upper one, since it may be open. */
	const struct dentry *cached = fs->layered_at && parent ? dentry_find(parent, name) : NULL;
	struct gofer_node *known = cached ? node_of(cached->inode) : NULL;
	if (known && known->findable && gofer_identity_equals(known->identity, attributes->identity))
		return reuse_or_create(fs, known, attributes, asked_at);
	if (!may_part_from_links(fs, attributes))
		return node_obtain(fs, attributes, asked_at);
	struct gofer_node *node = reuse_or_create(fs, NULL, attributes, asked_at);
	if (node)
		node->may_part = true;
	return node;
}

struct gofer_node *node_obtain_new(struct gofer_fs *fs, const struct gofer_attributes *attributes,
                                   int64_t asked_at)
{
	struct gofer_node *former = find(fs, attributes->identity);
	if (former && former->removals_under_way)
		make_unfindable(former);
	return node_obtain(fs, attributes, asked_at);
}

static void close_descriptors(struct gofer_node *node)
{
	list_remove(&node->kept);
	watch_forget(node);
	gofer_handle_put(take(node->handle));
	host_file_put(take(node->reader));
	host_file_put(take(node->created));
}

void node_release(struct inode *inode)
{
	struct gofer_node *node = node_of(inode);
	struct gofer_fs *fs = node_fs(node);
	make_unfindable(node);
	close_descriptors(node);
	roster_put(node->roster);
	alloc_free(node->link_text);
	alloc_free(node->fifo_ends);
	alloc_free(node->name);

	/* A guest decides how long a chain of parents is, so the outermost call frees it in a loop. */
	list_append(&fs->dying, &node->kept);
	if (fs->dying.count > 1)
		return;
	filesystem_get(&fs->filesystem);
	while ((node = list_first(&fs->dying, struct gofer_node, kept))) {
		node_put(node->parent);
		list_remove(&node->kept);
		alloc_free(node);
	}
	filesystem_put(&fs->filesystem);
}

bool node_is_at(const struct gofer_node *node, const struct gofer_node *parent, const char *name)
{
	return node->parent == parent && !strcmp(node->name, name);
}

static void forget_place(struct gofer_node *node)
{
	node->placed_at = 0;
	alloc_free(take(node->name));
	node_put(take(node->parent));
}

/* A move that was made outside can seem to put a directory below itself, until its new parents are seen. */
static bool is_above(const struct gofer_node *node, const struct gofer_node *below)
{
	if (!inode_is_directory(&node->inode) || node->inode.ref.count == 1)
		return node == below;
	while (below && below != node)
		below = below->parent;
	return below;
}

void node_place(struct gofer_node *node, struct gofer_node *parent, const char *name)
{
	node->misplaced = false;
	if (node->is_root || node_is_at(node, parent, name) || is_above(node, parent))
		return;
	char *copy = alloc_string(name);
	if (!copy)
		return;
	node_get(parent);
	forget_place(node);
	node->parent = parent;
	node->name = copy;
}

void node_unlinked(struct gofer_node *node, const struct gofer_node *parent, const char *name,
                   bool is_counted)
{
	struct attributes *attributes = &node->inode.attributes;
	if (node_is_at(node, parent, name))
		forget_place(node);
	node->names_lost++;
	if (inode_is_directory(&node->inode))
		attributes->links = 0;
	else if (attributes->links && !is_counted)
		attributes->links--;
	if (!attributes->links)
		make_unfindable(node);
	node_keep(node);
	node_invalidate(node);
}

void node_adopt_handle(struct gofer_node *node, uint64_t id)
{
	auto_gofer_handle struct gofer_handle *handle = gofer_handle_adopt(node_fs(node)->gofer->client, id);
	if (handle && !node->handle)
		node->handle = take(handle);
	node_keep(node);
}

static bool is_pinned(const struct gofer_node *node)
{
	/* An open FIFO is not among `open_files`, and without a name only its handle leads to it. */
	return node->is_root || !list_is_empty(&node->open_files) ||
	       (node->inode.opens && !node->inode.attributes.links);
}

void node_close_unused(struct gofer_node *node)
{
	if (!is_pinned(node))
		close_descriptors(node);
	else if (list_is_empty(&node->open_files))
		host_file_put(take(node->reader));
}

void node_trim_kept(struct gofer_files *gofer, size_t keep)
{
	while (gofer->kept.count > keep)
		close_descriptors(list_first(&gofer->kept, struct gofer_node, kept));
}

void node_keep(struct gofer_node *node)
{
	list_remove(&node->kept);
	if (is_pinned(node) || (!node->handle && !node->reader))
		return;
	struct gofer_files *gofer = node_fs(node)->gofer;
	list_append(&gofer->kept, &node->kept);
	node_trim_kept(gofer, gofer_client_spare_descriptors(gofer->client));
}
