#include "sentry/fs/overlay/directory.h"

#include <dirent.h>

#include "base/alloc.h"
#include "sentry/fs/tmp/directory.h"
#include "sentry/fs/tmp/file.h"

/* A listing of the lower directory. */
struct sieve {
	struct listing listing;
	struct overlay_node *directory;
	struct listing *merged;
	uint64_t last_serial;
	bool found;
};

/* A name that has moved into the layer since the listing began was not among the layer's, and comes here. */
static bool pass_on(struct listing *listing, const char *name, uint64_t number, unsigned type, int64_t next)
{
	struct sieve *sieve = container_of(listing, struct sieve, listing);
	const struct whiteout *whiteout = overlay_find_whiteout(sieve->directory, name);
	const struct inode *upper = tmp_directory_find(&sieve->directory->upper.inode, name);
	next += FIRST_LOWER_POSITION;
	if (!whiteout && !upper)
		return listing_add(sieve->merged, name, number, type, next);
	if (whiteout && upper && whiteout->serial > sieve->last_serial)
		return listing_add(sieve->merged, name, upper->attributes.number,
		                   IFTODT(upper->attributes.mode), next);
	return true;
}

static int list_lower(struct file *lower, struct sieve *sieve)
{
	int result = lower ? lower->ops->list(lower, &sieve->listing) : 0;
	dentry_cache_age(sieve->directory->lower->inode->filesystem);
	bool is_gone = result == -ENOENT || result == -ESTALE;
	return is_gone && !overlay_node_is_loose(sieve->directory) ? 0 : result;
}

static int merged_list(struct file *file, struct listing *listing)
{
	struct merged_directory *opened = container_of(file, struct merged_directory, file);
	struct overlay_node *directory = overlay_node_of(file_inode(file));
	if (listing->position == 0)
		opened->last_serial = directory->upper.directory.last_serial;
	int result = listing->position < FIRST_LOWER_POSITION ? tmp_list(file, listing) : 0;
	if (result < 0 || listing->full)
		return result;
	struct sieve sieve = {
		.listing = {.task = listing->task,
	                    .position = MAX(listing->position - FIRST_LOWER_POSITION, 0),
	                    .receive = pass_on},
		.directory = directory,
		.merged = listing,
		.last_serial = opened->last_serial,
	};
	return list_lower(opened->lower, &sieve);
}

static int merged_sync(struct file *file, bool data_only)
{
	return tmp_directory_ops.sync(file, data_only);
}

static void merged_release(struct file *file)
{
	auto_free struct merged_directory *opened = container_of(file, struct merged_directory, file);
	file_put(opened->lower);
}

static const struct file_ops merged_ops = {
	.kind = "overlay directory",
	.snapshot = &merged_directory_kind,
	.seek = file_seek_by_size,
	.list = merged_list,
	.sync = merged_sync,
	.release = merged_release,
};

int overlay_open_directory(const struct open_request *request, struct file **out)
{
	struct overlay_node *node = overlay_node_of(request->inode);
	if (!node->lower)
		return tmp_open(request, out);
	auto_file struct file *lower = NULL;
	int result = overlay_open_lower(node, &lower);
	if (result < 0 && result != -ENOENT)
		return result;
	struct merged_directory *opened = alloc_new(struct merged_directory);
	if (!opened)
		return -ENOMEM;
	file_init(&opened->file, &merged_ops, &request->path, request->flags);
	opened->lower = take(lower);
	opened->last_serial = node->upper.directory.last_serial;
	*out = &opened->file;
	return 0;
}

static bool stop_at_first(struct listing *listing, const char *name, uint64_t number, unsigned type,
                          int64_t next)
{
	struct sieve *sieve = container_of(listing, struct sieve, listing);
	sieve->found = !overlay_find_whiteout(sieve->directory, name);
	return !sieve->found;
}

int overlay_check_no_lower_names(struct inode *inode)
{
	struct sieve sieve = {.listing.receive = stop_at_first, .directory = overlay_node_of(inode)};
	if (!inode_is_directory(inode) || !sieve.directory->lower)
		return 0;
	auto_file struct file *lower = NULL;
	int result = overlay_open_lower(sieve.directory, &lower);
	if (result == 0 || result == -ENOENT)
		result = list_lower(lower, &sieve);
	return sieve.found ? -ENOTEMPTY : result;
}
