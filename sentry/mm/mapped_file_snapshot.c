/*
 * Telling whether a mapped file of the host's is as it was. Its clean pages are not in the image, so a
 * changed library would otherwise run with the old one's data. A file that has been copied, or unpacked
 * again, is known by its hash.
 */
#include <elf.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "sentry/fs/gofer/file.h"
#include "sentry/fs/host/stream_node.h"
#include "sentry/fs/overlay/file.h"
#include "sentry/mm/mm_snapshot.h"
#include "sentry/snapshot/stream.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fs_context.h"
#include "sentry/vfs/path.h"

/*
 * The guest stands still during the hashing, and may have mapped many large files of data. Of one that is not
 * hashed whole, the time of modification must be the same too.
 */
enum { ALWAYS_HASHED_BYTES = 1 << 20, HASHED_BYTES_MAX = 256 << 20, HASHED_AT_ONCE = 256 << 10 };

struct stamp {
	uint64_t size, inode;
	int64_t modified, changed;
};

struct saved_stamp {
	struct stamp stamp;
	bool may_lag; /* writes through a mapping need not move the file's times */
	uint64_t hashed_bytes, hash;
};

static struct file *lowest(struct file *file)
{
	return overlay_file_lower(file) ?: file;
}

static int64_t as_nanoseconds(struct timespec time)
{
	return (int64_t)((uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec);
}

/* Takes NULL. False for that and for a deleted file, since the image has the bytes of both. */
static bool read_stamp(const struct host_file *data, struct stamp *stamp)
{
	struct stat status;
	if (!data || syscall(SYS_fstat, data->fd, &status) < 0 || !status.st_nlink)
		return false;
	*stamp = (struct stamp){(uint64_t)status.st_size, status.st_ino, as_nanoseconds(status.st_mtim),
	                        as_nanoseconds(status.st_ctim)};
	return true;
}

/* Each chunk's hash is the seed of the next one's. */
static int read_hash(const struct host_file *data, uint64_t size, uint64_t *hash)
{
	auto_free uint8_t *chunk = alloc_bytes(HASHED_AT_ONCE);
	int result = chunk ? 0 : -ENOMEM;
	*hash = 0;
	for (uint64_t at = 0; at < size && result == 0; at += HASHED_AT_ONCE) {
		size_t part = MIN(size - at, HASHED_AT_ONCE);
		if ((result = read_exactly(data->fd, chunk, part, at)) == 0)
			*hash = XXH3_64bits_withSeed(chunk, part, *hash);
	}
	return result;
}

static struct buf name_of(const struct file *file, const struct task *task)
{
	struct buf name = buf_growing(PATH_SIZE);
	path_describe(&file->path, &task->fs->root, &name);
	return name;
}

void load_fail_for_file(struct loader *loader, int error, const struct file *file, const char *cause)
{
	auto_buf struct buf name = name_of(file, loader->task);
	load_fail(loader, error, "the mapped file %s %s", buf_text(&name), cause);
}

static void save_nothing(struct saver *saver, void *object)
{
}

static void *load_nothing(struct loader *loader)
{
	return loader->container;
}

/* Marks an inode whose stamp is in the image, since many open files can map one. */
SNAPSHOT_KIND(stamped_kind) = {.name = "stamped file", .save = save_nothing, .load = load_nothing};

static uint64_t bytes_to_hash(const struct host_file *data, const struct saved_stamp *saved)
{
	char magic[SELFMAG];
	bool deserves_all = saved->may_lag || (read_exactly(data->fd, magic, SELFMAG, 0) == 0 &&
	                                       !memcmp(magic, ELFMAG, SELFMAG));
	return MIN(saved->stamp.size, deserves_all ? HASHED_BYTES_MAX : ALWAYS_HASHED_BYTES);
}

void save_mapped_file(struct saver *saver, struct file *file)
{
	if (file && file->ops->snapshot == &host_stream_kind)
		save_fail(saver, -EBUSY, "the guest has mapped a file that it was given as a descriptor");
	save_file(saver, file);
	const struct host_file *data = file ? gofer_file_host(lowest(file)) : NULL;
	struct saved_stamp saved = {0};
	bool is_stamped =
		data && !save_has(saver, &stamped_kind, file_inode(file)) && read_stamp(data, &saved.stamp);
	save_bool(saver, is_stamped);
	if (!is_stamped || saver->error)
		return;
	save_include(saver, &stamped_kind, file_inode(file));
	saved.may_lag = gofer_file_of(lowest(file))->node->writable_mappings;
	saved.hashed_bytes = bytes_to_hash(data, &saved);
	int result = read_hash(data, saved.hashed_bytes, &saved.hash);
	if (result < 0) {
		auto_buf struct buf name = name_of(file, saver->task);
		save_fail(saver, result, "cannot read the mapped file %s", buf_text(&name));
	}
	save_u64(saver, saved.stamp.size);
	save_u64(saver, saved.stamp.inode);
	save_i64(saver, saved.stamp.modified);
	save_i64(saver, saved.stamp.changed);
	save_bool(saver, saved.may_lag);
	save_u64(saver, saved.hashed_bytes);
	save_u64(saver, saved.hash);
}

/* 1 if so, 0 if not, or an errno. */
static int is_unchanged(const struct host_file *data, const struct saved_stamp *saved)
{
	const struct stamp *then = &saved->stamp;
	struct stamp now;
	if (!read_stamp(data, &now)) /* only another link had kept it, so it came from the image */
		return 1;
	if (now.size != then->size || (saved->hashed_bytes < now.size && now.modified != then->modified))
		return 0;
	if (!saved->may_lag && now.inode == then->inode && now.modified == then->modified &&
	    now.changed == then->changed)
		return 1;
	uint64_t hash;
	return read_hash(data, saved->hashed_bytes, &hash) ?: hash == saved->hash;
}

struct file *load_mapped_file(struct loader *loader)
{
	struct file *file = load_optional_file(loader);
	if (!load_bool(loader))
		return file;
	struct saved_stamp saved;
	saved.stamp.size = load_u64(loader);
	saved.stamp.inode = load_u64(loader);
	saved.stamp.modified = load_i64(loader);
	saved.stamp.changed = load_i64(loader);
	saved.may_lag = load_bool(loader);
	saved.hashed_bytes = load_u64_max(loader, MIN(saved.stamp.size, HASHED_BYTES_MAX));
	saved.hash = load_u64(loader);
	if (!load_check(loader, file) || !file)
		return NULL;
	int result = is_unchanged(gofer_file_host(lowest(file)), &saved);
	if (result <= 0)
		load_fail_for_file(loader, result ?: -ESTALE, file,
		                   result ? "cannot be read" : "has changed since the checkpoint");
	return file;
}
