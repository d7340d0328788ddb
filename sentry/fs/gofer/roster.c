#include "sentry/fs/gofer/roster.h"

#include <dirent.h>

#include "base/alloc.h"
#include "sentry/fs/gofer/call.h"
#include "sentry/fs/gofer/freshness.h"
#include "sentry/fs/gofer/watch.h"

enum {
	/* A longer listing would push its own start out of the name cache before the guest came to use it. */
	OFFERED_NAMES_MAX = FILESYSTEM_CACHED_NAMES / 2,
	ENTRIES_PER_WALK = 8,     /* that can be examined for the cost of one request */
	WALKS_BEFORE_SURVEY = 4,  /* so that a long path does not list each directory on its way */
	BYTES_PER_ENTRY = 32,     /* of a directory's size, for a guess at how many it has */
	STREAK_OF_TREE_WALK = 32, /* listings in close succession */
	TREE_WALK_NODES_KEPT = 2048,
	LISTED_AHEAD_SIZE_MAX = 8192 /* of a directory, so that it is likely to fit in the reply */
};

#define STREAK_PAUSE (5 * NS_PER_MS)
#define SURVEY_INTERVAL (100 * NS_PER_MS)

/* A roster that is being filled. */
struct fetch {
	struct dentry *dentry;
	struct roster *roster;
	uint64_t position;
	bool complete;
	size_t index; /* in its parent's roster, if it is listed ahead */
};

/* The directories that a request lists beside the one needed, since a tree's walk will come to them. */
struct ahead {
	struct gofer_handle *parent;
	struct roster *siblings;
	size_t count;
	struct fetch fetches[GOFER_LIST_MAX - 1];
};

static struct roster *roster_get(struct roster *roster)
{
	ref_get(&roster->ref);
	return roster;
}

void roster_put(struct roster *roster)
{
	if (!roster || !ref_put(&roster->ref))
		return;
	buf_free(&roster->entries);
	buf_free(&roster->starts);
	alloc_free(roster);
}

struct roster *roster_create(void)
{
	struct roster *roster = alloc_new(struct roster);
	if (!roster)
		return NULL;
	ref_init(&roster->ref);
	roster->taken_at = sched_now();
	roster->entries = buf_growing(ROSTER_BYTES_MAX);
	roster->starts = buf_growing(ROSTER_BYTES_MAX);
	return roster;
}

void roster_add(struct roster *roster, struct roster_entry entry)
{
	buf_put_u32(&roster->starts, (uint32_t)roster->entries.size);
	buf_put_u64(&roster->entries, entry.number);
	buf_put_u8(&roster->entries, (uint8_t)entry.type);
	buf_put_string(&roster->entries, entry.name);
	roster->count++;
}

struct roster_entry roster_entry_at(struct roster *roster, size_t index)
{
	struct roster_entry entry;
	buf_seek(&roster->starts, index * sizeof(uint32_t));
	buf_seek(&roster->entries, buf_get_u32(&roster->starts));
	entry.number = buf_get_u64(&roster->entries);
	entry.type = buf_get_u8(&roster->entries);
	entry.name = buf_get_string(&roster->entries);
	return entry;
}

static bool has_recent_roster(const struct gofer_node *directory, int64_t now)
{
	return directory->roster && freshness_is_recent(node_fs(directory), directory->roster->taken_at, now);
}

static int fetch_begin(struct fetch *fetch, struct dentry *dentry)
{
	struct roster *roster = roster_create();
	if (!roster)
		return -ENOMEM;
	*fetch = (struct fetch){.dentry = dentry_get(dentry), .roster = roster};

	struct gofer_node *directory = node_of(dentry->inode);
	directory->listed_at = roster->taken_at;
	directory->walks = 0;
	watch_begin_census(directory, roster->taken_at);
	return 0;
}

static void fetch_release(struct fetch *fetch)
{
	roster_put(fetch->roster);
	dentry_put(fetch->dentry);
}

#define auto_fetch __attribute__((cleanup(fetch_release)))

static void fetch_finish(struct fetch *fetch)
{
	struct gofer_node *directory = node_of(fetch->dentry->inode);
	struct roster *roster = fetch->roster;
	fetch->complete = true;
	watch_end_census(directory, roster->taken_at);
	if (!node_fs(directory)->shared && directory->changed_at < roster->taken_at) {
		roster_put(directory->roster);
		directory->roster = roster_get(roster);
	}
}

