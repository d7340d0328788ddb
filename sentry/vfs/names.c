#include "sentry/vfs/names.h"

#include <unistd.h>

#include "sentry/system/sysctl.h"
#include "sentry/task/task.h"
#include "sentry/vfs/directory.h"
#include "sentry/vfs/notify.h"

static int make(struct task *task, struct path_at at, const struct new_node *node, struct path *out)
{
	int error, attempts = 0;
	do {
		auto_walk struct walk walk = {0};
		error = walk_to_parent(&walk, task, at) ?: directory_create(&walk, node);
		if (!error && out)
			*out = path_take(&walk.at);
	} while (lookup_should_retry(&error, &attempts));
	return error;
}

int vfs_make_node(struct task *task, struct path_at at, uint32_t mode, uint64_t special_device,
                  struct path *out)
{
	return make(task, at,
	            &(struct new_node){.mode = mode, .special_device = special_device, .open_flags = -1},
	            out);
}

int vfs_make_socket(struct task *task, struct path_at at, uint32_t mode, struct socket_binding *binding,
                    struct path *out)
{
	return make(task, at,
	            &(struct new_node){.mode = S_IFSOCK | mode, .open_flags = -1, .binding = binding}, out);
}

int vfs_may_create(struct task *task, struct path_at at)
{
	auto_walk struct walk walk = {0};
	int error = walk_to_parent(&walk, task, at);
	if (error)
		return error;
	error = walk_step(&walk, false);
	if (error != -ENOENT)
		return error ? error : -EEXIST;
	return directory_may_add(&walk);
}

int vfs_make_symlink(struct task *task, struct path_at at, const char *target)
{
	if (!*target)
		return -ENOENT;
	return make(task, at,
	            &(struct new_node){.mode = S_IFLNK | ACCESSPERMS, .target = target, .open_flags = -1},
	            NULL);
}

/* fs.protected_hardlinks: to link another user's file, it must be an ordinary one that is open to us. */
static int check_link_source(struct task *task, struct inode *inode)
{
	if (!task->container->sysctls->protected_hardlinks || inode_is_owned_by(inode, task->creds))
		return 0;
	if (inode_type(inode) != S_IFREG || mode_set_id_bits(inode->attributes.mode))
		return -EPERM;
	int error = inode_permit(inode, task->creds, R_OK | W_OK);
	return error == -EACCES ? -EPERM : error;
}

static int may_link(const struct walk *walk, const struct path *existing)
{
	struct inode *inode = path_inode(existing);
	if (walk_has_trailing_slash(walk))
		return -ENOENT;
	if (path_has_flag(&walk->at, MOUNT_READ_ONLY))
		return -EROFS;
	if (existing->mount != walk->at.mount)
		return -EXDEV;
	int error = check_link_source(walk->lookup.task, inode) ?: directory_may_add(walk);
	if (error)
		return error;
	if (!walk_inode(walk)->ops->link || inode_is_directory(inode))
		return -EPERM;
	return inode->attributes.links == 0 && !inode->linkable ? -ENOENT : 0;
}

int vfs_link(struct task *task, const struct path *existing, struct path_at at)
{
	auto_walk struct walk walk = {0};
	int error = walk_to_parent(&walk, task, at);
	if (error)
		return error;
	if (walk.kind < NAME_NORMAL)
		return -EEXIST;
	struct entry entry = {walk_inode(&walk), walk.name, path_inode(existing)};
	auto_unlock struct mutex *names = mutex_lock(&entry.directory->lock);
	auto_dentry struct dentry *taken = NULL;
	error = walk_child_locked(&walk, &taken);
	if (!error)
		error = taken->inode ? -EEXIST : may_link(&walk, existing);
	if (error)
		return error;

	dentry_change_begin(entry.directory);
	error = entry.directory->ops->link(&entry);
	dentry_change_end(entry.directory);
	dentry_delete(taken);
	if (error)
		return error;
	dentry_put(dentry_record(walk.at.dentry, entry.name, entry.inode)); /* it may become the only name */
	entry.inode->linkable = false;
	notify_inode(entry.inode, IN_ATTRIB);
	notify_name(entry.directory, entry.name, entry.inode, IN_CREATE);
	return 0;
}

