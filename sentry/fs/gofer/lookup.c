#include "sentry/fs/gofer/lookup.h"

#include "base/alloc.h"
#include "sentry/fs/gofer/attributes.h"
#include "sentry/fs/gofer/call.h"
#include "sentry/fs/gofer/freshness.h"
#include "sentry/fs/gofer/roster.h"
#include "sentry/fs/gofer/watch.h"
#include "sentry/identity/creds.h"
#include "sentry/task/task.h"

/* The names that one request asks for. */
struct plan {
	struct buf steps; /* as the request has them */
	uint32_t count;
	struct gofer_handle *guesses[GOFER_WALK_MAX];
	uint8_t flags; /* GOFER_WALK_* */
};

static void plan_release(struct plan *plan)
{
	for (uint32_t i = 0; i < plan->count; i++)
		gofer_handle_put(plan->guesses[i]);
}

/* Copies the next name of a path and moves past it. False at the end, or where the VFS must take over. */
static bool next_name(const char **rest, char name[static NAME_LENGTH_MAX + 1])
{
	const char *start = *rest + strspn(*rest, "/");
	while (start[0] == '.' && start[1] == '/')
		start += 1 + strspn(start + 1, "/");
	size_t length = strcspn(start, "/");
	if (length == 0 || length > NAME_LENGTH_MAX)
		return false;
	memcpy(name, start, length);
	name[length] = '\0';
	if (!strcmp(name, ".") || !strcmp(name, ".."))
		return false;
	*rest = start + length;
	return true;
}

/* Returns the cached dentry of that name, if there is one. */
static struct dentry *plan_add(struct plan *plan, struct dentry *parent, const char *name)
{
	struct dentry *cached = parent ? dentry_find(parent, name) : NULL;
	struct gofer_node *node = cached ? node_of(cached->inode) : NULL;
	struct gofer_handle *guess = node ? gofer_handle_get(node->handle) : NULL;
	plan->guesses[plan->count++] = guess;
	buf_put_string(&plan->steps, name);
	buf_put_u64(&plan->steps, guess ? guess->id : 0);
	return node ? cached : NULL;
}

static bool opens_for_reading(int flags)
{
	return flags >= 0 && !(flags & (O_ACCMODE | O_PATH | O_DIRECTORY));
}

static bool opens_without_privilege(const struct lookup *lookup)
{
	return opens_for_reading(lookup->open_flags) && !creds_capable(lookup->task->creds, CAP_DAC_OVERRIDE);
}

bool gofer_may_skip_lookup(struct dentry *dentry, const struct lookup *lookup)
{
	const struct gofer_node *node = node_of(dentry->inode);
	/* One walk then does the work of two requests: for the file's list, and for its descriptor. */
	if (node && !*lookup->rest && inode_type(&node->inode) == S_IFREG && !node->reader &&
	    opens_without_privilege(lookup) && node->inode.attributes.uid != lookup->task->creds->uid.fs &&
	    node->xattrs == XATTRS_UNKNOWN)
		return false;
	return gofer_is_fresh(dentry, lookup);
}

static void plan_walk(struct plan *plan, const struct lookup *lookup)
{
	const char *rest = lookup->rest;
	char name[NAME_LENGTH_MAX + 1];
	struct dentry *cached = plan_add(plan, lookup->parent, lookup->name);
	while (plan->count < GOFER_WALK_MAX && !(cached && cached->mounts) &&
	       plan->steps.capacity - plan->steps.size > sizeof(name) + sizeof(uint64_t) &&
	       next_name(&rest, name))
		cached = plan_add(plan, cached, name);
	bool has_reader = cached && node_of(cached->inode)->reader;
	if (!*rest && !has_reader && opens_for_reading(lookup->open_flags))
		plan->flags = GOFER_WALK_OPEN | (opens_without_privilege(lookup) ? GOFER_WALK_KEYS : 0);
}

/*
 * Reads one step of the reply, and gives a reference to the node that it reached. Without a
 * parent, which a lack of memory may have left it, it only gives the step's handle back.
 */
