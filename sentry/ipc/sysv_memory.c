#include "sentry/ipc/sysv_memory.h"

#include <sys/mman.h>
#include <sys/shm.h>

#include "base/checked.h"
#include "sentry/fs/tmp/tmpfs.h"
#include "sentry/identity/creds.h"
#include "sentry/ipc/namespace.h"
#include "sentry/ipc/sysv.h"
#include "sentry/mm/change.h"
#include "sentry/mm/guest.h"
#include "sentry/mm/mm.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/system/sysctl.h"
#include "sentry/task/process.h"
#include "sentry/vfs/inode.h"

enum { BLOCK_BYTES = 512 };

struct attachment {
	struct file file;
	struct segment *segment;
};

static uint64_t pages_for(uint64_t size)
{
	return align_up(size, PAGE_BYTES) / PAGE_BYTES;
}

static uint64_t resident_bytes(const struct segment *segment)
{
	return (uint64_t)file_inode(segment->memory)->attributes.blocks * BLOCK_BYTES;
}

/* Can wait. */
static void destroy_if_done(struct segment *segment)
{
	bool doomed = (segment->object.perm.mode & SHM_DEST) || segment->container->sysctls->shm_rmid_forced;
	if (segment->attachments || !doomed)
		return;
	struct ipc_namespace *ipc = segment->container->ipc;
	sysv_remove(&ipc->segments, &segment->object);
	ipc->segment_pages -= pages_for(segment->size);
	file_put(segment->memory);
	ipc_free(segment);
}

struct segment *segment_create(struct container *container, struct file *memory, uint64_t size)
{
	struct segment *segment = ipc_alloc(container->ipc, sizeof(*segment));
	if (segment) {
		*segment = (struct segment){.container = container, .memory = file_get(memory), .size = size};
		container->ipc->segment_pages += pages_for(size);
	}
	return segment;
}

static int create_segment(struct task *task, int key, uint64_t size, int flags, struct sysv_object **out)
{
	struct container *container = task->container;
	if (size == 0 || size > (uint64_t)container->sysctls->shmmax || size > SEGMENT_SIZE_MAX)
		return -EINVAL;
	if (container->ipc->segment_pages + pages_for(size) > (uint64_t)container->sysctls->shmall)
		return -ENOSPC;
	/* There is no pool of huge pages. Callers fall back on ordinary ones. */
	if (flags & SHM_HUGETLB)
		return creds_capable(task->creds, CAP_IPC_LOCK) ? -ENOMEM : -EPERM;

	char name[sizeof("SYSV00000000")];
	snprintf(name, sizeof(name), "SYSV%08x", (unsigned)key);
	auto_file struct file *memory = NULL;
	int error = tmpfs_create_unlinked(task, name, size, F_SEAL_SEAL, &memory);
	if (error)
		return error;
	struct segment *segment = segment_create(container, memory, size);
	if (!segment)
		return -ENOMEM;
	segment->creator_pid = task->process->pid;
	*out = &segment->object;
	return 0;
}

static uint64_t segment_size(const struct sysv_object *object)
{
	return segment_of(object)->size;
}

long sys_shmget(struct task *task, int key, size_t size, int flags)
{
	static const struct sysv_kind kind = {create_segment, segment_size};
	struct sysv_request request = {key, size, flags, task->container->sysctls->shmmni};
	return sysv_get(task, &task->container->ipc->segments, &kind, &request);
}

struct segment *attached_segment(struct file *file)
{
	return container_of(file, struct attachment, file)->segment;
}

static int attachment_map(struct file *file, struct map_intent *intent, struct host_file **backing)
{
	struct file *memory = attached_segment(file)->memory;
	return memory->ops->map(memory, intent, backing);
}

static void attachment_mapped(struct file *file, int change, bool may_write_shared)
{
	struct segment *segment = attached_segment(file);
	segment->regions += change;
	if (!segment->is_loading)
		*(change > 0 ? &segment->attached_at : &segment->detached_at) = sysv_now();
	if (segment->memory->ops->mapped)
		segment->memory->ops->mapped(segment->memory, change, may_write_shared);
}

static void attachment_release(struct file *file)
{
	struct segment *segment = attached_segment(file);
	ipc_free(container_of(file, struct attachment, file));
	segment->attachments--;
	destroy_if_done(segment);
}