static int may_remove(const struct walk *walk, const struct dentry *victim, bool as_directory)
{
	if (!victim->inode)
		return -ENOENT;
	if (!as_directory && walk_has_trailing_slash(walk))
		return inode_is_directory(victim->inode) ? -EISDIR : -ENOTDIR;
	int error = directory_may_remove(walk, victim->inode, as_directory);
	if (error)
		return error;
	if (!walk_inode(walk)->ops->remove)
		return -EPERM;
	return victim->mounts ? -EBUSY : 0;
}

/* Takes `victim`. */
static int remove_victim(struct walk *walk, struct dentry *victim, int (*remove)(const struct entry *entry))
{
	struct inode *directory = walk_inode(walk);
	auto_dentry struct dentry *held = victim;
	auto_inode struct inode *inode = inode_get(victim->inode);
	dentry_change_begin(directory);
	int error = remove(&(struct entry){directory, walk->name, inode});
	dentry_change_end(directory);
	if (!error || error == -ENOENT)
		dentry_delete(victim);
	if (error)
		return error;
	if (!inode_is_directory(inode))
		notify_inode(inode, IN_ATTRIB);
	dentry_put(take(held)); /* IN_DELETE_SELF comes before IN_DELETE, unless the file is in use */
	notify_name(directory, walk->name, inode, IN_DELETE);
	return 0;
}

/* -ESTALE if the name must be looked up after all. */
static int unlink_without_lookup(struct walk *walk)
{
	const struct inode_ops *ops = walk_inode(walk)->ops;
	if (!ops->remove_if_unchanged || walk->kind != NAME_NORMAL || walk_cached_child(walk))
		return -ESTALE;
	struct dentry *stale = dentry_find(walk->at.dentry, walk->name);
	if (!stale)
		return -ESTALE;
	auto_dentry struct dentry *victim = dentry_get(stale);
	if (may_remove(walk, victim, false) < 0)
		return -ESTALE;
	return remove_victim(walk, take(victim), ops->remove_if_unchanged);
}

static int remove_last_name(struct walk *walk, bool as_directory)
{
	if (path_has_flag(&walk->at, MOUNT_READ_ONLY))
		return -EROFS;
	struct inode *directory = walk_inode(walk);
	auto_unlock struct mutex *names = mutex_lock(&directory->lock);
	int error = as_directory ? -ESTALE : unlink_without_lookup(walk);
	if (error != -ESTALE)
		return error;
	auto_dentry struct dentry *victim = NULL;
	error = walk_child_locked(walk, &victim) ?: may_remove(walk, victim, as_directory);
	return error ?: remove_victim(walk, take(victim), directory->ops->remove);
}

static int remove_once(struct task *task, struct path_at at, bool as_directory)
{
	auto_walk struct walk walk = {0};
	int error = walk_to_parent(&walk, task, at);
	if (error)
		return error;
	if (walk.kind >= NAME_NORMAL)
		return remove_last_name(&walk, as_directory);
	if (!as_directory)
		return -EISDIR;
	return walk.kind == NAME_NONE ? -EBUSY : walk.kind == NAME_DOT ? -EINVAL : -ENOTEMPTY;
}

static int remove_name(struct task *task, struct path_at at, bool as_directory)
{
	int error, attempts = 0;
	do
		error = remove_once(task, at, as_directory);
	while (lookup_should_retry(&error, &attempts));
	return error;
}

int vfs_unlink(struct task *task, struct path_at at)
{
	return remove_name(task, at, false);
}

int vfs_remove_directory(struct task *task, struct path_at at)
{
	return remove_name(task, at, true);
}