static void offer_entry(struct dentry *parent, const struct gofer_attributes *attributes, const char *name,
                        int64_t asked_at, uint64_t epoch)
{
	struct gofer_node *directory = node_of(parent->inode);
	auto_node struct gofer_node *node =
		node_obtain_at(node_fs(directory), parent, name, attributes, asked_at);
	struct dentry *offered = node ? dentry_offer(parent, name, &node->inode, epoch) : NULL;
	if (!offered)
		return;
	offered->stamp = (uint64_t)asked_at;
	node_place(node, directory, name);
}

/* Takes one directory's part of a reply. */
static int fetch_read(struct fetch *fetch, struct node_call *call, uint64_t epoch)
{
	struct gofer_node *directory = node_of(fetch->dentry->inode);
	struct roster *roster = fetch->roster;
	struct buf *reply = &call->wire.reply;
	struct gofer_listing listing;
	struct gofer_attributes attributes;
	node_adopt_handle(directory, buf_get_u64(reply));
	buf_get(reply, &listing, sizeof(listing));
	buf_get(reply, &attributes, sizeof(attributes));
	if (reply->error)
		return -EIO;
	node_update(directory, &attributes, call->asked_at);
	for (uint32_t i = 0; i < listing.count; i++) {
		buf_get(reply, &attributes, sizeof(attributes));
		const char *name = buf_get_string(reply);
		if (reply->error)
			return -EIO;
		roster_add(roster,
		           (struct roster_entry){attributes.identity.number, IFTODT(attributes.mode), name});
		watch_note_name(directory, name);
		if (attributes.links)
			offer_entry(fetch->dentry, &attributes, name, call->asked_at, epoch);
	}
	if (roster->entries.error || roster->starts.error)
		return -ENOMEM;
	fetch->position = listing.next;
	directory->names = (uint32_t)MIN(roster->count, OFFERED_NAMES_MAX) + DIRECTORY_DOTS;
	if (!listing.more)
		fetch_finish(fetch);
	return 0;
}

static bool is_worth_listing_ahead(const struct dentry *dentry, int64_t now)
{
	const struct gofer_node *node = dentry ? node_of(dentry->inode) : NULL;
	return node && inode_is_directory(&node->inode) && !dentry->mounts &&
	       node->inode.attributes.size <= LISTED_AHEAD_SIZE_MAX &&
	       !freshness_is_recent(node_fs(node), node->listed_at, now);
}

/* Adds the next of `dentry`'s siblings to the request. Each is tried once for each listing of the parent. */
static void ahead_plan(struct ahead *ahead, const struct dentry *dentry, struct buf *request)
{
	struct gofer_node *parent = dentry->parent ? node_of(dentry->parent->inode) : NULL;
	if (!parent || !parent->roster || !parent->handle)
		return;
	ahead->parent = gofer_handle_get(parent->handle);
	struct roster *siblings = ahead->siblings = roster_get(parent->roster);
	int64_t now = sched_now();
	while (siblings->next_ahead < siblings->count && ahead->count < ARRAY_SIZE(ahead->fetches)) {
		size_t index = siblings->next_ahead++;
		struct roster_entry entry = roster_entry_at(siblings, index);
		struct dentry *sibling =
			entry.type == DT_DIR ? dentry_find(dentry->parent, entry.name) : NULL;
		struct fetch *fetch = &ahead->fetches[ahead->count];
		if (!is_worth_listing_ahead(sibling, now) || fetch_begin(fetch, sibling) < 0)
			continue;
		fetch->index = index;
		ahead->count++;
		node_call_put_target(request, ahead->parent, node_of(sibling->inode), entry.name);
	}
}

/* Those that the reply had no room for get another turn, but for the first, which may be a cause. */
static void ahead_read(struct ahead *ahead, struct node_call *call, uint64_t epoch)
{
	size_t done = 0;
	for (; done < ahead->count && buf_left(&call->wire.reply); done++)
		ignore_result(fetch_read(&ahead->fetches[done], call, epoch)); /* it is listed when needed */
	if (done < ahead->count)
		ahead->siblings->next_ahead = ahead->fetches[done].index + 1;
	for (; done < ahead->count; done++)
		node_of(ahead->fetches[done].dentry->inode)->listed_at = 0;
}