static int read_step(struct node_call *call, struct gofer_node *parent, struct dentry *place,
                     const char *name, struct gofer_node **out)
{
	struct buf *reply = &call->wire.reply;
	int result = gofer_result_from_wire((int32_t)buf_get_u32(reply));
	if (result < 0)
		return result;
	struct gofer_attributes attributes;
	buf_get(reply, &attributes, sizeof(attributes));
	uint64_t id = buf_get_u64(reply);
	const char *link_text = S_ISLNK(attributes.mode) ? buf_get_string(reply) : NULL;
	if (reply->error)
		return -EIO;
	struct gofer_node *node =
		parent ? node_obtain_at(node_fs(parent), place, name, &attributes, call->asked_at) : NULL;
	if (!node) {
		gofer_handle_decline(call->wire.client, id);
		return -ENOMEM;
	}

	node_place(node, parent, name);
	if (link_text && !node->link_text)
		node->link_text = alloc_string(link_text);
	if (id && S_ISREG(attributes.mode) && !node->reader)
		ignore_result(node_call_take_file(call, &node->reader)); /* an open asks again without it */
	node_adopt_handle(node, id);
	if (S_ISREG(attributes.mode) && buf_left(reply)) {
		buf_get_u8(reply);
		size_t size = buf_left(reply);
		node_note_xattrs(node, buf_reading(buf_get_view(reply, size), size), call->asked_at);
	}
	*out = node;
	return 0;
}

/* Caches each step, and returns the result of the first, whose node goes to `out`. */
static int read_walk(struct node_call *call, struct plan *plan, const struct lookup *lookup, uint64_t epoch,
                     struct inode **out)
{
	auto_node struct gofer_node *parent = node_get(node_of(lookup->parent->inode));
	auto_dentry struct dentry *place = dentry_get(lookup->parent);
	freshness_note_walk(node_fs(parent), lookup, call->asked_at);
	int first_result = -EIO;
	for (uint32_t i = 0; i < plan->count && buf_left(&call->wire.reply); i++) {
		const char *name = buf_get_string(&plan->steps);
		buf_get_u64(&plan->steps);
		struct gofer_node *node = NULL;
		int result = read_step(call, parent, place, name, &node);
		if (i == 0)
			first_result = result;
		if (i == 0 && node)
			*out = inode_get(&node->inode);

		struct dentry *offered = NULL;
		if (place && (node || result == -ENOENT))
			offered = dentry_offer(place, name, node ? &node->inode : NULL, epoch);
		if (offered)
			dentry_get(offered)->stamp = (uint64_t)call->asked_at;
		dentry_put(place);
		place = offered;
		node_put(parent);
		parent = node;
	}
	return first_result;
}

static int request_walk(struct inode *directory, const struct lookup *lookup, struct inode **out)
{
	auto_node_call struct node_call call = {0};
	int result = node_call_on_handle(&call, node_of(directory), GOFER_WALK);
	if (result < 0)
		return result;
	uint8_t steps[2048];
	__attribute__((cleanup(plan_release))) struct plan plan = {.steps = buf_over(steps, sizeof(steps))};
	plan_walk(&plan, lookup);
	buf_put_u8(&call.wire.request, plan.flags);
	buf_put_u32(&call.wire.request, plan.count);
	buf_put(&call.wire.request, plan.steps.data, plan.steps.size);

	uint64_t epoch = directory->filesystem->epoch;

	result = node_call_send_and_update(&call);
	return result < 0 ? result : read_walk(&call, &plan, lookup, epoch, out);
}

int gofer_lookup(struct inode *inode, const struct lookup *lookup, struct inode **out)
{
	struct gofer_node *directory = node_of(inode);
	if (freshness_vouches_missing(directory, lookup->name))
		return -ENOENT;
	watch_if_busy(directory);

	/* A listing does not save a request that also opens the file. */
	bool opens = opens_for_reading(lookup->open_flags);
	if (roster_survey_if_due(lookup->parent, !opens && !*lookup->rest)) {
		struct dentry *listed = dentry_find(lookup->parent, lookup->name);
		if (listed && listed->inode && freshness_holds_now(listed, lookup)) {
			*out = inode_get(listed->inode);
			return 0;
		}
		if (freshness_vouches_missing(directory, lookup->name))
			return -ENOENT;
	}
	int result = request_walk(inode, lookup, out);
	directory->walks += result == -ENOENT ? directory->watch != NULL : !opens;
	return result;
}
