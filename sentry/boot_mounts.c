/* Builds the tree of mounts that a container starts with. */
#include "sentry/boot_steps.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "base/path_text.h"
#include "sentry/boot_places.h"
#include "sentry/fs/dev/dev.h"
#include "sentry/fs/gofer/gofer_fs.h"
#include "sentry/fs/overlay/overlay.h"
#include "sentry/vfs/attributes.h"
#include "sentry/vfs/names.h"

static int open_host_files(struct container *container, uint32_t index, enum gofer_coherence coherence,
                           bool overlay, bool read_only, struct inode **out)
{
	auto_inode struct inode *files = NULL;
	int error = gofer_fs_create(container->gofer, index, coherence, &files);
	if (error || overlay)
		return error ?: overlay_create(container, files, out);
	error = read_only ? 0 : gofer_fs_expect_changes(files);
	if (!error)
		*out = take(files);
	return error;
}

/* A tmpfs or an overlay that is to be read-only stays writable until all is mounted. */
static int seal_later(struct path top, struct buf *unsealed)
{
	mount_cross(&top);
	buf_put(unsealed, &top, sizeof(top));
	return unsealed->error;
}

static int mount_bind_request(struct task *task, const struct mount_request *request, uint32_t index,
                              struct buf *unsealed)
{
	auto_inode struct inode *root = NULL;
	auto_path struct path target = {0};
	enum gofer_coherence coherence = request->rarely_changes ? GOFER_CACHED : GOFER_SHARED;
	int error = open_host_files(task->container, index, coherence, request->overlay,
	                            request->flags & MOUNT_READ_ONLY, &root);
	if (!error)
		error = boot_place_make(task, request->destination,
		                        (inode_is_directory(root) ? S_IFDIR : S_IFREG) | 0755, &target);
	/* The source is not shown, since it names a place on the host. */
	unsigned deferred = request->overlay ? request->flags & MOUNT_READ_ONLY : 0;
	struct mount_spec shown = {.flags = (request->flags & ~deferred) | MOUNT_LOCKED};
	return error ?: mount_attach(&target, root, &shown) ?: deferred ? seal_later(target, unsealed) : 0;
}

static int attach_new(struct task *task, const struct path *target, const struct mount_request *request,
                      const char *options)
{
	auto_inode struct inode *root = NULL;
	struct filesystem_request wanted = {task->container, task->creds, options};
	struct mount_spec shown = {request->source, request->options, request->flags | MOUNT_LOCKED};
	int error = filesystem_create(request->type, &wanted, &root);
	return error ? error : mount_attach(target, root, &shown);
}

static bool is_tmpfs(const struct mount_request *request)
{
	return request->type && !strcmp(request->type, "tmpfs");
}

/* The Gofer hides what a tmpfs covers in its files, and offers a directory to copy up as a root apart. */
static int find_original(struct task *task, const struct path *target, uint32_t index, struct path *out)
{
	*out = path_get(target);
	if (!strcmp(path_inode(target)->filesystem->ops->type, "tmpfs"))
		return 0;
	auto_inode struct inode *root = NULL;
	int error = gofer_fs_create(task->container->gofer, index, GOFER_CACHED, &root)
	                    ?: mount_attach(target, root, &(struct mount_spec){.flags = MOUNT_READ_ONLY});
	if (error)
		return error;
	struct mount *mount = mount_covering(target);
	path_set(out, &(struct path){mount, mount->root});
	return mount_detach(mount, true);
}

/* It gets `mode`, unless an option follows. */
static int mount_tmpfs(struct task *task, const struct path *target, uint32_t mode,
                       struct mount_request request, uint32_t index, struct buf *unsealed)
{
	bool read_only = request.flags & MOUNT_READ_ONLY;
	request.flags &= ~(unsigned)MOUNT_READ_ONLY;
	auto_free char *options =
		alloc_printf("mode=%o%s%s", mode & ALLPERMS, *request.options ? "," : "", request.options);
	auto_path struct path original = {0};
	int error = request.copies_up ? find_original(task, target, index, &original) : 0;
	error = error ?: options ? attach_new(task, target, &request, options) : -ENOMEM;
	if (error)
		return error;
	struct path top = *target;
	mount_cross(&top);
	error = read_only ? seal_later(top, unsealed) : 0;
	error = error ?: request.copies_up ? boot_copy_tree(task->container, &original, &top) : 0;
	return error || !mount_request_is_dev(&request) ? error : dev_populate(task);
}

