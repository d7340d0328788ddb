#include "sentry/vfs/name_chain.h"

#include "sentry/container.h"
#include "sentry/vfs/walk.h"

bool name_is_valid(const char *name)
{
	return *name && strlen(name) <= NAME_LENGTH_MAX && !strchr(name, '/') && strcmp(name, ".") != 0 &&
	       strcmp(name, "..") != 0;
}

void name_chain_put(const struct dentry *dentry, struct buf *out)
{
	size_t length = 0;
	for (const struct dentry *at = dentry; at->parent; at = at->parent)
		length += strlen(at->name) + (at != dentry);
	uint8_t *text = length ? buf_put_space(out, length) : NULL;
	for (const struct dentry *at = dentry; text && at->parent; at = at->parent) {
		if (at != dentry)
			text[--length] = '/';
		size_t size = strlen(at->name);
		length -= size;
		memcpy(text + length, at->name, size);
	}
}

static int follow_name(const struct lookup *lookup, struct dentry **out)
{
	if (!name_is_valid(lookup->name))
		return -EINVAL;
	if (!inode_is_directory(lookup->parent->inode))
		return -ENOTDIR;
	auto_unlock struct mutex *names = mutex_lock(&lookup->parent->inode->lock);
	auto_dentry struct dentry *child = NULL;
	int error = lookup_child_locked(lookup, &child);
	if (error || !child->inode)
		return error ?: -ENOENT;
	*out = take(child);
	return 0;
}

int name_chain_follow(struct task *task, struct dentry *root, const char *chain, bool will_open,
                      struct dentry **out)
{
	auto_dentry struct dentry *at = dentry_get(root);
	struct lookup lookup = {.task = task,
	                        .rest = chain,
	                        .walk = lookup_new_walk(),
	                        .open_flags = will_open ? O_RDONLY : -1};
	for (const char *start = chain; *lookup.rest; start = lookup.rest + 1) {
		char name[NAME_LENGTH_MAX + 2] = "";
		lookup.rest = strchrnul(start, '/');
		lookup.name = memcpy(name, start, MIN((size_t)(lookup.rest - start), sizeof(name) - 1));
		auto_dentry struct dentry *parent = lookup.parent = take(at);
		int error = follow_name(&lookup, &at);
		if (error)
			return error;
	}
	*out = take(at);
	return 0;
}

/* The walk takes a name that is out of date from the cache. If it fails otherwise, the name is believed. */
bool name_chain_holds(struct task *task, struct dentry *dentry)
{
	if (!dentry->parent)
		return dentry == dentry->inode->filesystem->root;
	struct dentry *root = dentry->parent->inode->filesystem->root;
	if (dentry_is_cached(dentry) && root && root->inode->ops->is_fresh) {
		auto_buf struct buf chain = buf_growing(NAME_CHAIN_MAX);
		auto_dentry struct dentry *found = NULL;
		name_chain_put(dentry, &chain);
		const char *text = buf_text(&chain);
		if (!chain.error)
			ignore_result(name_chain_follow(task, root, text, false, &found));
	}
	return dentry_is_cached(dentry);
}

static struct dentry *first_cached_name(const struct inode *inode)
{
	list_for_each(dentry, &inode->filesystem->names_by_age, struct dentry, by_age)
		if (dentry->inode == inode)
			return dentry_get(dentry);
	return NULL;
}

struct dentry *name_chain_search(struct inode *inode, struct task *task)
{
	for (;;) {
		auto_dentry struct dentry *dentry = first_cached_name(inode);
		if (!dentry || name_chain_holds(task, dentry))
			return take(dentry);
	}
}

void name_chain_describe(const struct container *container, const struct dentry *root, const char *chain,
                         struct buf *out)
{
	struct path top = mount_table_root(container->mounts);
	list_for_each(mount, &container->mounts->mounts, struct mount, in_table) {
		if (mount->root != root)
			continue;
		if (mount != top.mount || !*chain)
			path_put_name(&(struct path){mount, mount->root}, &top, out);
		break;
	}
	if (*chain)
		buf_printf(out, "/%s", chain);
}
