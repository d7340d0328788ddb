/* The inodes of a synthetic filesystem: finding them in the tables, and who may use them. */
#include "sentry/fs/synthetic/node.h"

#include <limits.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "sentry/identity/creds.h"
#include "sentry/mm/mm.h"
#include "sentry/vfs/fs_context.h"
#include "sentry/vfs/name_chain.h"

enum {
	ROOT_NUMBER = 1,
	NUMBER_BITS = 48,       /* few enough to be exact in a double, as JavaScript keeps them */
	FAMILY_POSITIONS = 256, /* members are listed from here on, after the constant names */
	DUMPABLE_BY_USER = 1,
};

static const struct inode_ops plain_ops, magic_link_ops;

static struct task *target_of(const struct subject *subject)
{
	if (subject->thread)
		return subject->thread->life == TASK_RELEASED ? NULL : subject->thread;
	return subject->process ? subject->process->leader : NULL;
}

int query_begin(struct query *query, struct synthetic_node *node, struct task *caller)
{
	struct task *target = target_of(&node->subject);
	if (node->subject.process && !target)
		return -ESRCH;

	struct filesystem *filesystem = node->inode.filesystem;
	*query = (struct query){
		.container = container_of(filesystem, struct synthetic_filesystem, filesystem)->container,
		.caller = caller,
		.subject = node->subject,
		.target = target ? task_get(target) : NULL,
		.filesystem = filesystem,
		.exec_count = target ? target->process->exec_count : 0,
	};
	return 0;
}

struct mm *query_memory(const struct query *query)
{
	return query->exec_count == query->target->process->exec_count ? query->target->mm : NULL;
}

int query_begin_inspection(struct query *query, struct synthetic_node *node, struct task *caller)
{
	int error = query_begin(query, node, caller);
	if (!error && node->entry->needs_inspection && !task_may_inspect(caller, query->target, true))
		return -EACCES;
	return error;
}

void query_end(struct query *query)
{
	task_put(take(query->target));
}

static int show_destination(const struct synthetic_entry *link, const struct query *query, struct buf *out)
{
	auto_path struct path destination = {0};
	int error = link->follow(query, &destination);
	if (!error)
		path_describe(&destination, &query->caller->fs->root, out);
	return error;
}

int synthetic_show(const struct synthetic_entry *entry, const struct query *query, struct buf *out)
{
	if (entry->show)
		return entry->show(query, out);
	if (entry->follow)
		return show_destination(entry, query, out);
	buf_put_text(out, entry->text);
	return 0;
}

bool member_named(struct member *member, int64_t position, const struct synthetic_entry *entry,
                  const char *format, ...)
{
	va_list args;
	va_start(args, format);
	int length = vsnprintf(member->name, sizeof(member->name), format, args);
	va_end(args);
	INVARIANT(length < SYNTHETIC_NAME_SIZE);
	member->position = position;
	member->entry = entry;
	return true;
}

bool member_numbered(struct member *member, int number, const struct synthetic_entry *entry)
{
	return member_named(member, number, entry, "%d", number);
}

static const struct synthetic_entry *constant_child(const struct synthetic_entry *directory, int64_t index)
{
	const struct synthetic_entry *tables[] = {directory->children, directory->more_children};
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct synthetic_entry *entry = tables[i]; entry && entry->name; entry++)
			if (index-- == 0)
				return entry;
	return NULL;
}

bool synthetic_next_child(const struct synthetic_entry *directory, const struct query *query, int64_t from,
                          struct member *child)
{
	*child = (struct member){.position = from, .subject = query->subject};
	child->entry = constant_child(directory, from);
	if (child->entry) {
		memcpy(child->name, child->entry->name, strlen(child->entry->name));
		return true;
	}
	from = MAX(from - FAMILY_POSITIONS, 0);
	if (!directory->family || from > INT_MAX || !directory->family->next(query, from, child))
		return false;
	child->position += FAMILY_POSITIONS;
	return true;
}

/* The number that `name` spells in the one way that a listing would, or -1. */
static int number_of_name(const char *name)
{
	int64_t number = 0;
	for (const char *digit = name; *digit; digit++) {
		number = number * 10 + (*digit - '0');
		if (*digit < '0' || *digit > '9' || number > INT_MAX || (digit > name && number < 10))
			return -1;
	}
	return (int)number;
}

static bool find_child(const struct synthetic_entry *directory, const struct query *query, const char *name,
                       struct member *child)
{
	bool numbered = directory->family && directory->family->find;
	int number = numbered ? number_of_name(name) : -1;
	if (number >= 0) {
		*child = (struct member){.subject = query->subject};
		return directory->family->find(query, number, child);
	}
	for (int64_t from = 0; synthetic_next_child(directory, query, from, child);
	     from = child->position + 1) {
		if (numbered && child->position >= FAMILY_POSITIONS)
			break;
		if (strcmp(child->name, name) == 0)
			return true;
	}
	return false;
}

uint64_t synthetic_child_number(const struct inode *directory, const struct member *child)
{
	if (child->inode)
		return child->inode->attributes.number;
	uint64_t hash = XXH3_64bits_withSeed(child->name, strlen(child->name), directory->attributes.number);
	return (hash >> (64 - NUMBER_BITS)) + ROOT_NUMBER + 1;
}

