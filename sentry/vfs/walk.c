#include "sentry/vfs/walk.h"

#include <unistd.h>

#include "base/alloc.h"
#include "sentry/identity/creds.h"
#include "sentry/system/sysctl.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/fs_context.h"

enum { LOOKUP_SCOPED = LOOKUP_BENEATH | LOOKUP_IN_ROOT };

static int jump_to(struct walk *walk, const struct path *place)
{
	if ((walk->flags & LOOKUP_NO_XDEV) && walk->at.mount != place->mount)
		return -EXDEV;
	path_set(&walk->at, place);
	walk->is_vouched_for = false;
	return 0;
}

static int jump_to_root(struct walk *walk)
{
	return walk->flags & LOOKUP_BENEATH ? -EXDEV : jump_to(walk, &walk->root);
}

uint64_t lookup_new_walk(void)
{
	static uint64_t last_walk;
	return ++last_walk;
}

int walk_begin(struct walk *walk, struct task *task, struct path_at at, unsigned flags)
{
	walk->lookup = (struct lookup){.task = task,
	                               .name = walk->name,
	                               .rest = at.text,
	                               .walk = lookup_new_walk(),
	                               .open_flags = -1};
	walk->flags = flags;
	if (!*at.text && !(flags & LOOKUP_EMPTY))
		return -ENOENT;
	if (flags & LOOKUP_REAL_IDS) {
		walk->real_creds = creds_for_access(task->creds);
		if (!walk->real_creds)
			return -ENOMEM;
	}
	walk->creds = walk->real_creds ? walk->real_creds : task->creds;

	const struct path *start = &task->fs->cwd;
	if (*at.text == '/' && !(flags & LOOKUP_IN_ROOT)) {
		if (flags & LOOKUP_BENEATH)
			return -EXDEV;
		start = &task->fs->root;
	} else if (at.dirfd != AT_FDCWD) {
		struct file *directory = fd_table_peek(task->files, at.dirfd);
		if (!directory)
			return -EBADF;
		start = &directory->path;
	}
	walk->at = path_get(start);
	walk->is_vouched_for = !*at.text; /* as for any other call on a descriptor */
	walk->root = path_get(flags & LOOKUP_SCOPED ? start : &task->fs->root);
	return 0;
}

void walk_end(struct walk *walk)
{
	if (walk->locked_directory)
		mutex_unlock(&walk->locked_directory->lock);
	inode_put(walk->locked_directory);
	path_put(&walk->at);
	path_put(&walk->root);
	creds_put(walk->real_creds);
	alloc_free(walk->long_text);
}

static const char *skip_slashes(const char *text)
{
	while (*text == '/')
		text++;
	return text;
}

static bool needs_vouching(const struct walk *walk)
{
	const struct inode *inode = walk_inode(walk);
	return !walk->is_vouched_for && inode->ops->vouch &&
	       !(inode_is_directory(inode) && creds_capable(walk->creds, CAP_DAC_OVERRIDE));
}

void walk_vouch(struct walk *walk)
{
	if (needs_vouching(walk))
		walk_inode(walk)->ops->vouch(walk_inode(walk));
	walk->is_vouched_for = true;
}

int walk_permit(const struct walk *walk, int access)
{
	/* A denial ends the walk before any lookup could show that an outsider has lifted it. */
	struct inode *directory = walk_inode(walk);
	int error = inode_permit(directory, walk->creds, access);
	if (unlikely(error == -EACCES) && inode_refresh(directory) == 0)
		error = inode_permit(directory, walk->creds, access);
	return error;
}

/* Moves the next name of the text into `name`, if the directory may be searched for it. */
static int take_name(struct walk *walk)
{
	const char *start = skip_slashes(walk->lookup.rest);
	walk->kind = NAME_NONE;
	if (!*start)
		return 0;
	if (!inode_is_directory(walk_inode(walk)))
		return -ENOTDIR;
	walk->lookup.parent = walk->at.dentry;
	walk->lookup.rest = strchrnul(start, '/');
	size_t length = (size_t)(walk->lookup.rest - start);
	if (length > NAME_LENGTH_MAX) {
		walk->kind = NAME_TOO_LONG;
	} else if (start[0] == '.' && length <= 2 && start[length - 1] == '.') {
		walk->kind = length == 1 ? NAME_DOT : NAME_DOT_DOT;
	} else {
		walk->kind = NAME_NORMAL;
		memcpy(walk->name, start, length);
		walk->name[length] = '\0';
	}
	return walk_permit(walk, X_OK);
}

struct dentry *lookup_cached_child(const struct lookup *lookup)
{
	struct dentry *child = dentry_find(lookup->parent, lookup->name);
	if (!child)
		return NULL;
	child->used = true;
	const struct inode_ops *ops = lookup->parent->inode->ops;
	return !ops->is_fresh || child->mounts || ops->is_fresh(child, lookup) ? child : NULL;
}

