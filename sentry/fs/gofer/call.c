#include "sentry/fs/gofer/call.h"

/* Takes `base`. */
static void begin(struct node_call *call, struct gofer_handle *base, enum gofer_operation operation)
{
	call->base = base;
	call->operation = operation;
	call->asked_at = sched_now();
	gofer_call_begin(&call->wire, base->client, operation);
}

void node_call_put_target(struct buf *request, const struct gofer_handle *base, const struct gofer_node *node,
                          const char *name)
{
	buf_put_u64(request, base->id);
	buf_put(request, &node->identity, sizeof(node->identity));
	buf_put_string(request, name);
}

/* For a node that has a handle, or whose parent has. */
static void begin_on_reachable(struct node_call *call, struct gofer_node *node,
                               enum gofer_operation operation)
{
	struct gofer_node *base = node->handle ? node : node->parent;
	char name[NAME_LENGTH_MAX + 1] = "";
	if (base != node)
		memcpy(name, node->name, strnlen(node->name, NAME_LENGTH_MAX));
	node_keep(base);
	call->target = node;
	begin(call, gofer_handle_get(base->handle), operation);
	node_call_put_target(&call->wire.request, call->base, node, name);
	call->named_until = base != node ? call->wire.request.size : 0;
}

static int fetch_handle(struct gofer_node *node)
{
	auto_node_call struct node_call call = {0};
	begin_on_reachable(&call, node, GOFER_HOLD);
	int result = node_call_send(&call);
	if (result < 0)
		return result;
	node_adopt_handle(node, buf_get_u64(&call.wire.reply));
	return node->handle ? 0 : -ENOMEM;
}

/* Fetches the handles of its ancestors, from the top down, until the node or its parent has one. */
static int make_reachable(struct gofer_node *node)
{
	while (!node->handle) {
		struct gofer_node *highest = node;
		while (highest->parent && !highest->parent->handle)
			highest = highest->parent;
		if (!highest->parent) {
			node->misplaced = true;
			/* A rename may have put another file under the name since the walk. */
			bool is_gone =
				!highest->inode.attributes.links && inode_is_directory(&highest->inode);
			return is_gone ? -ENOENT : -ESTALE;
		}
		if (highest == node)
			break;
		auto_node struct gofer_node *held = node_get(highest);
		int result = fetch_handle(held);
		if (result < 0)
			return result;
	}
	return 0;
}

int node_hold(struct gofer_node *node, struct gofer_handle **out)
{
	int result = make_reachable(node);
	if (result == 0 && !node->handle)
		result = fetch_handle(node);
	if (result < 0)
		return result;
	node_keep(node);
	*out = gofer_handle_get(node->handle);
	return 0;
}

int node_call_on_target(struct node_call *call, struct gofer_node *node, enum gofer_operation operation)
{
	int result = make_reachable(node);
	if (result == 0)
		begin_on_reachable(call, node, operation);
	return result;
}

int node_call_on_handle(struct node_call *call, struct gofer_node *node, enum gofer_operation operation)
{
	struct gofer_handle *handle;
	int result = node_hold(node, &handle);
	if (result < 0)
		return result;
	call->target = node;
	begin(call, handle, operation);
	buf_put_u64(&call->wire.request, handle->id);
	return 0;
}

/* When either process runs out of descriptors, those that are only kept for speed make room. */
static int shed_if_full(struct node_call *call, int result)
{
	if (result == -ENFILE)
		node_trim_kept(node_fs(call->target)->gofer, 0);
	return result;
}

/* The reply shares the request's storage, but a failure has overwritten only the header. */
static int send_again_by_handle(struct node_call *call)
{
	const struct buf *request = &call->wire.request;
	auto_buf struct buf rest = buf_growing(GOFER_MESSAGE_MAX);
	buf_put(&rest, request->data + call->named_until, request->size - call->named_until);
	if (rest.error)
		return rest.error;
	node_call_end(call);
	begin_on_reachable(call, call->target, call->operation);
	buf_put(&call->wire.request, rest.data, rest.size);
	return gofer_call_send(&call->wire);
}

int node_call_send(struct node_call *call)
{
	int result = gofer_call_send(&call->wire);
	/* A guest's rename may have overtaken the request. It gives a directory a handle beforehand. */
	if (result == -ESTALE && call->named_until && call->target->handle)
		result = send_again_by_handle(call);
	if (result == -ESTALE)
		call->target->misplaced = true;
	return shed_if_full(call, result);
}

int node_call_send_and_update(struct node_call *call)
{
	int result = node_call_send(call);
	if (result < 0)
		return result;
	struct gofer_attributes attributes;
	buf_get(&call->wire.reply, &attributes, sizeof(attributes));
	if (call->wire.reply.error)
		return -EIO;
	node_update(call->target, &attributes, call->asked_at);
	return 0;
}

int node_call_take_file(struct node_call *call, struct host_file **out)
{
	return shed_if_full(call, gofer_call_take_file(&call->wire, out));
}

void node_call_end(struct node_call *call)
{
	gofer_call_end(&call->wire);
	gofer_handle_put(take(call->base));
}