/* A process's files are its user's, unless it is not dumpable. Its public directories always are. */
static int node_refresh(struct inode *inode)
{
	const struct synthetic_node *node = synthetic_node_of(inode);
	const struct family *family = node->entry->family;
	if (family && family->count_directories)
		inode->attributes.links = 2 + family->count_directories(&node->subject);

	const struct task *target = target_of(&node->subject);
	bool is_users = target && (inode->attributes.mode == SYNTHETIC_DIRECTORY ||
	                           (target->mm && target->mm->dumpable == DUMPABLE_BY_USER));
	inode->attributes.uid = is_users ? target->creds->uid.effective : 0;
	inode->attributes.gid = is_users ? target->creds->gid.effective : 0;
	return 0;
}

struct inode *synthetic_node_create(struct filesystem *filesystem, const struct synthetic_entry *entry,
                                    const struct subject *subject, uint64_t number)
{
	struct synthetic_node *node = alloc_new(struct synthetic_node);
	if (!node)
		return NULL;
	inode_init(&node->inode, entry->follow ? &magic_link_ops : &plain_ops, filesystem, entry->mode);
	node->entry = entry;
	node->subject = *subject;
	node->inode.attributes.number = number;
	node->inode.attributes.special_device = entry->special_device;
	if (subject->thread)
		task_get(subject->thread);
	if (subject->process) {
		process_get(subject->process);
		node->inode.flags |= INODE_UNCACHED;
		node_refresh(&node->inode);
	}
	return &node->inode;
}

static void node_release(struct inode *inode)
{
	struct synthetic_node *node = synthetic_node_of(inode);
	task_put(node->subject.thread);
	process_put(node->subject.process);
	alloc_free(node);
}

static int node_lookup(struct inode *directory, const struct lookup *lookup, struct inode **out)
{
	auto_query struct query query = {0};
	int error = query_begin(&query, synthetic_node_of(directory), lookup->task);
	if (error)
		return error;

	struct member child;
	if (!find_child(synthetic_node_of(directory)->entry, &query, lookup->name, &child))
		return -ENOENT;
	if (child.inode) {
		*out = inode_get(child.inode);
		return 0;
	}
	struct inode *inode = synthetic_node_create(directory->filesystem, child.entry, &child.subject,
	                                            synthetic_child_number(directory, &child));
	if (!inode)
		return -ENOMEM;
	synthetic_node_of(inode)->found_by_subject =
		child.subject.process && child.subject.process == lookup->task->process;
	*out = inode;
	return 0;
}

/* As in Linux's /proc, a name that a lookup does not find cannot be made either. */
static int node_create(struct inode *directory, const struct new_node *node, struct inode **out)
{
	return node->name ? -ENOENT : -EOPNOTSUPP;
}

static int node_read_link(struct inode *inode, struct task *task, struct buf *target)
{
	struct synthetic_node *node = synthetic_node_of(inode);
	auto_query struct query query = {0};
	int error = query_begin_inspection(&query, node, task);
	return error ? error : synthetic_show(node->entry, &query, target);
}

static int magic_link_follow(struct inode *inode, struct task *task, struct path *out)
{
	struct synthetic_node *node = synthetic_node_of(inode);
	auto_query struct query query = {0};
	int error = query_begin_inspection(&query, node, task);
	return error ? error : node->entry->follow(&query, out);
}

/* Opening for writing truncates, which must not fail. */
static int node_change(struct inode *inode, const struct attribute_change *change)
{
	if (change->fields & (CHANGE_MODE | CHANGE_UID | CHANGE_GID))
		return -EPERM;
	return change->fields & CHANGE_SIZE ? 0 : inode_apply_change(inode, change);
}

static int node_permit(struct inode *inode, const struct creds *creds, int access)
{
	struct synthetic_node *node = synthetic_node_of(inode);
	bool is_directory = inode_is_directory(inode);

	/* A process that is not dumpable still finds its own descriptors, as /dev/stderr needs. */
	if (is_directory && node->found_by_subject && !(access & W_OK))
		return 0;
	if (node->entry->open_to_siblings && node->subject.thread && node->found_by_subject &&
	    !(access & X_OK))
		return 0;
	if (!is_directory && (access & W_OK) && !(inode->attributes.mode & S_IWUSR))
		return -EACCES;
	return inode_permit_by_mode(inode, creds, access);
}

static const struct inode_ops plain_ops = {
	.snapshot = &synthetic_node_kind,
	.find_name = name_chain_search,
	.lookup = node_lookup,
	.create = node_create,
	.read_link = node_read_link,
	.open = synthetic_open,
	.refresh = node_refresh,
	.change = node_change,
	.permit = node_permit,
	.release = node_release,
};

static const struct inode_ops magic_link_ops = {
	.snapshot = &synthetic_node_kind,
	.find_name = name_chain_search,
	.read_link = node_read_link,
	.follow_link = magic_link_follow,
	.refresh = node_refresh,
	.release = node_release,
};

const struct synthetic_entry *synthetic_entry_of(struct inode *inode, struct subject *subject)
{
	if (inode->ops->release != node_release)
		return NULL;
	*subject = synthetic_node_of(inode)->subject;
	return synthetic_node_of(inode)->entry;
}

void synthetic_release(struct filesystem *filesystem)
{
	alloc_free(container_of(filesystem, struct synthetic_filesystem, filesystem));
}

int synthetic_create(struct container *container, const struct filesystem_ops *ops, size_t size,
                     const struct synthetic_entry *top, struct inode **root)
{
	struct synthetic_filesystem *synthetic = alloc_zeroed(1, size);
	if (!synthetic)
		return -ENOMEM;
	synthetic->container = container;
	filesystem_init(&synthetic->filesystem, ops);
	struct inode *inode =
		synthetic_node_create(&synthetic->filesystem, top, &(struct subject){0}, ROOT_NUMBER);
	filesystem_put(&synthetic->filesystem);
	if (!inode)
		return -ENOMEM;
	*root = inode;
	return 0;
}