struct dentry *walk_cached_child(struct walk *walk)
{
	return walk->kind == NAME_NORMAL ? lookup_cached_child(&walk->lookup) : NULL;
}

int lookup_child_locked(const struct lookup *lookup, struct dentry **out)
{
	struct dentry *child = lookup_cached_child(lookup);
	if (child) {
		*out = dentry_get(child);
		return 0;
	}
	struct inode *directory = lookup->parent->inode;
	auto_inode struct inode *inode = NULL;
	int error = directory->ops->lookup ? directory->ops->lookup(directory, lookup, &inode) : -ENOENT;
	if (error && error != -ENOENT)
		return error;
	child = dentry_record(lookup->parent, lookup->name, inode);
	if (!child)
		return -ENOMEM;
	dentry_cache_age(directory->filesystem);
	*out = child;
	return 0;
}

int walk_child_locked(struct walk *walk, struct dentry **out)
{
	return walk->kind == NAME_TOO_LONG ? -ENAMETOOLONG : lookup_child_locked(&walk->lookup, out);
}

/* A walk ends at a regular file, and without a lease nothing makes its open wait for another guest. */
static bool can_hold_name(const struct dentry *child)
{
	return child->inode && !child->mounts && inode_type(child->inode) == S_IFREG && !child->inode->locks;
}

static int find_child(struct walk *walk, struct dentry **out)
{
	struct dentry *child = walk->flags & LOOKUP_HOLD_NAME ? NULL : walk_cached_child(walk);
	if (likely(child)) {
		*out = dentry_get(child);
		return 0;
	}
	if (walk->flags & LOOKUP_CACHED)
		return -EAGAIN;
	auto_unlock struct mutex *names = mutex_lock(&walk_inode(walk)->lock);
	int error = walk_child_locked(walk, out);
	/* The lookup has brought the directory's own attributes too, which saves asking for them first. */
	if (!error && needs_vouching(walk))
		error = inode_permit(walk_inode(walk), walk->creds, X_OK);
	if (!error && (walk->flags & LOOKUP_HOLD_NAME) && can_hold_name(*out)) {
		walk->locked_directory = inode_get(walk_inode(walk));
		names = NULL;
	}
	return error;
}

static int step_up(struct walk *walk)
{
	struct path place = walk->at;
	while (!path_equals(&place, &walk->root) && place.dentry == place.mount->root &&
	       place.mount->covered.mount)
		place = place.mount->covered;
	if (path_equals(&place, &walk->root) || place.dentry == place.mount->root || !place.dentry->parent)
		return walk->flags & LOOKUP_BENEATH ? -EXDEV : 0;
	place.dentry = place.dentry->parent;

	/* A rename can carry a directory out of a bind mount, or out of the scope that openat2 asked for. */
	if (place.mount->root->parent && !dentry_is_below(place.dentry, place.mount->root))
		return -ENOENT;
	if ((walk->flags & LOOKUP_SCOPED) && place.mount == walk->root.mount &&
	    !dentry_is_below(place.dentry, walk->root.dentry))
		return -EAGAIN;
	mount_cross(&place);
	return jump_to(walk, &place);
}

/* fs.protected_symlinks: in a directory such as /tmp, only a link's owner or the directory's is believed. */
static bool is_planted_link(const struct walk *walk, const struct inode *link)
{
	const struct attributes *directory = &walk_inode(walk)->attributes;
	return (directory->mode & S_ISVTX) && (directory->mode & S_IWOTH) &&
	       link->attributes.uid != directory->uid && link->attributes.uid != walk->creds->uid.fs &&
	       !*skip_slashes(walk->lookup.rest) && walk->lookup.task->container->sysctls->protected_symlinks;
}

static int follow_magic_link(struct walk *walk, struct inode *link)
{
	auto_path struct path target = {0};
	int error = link->ops->follow_link(link, walk->lookup.task, &target);
	if (error)
		return error;
	if (walk->flags & LOOKUP_NO_MAGIC_LINKS)
		return -ELOOP;
	return walk->flags & LOOKUP_SCOPED ? -EXDEV : jump_to(walk, &target);
}

/* Splices a link's target in front of what remains, so that following links needs no stack. */
static int prepend_text(struct walk *walk, const struct buf *target)
{
	size_t rest_size = strlen(walk->lookup.rest) + 1;
	size_t size = target->size + rest_size;
	char *text = size <= sizeof(walk->short_text) ? walk->short_text : alloc_bytes(size);
	if (!text)
		return -ENOMEM;
	memmove(text + target->size, walk->lookup.rest, rest_size);
	memcpy(text, target->data, target->size);
	alloc_free(walk->long_text);
	walk->long_text = text == walk->short_text ? NULL : text;
	walk->lookup.rest = text;
	return 0;
}