static int mount_filesystem(struct task *task, const struct mount_request *request, uint32_t index,
                            struct buf *unsealed)
{
	auto_path struct path target = {0};
	/* As under runc, a tmpfs takes the mode of the directory that it covers, if that was there. */
	int error = boot_place_find(task, request->destination, &target);
	uint32_t mode = error ? S_IFDIR | 01777 : path_inode(&target)->attributes.mode;
	if (error == -ENOENT)
		error = boot_place_make(task, request->destination, mode, &target);
	if (error)
		return error;
	return is_tmpfs(request) ? mount_tmpfs(task, &target, mode, *request, index, unsealed)
	                         : attach_new(task, &target, request, request->options);
}

static int mount_all(struct task *task, const struct container_spec *spec, struct buf *unsealed,
                     struct boot_fault *fault)
{
	uint32_t index = 0;
	for (const struct mount_request *mount = spec->mounts; mount < spec->mounts + spec->mount_count;
	     mount++) {
		index += mount_request_has_root(mount);
		int error = mount->type ? mount_filesystem(task, mount, index, unsealed)
		                        : mount_bind_request(task, mount, index, unsealed);
		if (error)
			return boot_fail(fault, error, "cannot mount %s on %s%s%s",
			                 mount->type ?: mount->source, mount->destination,
			                 error == -EINVAL ? " with " : "",
			                 error == -EINVAL ? mount->options : "");
	}
	return 0;
}

static void lock_read_only(struct mount *mount)
{
	mount->flags |= MOUNT_READ_ONLY;
	mount->locked_flags |= MOUNT_READ_ONLY;
}

/* The paths need no references, since a locked mount never leaves the table. */
static void seal(struct buf *unsealed)
{
	while (buf_left(unsealed)) {
		struct path top;
		buf_get(unsealed, &top, sizeof(top));
		lock_read_only(top.mount);
	}
}

/* One of the usual nodes gives way. A link, such as /dev/ptmx, or a mount stays. */
static int remove_usual_device(struct task *task, const char *name)
{
	auto_path struct path found = {0};
	if (vfs_lookup(task, AT_FDCWD, name, 0, &found) || inode_type(path_inode(&found)) != S_IFCHR ||
	    found.dentry == found.mount->root ||
	    strcmp(path_inode(&found)->filesystem->ops->type, "tmpfs") != 0)
		return 0;
	return vfs_unlink(task, (struct path_at){AT_FDCWD, name});
}

static int make_device(struct task *task, const struct device_request *device)
{
	auto_path struct path node = {0};
	int error = boot_place_make_parents(task, device->path) ?: remove_usual_device(task, device->path);
	if (!error)
		error = vfs_make_node(task, (struct path_at){AT_FDCWD, device->path}, device->mode,
		                      makedev(device->major, device->minor), &node);
	if (error)
		return error == -EEXIST ? 0 : error;
	struct attribute_change owner = {
		.fields = CHANGE_UID | CHANGE_GID, .uid = device->uid, .gid = device->gid};
	return vfs_change(task, &node, &owner);
}

static int make_read_only(struct task *task, const struct path *path)
{
	struct path root = mount_table_root(task->container->mounts);
	if (!path_equals(path, &root))
		return mount_bind(path, path, MOUNT_READ_ONLY | MOUNT_LOCKED, true);
	lock_read_only(root.mount); /* a process starts below whatever covers "/" */
	return 0;
}

static int mask(struct task *task, const struct path *path)
{
	static const struct mount_request empty = {
		.type = "tmpfs", .source = "tmpfs", .flags = MOUNT_READ_ONLY};
	if (inode_is_directory(path_inode(path)))
		return attach_new(task, path, &empty, "");
	auto_path struct path null = {0};
	int error = boot_place_find(task, "/dev/null", &null);
	return error ? error : mount_bind(path, &null, MOUNT_LOCKED, false);
}

