/* Open host files. Their data moves on a descriptor that the Gofer handed over, without the Gofer. */
#pragma once

#include "sentry/fs/gofer/node.h"

struct gofer_file {
	struct file file;
	struct gofer_node *node; /* a reference */
	struct list_link in_node;
	struct host_file *host; /* of a regular file */
	struct roster *roster;  /* of a directory, once it has been listed */
};

static inline struct gofer_file *gofer_file_of(struct file *file)
{
	return container_of(file, struct gofer_file, file);
}

/* The host's access mode for a guest's open flags. */
uint32_t host_access_for(int flags);

int gofer_open(const struct open_request *request, struct file **out);
void gofer_file_release(struct file *file);

/* The descriptor behind any open file, if that is a regular one of the Gofer's; or NULL. */
const struct host_file *gofer_file_host(struct file *file);

/* The same, only for one on a volume. */
const struct host_file *gofer_file_shared(struct file *file);

/* A descriptor that is open on the node, without a reference, or NULL. */
struct host_file *node_any_descriptor(const struct gofer_node *node);

/* `file` is the open file that the call came through, or NULL. Can wait. */
must_check int node_truncate(struct gofer_node *node, struct file *file, int64_t size);

/* A reference to a descriptor with one of the host's access modes. Can wait. */
must_check int node_obtain_descriptor(struct gofer_node *node, uint32_t access, struct host_file **out);

/* The same for a new one, which nothing shares. Can wait. */
must_check int node_request_descriptor(struct gofer_node *node, uint32_t access, struct host_file **out);
