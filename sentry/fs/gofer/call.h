/* A request about nodes, which finds and holds the handles that name them. Each function can wait. */
#pragma once

#include "sentry/fs/gofer/node.h"

/* Declare it as `auto_node_call struct node_call call = {0}`. */
struct node_call {
	struct gofer_call wire;
	struct gofer_node *target;
	struct gofer_handle *base;
	int64_t asked_at;
	enum gofer_operation operation;
	size_t named_until; /* where the target ends in the request, if it goes by name; or 0 */
};

/* A reference to the node's own handle, which is looked up again if it was dropped. */
must_check int node_hold(struct gofer_node *node, struct gofer_handle **out);

/* These begin a request and write its first argument: the node as a target, or as a handle. */
must_check int node_call_on_target(struct node_call *call, struct gofer_node *node,
                                   enum gofer_operation operation);
must_check int node_call_on_handle(struct node_call *call, struct gofer_node *node,
                                   enum gofer_operation operation);

/* Writes a target: `node`, by its `name` in the directory `base`, or as `base` itself for "". Never waits. */
void node_call_put_target(struct buf *request, const struct gofer_handle *base, const struct gofer_node *node,
                          const char *name);

/* Gives -ESTALE if the target has moved; the VFS then walks its path again. */
must_check int node_call_send(struct node_call *call);

/* Sends a request whose reply starts with the target's attributes, and takes those. */
must_check int node_call_send_and_update(struct node_call *call);

/* Takes the reply's descriptor. Never waits. */
must_check int node_call_take_file(struct node_call *call, struct host_file **out);

void node_call_end(struct node_call *call);
#define auto_node_call __attribute__((cleanup(node_call_end)))