static const struct file_ops attachment_ops = {
	.kind = "shm",
	.snapshot = &sysv_attachment_kind,
	.map = attachment_map,
	.mapped = attachment_mapped,
	.release = attachment_release,
};

struct file *segment_attach(struct segment *segment, bool is_writable)
{
	struct attachment *attachment = ipc_alloc(segment->container->ipc, sizeof(*attachment));
	if (!attachment)
		return NULL;
	file_init(&attachment->file, &attachment_ops, &segment->memory->path,
	          is_writable ? O_RDWR : O_RDONLY);
	attachment->segment = segment;
	segment->attachments++;
	return &attachment->file;
}

/* Fills in where shmat's mapping goes, and how. */
static int plan_mapping(struct uaddr address, int flags, struct mapping *mapping)
{
	uint64_t start = align_down(address.raw, PAGE_BYTES);
	if ((start != address.raw && !(flags & SHM_RND)) || (start == 0 && (flags & SHM_REMAP)))
		return -EINVAL;
	*mapping = (struct mapping){.address = uaddr_at(start), .protection = PROT_READ, .flags = MAP_SHARED};
	if (!uaddr_is_null(address))
		mapping->flags |= flags & SHM_REMAP ? MAP_FIXED : MAP_FIXED_NOREPLACE;
	if (!(flags & SHM_RDONLY))
		mapping->protection |= PROT_WRITE;
	if (flags & SHM_EXEC)
		mapping->protection |= PROT_EXEC;
	return 0;
}

long sys_shmat(struct task *task, int id, struct uaddr address, int flags)
{
	struct ipc_namespace *ipc = task->container->ipc;
	int access =
		SYSV_READ | (flags & SHM_RDONLY ? 0 : SYSV_WRITE) | (flags & SHM_EXEC ? SYSV_EXECUTE : 0);
	struct mapping mapping;
	struct sysv_object *object;
	int error = plan_mapping(address, flags, &mapping);
	if (!error)
		error = sysv_find_permitted(task, &ipc->segments, id, access, &object);
	if (error)
		return error;
	struct segment *segment = segment_of(object);
	auto_file struct file *file = segment_attach(segment, !(flags & SHM_RDONLY));
	if (!file)
		return -ENOMEM;

	mapping.file = file;
	mapping.length = segment->size;
	long result = mm_map(task, &mapping);
	if (result >= 0)
		segment->last_pid = task->process->pid;
	return result == -EEXIST ? -EINVAL : result;
}

/* The first region, at `from` or above, that is left of a segment which was attached at `base`. */
static const struct region *find_piece(const struct mm *mm, uint64_t base, uint64_t from, struct file *file)
{
	const struct region *region = mm_region_from(mm, from);
	for (; region; region = mm_region_from(mm, region->end)) {
		if (file && region->start >= base + attached_segment(file)->size)
			return NULL;
		bool attached =
			file ? region->file == file : region->file && region->file->ops == &attachment_ops;
		if (attached && region->start - base == region->offset)
			break;
	}
	return region;
}

long sys_shmdt(struct task *task, struct uaddr base)
{
	auto_unlock struct mutex *held = mutex_lock(&task->mm->lock);
	const struct region *piece =
		base.raw % PAGE_BYTES ? NULL : find_piece(task->mm, base.raw, base.raw, NULL);
	if (!piece)
		return -EINVAL;
	auto_file struct file *file = file_get(piece->file);
	attached_segment(file)->last_pid = task->process->pid;
	while (piece) {
		uint64_t end = piece->end;
		int error = unmap_locked(task, (struct range){piece->start, end});
		if (error)
			return error;
		piece = find_piece(task->mm, base.raw, end, file);
	}
	return 0;
}

static long stat_segment(struct task *task, int id, enum sysv_stat how, struct uaddr to)
{
	struct sysv_object *object;
	int result = sysv_find_for_stat(task, &task->container->ipc->segments, id, how, &object);
	if (result < 0)
		return result;
	const struct segment *segment = segment_of(object);
	struct abi_shmid_ds status = {
		.perm = object->perm,
		.size = segment->size,
		.attached_at = segment->attached_at,
		.detached_at = segment->detached_at,
		.changed_at = object->changed_at,
		.creator_pid = segment->creator_pid,
		.last_pid = segment->last_pid,
		.attachments = (uint64_t)segment->regions,
	};
	return guest_put(task, to, &status) ? -EFAULT : result;
}

