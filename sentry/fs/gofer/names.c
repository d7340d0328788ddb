#include "sentry/fs/gofer/names.h"

#include "sentry/fs/gofer/attributes.h"
#include "sentry/fs/gofer/call.h"
#include "sentry/fs/gofer/file.h"
#include "sentry/fs/gofer/freshness.h"
#include "sentry/fs/gofer/socket.h"
#include "sentry/fs/gofer/watch.h"
#include "sentry/vfs/acl_format.h"

/* `added` is how many more it has now. */
static void note_names_changed(struct gofer_node *directory, int added)
{
	node_invalidate(directory);
	if (directory->names)
		directory->names = (uint32_t)MAX((int64_t)directory->names + added, DIRECTORY_DOTS);
}

static int read_created(struct node_call *call, const struct new_node *request, struct inode **out)
{
	struct gofer_attributes attributes;
	buf_get(&call->wire.reply, &attributes, sizeof(attributes));
	uint64_t id = buf_get_u64(&call->wire.reply);
	if (call->wire.reply.error)
		return -EIO;
	struct gofer_node *node = node_obtain_new(node_fs(call->target), &attributes, call->asked_at);
	if (!node) {
		gofer_handle_decline(call->wire.client, id);
		return -ENOMEM;
	}
	if (request->name)
		node_place(node, call->target, request->name);
	if (S_ISREG(request->mode) && !node->created && call->wire.received_fd >= 0)
		ignore_result(node_call_take_file(call, &node->created)); /* an open asks again without it */
	node_adopt_handle(node, id);
	node->without_acl_at = acl_is_empty(request->default_acl) ? call->asked_at : 0;
	if (S_ISDIR(request->mode)) {
		node->names = DIRECTORY_DOTS;
		watch_expect_requests(node);
	}
	*out = &node->inode;
	return 0;
}

/* With a `binding`, the host makes the name by binding a socket to it. */
static int create(struct inode *directory, const struct new_node *request, struct socket_binding *binding,
                  struct inode **out)
{
	auto_node_call struct node_call call = {0};
	int result = node_call_on_handle(&call, node_of(directory), binding ? GOFER_BIND : GOFER_CREATE);
	if (result < 0)
		return result;
	struct gofer_creation creation = {request->mode, request->uid, request->gid, GOFER_NOT_OPENED};
	if (S_ISREG(request->mode) && request->open_flags >= 0)
		creation.access = host_access_for(request->open_flags);
	buf_put_string(&call.wire.request, request->name ? request->name : "");
	buf_put(&call.wire.request, &creation, sizeof(creation));
	if (binding)
		buf_put_u32(&call.wire.request, (uint32_t)binding->type);
	else
		buf_put_string(&call.wire.request, request->target ? request->target : "");
	uint64_t reports = watch_name_reports(node_of(directory));
	result = node_call_send(&call);
	if (result < 0)
		return result;
	note_names_changed(node_of(directory), request->name != NULL);
	auto_inode struct inode *made = NULL;
	result = read_created(&call, request, &made);
	/* Even without a node, or the Gofer would keep the socket. */
	auto_gofer_socket struct gofer_socket *socket = NULL;
	if (binding && gofer_socket_take(&call.wire, &socket) < 0)
		result = result ?: -ENOMEM; /* the VFS would make EEXIST of any other, as the name exists */
	if (result < 0)
		return result;
	if (binding)
		binding->made = take(socket);
	if (request->name)
		freshness_note_placed(node_of(made), node_of(directory), call.asked_at, reports + 1);
	*out = take(made);
	return 0;
}

int gofer_create(struct inode *directory, const struct new_node *request, struct inode **out)
{
	struct socket_binding *binding = node_fs(node_of(directory))->shared ? request->binding : NULL;
	int result = create(directory, request, binding, out);
	return binding && result == -EOPNOTSUPP ? create(directory, request, NULL, out) : result;
}

static void put_name(struct node_call *call, const struct gofer_handle *directory, const char *name)
{
	buf_put_u64(&call->wire.request, directory->id);
	buf_put_string(&call->wire.request, name);
}

int gofer_link(const struct entry *entry)
{
	struct gofer_node *directory = node_of(entry->directory), *node = node_of(entry->inode);
	auto_gofer_handle struct gofer_handle *destination = NULL;
	auto_node_call struct node_call call = {0};
	int result = node_hold(directory, &destination);
	if (result == 0)
		result = node_call_on_target(&call, node, GOFER_LINK);
	if (result < 0)
		return result;
	put_name(&call, destination, entry->name);
	result = node_call_send_and_update(&call);
	if (result < 0)
		return result;
	node->changed_at = sched_now();
	note_names_changed(directory, 1);
	return 0;
}

