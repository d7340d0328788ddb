/*
 * A node that the name cache keeps is saved by its name. One that is about a process may outlive what led to
 * it, so it is saved as its subject and its route through the tables: "process/0/fd/2". A number in a route
 * is the index of a family's shape.
 */
#include <unistd.h>

#include "sentry/fs/synthetic/node.h"
#include "sentry/task/process.h"
#include "sentry/vfs/anonymous.h"
#include "sentry/vfs/file_snapshot.h"
#include "sentry/vfs/filesystem_snapshot.h"
#include "sentry/vfs/image_rights.h"
#include "sentry/vfs/inode_snapshot.h"
#include "sentry/vfs/path.h"
#include "sentry/vfs/path_snapshot.h"

enum { ROUTE_SIZE = 256 };

/* A place in the tables. */
struct waypoint {
	const struct synthetic_entry *entry;
	int64_t key;
	bool has_own_key;   /* the tables give it, and not the subject */
	bool needs_process; /* it is at or below a shape */
};

/* The child at `position` or the next after it, with shapes in place of the members of a numbered family. */
static bool next_waypoint(struct container *container, const struct waypoint *at, int64_t *position,
                          struct member *child, struct waypoint *next)
{
	const struct family *family = at->entry->family;
	int64_t shapes = family && family->find ? (int64_t)family->shape_count : 0;
	*next = *at;
	if (*position < shapes) {
		*child = (struct member){0};
		member_numbered(child, (int)*position, &family->shapes[*position]);
		*next = (struct waypoint){.entry = child->entry, .needs_process = true};
		++*position;
		return true;
	}
	struct synthetic_entry constant = *at->entry;
	constant.family = shapes ? NULL : family;
	struct query query = {.container = container, .subject.key = at->key};
	if (!synthetic_next_child(&constant, &query, *position - shapes, child))
		return false;
	*position = child->position + shapes + 1;
	next->entry = child->entry;
	next->key = child->subject.key;
	next->has_own_key |= constant.family != NULL;
	return true;
}

/* It goes no deeper than the tables. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool put_route(struct container *container, const struct waypoint *at,
                      const struct synthetic_node *node, struct buf *route)
{
	if (at->entry == node->entry && (!at->has_own_key || at->key == node->subject.key))
		return true;
	size_t size = route->size;
	struct member child;
	struct waypoint next;
	for (int64_t position = 0; next_waypoint(container, at, &position, &child, &next);) {
		buf_printf(route, "%s/", child.name);
		if (put_route(container, &next, node, route))
			return true;
		route->size = size;
	}
	return false;
}

/* Its entry is NULL if there is no such place. */
static struct waypoint follow_route(struct container *container, struct waypoint at, const char *route)
{
	for (size_t length; at.entry && (length = strcspn(route, "/")) < strlen(route); route += length + 1) {
		struct member child;
		struct waypoint next = {0};
		int64_t position = 0;
		bool found = false;
		while (!found && next_waypoint(container, &at, &position, &child, &next))
			found = strlen(child.name) == length && memcmp(child.name, route, length) == 0;
		at = found ? next : (struct waypoint){0};
	}
	return at;
}

/* One that has neither a name nor a route can only be watched, and nothing happens to it any more. */
static void save_node(struct saver *saver, void *object)
{
	struct inode *inode = object;
	const struct synthetic_node *node = synthetic_node_of(inode);
	const struct synthetic_entry *top = synthetic_filesystem_of(inode)->uncached;
	char storage[ROUTE_SIZE];
	struct buf route = buf_over(storage, sizeof(storage));
	bool has_route = top && (inode->flags & INODE_UNCACHED) &&
	                 put_route(saver->container, &(struct waypoint){.entry = top}, node, &route);
	save_string(saver, has_route ? buf_text(&route) : "");
	if (!has_route)
		return;
	save_filesystem(saver, inode->filesystem->root);
	save_ref(saver, &process_kind, node->subject.process);
	save_ref(saver, &task_kind, node->subject.thread);
	save_i32(saver, (int32_t)node->subject.key);
	save_bool(saver, node->found_by_subject);
	save_attributes(saver, &inode->attributes);
}

