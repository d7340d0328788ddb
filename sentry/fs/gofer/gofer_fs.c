#include "sentry/fs/gofer/gofer_fs.h"

#include <linux/magic.h>

#include "base/alloc.h"
#include "base/host.h"
#include "sentry/fs/gofer/attributes.h"
#include "sentry/fs/gofer/call.h"
#include "sentry/fs/gofer/file.h"
#include "sentry/fs/gofer/freshness.h"
#include "sentry/fs/gofer/lookup.h"
#include "sentry/fs/gofer/names.h"
#include "sentry/fs/gofer/node_snapshot.h"
#include "sentry/vfs/filesystem_snapshot.h"

const struct inode_ops gofer_inode_ops = {
	.snapshot = &removed_host_file_kind,
	.find_name = gofer_find_name,
	.lookup = gofer_lookup,
	.is_fresh = gofer_may_skip_lookup,
	.create = gofer_create,
	.link = gofer_link,
	.remove = gofer_remove,
	.remove_if_unchanged = gofer_remove_if_unchanged,
	.rename = gofer_rename,
	.read_link = gofer_read_link,
	.open = gofer_open,
	.refresh = gofer_refresh,
	.change = gofer_change,
	.vouch = gofer_vouch,
	.get_xattr = gofer_get_xattr,
	.set_xattr = gofer_set_xattr,
	.list_xattrs = gofer_list_xattrs,
	.remove_xattr = gofer_remove_xattr,
	.get_acl = gofer_get_acl,
	.watch = gofer_subscribe,
	.unwatch = gofer_unsubscribe,
	.has_reported = gofer_has_reported,
	.release = node_release,
};

static int gofer_usage(struct inode *inode, struct filesystem_usage *usage)
{
	auto_node_call struct node_call call = {0};
	int result = node_call_on_target(&call, node_of(inode), GOFER_STATFS);
	if (result == 0)
		result = node_call_send(&call);
	if (result < 0)
		return result;
	struct gofer_usage host;
	buf_get(&call.wire.reply, &host, sizeof(host));
	*usage = (struct filesystem_usage){
		.magic = host.type,
		.block_size = host.block_size,
		.blocks = host.blocks,
		.blocks_free = host.free_blocks,
		.blocks_available = host.available_blocks,
		.files = host.files,
		.files_free = host.free_files,
	};
	return 0;
}

static int gofer_sync(struct filesystem *filesystem)
{
	const struct gofer_handle *root = container_of(filesystem, struct gofer_fs, filesystem)->root;
	auto_gofer_call struct gofer_call call = {0};
	gofer_call_begin(&call, root->client, GOFER_SYNC);
	buf_put_u64(&call.request, root->id);
	buf_put_u8(&call.request, true);
	return gofer_call_send(&call);
}

static void gofer_fs_release(struct filesystem *filesystem)
{
	struct gofer_fs *fs = container_of(filesystem, struct gofer_fs, filesystem);
	gofer_handle_put(fs->root);
	hash_clear(&fs->nodes);
	alloc_free(fs);
}

static const struct filesystem_ops gofer_fs_ops = {
	.type = "gofer",
	.magic = V9FS_MAGIC,
	.snapshot = &plain_filesystem_kind,
	.usage = gofer_usage,
	.sync = gofer_sync,
	.release = gofer_fs_release,
};

static struct gofer_files *files_of(struct gofer_client *client)
{
	struct gofer_files **slot = gofer_client_files(client);
	if (!*slot && (*slot = alloc_new(struct gofer_files)))
		(*slot)->client = client;
	return *slot;
}

int gofer_fs_create(struct gofer_client *client, uint32_t root, enum gofer_coherence coherence,
                    struct inode **out)
{
	auto_gofer_call struct gofer_call call = {0};
	gofer_call_begin(&call, client, GOFER_ATTACH);
	buf_put_u32(&call.request, root);
	int result = gofer_call_send(&call);
	if (result < 0)
		return result;
	struct gofer_attributes attributes;
	buf_get(&call.reply, &attributes, sizeof(attributes));
	auto_gofer_handle struct gofer_handle *handle = gofer_handle_adopt(client, buf_get_u64(&call.reply));
	struct gofer_files *gofer = files_of(client);
	struct gofer_fs *fs = handle && gofer ? alloc_new(struct gofer_fs) : NULL;
	if (!fs)
		return -ENOMEM;

	filesystem_init(&fs->filesystem, &gofer_fs_ops);
	fs->gofer = gofer;
	fs->root = gofer_handle_get(handle);
	fs->shared = coherence == GOFER_SHARED;
	fs->host_device = attributes.identity.device;
	struct gofer_node *node = node_obtain(fs, &attributes, sched_now());
	filesystem_put(&fs->filesystem);
	if (!node)
		return -ENOMEM;
	node->is_root = true;
	node->handle = take(handle);
	*out = &node->inode;
	return 0;
}

int gofer_fs_expect_changes(struct inode *root)
{
	struct filesystem_usage usage;
	int result = gofer_usage(root, &usage);
	if (result == 0 && usage.magic == OVERLAYFS_SUPER_MAGIC)
		node_fs(node_of(root))->layered_at = host_clock(CLOCK_REALTIME_COARSE);
	return result == -ENOMEM ? result : 0; /* a FUSE server need not answer */
}

void gofer_fs_doubt_caches(struct gofer_client *client)
{
	struct gofer_files *gofer = *gofer_client_files(client);
	if (!gofer)
		return;
	gofer->doubted_at = sched_now();
	gofer->names_searched = 0;
}
