/* rename: the one operation that changes two directories, and the shape of the tree. */
#include <unistd.h>

#include "base/alloc.h"
#include "sentry/vfs/directory.h"
#include "sentry/vfs/names.h"
#include "sentry/vfs/notify.h"

/* The old name or the new one. */
struct side {
	struct walk *walk;
	struct dentry *dentry;
};

static struct entry entry_of(const struct side *side)
{
	return (struct entry){walk_inode(side->walk), side->walk->name, side->dentry->inode};
}

static int check_names(const struct side *from, const struct side *to, unsigned flags)
{
	bool exchange = flags & RENAME_EXCHANGE;
	if (!from->dentry->inode || (exchange && !to->dentry->inode))
		return -ENOENT;
	if ((flags & RENAME_NOREPLACE) && to->dentry->inode)
		return -EEXIST;
	const struct inode *arriving = exchange ? to->dentry->inode : from->dentry->inode;
	if ((walk_has_trailing_slash(to->walk) && !inode_is_directory(arriving)) ||
	    (walk_has_trailing_slash(from->walk) && !inode_is_directory(from->dentry->inode)))
		return -ENOTDIR;
	if (dentry_is_below(to->walk->at.dentry, from->dentry))
		return -EINVAL;
	if (dentry_is_below(from->walk->at.dentry, to->dentry))
		return exchange ? -EINVAL : -ENOTEMPTY;
	return 0;
}

/* A directory that changes its parent has its ".." rewritten. */
static int may_carry(const struct side *from, const struct side *to)
{
	struct inode *moved = from->dentry->inode;
	if (!inode_is_directory(moved) || walk_inode(from->walk) == walk_inode(to->walk))
		return 0;
	return inode_permit(moved, from->walk->creds, W_OK);
}

static int check_permissions(const struct side *from, const struct side *to, bool exchange)
{
	const struct inode *moved = from->dentry->inode, *replaced = to->dentry->inode;
	/* These can wait, so the check that the new parent is still there comes after them. */
	int carried = may_carry(from, to) ?: exchange ? may_carry(to, from) : 0;
	int error = directory_may_remove(from->walk, moved, inode_is_directory(moved));
	if (!error && replaced)
		error = directory_may_remove(to->walk, replaced,
		                             inode_is_directory(exchange ? replaced : moved));
	else if (!error)
		error = directory_may_add(to->walk);
	if (error)
		return error;
	if (!walk_inode(from->walk)->ops->rename)
		return -EPERM;
	if (carried)
		return carried;
	return from->dentry->mounts || to->dentry->mounts ? -EBUSY : 0;
}

static int move(const struct side *from, const struct side *to, unsigned flags)
{
	struct entry source = entry_of(from), target = entry_of(to);

	/* Once the filesystem has agreed, nothing may fail. */
	auto_free char *old_name = alloc_string(source.name);
	auto_free char *new_name = alloc_string(target.name);
	if (!old_name || !new_name)
		return -ENOMEM;
	dentry_change_begin(source.directory);
	dentry_change_begin(target.directory);
	int error = source.directory->ops->rename(&source, &target, flags);
	dentry_change_end(source.directory);
	dentry_change_end(target.directory);
	if (error)
		return error;

	notify_move(&source, &target);
	if (flags & RENAME_EXCHANGE) {
		dentry_move(to->dentry, from->walk->at.dentry, take(old_name));
		notify_move(&target, &source);
	} else {
		dentry_delete(to->dentry);
		if (target.inode)
			notify_inode(target.inode, IN_ATTRIB);
	}
	dentry_move(from->dentry, to->walk->at.dentry, take(new_name));
	return 0;
}

static int rename_locked(struct walk *from_walk, struct walk *to_walk, unsigned flags)
{
	auto_dentry struct dentry *source = NULL;
	auto_dentry struct dentry *target = NULL;
	int error = walk_child_locked(from_walk, &source);
	if (!error)
		error = source->inode ? walk_child_locked(to_walk, &target) : -ENOENT;
	if (error)
		return error;
	struct side from = {from_walk, source}, to = {to_walk, target};
	error = check_names(&from, &to, flags);
	if (error || source->inode == target->inode)
		return error;
	error = check_permissions(&from, &to, flags & RENAME_EXCHANGE);
	return error ? error : move(&from, &to, flags);
}

static int rename_once(struct task *task, struct path_at from, struct path_at to, unsigned flags)
{
	auto_walk struct walk from_walk = {0};
	auto_walk struct walk to_walk = {0};
	int error = walk_to_parent(&from_walk, task, from);
	if (!error)
		error = walk_to_parent(&to_walk, task, to);
	if (error)
		return error;
	if (from_walk.at.mount != to_walk.at.mount)
		return -EXDEV;
	if (from_walk.kind < NAME_NORMAL)
		return -EBUSY;
	if (to_walk.kind < NAME_NORMAL)
		return flags & RENAME_NOREPLACE ? -EEXIST : -EBUSY;
	if (path_has_flag(&from_walk.at, MOUNT_READ_ONLY))
		return -EROFS;

	/* Only the holder of rename_lock takes two directories' locks or gives a dentry a new parent. */
	struct inode *source = walk_inode(&from_walk), *target = walk_inode(&to_walk);
	bool reshapes = from_walk.at.dentry != to_walk.at.dentry;
	auto_unlock struct mutex *tree = reshapes ? mutex_lock(&source->filesystem->rename_lock) : NULL;
	auto_unlock struct mutex *source_names = mutex_lock(&source->lock);
	auto_unlock struct mutex *target_names = target != source ? mutex_lock(&target->lock) : NULL;
	return rename_locked(&from_walk, &to_walk, flags);
}

int vfs_rename(struct task *task, struct path_at from, struct path_at to, unsigned flags)
{
	int error, attempts = 0;
	do
		error = rename_once(task, from, to, flags);
	while (lookup_should_retry(&error, &attempts));
	return error;
}
