#include "sentry/fs/gofer/attributes.h"

#include "base/alloc.h"
#include "sentry/fs/gofer/call.h"
#include "sentry/fs/gofer/file.h"
#include "sentry/fs/gofer/freshness.h"
#include "sentry/fs/gofer/watch.h"
#include "sentry/fs/host/host_io.h"
#include "sentry/vfs/acl_format.h"

static bool times_equal(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

void node_reread_attributes(struct gofer_node *node, const struct host_file *descriptor)
{
	struct attributes *known = &node->inode.attributes;
	struct timespec changed = known->changed;
	bool read = host_io_attributes(descriptor->fd, known) == 0;
	bool unchanged = times_equal(known->changed, changed);
	if (!unchanged)
		node->xattrs = XATTRS_UNKNOWN;
	node->touched = false;
	node->changed_at = sched_now();
	/* A write moves both times. If the last change was another kind, the owner may be new. */
	bool complete = read && (unchanged || times_equal(known->changed, known->modified));
	node->checked_at = complete && node->checked_at ? node->changed_at : 0;
}

static int request_attributes(struct gofer_node *node)
{
	auto_node_call struct node_call call = {0};
	int result = node_call_on_target(&call, node, GOFER_STAT);
	if (result == 0)
		result = node_call_send_and_update(&call);
	/* A file that can no longer be reached keeps what was last known of it. */
	return result == -ESTALE || result == -ENOENT ? 0 : result;
}

void node_expect_parting(struct gofer_node *node)
{
	auto_gofer_handle struct gofer_handle *handle = NULL;
	if (node->may_part)
		ignore_result(node_hold(node, &handle)); /* a later lookup then makes another node */
}

void node_notice_parting(struct gofer_node *node)
{
	if (node->may_part)
		ignore_result(request_attributes(node)); /* the same */
}

int gofer_refresh(struct inode *inode)
{
	struct gofer_node *node = node_of(inode);
	if (node_attributes_are_fresh(node))
		return 0;
	const struct host_file *descriptor = node_any_descriptor(node);
	if (descriptor) {
		node_reread_attributes(node, descriptor);
		if (node->checked_at)
			return 0;
	}
	return request_attributes(node);
}

void gofer_vouch(struct inode *inode)
{
	struct gofer_node *node = node_of(inode);
	if (node_rights_are_fresh(node))
		return;
	if (inode_is_directory(inode))
		watch_if_busy(node);
	ignore_result(request_attributes(node)); /* what is known must then do */
}

static struct gofer_time time_to_wire(struct timespec time, bool wanted)
{
	return (struct gofer_time){time.tv_sec, wanted ? time.tv_nsec : UTIME_OMIT};
}

static int request_change(struct gofer_node *node, const struct attribute_change *change, unsigned fields)
{
	struct gofer_change wire = {
		.mode = fields & CHANGE_MODE ? change->mode : GOFER_UNCHANGED,
		.uid = fields & CHANGE_UID ? change->uid : GOFER_UNCHANGED,
		.gid = fields & CHANGE_GID ? change->gid : GOFER_UNCHANGED,
		.accessed = time_to_wire(change->accessed, fields & CHANGE_ACCESSED),
		.modified = time_to_wire(change->modified, fields & CHANGE_MODIFIED),
	};
	auto_node_call struct node_call call = {0};
	int result = node_call_on_target(&call, node, GOFER_CHANGE);
	if (result < 0)
		return result;
	buf_put(&call.wire.request, &wire, sizeof(wire));
	result = node_call_send(&call);
	if (result < 0)
		return result;
	struct gofer_attributes attributes;
	buf_get(&call.wire.reply, &attributes, sizeof(attributes));
	if (call.wire.reply.error)
		return -EIO;
	/* Permissions rest on these, so they count even if another change overlapped with this one. */
	bool overlapped = node->changed_at > call.asked_at;
	node->changed_at = sched_now();
	node_update(node, &attributes, node->changed_at);
	if (overlapped)
		node_invalidate(node);
	return 0;
}

int gofer_change(struct inode *inode, const struct attribute_change *change)
{
	unsigned fields = change->fields;
	if (fields & CHANGE_SIZE) {
		int result = node_truncate(node_of(inode), change->file, change->size);
		fields &= ~(unsigned)CHANGE_SIZE;
		if (change->modified.tv_nsec == UTIME_NOW)
			fields &= ~(unsigned)CHANGE_MODIFIED;
		if (result < 0 || !fields)
			return result;
	}
	return request_change(node_of(inode), change, fields);
}

/* Asks about a node, with `key` as a further argument unless it is NULL, and appends the reply to `out`. */
static int fetch_bytes(struct gofer_node *node, enum gofer_operation operation, const char *key,
                       struct buf *out)
{
	auto_node_call struct node_call call = {0};
	int result = node_call_on_target(&call, node, operation);
	if (result < 0)
		return result;
	if (key)
		buf_put_string(&call.wire.request, key);
	result = node_call_send(&call);
	if (result < 0)
		return result;
	size_t size = buf_left(&call.wire.reply);
	if (size)
		buf_put(out, buf_get_view(&call.wire.reply, size), size);
	return 0;
}

int gofer_read_link(struct inode *inode, struct task *task, struct buf *target)
{
	struct gofer_node *node = node_of(inode);
	if (!node->link_text) {
		auto_buf struct buf text = buf_growing(PATH_SIZE + 1);
		int result = fetch_bytes(node, GOFER_READ_LINK, NULL, &text);
		if (result < 0)
			return result;
		alloc_free(node->link_text);
		node->link_text = text.error ? NULL : alloc_string(buf_text(&text));
		if (!node->link_text)
			return -ENOMEM;
	}
	buf_put_text(target, node->link_text);
	return 0;
}

void node_note_xattrs(struct gofer_node *node, struct buf names, int64_t asked_at)
{
	if (asked_at < MAX(node->changed_at, node->asked_at))
		return;
	node->xattrs = names.size ? XATTRS_NO_ACL : XATTRS_NONE;
	while (buf_left(&names) && !names.error)
		if (acl_is_name(buf_get_string(&names)))
			node->xattrs = XATTRS_WITH_ACL;
	node->without_acl_at = node->xattrs == XATTRS_WITH_ACL ? 0 : asked_at;
}

/* Appends the names to `out` unless that is NULL. */
static int survey_xattrs(struct gofer_node *node, struct buf *out)
{
	auto_buf struct buf names = buf_growing(GOFER_MESSAGE_MAX);
	int64_t asked_at = sched_now();
	int result = fetch_bytes(node, GOFER_LIST_XATTRS, NULL, &names) ?: names.error;
	if (result == 0)
		node_note_xattrs(node, names, asked_at);
	else if (result == -EOPNOTSUPP)
		node->xattrs = XATTRS_NO_ACL;
	if (out && names.size)
		buf_put(out, names.data, names.size);
	return result;
}

int gofer_list_xattrs(struct inode *inode, struct buf *names)
{
	struct gofer_node *node = node_of(inode);
	int result = gofer_refresh(inode);
	return result < 0 || node->xattrs == XATTRS_NONE ? result : survey_xattrs(node, names);
}

/* Most files have none, and each execve and `ls -l` asks. One listing answers them all. */
int gofer_get_xattr(struct inode *inode, const char *name, struct buf *value)
{
	struct gofer_node *node = node_of(inode);
	if (node->xattrs <= XATTRS_NONE && gofer_list_xattrs(inode, NULL) == 0 && node->xattrs == XATTRS_NONE)
		return -ENODATA;
	return fetch_bytes(node, GOFER_GET_XATTR, name, value);
}

/* Each write and each new entry moves the time of change, and must not cost the next check a request. */
static bool is_without_acl(const struct gofer_node *node)
{
	const struct attributes *known = &node->inode.attributes;
	if (node->xattrs != XATTRS_UNKNOWN)
		return node->xattrs != XATTRS_WITH_ACL;
	return node->without_acl_at && times_equal(known->changed, known->modified) &&
	       freshness_is_recent(node_fs(node), node->without_acl_at, sched_now());
}

int gofer_get_acl(struct inode *inode, const char *name, struct buf *list)
{
	struct gofer_node *node = node_of(inode);
	/* Nothing else asks about a working directory or a mount's root for a privileged caller. */
	if (inode_is_directory(inode) && !freshness_is_recent(node_fs(node), node->asked_at, sched_now()))
		ignore_result(gofer_refresh(inode)); /* what is known must then do */
	if (node->xattrs == XATTRS_UNKNOWN && !is_without_acl(node))
		ignore_result(survey_xattrs(node, NULL)); /* the request below then tells */
	return is_without_acl(node) ? -ENODATA : fetch_bytes(node, GOFER_GET_XATTR, name, list);
}

static int note_xattr_change(struct gofer_node *node, int result)
{
	node->xattrs = XATTRS_UNKNOWN;
	node->without_acl_at = 0;
	node_invalidate(node);
	node_notice_parting(node);
	return result;
}

static int request_new_xattr(struct inode *inode, const char *name, const void *value, size_t size, int flags)
{
	auto_node_call struct node_call call = {0};
	int result = node_call_on_target(&call, node_of(inode), GOFER_SET_XATTR);
	if (result < 0)
		return result;
	buf_put_string(&call.wire.request, name);
	buf_put_u32(&call.wire.request, (uint32_t)flags);
	buf_put(&call.wire.request, value, size);
	return node_call_send(&call);
}

int gofer_set_xattr(struct inode *inode, const char *name, const void *value, size_t size, int flags)
{
	node_expect_parting(node_of(inode));
	return note_xattr_change(node_of(inode), request_new_xattr(inode, name, value, size, flags));
}

int gofer_remove_xattr(struct inode *inode, const char *name)
{
	struct buf no_room = buf_over(NULL, 0);
	node_expect_parting(node_of(inode));
	return note_xattr_change(node_of(inode),
	                         fetch_bytes(node_of(inode), GOFER_REMOVE_XATTR, name, &no_room));
}