static void ahead_release(struct ahead *ahead)
{
	for (size_t i = 0; i < ahead->count; i++)
		fetch_release(&ahead->fetches[i]);
	roster_put(ahead->siblings);
	gofer_handle_put(ahead->parent);
}

/* Makes one request, with the GOFER_LIST_ `flags`. */
static int fetch_more(struct fetch *fetch, uint8_t flags, bool with_siblings)
{
	struct gofer_node *directory = node_of(fetch->dentry->inode);
	__attribute__((cleanup(ahead_release))) struct ahead ahead = {0};
	auto_node_call struct node_call call = {0};
	int result = node_call_on_target(&call, directory, GOFER_LIST);
	if (result < 0)
		return result;
	if (freshness_outlasts_walk(directory) && fetch->roster->count < OFFERED_NAMES_MAX)
		flags |= GOFER_LIST_EXAMINE;
	buf_put_u64(&call.wire.request, fetch->position);
	buf_put_u8(&call.wire.request, flags);
	if (with_siblings && !fetch->position)
		ahead_plan(&ahead, fetch->dentry, &call.wire.request);
	uint64_t epoch = directory->inode.filesystem->epoch;
	result = node_call_send(&call);
	if (result < 0)
		return result;
	result = fetch_read(fetch, &call, epoch);
	ahead_read(&ahead, &call, epoch);
	return result;
}

/* Counts a listing by a guest. Each pause since the last takes one off. */
static bool is_walking_a_tree(struct gofer_fs *fs, int64_t now)
{
	uint64_t pauses = (uint64_t)(now - fs->listed_at) / STREAK_PAUSE;
	fs->listing_streak =
		MIN(fs->listing_streak + 1 - MIN(pauses, fs->listing_streak), 2 * STREAK_OF_TREE_WALK);
	fs->listed_at = now;
	return fs->listing_streak >= STREAK_OF_TREE_WALK;
}

/* All of it is read at once: a position on the host may not survive the removals that often follow. */
int roster_take(struct dentry *dentry, struct roster **out)
{
	struct gofer_node *directory = node_of(dentry->inode);
	watch_expect_requests(directory);
	watch_if_busy(directory);
	int64_t now = sched_now();
	bool with_siblings = is_walking_a_tree(node_fs(directory), now);
	if (has_recent_roster(directory, now)) {
		*out = roster_get(directory->roster);
		return 0;
	}
	auto_fetch struct fetch fetch = {0};
	int result = fetch_begin(&fetch, dentry);
	while (result == 0 && !fetch.complete)
		result = fetch_more(&fetch, 0, with_siblings);
	if (result == 0)
		*out = take(fetch.roster);
	return result;
}

/* The walk of a large tree would fill the cache with names that expire before they are used again. */
void roster_note_closed(struct dentry *dentry)
{
	struct gofer_node *directory = node_of(dentry->inode);
	const struct gofer_fs *fs = node_fs(directory);
	if (fs->shared || fs->listing_streak < STREAK_OF_TREE_WALK || fs->nodes.count < TREE_WALK_NODES_KEPT)
		return;
	dentry_evict_used(dentry);
	if (directory->roster)
		directory->roster->taken_at = 0; /* so that the next listing brings the names back */
}

bool roster_survey_if_due(struct dentry *dentry, bool saves_walk)
{
	struct gofer_node *directory = node_of(dentry->inode);
	uint64_t names = directory->names ?: (uint64_t)directory->inode.attributes.size / BYTES_PER_ENTRY;
	if (!freshness_outlasts_walk(directory) || !names || names >= OFFERED_NAMES_MAX ||
	    directory->walks < names / ENTRIES_PER_WALK + (saves_walk ? 0 : WALKS_BEFORE_SURVEY) ||
	    sched_now() - directory->listed_at < SURVEY_INTERVAL)
		return false;
	auto_fetch struct fetch fetch = {0};
	int result = fetch_begin(&fetch, dentry);
	/* It may be far larger than it seemed. */
	while (result == 0 && !fetch.complete && fetch.roster->count <= 2 * names)
		result = fetch_more(&fetch, GOFER_LIST_UNSEEN, false);
	return result == 0;
}
