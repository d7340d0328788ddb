#include "sentry/vfs/path.h"

void path_put(struct path *path)
{
	dentry_put(take(path->dentry));
	mount_put(take(path->mount));
}

void path_set(struct path *path, const struct path *to)
{
	struct path held = path_get(to);
	path_put(path);
	*path = held;
}

/* Moves `at` up past one name and returns that, or NULL at `root` or at the top. */
static const char *climb(struct path *at, const struct path *root)
{
	while (!path_equals(at, root) && at->dentry == at->mount->root && at->mount->covered.mount)
		*at = at->mount->covered;
	if (path_equals(at, root) || at->dentry == at->mount->root || !at->dentry->parent)
		return NULL;
	const char *name = at->dentry->name;
	at->dentry = at->dentry->parent;
	return name;
}

bool path_put_name(const struct path *path, const struct path *root, struct buf *out)
{
	size_t length = 0;
	struct path at = *path;
	for (const char *name; (name = climb(&at, root));)
		length += strlen(name) + 1;
	bool reachable = path_equals(&at, root);
	if (length == 0) {
		buf_put_u8(out, '/');
		return reachable;
	}
	uint8_t *text = buf_put_space(out, length);
	at = *path;
	for (const char *name; text && (name = climb(&at, root));) {
		size_t size = strlen(name);
		length -= size + 1;
		struct buf part = buf_over(text + length, size + 1);
		buf_put_u8(&part, '/');
		buf_put(&part, name, size);
	}
	return reachable;
}

void path_describe(const struct path *path, const struct path *root, struct buf *out)
{
	if (path_is_anonymous(path)) {
		buf_put_text(out, path->dentry->name);
		return;
	}
	path_put_name(path, root, out);
	if (path->dentry->deleted)
		buf_put_text(out, " (deleted)");
}
