#include "sentry/fs/gofer/attributes.h"

#include "base/alloc.h"
#include "sentry/fs/gofer/call.h"
#include "sentry/fs/gofer/file.h"
#include "sentry/fs/gofer/freshness.h"
#include "sentry/fs/host/host_io.h"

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
	auto_node_call struct node_call call = {0};
	int result = node_call_on_target(&call, node, GOFER_STAT);
	if (result == 0)
		result = node_call_send_and_update(&call);
	/* A file that can no longer be reached keeps what was last known of it. */
	return result == -ESTALE || result == -ENOENT ? 0 : result;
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

int gofer_list_xattrs(struct inode *inode, struct buf *names)
{
	struct gofer_node *node = node_of(inode);
	int result = gofer_refresh(inode);
	if (result < 0 || node->xattrs == XATTRS_NONE)
		return result;
	size_t before = names->size;
	int64_t asked_at = sched_now();
	result = fetch_bytes(node, GOFER_LIST_XATTRS, NULL, names);
	if (result == 0 && asked_at >= node->changed_at)
		node->xattrs = names->size == before && !names->error ? XATTRS_NONE : XATTRS_SOME;
	return result;
}

/* Most files have none, and each execve and `ls -l` asks. One listing answers them all. */
int gofer_get_xattr(struct inode *inode, const char *name, struct buf *value)
{
	struct gofer_node *node = node_of(inode);
	struct buf no_room = buf_over(NULL, 0);
	if (node->xattrs != XATTRS_SOME && gofer_list_xattrs(inode, &no_room) == 0 &&
	    node->xattrs == XATTRS_NONE)
		return -ENODATA;
	return fetch_bytes(node, GOFER_GET_XATTR, name, value);
}

static int note_xattr_change(struct gofer_node *node, int result)
{
	node->xattrs = XATTRS_UNKNOWN;
	node_invalidate(node);
	return result;
}

int gofer_set_xattr(struct inode *inode, const char *name, const void *value, size_t size, int flags)
{
	auto_node_call struct node_call call = {0};
	int result = node_call_on_target(&call, node_of(inode), GOFER_SET_XATTR);
	if (result < 0)
		return result;
	buf_put_string(&call.wire.request, name);
	buf_put_u32(&call.wire.request, (uint32_t)flags);
	buf_put(&call.wire.request, value, size);
	return note_xattr_change(node_of(inode), node_call_send(&call));
}

int gofer_remove_xattr(struct inode *inode, const char *name)
{
	struct buf no_room = buf_over(NULL, 0);
	return note_xattr_change(node_of(inode),
	                         fetch_bytes(node_of(inode), GOFER_REMOVE_XATTR, name, &no_room));
}
