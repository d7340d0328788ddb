#include "oci/sandbox/protected_paths.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/host.h"
#include "oci/report.h"
#include "oci/sandbox/mount_point.h"
#include "oci/sandbox/mount_tree.h"
#include "sentry/vfs/mount.h"

/* What a path leads to. `mount` is 0 if it leads nowhere. */
struct place {
	uint64_t mount;
	bool is_directory;
	bool is_mount_root;
};

static struct place place_of(int fd)
{
	struct statx found;
	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_TYPE | STATX_MNT_ID, &found) < 0)
		return (struct place){0};
	return (struct place){found.stx_mnt_id, S_ISDIR(found.stx_mode),
	                      found.stx_attributes & STATX_ATTR_MOUNT_ROOT};
}

static struct place place_at(int root, const char *path)
{
	auto_close int fd = mount_point_find(root, path);
	return place_of(fd);
}

static int cover_with_copy(int fd, int directory, const char *source)
{
	auto_close int tree = mount_tree_copy(
		directory,
		&(struct mount_request){.source = source, .flags = MOUNT_READ_ONLY, .recursive = true});
	return tree < 0 ? tree : mount_tree_attach(tree, fd);
}

static int make_read_only(int fd, struct buf *unsealed)
{
	if (!place_of(fd).is_mount_root)
		return cover_with_copy(fd, fd, "");
	/* A mount that the host made later would not be read-only. */
	struct mount_attr change = {.attr_set = MOUNT_ATTR_RDONLY, .propagation = MS_PRIVATE};
	return mount_tree_change(fd, AT_RECURSIVE, change);
}

/* The Gofer opens no device, and the Sentry puts its own /dev/null on top. */
static int mask(int fd, struct buf *unsealed)
{
	if (!place_of(fd).is_directory)
		return cover_with_copy(fd, AT_FDCWD, "/dev/null");
	int tree = mount_tree_create_tmpfs(0755, 0);
	if (tree < 0)
		return tree;
	buf_put_u32(unsealed, (uint32_t)tree);
	return mount_tree_attach(tree, fd);
}

typedef int cover_function(int fd, struct buf *unsealed);

/* A path that is missing here needs no cover, or lies in a filesystem of the Sentry's own. */
static int cover_at(int base, const char *rest, const char *path, cover_function *cover, struct buf *unsealed)
{
	auto_close int fd = mount_point_find(base, rest);
	int error = fd < 0 ? fd : cover(fd, unsealed);
	return error && fd != -ENOENT && fd != -ENOTDIR ? fail(error, "cannot protect %s", path) : 0;
}

static int cover_all(int root, const char *const *paths, cover_function *cover, struct buf *unsealed)
{
	int error = 0;
	for (; !error && *paths; paths++)
		error = cover_at(root, *paths, *paths, cover, unsealed);
	return error;
}

static int cover_in_binds(const struct container_spec *guest, const int *roots, const char *const *paths,
                          cover_function *cover, struct buf *unsealed)
{
	int error = 0;
	for (const char *rest; !error && *paths; paths++) {
		int bind = mount_point_find_bind(guest->mounts, guest->mount_count, roots, *paths, &rest);
		error = bind < 0 ? 0 : cover_at(bind, rest, *paths, cover, unsealed);
	}
	return error;
}

/* The Sentry mounts all before it masks, so a mount below a mask needs its mount point made again. */
static int follow_cover(int root, const struct mount_request *mount, struct place before, int *bind)
{
	if (!before.mount || place_at(root, mount->destination).mount == before.mount)
		return 0;
	struct mount_point point;
	int error = mount_point_open(root, mount->destination, before.is_directory, &point);
	if (error)
		return fail(error, "cannot protect %s", mount->destination);
	auto_close int fd = point.fd;
	if (bind && place_of(*bind).mount == before.mount) {
		host_close(bind);
		*bind = take_fd(&fd);
	}
	return 0;
}

static struct place *places_of_mounts(const struct container_spec *guest, int root)
{
	struct place *places = need(alloc_array(struct place, guest->mount_count + 1));
	for (size_t i = 0; root >= 0 && i < guest->mount_count; i++)
		places[i] = place_at(root, guest->mounts[i].destination);
	return places;
}

static int cover_below(const struct container_spec *guest, int root, const struct place *before, int *roots,
                       struct buf *unsealed)
{
	int error = cover_all(root, guest->read_only_paths, make_read_only, unsealed)
	                    ?: cover_all(root, guest->masked_paths, mask, unsealed);
	for (size_t i = 0; !error && i < guest->mount_count; i++) {
		const struct mount_request *mount = &guest->mounts[i];
		roots += mount_request_has_root(mount);
		error = follow_cover(root, mount, before[i], mount->type ? NULL : roots);
	}
	return error;
}

int protected_paths_cover(const struct container_spec *guest, int *roots, int annex, struct buf *unsealed)
{
	auto_free struct place *in_root = places_of_mounts(guest, roots[0]);
	auto_free struct place *in_annex = places_of_mounts(guest, annex);
	/* The binds come first, so that a read-only copy of a folder above one has its covers too. */
	int error = cover_in_binds(guest, roots, guest->read_only_paths, make_read_only, unsealed);
	error = error ?: cover_in_binds(guest, roots, guest->masked_paths, mask, unsealed);
	error = error ?: cover_below(guest, roots[0], in_root, roots, unsealed);
	return error || annex < 0 ? error : cover_below(guest, annex, in_annex, roots, unsealed);
}
