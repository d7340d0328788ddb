#include "sentry/fs/tmp/xattr.h"

#include <sys/xattr.h>

#include "base/alloc.h"
#include "sentry/fs/tmp/quota.h"
#include "sentry/system/budget.h"
#include "sentry/vfs/acl_format.h"

struct xattr {
	struct list_link link;
	size_t name_size, value_size;
	char bytes[]; /* the name with its NUL, then the value */
};

static size_t xattr_cost(const struct xattr *xattr)
{
	return xattr ? sizeof(*xattr) + xattr->name_size + xattr->value_size : 0;
}

static bool is_supported(const char *name)
{
	return strncmp(name, "system.", strlen("system.")) != 0 || acl_is_name(name);
}

/* Access control lists come first, so that a check of permission need not pass the rest. */
static struct xattr *find(struct inode *inode, const char *name)
{
	list_for_each(xattr, &tmp_node_of(inode)->xattrs, struct xattr, link) {
		if (!strcmp(xattr->bytes, name))
			return xattr;
		if (!acl_is_name(xattr->bytes) && acl_is_name(name))
			break;
	}
	return NULL;
}

static void discard(struct tmp_node *node, struct xattr *xattr)
{
	node->xattr_bytes -= xattr_cost(xattr);
	quota_count(tmp_fs_of(&node->inode), -(int64_t)xattr_cost(xattr));
	list_remove(&xattr->link);
	alloc_free(xattr);
}

int tmp_get_xattr(struct inode *inode, const char *name, struct buf *value)
{
	const struct xattr *xattr = find(inode, name);
	if (!xattr)
		return is_supported(name) ? -ENODATA : -EOPNOTSUPP;
	size_t start = value->size;
	buf_put(value, xattr->bytes + xattr->name_size, xattr->value_size);
	if (!strcmp(name, XATTR_ACCESS_ACL))
		acl_show_mode(value, start, inode->attributes.mode);
	return 0;
}

static int store(struct inode *inode, struct xattr *old, const char *name, const void *value, size_t size)
{
	struct tmp_node *node = tmp_node_of(inode);
	size_t name_size = strlen(name) + 1;
	size_t cost = sizeof(struct xattr) + name_size + size;
	if (node->xattr_bytes - xattr_cost(old) + cost > TMP_XATTR_BYTES_MAX ||
	    !quota_admits(tmp_fs_of(inode), (int64_t)cost - (int64_t)xattr_cost(old)) ||
	    !budget_has_memory(BUDGET_LASTING, cost))
		return -ENOSPC;
	struct xattr *xattr = alloc_zeroed(1, cost);
	if (!xattr)
		return -ENOMEM;
	xattr->name_size = name_size;
	xattr->value_size = size;
	memcpy(xattr->bytes, name, name_size);
	if (size)
		memcpy(xattr->bytes + name_size, value, size);
	if (old)
		discard(node, old);
	list_insert(&node->xattrs, acl_is_name(name) ? node->xattrs.first : NULL, &xattr->link);
	node->xattr_bytes += cost;
	quota_count(tmp_fs_of(inode), (int64_t)cost);
	return 0;
}

static int store_acl(struct inode *inode, const char *name, struct buf list)
{
	struct xattr *old = find(inode, name);
	if (strcmp(name, XATTR_ACCESS_ACL) ? !acl_is_empty(list) : !acl_is_minimal(list))
		return list.size > TMP_ACL_BYTES_MAX ? -ENOSPC
		                                     : store(inode, old, name, list.data, list.size);
	if (old)
		discard(tmp_node_of(inode), old);
	return 0;
}

int tmp_set_xattr(struct inode *inode, const char *name, const void *value, size_t size, int flags)
{
	struct xattr *old = find(inode, name);
	if (!is_supported(name))
		return -EOPNOTSUPP;
	if (flags & (old ? XATTR_CREATE : XATTR_REPLACE))
		return old ? -EEXIST : -ENODATA;
	int result = acl_is_name(name) ? store_acl(inode, name, buf_reading(value, size))
	                               : store(inode, old, name, value, size);
	if (result == 0)
		inode_touch_changed(inode);
	return result;
}

int tmp_inherit_acl(struct inode *inode, struct buf default_acl)
{
	if (acl_is_empty(default_acl))
		return 0;
	int result = store_acl(inode, XATTR_ACCESS_ACL, default_acl);
	return result || !inode_is_directory(inode) ? result
	                                            : store_acl(inode, XATTR_DEFAULT_ACL, default_acl);
}

int tmp_list_xattrs(struct inode *inode, struct buf *names)
{
	list_for_each(xattr, &tmp_node_of(inode)->xattrs, struct xattr, link)
		buf_put_string(names, xattr->bytes);
	return 0;
}

int tmp_remove_xattr(struct inode *inode, const char *name)
{
	struct xattr *xattr = find(inode, name);
	if (!xattr)
		return is_supported(name) ? -ENODATA : -EOPNOTSUPP;
	discard(tmp_node_of(inode), xattr);
	inode_touch_changed(inode);
	return 0;
}

void tmp_xattrs_clear(struct tmp_node *node)
{
	list_for_each(xattr, &node->xattrs, struct xattr, link)
		discard(node, xattr);
}