/* Such a path is missing only because the first process is. */
static bool leads_into_a_process(const char *name)
{
	static const char *const ways[] = {"/proc/1", "/proc/self", "/proc/thread-self", "/proc/net",
	                                   "/proc/mounts"};
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		if (path_is_within(name, ways[i]))
			return true;
	return false;
}

/* A path that does not exist needs no protection. */
static int protect(struct task *task, const char *const *names,
                   int (*cover)(struct task *, const struct path *), struct boot_fault *fault)
{
	for (; *names; names++) {
		if (leads_into_a_process(*names))
			return boot_fail(fault, -EOPNOTSUPP, "cannot protect %s, which is a process's",
			                 *names);
		auto_path struct path path = {0};
		int error = boot_place_find(task, *names, &path);
		if (error == -ENOENT || error == -ENOTDIR)
			continue;
		if (!error)
			error = cover(task, &path);
		if (error)
			return boot_fail(fault, error, "cannot protect %s", *names);
	}
	return 0;
}

static int mount_root(struct container *container, const struct container_spec *spec, struct buf *unsealed)
{
	auto_inode struct inode *root = NULL;
	bool deferred = spec->root_read_only && spec->root_overlay;
	struct mount_spec shown = {.flags = MOUNT_LOCKED | spec->root_flags |
	                                    (spec->root_read_only && !deferred ? MOUNT_READ_ONLY : 0)};
	int error =
		open_host_files(container, 0, GOFER_CACHED, spec->root_overlay, spec->root_read_only, &root)
			?: mount_table_create(root, &shown, &container->mounts);
	return error || !deferred ? error : seal_later(mount_table_root(container->mounts), unsealed);
}

/* What the runtime itself has put in place is not the guest's, and takes none of its room. */
static void start_quotas(struct container *container, const struct container_spec *spec)
{
	const struct mount_table *table = container->mounts;
	for (struct mount *mount = mount_table_next(table, 0); mount;
	     mount = mount_table_next(table, mount->id))
		if (overlay_owns(mount->root->inode))
			overlay_settle(mount->root->inode,
			               mount == table->root ? (int64_t)MIN(spec->overlay_bytes, INT64_MAX)
			                                    : 0);
	container->disk = (struct quota){.limit = (int64_t)MIN(spec->disk_bytes, INT64_MAX)};
}

static int make_nodes(struct task *task, const struct container_spec *spec, struct boot_fault *fault)
{
	for (size_t i = 0; i < spec->device_count; i++) {
		int error = make_device(task, &spec->devices[i]);
		if (error)
			return boot_fail(fault, error, "cannot make the device %s", spec->devices[i].path);
	}
	auto_path struct path console = {0};
	int error =
		spec->process.terminal_streams ? boot_place_make(task, CONSOLE_PATH, S_IFREG, &console) : 0;
	if (error)
		return boot_fail(fault, error, "cannot make " CONSOLE_PATH);
	auto_path struct path directory = {0};
	error = boot_place_make(task, spec->process.directory, S_IFDIR | 0755, &directory);
	return error ? boot_fail(fault, error, "cannot make the working directory %s",
	                         spec->process.directory)
	             : 0;
}

int boot_mounts(struct container *container, const struct container_spec *spec, struct boot_fault *fault)
{
	auto_kernel_task struct task *task = NULL;
	auto_buf struct buf unsealed = buf_growing(MOUNTS_MAX * sizeof(struct path));
	int error = mount_root(container, spec, &unsealed) ?: boot_create_task(container, NULL, &task);
	if (error)
		return boot_fail(fault, error, "cannot mount the root");
	error = mount_all(task, spec, &unsealed, fault) ?: make_nodes(task, spec, fault);
	if (error)
		return error;
	seal(&unsealed);
	error = protect(task, spec->read_only_paths, make_read_only, fault)
	                ?: protect(task, spec->masked_paths, mask, fault);
	start_quotas(container, spec);
	return error;
}