static long describe_limits(struct task *task, struct uaddr to)
{
	const struct sysctls *sysctls = task->container->sysctls;
	struct abi_shm_limits limits = {
		.size_max = (uint64_t)sysctls->shmmax,
		.size_min = 1,
		.segments_max = (uint64_t)sysctls->shmmni,
		.attachments_max = (uint64_t)sysctls->shmmni,
		.pages_max = (uint64_t)sysctls->shmall,
	};
	return guest_put(task, to, &limits) ? -EFAULT : sysv_highest_index(&task->container->ipc->segments);
}

static long describe_usage(struct task *task, struct uaddr to)
{
	const struct ipc_namespace *ipc = task->container->ipc;
	struct abi_shm_usage usage = {.segments = (int32_t)ipc->segments.by_index.count,
	                              .pages = ipc->segment_pages};
	for (const struct sysv_object *object = NULL; (object = sysv_next(&ipc->segments, object));)
		usage.resident_pages += pages_for(resident_bytes(segment_of(object)));
	return guest_put(task, to, &usage) ? -EFAULT : sysv_highest_index(&ipc->segments);
}

static int change_segment(struct task *task, int id, int command, struct uaddr from)
{
	struct abi_shmid_ds wanted;
	if (command == IPC_SET && guest_get(task, from, &wanted))
		return -EFAULT;
	struct sysv_table *segments = &task->container->ipc->segments;
	struct sysv_object *object;
	int error = sysv_find_owned(task, segments, id, CAP_SYS_ADMIN, &object);
	if (error)
		return error;
	if (command == IPC_SET)
		return sysv_set_owner(object, &wanted.perm);
	object->perm.mode |= SHM_DEST;
	sysv_forget_key(segments, object);
	destroy_if_done(segment_of(object));
	return 0;
}

static int lock_segment(struct task *task, int id, bool locked)
{
	struct sysv_object *object;
	int error = sysv_find_owned(task, &task->container->ipc->segments, id, CAP_IPC_LOCK, &object);
	if (error)
		return error;
	uint64_t limit = task_rlimit(task, RLIMIT_MEMLOCK);
	if (locked && segment_size(object) > limit && !creds_capable(task->creds, CAP_IPC_LOCK))
		return limit ? -ENOMEM : -EPERM;
	object->perm.mode = (object->perm.mode & ~(uint32_t)SHM_LOCKED) | (locked ? SHM_LOCKED : 0);
	return 0;
}

long sys_shmctl(struct task *task, int id, int command, struct uaddr argument)
{
	if (id < 0)
		return -EINVAL;
	switch (command) {
	case IPC_INFO:
		return describe_limits(task, argument);
	case SHM_INFO:
		return describe_usage(task, argument);
	case IPC_STAT:
		return stat_segment(task, id, SYSV_STAT_BY_ID, argument);
	case SHM_STAT:
		return stat_segment(task, id, SYSV_STAT_BY_INDEX, argument);
	case SHM_STAT_ANY:
		return stat_segment(task, id, SYSV_STAT_ANY_BY_INDEX, argument);
	case IPC_SET:
	case IPC_RMID:
		return change_segment(task, id, command, argument);
	case SHM_LOCK:
	case SHM_UNLOCK:
		return lock_segment(task, id, command == SHM_LOCK);
	default:
		return -EINVAL;
	}
}

void sysv_show_segments(const struct container *container, struct buf *out)
{
	buf_put_text(
		out,
		"       key      shmid perms                  size  cpid  lpid nattch   uid   gid  cuid  cgid"
		"      atime      dtime      ctime                   rss                  swap\n");
	for (const struct sysv_object *object = NULL;
	     (object = sysv_next(&container->ipc->segments, object));) {
		const struct segment *segment = segment_of(object);
		sysv_show_identity(object, out);
		buf_printf(out, " %21lu %5d %5d  %5d", segment->size, segment->creator_pid, segment->last_pid,
		           segment->regions);
		sysv_show_owners(object, out);
		buf_printf(out, " %10ld %10ld %10ld %21lu %21d\n", segment->attached_at, segment->detached_at,
		           object->changed_at, resident_bytes(segment), 0);
	}
}
