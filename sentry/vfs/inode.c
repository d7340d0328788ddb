#include "sentry/vfs/inode.h"

#include <unistd.h>

#include "sentry/identity/creds.h"
#include "sentry/time/clock.h"
#include "sentry/vfs/acl.h"

enum { RELATIME_SECONDS = 24 * 60 * 60 };

static struct timespec time_now(void)
{
	struct abi_timespec now = clock_realtime_timespec();
	return (struct timespec){now.seconds, now.nanoseconds};
}

static bool time_is_after(struct timespec a, struct timespec b)
{
	return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

void inode_init(struct inode *inode, const struct inode_ops *ops, struct filesystem *filesystem,
                uint32_t mode)
{
	struct timespec now = time_now();
	*inode = (struct inode){
		.ops = ops,
		.filesystem = filesystem_get(filesystem),
		.attributes = {.mode = mode,
	                       .links = 1,
	                       .device = filesystem->device,
	                       .block_size = PAGE_BYTES,
	                       .accessed = now,
	                       .modified = now,
	                       .changed = now,
	                       .born = now},
	};
	ref_init(&inode->ref);
}

void inode_put(struct inode *inode)
{
	if (!inode || !ref_put(&inode->ref))
		return;
	struct filesystem *filesystem = inode->filesystem;
	inode->ops->release(inode);
	filesystem_put(filesystem);
}

int inode_apply_change(struct inode *inode, const struct attribute_change *change)
{
	struct attributes *attributes = &inode->attributes;
	struct timespec now = time_now();
	if (change->fields & CHANGE_UID)
		attributes->uid = change->uid;
	if (change->fields & CHANGE_GID)
		attributes->gid = change->gid;
	if (change->fields & CHANGE_MODE)
		attributes->mode = inode_type(inode) | change->mode;
	if (change->fields & CHANGE_SIZE) {
		attributes->size = change->size;
		attributes->modified = now;
	}
	if (change->fields & CHANGE_ACCESSED)
		attributes->accessed = change->accessed.tv_nsec == UTIME_NOW ? now : change->accessed;
	if (change->fields & CHANGE_MODIFIED)
		attributes->modified = change->modified.tv_nsec == UTIME_NOW ? now : change->modified;
	attributes->changed = now;
	return 0;
}

void inode_touch_modified(struct inode *inode)
{
	inode->attributes.modified = inode->attributes.changed = time_now();
}

void inode_touch_changed(struct inode *inode)
{
	inode->attributes.changed = time_now();
}

void inode_touch_accessed(struct inode *inode)
{
	struct attributes *attributes = &inode->attributes;
	struct timespec now = time_now();
	if (!time_is_after(attributes->accessed, attributes->modified) ||
	    !time_is_after(attributes->accessed, attributes->changed) ||
	    attributes->accessed.tv_sec <= now.tv_sec - RELATIME_SECONDS)
		attributes->accessed = now;
}

int inode_refresh(struct inode *inode)
{
	return inode->ops->refresh ? inode->ops->refresh(inode) : 0;
}

static bool capabilities_override_mode(const struct inode *inode, const struct creds *creds, int access)
{
	bool directory = inode_is_directory(inode);
	bool only_reads = directory ? !(access & W_OK) : access == R_OK;
	if (only_reads && creds_capable(creds, CAP_DAC_READ_SEARCH))
		return true;
	if (!directory && (access & X_OK) && !(inode->attributes.mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
		return false;
	return creds_capable(creds, CAP_DAC_OVERRIDE);
}

int inode_permit_by_mode(struct inode *inode, const struct creds *creds, int access)
{
	uint32_t granted = inode->attributes.mode;
	if (inode->attributes.uid == creds->uid.fs)
		granted >>= 6;
	else if (((granted ^ (granted >> 3)) & (uint32_t)access) &&
	         creds_in_group(creds, inode->attributes.gid))
		granted >>= 3;
	if (!((uint32_t)access & ~granted))
		return 0;
	return capabilities_override_mode(inode, creds, access) ? 0 : -EACCES;
}

/* As in Linux, a mask that leaves nothing switches the list off. */
static bool is_subject_to_acl(const struct inode *inode, const struct creds *creds, int access)
{
	return inode->attributes.uid != creds->uid.fs && (inode->attributes.mode & S_IRWXG) && access &&
	       !capabilities_override_mode(inode, creds, access);
}

static int permit_by_acl(struct inode *inode, const struct creds *creds, int access)
{
	auto_buf struct buf list = {0};
	int error = acl_fetch(inode, XATTR_ACCESS_ACL, &list);
	if (error || acl_is_empty(list) || !is_subject_to_acl(inode, creds, access))
		return error ?: inode_permit_by_mode(inode, creds, access);
	return acl_grants(list, &inode->attributes, creds, access) ? 0 : -EACCES;
}

int inode_permit(struct inode *inode, const struct creds *creds, int access)
{
	if (inode->ops->permit)
		return inode->ops->permit(inode, creds, access);
	if (is_subject_to_acl(inode, creds, access))
		return permit_by_acl(inode, creds, access);
	return inode_permit_by_mode(inode, creds, access);
}

int inode_claim(struct inode *inode, int use)
{
	if (inode->writers * use < 0)
		return -ETXTBSY;
	inode->writers += use;
	return 0;
}

void inode_unclaim(struct inode *inode, int use)
{
	inode->writers -= use;
}

bool inode_is_owned_by(const struct inode *inode, const struct creds *creds)
{
	return inode->attributes.uid == creds->uid.fs || creds_capable(creds, CAP_FOWNER);
}

uint32_t mode_set_id_bits(uint32_t mode)
{
	return mode & (mode & S_IXGRP ? S_ISUID | S_ISGID : S_ISUID);
}
