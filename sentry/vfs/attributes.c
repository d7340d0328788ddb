#include "sentry/vfs/attributes.h"

#include <unistd.h>

#include "sentry/identity/creds.h"
#include "sentry/system/rlimits.h"
#include "sentry/task/task.h"
#include "sentry/vfs/locks.h"
#include "sentry/vfs/notify.h"

enum { CHANGE_TIMES = CHANGE_ACCESSED | CHANGE_MODIFIED };

int vfs_stat(const struct path *path, struct attributes *out)
{
	struct inode *inode = path_inode(path);
	int error = inode_refresh(inode);
	if (!error)
		*out = inode->attributes;
	return error;
}

static bool may_keep_set_gid(const struct creds *creds, uint32_t gid)
{
	return creds_in_group(creds, gid) || creds_capable(creds, CAP_FSETID);
}

/* Adds the loss of the file's set-id bits to a change, and tells whether it has any to lose. */
static bool add_loss_of_set_id(const struct inode *inode, const struct creds *creds,
                               struct attribute_change *change)
{
	uint32_t mode = inode->attributes.mode;
	uint32_t lost = mode_set_id_bits(mode);
	if ((mode & S_ISGID) && !may_keep_set_gid(creds, inode->attributes.gid))
		lost |= S_ISGID;
	if (!lost || S_ISDIR(mode))
		return false;
	change->fields |= CHANGE_MODE;
	change->mode = mode & ALLPERMS & ~lost;
	return true;
}

static int prepare_chmod(const struct inode *inode, const struct creds *creds,
                         struct attribute_change *change)
{
	if (inode_type(inode) == S_IFLNK)
		return -EOPNOTSUPP;
	if (!inode_is_owned_by(inode, creds))
		return -EPERM;
	if (!may_keep_set_gid(creds, inode->attributes.gid))
		change->mode &= ~(uint32_t)S_ISGID;
	return 0;
}

static int prepare_chown(const struct inode *inode, const struct creds *creds,
                         struct attribute_change *change)
{
	const struct attributes *now = &inode->attributes;
	bool owns = now->uid == creds->uid.fs;
	if (!creds_capable(creds, CAP_CHOWN)) {
		if ((change->fields & CHANGE_UID) && !(owns && change->uid == now->uid))
			return -EPERM;
		if ((change->fields & CHANGE_GID) &&
		    !(owns && (change->gid == now->gid || creds_in_group(creds, change->gid))))
			return -EPERM;
	}
	return add_loss_of_set_id(inode, creds, change) && !inode_is_owned_by(inode, creds) ? -EPERM : 0;
}

static int may_set_times(struct inode *inode, const struct creds *creds,
                         const struct attribute_change *change)
{
	if (inode_is_owned_by(inode, creds))
		return 0;
	bool touches = (change->fields & CHANGE_TIMES) == CHANGE_TIMES &&
	               change->accessed.tv_nsec == UTIME_NOW && change->modified.tv_nsec == UTIME_NOW;
	return touches ? inode_permit(inode, creds, W_OK) : -EPERM;
}

static uint32_t events_for(unsigned fields)
{
	unsigned times = fields & CHANGE_TIMES;
	uint32_t events =
		fields & (CHANGE_MODE | CHANGE_UID | CHANGE_GID) || times == CHANGE_TIMES ? IN_ATTRIB : 0;
	if ((fields & CHANGE_SIZE) || times == CHANGE_MODIFIED)
		events |= IN_MODIFY;
	return times == CHANGE_ACCESSED ? events | IN_ACCESS : events;
}

static int apply(const struct path *path, const struct attribute_change *change)
{
	struct inode *inode = path_inode(path);
	int error = inode->ops->change ? inode->ops->change(inode, change) : -EPERM;
	inode->set_id_losses += !!(change->fields & (CHANGE_MODE | CHANGE_UID | CHANGE_GID));
	if (!error)
		notify_dentry(path->dentry, events_for(change->fields));
	return error;
}

int vfs_change(struct task *task, const struct path *path, const struct attribute_change *change)
{
	if (path_has_flag(path, MOUNT_READ_ONLY))
		return -EROFS;
	struct inode *inode = path_inode(path);
	auto_unlock struct mutex *held = mutex_lock(&inode->lock);
	struct attribute_change checked = *change;
	int error;
	if (change->fields & CHANGE_MODE)
		error = prepare_chmod(inode, task->creds, &checked);
	else if (change->fields & CHANGE_TIMES)
		error = may_set_times(inode, task->creds, change);
	else
		error = prepare_chown(inode, task->creds, &checked);
	return error ? error : apply(path, &checked);
}

/* A change of data sends a set-id file's whole mode back, which must not be one that the host has revoked. */
static int refresh_if_set_id(struct inode *inode)
{
	return unlikely(inode->attributes.mode & (S_ISUID | S_ISGID)) ? inode_refresh(inode) : 0;
}

static int resize(struct task *task, const struct path *path, struct file *file, int64_t size)
{
	struct inode *inode = path_inode(path);
	auto_unlock struct mutex *held = mutex_lock(&inode->lock);
	struct attribute_change change = {.fields = CHANGE_SIZE, .size = size, .file = file};
	if (!creds_capable(task->creds, CAP_FSETID))
		add_loss_of_set_id(inode, task->creds, &change);
	int error = size > inode->attributes.size ? vfs_check_size_limit(task, size) : 0;
	return error ?: apply(path, &change);
}

int vfs_truncate(struct task *task, const struct path *path, struct file *file, int64_t size)
{
	struct inode *inode = path_inode(path);
	int error = refresh_if_set_id(inode) ?: inode_claim(inode, +1);
	if (error)
		return error;
	error = file ? 0 : leases_break(task, inode, true, false);
	if (!error && !file && path_has_flag(path, MOUNT_READ_ONLY)) /* remounted meanwhile */
		error = -EROFS;
	error = error ?: resize(task, path, file, size);
	inode_unclaim(inode, +1);
	return error;
}

int vfs_drop_set_id(struct task *task, struct file *file)
{
	struct inode *inode = file_inode(file);
	int error = refresh_if_set_id(inode);
	if (error || creds_capable(task->creds, CAP_FSETID))
		return error;
	/* The bits may be off only for a moment, during a privileged write after which they are set again. */
	inode->set_id_losses++;
	if (likely(!(inode->attributes.mode & (S_ISUID | S_ISGID)) && !inode->lock.owner))
		return 0;
	auto_unlock struct mutex *held = mutex_lock(&inode->lock);
	struct attribute_change change = {.file = file};
	return add_loss_of_set_id(inode, task->creds, &change) ? apply(&file->path, &change) : 0;
}

int vfs_drop_foreign_set_gid(struct task *task, const struct path *path)
{
	struct inode *inode = path_inode(path);
	const struct attributes *now = &inode->attributes;
	int error = refresh_if_set_id(inode);
	if (error || !(now->mode & S_ISGID) || may_keep_set_gid(task->creds, now->gid))
		return error;
	return apply(path, &(struct attribute_change){.fields = CHANGE_MODE,
	                                              .mode = now->mode & ALLPERMS & ~(uint32_t)S_ISGID});
}

int vfs_check_size_limit(struct task *task, int64_t size)
{
	if ((uint64_t)size <= task_rlimit(task, RLIMIT_FSIZE))
		return 0;
	signal_raise(task, SIGXFSZ);
	return -EFBIG;
}