/*
 * What is open needs a handle to be reached once its name is gone. Any other handle is released ahead of the
 * removal, in the same request, so that the file's space is freed at once. Can wait.
 */
static void prepare_to_lose_name(struct gofer_node *node)
{
	auto_gofer_handle struct gofer_handle *handle = NULL;
	if (node->inode.opens)
		ignore_result(node_hold(node, &handle)); /* the removal does not depend on it */
	else
		node_close_unused(node);
}

/* Sends a request that takes the entry's name away. Another thread may learn of that first. */
static int send_removal(struct node_call *call, const struct entry *entry)
{
	struct gofer_node *node = node_of(entry->inode);
	const uint32_t *links = &node->inode.attributes.links;
	uint64_t names_ever = *links + node->names_lost;
	node->removals_under_way++;
	int result = node_call_send(call);
	node->removals_under_way--;
	if (result == 0)
		node_unlinked(node, node_of(entry->directory), entry->name,
		              *links + node->names_lost < names_ever);
	return result;
}

static int request_removal(const struct entry *entry, const struct gofer_premise *premise)
{
	struct gofer_node *directory = node_of(entry->directory), *node = node_of(entry->inode);
	prepare_to_lose_name(node);
	auto_node_call struct node_call call = {0};
	int result = node_call_on_handle(&call, directory, GOFER_REMOVE);
	if (result < 0)
		return result;
	buf_put_string(&call.wire.request, entry->name);
	buf_put_u8(&call.wire.request, inode_is_directory(entry->inode));
	if (premise)
		buf_put(&call.wire.request, premise, sizeof(*premise));
	result = send_removal(&call, entry);
	if (result == -ENOENT)
		node->misplaced = true;
	if (result < 0)
		return result;
	note_names_changed(directory, -1);
	return 0;
}

int gofer_remove(const struct entry *entry)
{
	return request_removal(entry, NULL);
}

int gofer_remove_if_unchanged(const struct entry *entry)
{
	const struct attributes *file = &entry->inode->attributes, *directory = &entry->directory->attributes;
	struct gofer_premise premise = {
		.identity = node_of(entry->inode)->identity,
		.file = {file->mode, file->uid, file->gid},
		.directory = {directory->mode, directory->uid, directory->gid},
		.links = file->links,
	};
	return request_removal(entry, &premise);
}

static void note_move(const struct entry *from, const struct entry *to)
{
	node_place(node_of(from->inode), node_of(to->directory), to->name);
	node_invalidate(node_of(from->inode));
}

/* Until the reply comes, only a handle is sure to lead to a directory, and to all below it. Can wait. */
static void prepare_to_move(struct inode *inode)
{
	auto_gofer_handle struct gofer_handle *handle = NULL;
	if (inode_is_directory(inode))
		ignore_result(node_hold(node_of(inode), &handle)); /* the rename does not depend on it */
	node_expect_parting(node_of(inode));
}

static int request_rename(const struct entry *from, const struct entry *to, unsigned flags)
{
	bool replaces = to->inode && !(flags & RENAME_EXCHANGE);
	if (replaces)
		prepare_to_lose_name(node_of(to->inode));
	else if (to->inode)
		prepare_to_move(to->inode);
	prepare_to_move(from->inode);
	auto_gofer_handle struct gofer_handle *destination = NULL;
	auto_node_call struct node_call call = {0};
	int result = node_hold(node_of(to->directory), &destination);
	if (result == 0)
		result = node_call_on_handle(&call, node_of(from->directory), GOFER_RENAME);
	if (result < 0)
		return result;
	buf_put_string(&call.wire.request, from->name);
	put_name(&call, destination, to->name);
	buf_put_u32(&call.wire.request, flags);
	uint64_t reports =
		watch_name_reports(node_of(to->directory)) + 1 + (from->directory == to->directory);
	result = replaces ? send_removal(&call, to) : node_call_send(&call);
	if (result < 0)
		return result;

	if (to->inode && !replaces)
		note_move(to, from);
	note_move(from, to);
	freshness_note_placed(node_of(from->inode), node_of(to->directory), call.asked_at, reports);
	note_names_changed(node_of(to->directory), !to->inode);
	note_names_changed(node_of(from->directory), flags & RENAME_EXCHANGE ? 0 : -1);
	return 0;
}

int gofer_rename(const struct entry *from, const struct entry *to, unsigned flags)
{
	int result = request_rename(from, to, flags);
	node_notice_parting(node_of(from->inode));
	if (to->inode && (flags & RENAME_EXCHANGE))
		node_notice_parting(node_of(to->inode));
	return result;
}