__attribute__((noinline)) static int follow_link(struct walk *walk, struct inode *link)
{
	if (++walk->links > SYMLINKS_MAX)
		return -ELOOP;
	if (is_planted_link(walk, link))
		return -EACCES;
	if (walk->flags & LOOKUP_NO_SYMLINKS || path_has_flag(&walk->at, MOUNT_NO_SYMLINKS))
		return -ELOOP;
	if (link->ops->follow_link)
		return follow_magic_link(walk, link);

	PATH_BUFFER(storage);
	struct buf target = buf_over(storage, sizeof(storage));
	int error = link->ops->read_link(link, walk->lookup.task, &target);
	if (error)
		return error;
	if (target.error || target.size == 0)
		return target.error ? -ENAMETOOLONG : -ENOENT;
	error = prepend_text(walk, &target);
	if (!error && *walk->lookup.rest == '/')
		error = jump_to_root(walk);
	return error ? error : WALK_AGAIN;
}

int walk_step(struct walk *walk, bool follow)
{
	if (walk->kind == NAME_NONE || walk->kind == NAME_DOT)
		return 0;
	if (walk->kind == NAME_DOT_DOT)
		return step_up(walk);
	auto_dentry struct dentry *child = NULL;
	int error = find_child(walk, &child);
	if (error)
		return error;
	if (!child->inode)
		return -ENOENT;
	if (child->mounts) {
		struct path place = {walk->at.mount, child};
		mount_cross(&place);
		if (place.mount != walk->at.mount)
			return jump_to(walk, &place);
	}
	if (follow && inode_type(child->inode) == S_IFLNK)
		return follow_link(walk, child->inode);
	walk->is_vouched_for = !child->mounts;
	dentry_put(walk->at.dentry);
	walk->at.dentry = take(child);
	return 0;
}

int walk_to_last(struct walk *walk)
{
	for (;;) {
		int result = take_name(walk);
		if (result || !*skip_slashes(walk->lookup.rest))
			return result;
		result = walk_step(walk, true);
		if (result < 0)
			return result;
	}
}

int walk_to_parent(struct walk *walk, struct task *task, struct path_at at)
{
	for (int attempts = 0;; *walk = (struct walk){0}) {
		int error = walk_begin(walk, task, at, 0);
		if (!error)
			error = walk_to_last(walk);
		if (!lookup_should_retry(&error, &attempts))
			return error;
		walk_end(walk);
	}
}

int walk_finish(struct walk *walk)
{
	int result;
	do {
		result = walk_to_last(walk);
		if (!result)
			result = walk_step(walk,
			                   (walk->flags & LOOKUP_FOLLOW) || walk_has_trailing_slash(walk));
	} while (result == WALK_AGAIN);
	if (result)
		return result;
	walk_vouch(walk);
	bool needs_directory = (walk->flags & LOOKUP_DIRECTORY) || walk_has_trailing_slash(walk);
	return needs_directory && !inode_is_directory(walk_inode(walk)) ? -ENOTDIR : 0;
}

bool lookup_should_retry(int *error, int *attempts)
{
	enum { ATTEMPTS_MAX = 256 };
	if (likely(*error != -ESTALE))
		return false;
	*error = -ENOENT;
	return ++*attempts < ATTEMPTS_MAX;
}

static int lookup_once(struct task *task, struct path_at at, unsigned flags, int access, struct path *out)
{
	auto_walk struct walk walk = {0};
	int error = walk_begin(&walk, task, at, flags);
	if (!error)
		error = walk_finish(&walk);
	if (!error && access)
		error = inode_permit(walk_inode(&walk), walk.creds, access);
	if (!error)
		*out = path_take(&walk.at);
	return error;
}

int vfs_lookup_permitted(struct task *task, struct path_at at, unsigned flags, int access, struct path *out)
{
	int error, attempts = 0;
	do
		error = lookup_once(task, at, flags, access, out);
	while (lookup_should_retry(&error, &attempts));
	return error;
}

int vfs_lookup(struct task *task, int dirfd, const char *text, unsigned flags, struct path *out)
{
	return vfs_lookup_permitted(task, (struct path_at){dirfd, text}, flags, F_OK, out);
}

unsigned lookup_flags_from_at(int at_flags)
{
	return (at_flags & AT_SYMLINK_NOFOLLOW ? 0 : LOOKUP_FOLLOW) |
	       (at_flags & AT_EMPTY_PATH ? LOOKUP_EMPTY : 0);
}

unsigned lookup_flags_from_follow(int at_flags)
{
	return lookup_flags_from_at(at_flags & AT_SYMLINK_FOLLOW ? at_flags : at_flags | AT_SYMLINK_NOFOLLOW);
}
