#include "sentry/vfs/xattr.h"

#include <unistd.h>

#include "sentry/identity/creds.h"
#include "sentry/task/task.h"
#include "sentry/vfs/acl.h"
#include "sentry/vfs/notify.h"

static bool has_prefix(const char *name, const char *prefix)
{
	return strncmp(name, prefix, strlen(prefix)) == 0;
}

static bool is_hidden(const struct creds *creds, const char *name)
{
	return has_prefix(name, "trusted.") && !creds_capable(creds, CAP_SYS_ADMIN);
}

static int may_access_user(struct inode *inode, const struct creds *creds, bool writing)
{
	uint32_t mode = inode->attributes.mode;
	if (!S_ISREG(mode) && !S_ISDIR(mode))
		return writing ? -EPERM : -ENODATA;
	if (writing && S_ISDIR(mode) && (mode & S_ISVTX) && !inode_is_owned_by(inode, creds))
		return -EPERM;
	return inode_permit(inode, creds, writing ? W_OK : R_OK);
}

static int may_access(const struct path *path, const struct creds *creds, const char *name, bool writing)
{
	struct inode *inode = path_inode(path);
	if (writing && path_has_flag(path, MOUNT_READ_ONLY))
		return -EROFS;
	if (is_hidden(creds, name))
		return writing ? -EPERM : -ENODATA;
	if (has_prefix(name, "trusted."))
		return 0;
	if (has_prefix(name, "user."))
		return may_access_user(inode, creds, writing);
	if (has_prefix(name, "security.")) {
		int capability = strcmp(name, "security.capability") == 0 ? CAP_SETFCAP : CAP_SYS_ADMIN;
		return !writing || creds_capable(creds, capability) ? 0 : -EPERM;
	}
	return acl_is_name(name) && inode_type(inode) != S_IFLNK ? 0 : -EOPNOTSUPP;
}

int vfs_get_xattr(struct task *task, const struct path *path, const char *name, struct buf *value)
{
	struct inode *inode = path_inode(path);
	int error = may_access(path, task->creds, name, false);
	if (error)
		return error;
	return inode->ops->get_xattr ? inode->ops->get_xattr(inode, name, value) : -EOPNOTSUPP;
}

int vfs_list_xattrs(struct task *task, const struct path *path, struct buf *names)
{
	struct inode *inode = path_inode(path);
	auto_buf struct buf all = buf_growing(XATTR_VALUE_MAX);
	int error = inode->ops->list_xattrs ? inode->ops->list_xattrs(inode, &all) : 0;
	if (error || all.error)
		return error ?: all.error == -ENOMEM ? -ENOMEM : -E2BIG;
	while (buf_left(&all) && !all.error) {
		const char *name = buf_get_string(&all);
		if (!is_hidden(task->creds, name))
			buf_put_string(names, name);
	}
	return 0;
}

static int note_change(const struct path *path, int error)
{
	if (!error)
		notify_dentry(path->dentry, IN_ATTRIB);
	return error;
}

int vfs_set_xattr(struct task *task, const struct path *path, const char *name, const void *value,
                  size_t size, int flags)
{
	struct inode *inode = path_inode(path);
	int error = may_access(path, task->creds, name, true);
	if (error || !inode->ops->set_xattr)
		return error ? error : -EOPNOTSUPP;
	if (acl_is_name(name))
		return note_change(path, acl_set(task, path, name, buf_reading(value, size)));
	return note_change(path, inode->ops->set_xattr(inode, name, value, size, flags));
}

int vfs_remove_xattr(struct task *task, const struct path *path, const char *name)
{
	struct inode *inode = path_inode(path);
	int error = may_access(path, task->creds, name, true);
	if (error || !inode->ops->remove_xattr)
		return error ? error : -EOPNOTSUPP;
	if (acl_is_name(name))
		return note_change(path, acl_set(task, path, name, buf_reading("", 0)));
	return note_change(path, inode->ops->remove_xattr(inode, name));
}
