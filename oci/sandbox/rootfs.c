#include "oci/sandbox/rootfs.h"

#include <sched.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"
#include "oci/host/files.h"
#include "oci/report.h"
#include "oci/sandbox/mount_point.h"
#include "oci/sandbox/mount_tree.h"
#include "oci/sandbox/protected_paths.h"
#include "sentry/vfs/mount.h"

/*
 * An overlay's lower files are read-only from the start, so no mount point can be made in them. A mount that
 * lacks one goes to the same path in an empty directory, the annex, where it still covers and is covered.
 */
struct layout {
	int top;   /* what becomes "/": the root, or a tmpfs that holds the root and the annex */
	int annex; /* -1 without an overlay */
};

static int create_empty_root(const struct config *config)
{
	auto_close int root = mount_tree_create_tmpfs(0755, 0);
	if (root < 0)
		return fail(root, "cannot make an empty root");
	for (size_t i = 0; i < config->link_count; i++)
		if (symlinkat(config->links[i].value, root, config->links[i].name) < 0)
			return fail_host("cannot make the link /%s", config->links[i].name);
	return take_fd(&root);
}

/* The root's own mount stays writable until its mount points are made. Those below it do not. */
static int copy_root(const struct config *config)
{
	bool read_only = config->guest.root_read_only || config->guest.root_overlay;
	auto_close int source = open(config->root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct statvfs before;
	if (source < 0 || fstatvfs(source, &before) < 0)
		return fail_host("cannot open the root %s", config->root);
	auto_close int root = mount_tree_copy(
		source, &(struct mount_request){
				.source = "", .flags = read_only ? MOUNT_READ_ONLY : 0, .recursive = true});
	int error = MIN(root, 0);
	if (!error && read_only && !config->guest.root_overlay && !(before.f_flag & ST_RDONLY))
		error = mount_tree_change(root, 0, (struct mount_attr){.attr_clr = MOUNT_ATTR_RDONLY});
	return error ? fail(error, "cannot bind the root %s", config->root) : take_fd(&root);
}

/* All are opened before anything is attached, so that each source means what it does on the host. */
static int open_sources(const struct config *config, int *roots)
{
	*roots = config->root ? copy_root(config) : create_empty_root(config);
	int error = MIN(*roots, 0);
	for (size_t i = 0; !error && i < config->guest.mount_count; i++) {
		const struct mount_request *mount = &config->guest.mounts[i];
		roots += mount_request_has_root(mount);
		if (mount->type || mount->mapping)
			continue;
		struct mount_request bind = *mount;
		bind.flags |= mount->overlay ? MOUNT_READ_ONLY : 0;
		*roots = mount_tree_copy(AT_FDCWD, &bind);
		if (*roots < 0)
			error = fail(*roots, "cannot mount %s on %s", mount->source, mount->destination);
	}
	return error;
}

static int attach_bind(int root, const char *destination, int tree)
{
	struct stat source;
	if (fstat(tree, &source) < 0)
		return host_errno();
	struct mount_point point;
	int error = mount_point_open(root, destination, S_ISDIR(source.st_mode), &point);
	if (error)
		return error;
	auto_close int place = point.fd;
	return S_ISDIR(point.mode) == S_ISDIR(source.st_mode) ? mount_tree_attach(tree, place) : -ENOTDIR;
}

/*
 * A tmpfs takes the mode of the directory that it covers, as under runc. The Sentry reads it from here. With
 * `original`, that directory stays readable there.
 */
static int attach_placeholder(int root, const char *destination, int *original)
{
	struct mount_point point;
	int error = mount_point_open(root, destination, true, &point);
	if (error)
		return error;
	auto_close int place = point.fd;
	if (!S_ISDIR(point.mode))
		return -ENOTDIR;
	if (original) {
		*original = mount_tree_copy(place,
		                            &(struct mount_request){.source = "",
		                                                    .flags = MOUNT_READ_ONLY | MOUNT_NO_EXEC,
		                                                    .recursive = true});
		if (*original < 0)
			return *original;
	}
	auto_close int tree = mount_tree_create_tmpfs(point.created ? 01777 : point.mode, 0);
	error = tree < 0 ? tree : mount_tree_attach(tree, place);
	return error ? error : take_fd(&tree);
}

static int attach_at(int base, const char *path, const struct mount_request *mount, int *tree)
{
	return mount->type ? attach_placeholder(base, path, mount->copies_up ? tree : NULL)
	                   : attach_bind(base, path, *tree);
}

static int attach_mount(const struct container_spec *guest, const int *roots, int annex,
                        const struct mount_request *mount, int *tree)
{
	/* The Gofer serves all that lies below an image's root. */
	if (mount->public_only && guest->root_overlay)
		return attach_at(annex, mount->destination, mount, tree);
	const char *rest;
	int bind = mount_point_find_bind(guest->mounts, (size_t)(mount - guest->mounts), roots,
	                                 mount->destination, &rest);
	int result = bind < 0 ? -ENOENT : attach_at(bind, rest, mount, tree);
	if (result == -ENOENT)
		result = attach_at(roots[0], mount->destination, mount, tree);
	return result == -EROFS && annex >= 0 ? attach_at(annex, mount->destination, mount, tree) : result;
}

/* Leaves in `unsealed` a descriptor of each placeholder, in which later mount points may have to be made. */
static int attach_mounts(const struct container_spec *guest, int *roots, int annex, struct buf *unsealed)
{
	int *tree = roots;
	for (size_t i = 0; i < guest->mount_count; i++) {
		const struct mount_request *mount = &guest->mounts[i];
		tree += mount_request_has_root(mount);
		int result = attach_mount(guest, roots, annex, mount, tree);
		if (result < 0)
			return fail(result, "cannot mount %s on %s", mount->source, mount->destination);
		if (mount->type)
			buf_put_u32(unsealed, (uint32_t)result);
	}
	return 0;
}

static int seal(struct buf *unsealed)
{
	int error = unsealed->error;
	while (!error && buf_left(unsealed)) {
		auto_close int tree = (int)buf_get_u32(unsealed);
		error = mount_tree_make_read_only(tree);
	}
	return error;
}

/* Keeps what follows from reaching the host's mounts. */
static int stop_propagation(void)
{
	if (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
		return fail_host(CANNOT_CONFINE "it refuses to change mounts");
	return 0;
}

static int attach_over_root(int tree)
{
	if (move_mount(tree, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) < 0)
		return fail_host("cannot mount a new root");
	return 0;
}

/* pivot_root puts the old root on top of the new one, from where it is dropped with all of the host's. */
static int pivot(int tree)
{
	if (fchdir(tree) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0)
		return fail_host(CANNOT_CONFINE "it refuses to change the root");
	return 0;
}

static bool has_overlay(const struct container_spec *guest)
{
	bool found = guest->root_overlay;
	for (size_t i = 0; i < guest->mount_count; i++)
		found |= guest->mounts[i].overlay;
	return found;
}

static int attach_root(const struct container_spec *guest, int root, struct layout *layout,
                       struct buf *unsealed)
{
	layout->top = has_overlay(guest) ? mount_tree_create_tmpfs(0755, 0) : root;
	int error = layout->top < 0 ? fail(layout->top, "cannot make an empty root")
	                            : attach_over_root(layout->top);
	if (error || layout->top == root)
		return error;
	struct mount_point lower = {.fd = -1}, annex = {.fd = -1};
	error = mount_point_open(layout->top, "/lower", true, &lower) ?: mount_tree_attach(root, lower.fd)
	                ?: mount_point_open(layout->top, "/annex", true, &annex);
	host_close(&lower.fd);
	layout->annex = annex.fd;
	buf_put_u32(unsealed, (uint32_t)dup(layout->top));
	return error ? fail(error, "cannot mount a new root") : 0;
}

size_t rootfs_count(const struct config *config)
{
	size_t count = 1;
	for (size_t i = 0; i < config->guest.mount_count; i++)
		count += mount_request_has_root(&config->guest.mounts[i]);
	return count;
}

static int build(const struct config *config, int *roots, struct layout *layout)
{
	auto_buf struct buf unsealed = buf_growing(JSON_SIZE_MAX);
	int error = stop_propagation();
	if (!error)
		error = open_sources(config, roots);
	if (!error)
		error = attach_root(&config->guest, roots[0], layout, &unsealed);
	if (!error)
		error = attach_mounts(&config->guest, roots, layout->annex, &unsealed);
	if (error)
		return error;

	/* As runc, make the working directory. If that fails, the Sentry reports what the guest would see. */
	struct mount_point directory;
	if (!mount_point_open(roots[0], config->guest.process.directory, true, &directory))
		close(directory.fd);
	error = protected_paths_cover(&config->guest, roots, layout->annex, &unsealed);
	if (error)
		return error;
	error = seal(&unsealed);
	if (!error && config->guest.root_read_only)
		error = mount_tree_make_read_only(roots[0]);
	return error ? fail(error, "cannot make the root read-only") : 0;
}

int rootfs_enter(const struct config *config, int *roots)
{
	struct layout layout = {-1, -1};
	int error = build(config, roots, &layout) ?: pivot(layout.top);
	host_close(&layout.annex);
	if (layout.top != roots[0])
		host_close(&layout.top);
	return error;
}

int rootfs_keep_mounts_apart(void)
{
	return unshare(CLONE_NEWNS) < 0 ? fail_host(CANNOT_CONFINE "it refuses a new mount namespace")
	                                : stop_propagation();
}

int rootfs_enter_empty(void)
{
	int error = stop_propagation();
	if (error)
		return error;
	auto_close int root = mount_tree_create_tmpfs(0555, MOUNT_ATTR_RDONLY);
	if (root < 0)
		return fail(root, "cannot make an empty root");
	error = attach_over_root(root);
	return error ? error : pivot(root);
}

int rootfs_detached_proc(void)
{
	return mount_tree_create("proc", "subset", "pid", MOUNT_ATTR_RDONLY);
}
