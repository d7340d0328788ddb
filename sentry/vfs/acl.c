#include "sentry/vfs/acl.h"

#include "sentry/task/task.h"
#include "sentry/vfs/attributes.h"

int acl_fetch(struct inode *inode, const char *name, struct buf *list)
{
	*list = buf_growing(XATTR_VALUE_MAX);
	int error = inode->ops->get_acl ? inode->ops->get_acl(inode, name, list) : 0;
	if (error == -ENODATA || error == -EOPNOTSUPP)
		return 0;
	/* One that cannot be asked and has no name can never be opened. Any other may only be on the move. */
	if (error == -ESTALE || error == -ENOENT)
		return inode->attributes.links ? -ESTALE : 0;
	return error ?: list->error;
}

int acl_set(struct task *task, const struct path *path, const char *name, struct buf list)
{
	struct inode *inode = path_inode(path);
	if (!inode->ops->get_acl)
		return -EOPNOTSUPP;
	bool is_default = !strcmp(name, XATTR_DEFAULT_ACL);
	if (is_default && !inode_is_directory(inode))
		return acl_is_empty(list) ? 0 : -EACCES;
	auto_unlock struct mutex *held = mutex_lock(&inode->lock);
	if (!inode_is_owned_by(inode, task->creds))
		return -EPERM;
	bool sets_mode = !is_default && !acl_is_empty(list);
	int error = acl_validate(list) ?: sets_mode ? vfs_drop_foreign_set_gid(task, path) : 0;
	error = error ?: inode->ops->set_xattr(inode, name, list.data, list.size, 0);
	inode->set_id_losses += sets_mode;
	if (!error && sets_mode)
		inode->attributes.mode = (inode->attributes.mode & ~(uint32_t)ACCESSPERMS) | acl_mode(list);
	return error;
}
