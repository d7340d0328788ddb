/* /proc/PID/ns. All of a sandbox's processes share one namespace of each kind, which these links let them
 * compare. */
#include "base/alloc.h"
#include "sentry/fs/proc/entries.h"

/* Linux numbers namespaces from here, above those that it boots with. */
#define FIRST_NAMESPACE UINT64_C(4026532200)

static const char *const kinds[] = {"cgroup", "ipc", "mnt", "net", "pid", "user", "uts"};

static int follow_namespace(const struct query *query, struct path *out)
{
	static const struct synthetic_entry namespace = {.mode = SYNTHETIC_READABLE, .text = ""};
	uint64_t number = FIRST_NAMESPACE + (uint64_t)query->subject.key;
	auto_inode struct inode *inode =
		synthetic_node_create(query->filesystem, &namespace, &(struct subject){0}, number);
	auto_free char *name = alloc_printf("%s:[%lu]", kinds[query->subject.key], number);
	return inode && name ? path_create_detached(inode, name, out) : -ENOMEM;
}

static bool next_kind(const struct query *query, int64_t from, struct member *member)
{
	static const struct synthetic_entry link = {
		.mode = SYNTHETIC_LINK, .needs_inspection = true, .follow = follow_namespace};
	member->subject.key = from;
	return (size_t)from < ARRAY_SIZE(kinds) && member_named(member, from, &link, "%s", kinds[from]);
}

const struct family namespace_family = {.next = next_kind};
