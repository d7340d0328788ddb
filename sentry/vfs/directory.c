#include "sentry/vfs/directory.h"

#include <unistd.h>

#include "sentry/identity/creds.h"
#include "sentry/task/task.h"
#include "sentry/vfs/acl.h"
#include "sentry/vfs/fs_context.h"
#include "sentry/vfs/notify.h"

int directory_may_add(const struct walk *walk)
{
	if (path_has_flag(&walk->at, MOUNT_READ_ONLY))
		return -EROFS;
	int error = walk_permit(walk, W_OK | X_OK); /* first, since it can wait */
	return walk->at.dentry->deleted && walk_inode(walk)->attributes.links == 0 ? -ENOENT : error;
}

int directory_may_remove(const struct walk *walk, const struct inode *victim, bool as_directory)
{
	const struct attributes *directory = &walk_inode(walk)->attributes;
	int error = directory_may_add(walk);
	if (error)
		return error;
	if ((directory->mode & S_ISVTX) && directory->uid != walk->creds->uid.fs &&
	    !inode_is_owned_by(victim, walk->creds))
		return -EPERM;
	if (inode_is_directory(victim) != as_directory)
		return as_directory ? -ENOTDIR : -EISDIR;
	return 0;
}

void directory_prepare_node(const struct walk *walk, struct buf default_acl, struct new_node *node)
{
	const struct attributes *directory = &walk_inode(walk)->attributes;
	const struct creds *creds = walk->creds;
	node->task = walk->lookup.task;
	node->uid = creds->uid.fs;
	node->gid = creds->gid.fs;
	if (directory->mode & S_ISGID) {
		node->gid = directory->gid;
		if (S_ISDIR(node->mode))
			node->mode |= S_ISGID;
		else if (!creds_in_group(creds, node->gid) && !creds_capable(creds, CAP_FSETID))
			node->mode &= ~(mode_set_id_bits(node->mode) & S_ISGID);
	}
	if (S_ISLNK(node->mode))
		return;
	node->default_acl = default_acl;
	/* A default list takes the place of the umask, except in bind. */
	if (!acl_is_empty(default_acl))
		node->mode &= acl_mode(default_acl) | ~(uint32_t)ACCESSPERMS;
	if (acl_is_empty(default_acl) || node->binding)
		node->mode &= ~node->task->fs->umask;
}

static int may_create(const struct walk *walk, const struct new_node *node)
{
	if (walk->kind == NAME_TOO_LONG)
		return -ENAMETOOLONG;
	if (walk_has_trailing_slash(walk) && !S_ISDIR(node->mode))
		return -ENOENT;
	int error = directory_may_add(walk);
	if (error)
		return error;
	if (!walk_inode(walk)->ops->create)
		return S_ISREG(node->mode) ? -EACCES : -EPERM;
	return 0;
}

/* -EEXIST if the name is taken, 0 if it is free, or why that cannot be told. */
static int check_free(struct walk *walk)
{
	auto_dentry struct dentry *child = NULL;
	int error = walk_child_locked(walk, &child);
	if (error)
		return error;
	return child->inode ? -EEXIST : 0;
}

/* Asks the filesystem without looking first, which saves a request for a name that is free. */
static int create_inode(struct walk *walk, struct new_node node, struct inode **out)
{
	struct inode *directory = walk_inode(walk);
	struct dentry *known = walk->kind == NAME_NORMAL ? dentry_find(walk->at.dentry, walk->name) : NULL;
	int error = known && known->inode ? check_free(walk) : 0;
	if (error)
		return error;
	walk_vouch(walk);
	auto_buf struct buf default_acl = {0};
	error = acl_fetch(directory, XATTR_DEFAULT_ACL, &default_acl) ?: may_create(walk, &node);
	if (!error) {
		node.name = walk->name;
		directory_prepare_node(walk, default_acl, &node);
		dentry_change_begin(directory);
		error = directory->ops->create(directory, &node, out);
		dentry_change_end(directory);
	}
	if (!error || error == -ENOMEM)
		return error; /* the name may be this call's own work */
	if (error != -EEXIST) {
		int taken = check_free(walk);
		return taken == -EEXIST || taken == -ENOMEM ? taken : error;
	}

	/* The name was made from outside, and the cache must not go on denying it. */
	known = dentry_find(walk->at.dentry, walk->name);
	if (known && !known->inode)
		dentry_delete(known);
	return -EEXIST;
}

static int create_dentry(struct walk *walk, const struct new_node *node, struct dentry **out)
{
	struct inode *directory = walk_inode(walk);
	auto_unlock struct mutex *names = mutex_lock(&directory->lock);
	auto_inode struct inode *inode = NULL;
	int error = create_inode(walk, *node, &inode);
	if (error)
		return error;
	notify_name(directory, walk->name, inode, IN_CREATE);
	*out = dentry_record(walk->at.dentry, walk->name, inode);
	dentry_cache_age(directory->filesystem);
	return *out ? 0 : -ENOMEM;
}

int directory_create(struct walk *walk, const struct new_node *node)
{
	if (walk->kind < NAME_NORMAL)
		return -EEXIST;
	auto_dentry struct dentry *made = NULL;
	int error = create_dentry(walk, node, &made);
	if (!error)
		path_set(&walk->at, &(struct path){walk->at.mount, made});
	return error;
}