/* A reference to the root of a /proc. The file of a namespace can outlive the one that it came from. */
static struct inode *load_root(struct loader *loader)
{
	struct dentry *root = load_optional_filesystem(loader);
	struct inode *made = NULL;
	if (root)
		return load_check(loader, strcmp(root->inode->filesystem->ops->type, "proc") == 0)
		               ? inode_get(root->inode)
		               : NULL;
	load_try(loader,
	         filesystem_create("proc", &(struct filesystem_request){loader->container, NULL, ""}, &made));
	return made;
}

static void *load_node(struct loader *loader)
{
	const char *route = load_string(loader, ROUTE_SIZE);
	if (!*route)
		return anonymous_inode_create(0);
	auto_inode struct inode *root = load_root(loader);
	struct subject subject = {.process = load_optional_ref(loader, &process_kind)};
	subject.thread = load_optional_ref(loader, &task_kind);
	subject.key = load_i32_in(loader, 0, INT32_MAX);
	bool found_by_subject = load_bool(loader);
	if (loader->error)
		return NULL;
	struct waypoint end =
		follow_route(loader->container,
	                     (struct waypoint){.entry = synthetic_filesystem_of(root)->uncached}, route);
	bool suits_subject = end.needs_process == (subject.process != NULL) &&
	                     (!subject.thread || subject.thread->process == subject.process);
	load_check(loader, end.entry && end.entry->mode && suits_subject);
	if (!end.entry || loader->error)
		return NULL;
	if (end.has_own_key)
		subject.key = end.key;
	struct inode *inode = synthetic_node_create(root->filesystem, end.entry, &subject, 0);
	if (!inode)
		return NULL;
	inode->flags |= INODE_UNCACHED;
	synthetic_node_of(inode)->found_by_subject = found_by_subject;
	load_attributes_into(loader, inode);
	inode->attributes.mode = end.entry->mode;
	return inode;
}

SNAPSHOT_KIND(synthetic_node_kind) = {
	.name = "node of /proc",
	.type = &inode_snapshot_type,
	.save = save_node,
	.load = load_node,
};

/* The text that was begun is kept, so that the rest of it agrees. */
static void save_open_file(struct saver *saver, void *file)
{
	const struct synthetic_file *opened = container_of(file, struct synthetic_file, file);
	save_file_base(saver, file);
	save_bool(saver, opened->content.data);
	save_blob(saver, opened->content.data, opened->content.size);
	save_u64(saver, opened->exec_count);
}

static void *load_open_file(struct loader *loader)
{
	struct file_base base = load_file_base(loader);
	bool has_content = load_bool(loader);
	size_t size;
	const void *content = load_blob(loader, SYNTHETIC_CONTENT_MAX, &size);
	uint64_t exec_count = loader->version < 1 ? 0 : load_u64(loader);
	if (loader->error)
		return NULL;
	struct subject subject;
	const struct synthetic_entry *entry = synthetic_entry_of(path_inode(&base.path), &subject);
	if (!load_check(loader, entry && !entry->open && (S_ISREG(entry->mode) || S_ISDIR(entry->mode))))
		return NULL;
	/* A process's files change owner with it, and each is about one that the image holds anyway. */
	if (!subject.process && (base.flags & O_ACCMODE) != O_RDONLY &&
	    !image_may_access(loader, path_inode(&base.path), W_OK))
		return load_fail_at(loader, -EACCES, "cannot open", &base.path);
	struct synthetic_file *opened = synthetic_file_create(&base.path, base.flags);
	if (!opened)
		return NULL;
	opened->exec_count =
		loader->version < 1 && subject.process ? subject.process->exec_count : exec_count;
	if (has_content) {
		opened->content = buf_growing(SYNTHETIC_CONTENT_MAX);
		buf_put(&opened->content, content, size);
		load_try(loader, opened->content.error);
	}
	return &opened->file;
}

SNAPSHOT_KIND(synthetic_file_kind) = {
	.name = "synthetic file",
	.version = 1,
	.type = &file_type,
	.save = save_open_file,
	.load = load_open_file,
};
