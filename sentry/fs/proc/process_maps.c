/*
 * /proc/PID/maps, smaps and smaps_rollup. The host tells only how much of a whole address space is resident,
 * so smaps shares that out among the regions by their sizes: only its totals are measured.
 */
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/checked.h"
#include "sentry/abi/procmap.h"
#include "sentry/fs/proc/entries.h"
#include "sentry/fs/proc/memory_use.h"
#include "sentry/mm/guest.h"
#include "sentry/mm/mm.h"
#include "sentry/vfs/fs_context.h"

enum { NAME_COLUMN = 73 };

static const struct attributes *attributes_of(const struct region *region)
{
	static const struct attributes anonymous;
	return region->file ? &file_inode(region->file)->attributes : &anonymous;
}

static uint64_t offset_of(const struct region *region)
{
	return region->file || region->memory ? region->offset : 0;
}

static void put_range(struct buf *out, const struct region *region, bool has_name)
{
	const struct attributes *file = attributes_of(region);
	size_t line_start = out->size;
	buf_printf(out, "%08lx-%08lx %c%c%c%c %08lx %02x:%02x %lu ", region->start, region->end,
	           region->protection & PROT_READ ? 'r' : '-', region->protection & PROT_WRITE ? 'w' : '-',
	           region->protection & PROT_EXEC ? 'x' : '-', region->flags & REGION_SHARED ? 's' : 'p',
	           offset_of(region), major(file->device), minor(file->device), file->number);
	if (has_name)
		buf_printf(out, "%*s", (int)MAX(NAME_COLUMN - (int)(out->size - line_start), 1), "");
}

static struct buf name_of(const struct region *region, const struct task *caller)
{
	struct buf name = buf_growing(SYNTHETIC_CONTENT_MAX);
	if (region->file)
		path_describe(&region->file->path, &caller->fs->root, &name);
	else if (region->flags & REGION_SHARED)
		buf_put_text(&name, "/dev/zero (deleted)");
	else if (region->flags & (REGION_STACK | REGION_HEAP))
		buf_put_text(&name, region->flags & REGION_STACK ? "[stack]" : "[heap]");
	return name;
}

static void put_region(struct buf *out, const struct region *region, const struct task *caller)
{
	auto_buf struct buf name = name_of(region, caller);
	if (name.error)
		buf_fail(out, name.error);
	put_range(out, region, name.size > 0);
	for (size_t i = 0; i < name.size; i++) {
		if (name.data[i] == '\n') /* a file's name must not be able to forge a line */
			buf_put_text(out, "\\012");
		else
			buf_put_u8(out, name.data[i]);
	}
	buf_put_u8(out, '\n');
}

/* It lies above all of the guest's own regions, and is not among them. */
static struct region put_vdso(struct buf *out)
{
	struct region vdso = {.start = platform_vdso().raw, .protection = PROT_READ | PROT_EXEC};
	vdso.end = vdso.start + align_up(platform_vdso_size(), PAGE_BYTES);
	put_range(out, &vdso, true);
	buf_put_text(out, "[vdso]\n");
	return vdso;
}

int show_maps(const struct query *query, struct buf *out)
{
	const struct mm *mm = query_memory(query);
	if (!mm)
		return 0;
	for (const struct region *region = mm_region_from(mm, 0); region && !out->error;
	     region = mm_region_from(mm, region->end))
		put_region(out, region, query->caller);
	put_vdso(out);
	return 0;
}

static uint64_t query_flags_of(const struct region *region)
{
	return (region->protection & PROT_READ ? PROCMAP_READABLE : 0U) |
	       (region->protection & PROT_WRITE ? PROCMAP_WRITABLE : 0U) |
	       (region->protection & PROT_EXEC ? PROCMAP_EXECUTABLE : 0U) |
	       (region->flags & REGION_SHARED ? PROCMAP_SHARED : 0U);
}

static const struct region *find_queried(const struct mm *mm, uint64_t address, uint64_t wanted)
{
	for (const struct region *region = mm_region_from(mm, address); region;
	     region = mm_region_from(mm, region->end)) {
		if (region->start > address && !(wanted & PROCMAP_OR_NEXT))
			break;
		uint64_t offered =
			query_flags_of(region) | PROCMAP_OR_NEXT | (region->file ? PROCMAP_FILE_BACKED : 0U);
		if (!(wanted & ~offered))
			return region;
	}
	return NULL;
}

/* No build id is given, which Linux allows for any region. */
static int answer_query(struct task *caller, const struct region *region, struct abi_procmap_query *asked)
{
	const struct attributes *file = attributes_of(region);
	asked->start = region->start;
	asked->end = region->end;
	asked->flags = query_flags_of(region);
	asked->page_size = PAGE_BYTES;
	asked->offset = offset_of(region);
	asked->inode = file->number;
	asked->device_major = major(file->device);
	asked->device_minor = minor(file->device);
	asked->build_id_size = 0;
	if (!asked->name_size)
		return 0;

	auto_buf struct buf name = name_of(region, caller);
	if (name.size)
		buf_put_u8(&name, 0);
	if (name.error)
		return name.error == -ENOMEM ? -ENOMEM : -ENAMETOOLONG;
	if (name.size > asked->name_size)
		return -ENAMETOOLONG;
	asked->name_size = (uint32_t)name.size;
	return name.size ? guest_write(caller, uaddr_at(asked->name), name.data, name.size) : 0;
}

long query_maps(const struct query *query, unsigned request, struct uaddr argument)
{
	if (request != ABI_PROCMAP_QUERY)
		return -ENOTTY;
	uint64_t size;
	if (guest_get(query->caller, argument, &size))
		return -EFAULT;
	if (size < PROCMAP_QUERY_SIZE_MIN)
		return -EINVAL;
	struct abi_procmap_query asked;
	int error = guest_read_extensible(query->caller, argument, size, &asked, sizeof(asked));
	if (error)
		return error;
	if ((asked.wanted & ~(uint64_t)PROCMAP_ALL) || !asked.name_size != !asked.name ||
	    !asked.build_id_size != !asked.build_id)
		return -EINVAL;
	const struct mm *mm = query_memory(query);
	if (!mm)
		return -ESRCH;

	const struct region *region = find_queried(mm, asked.address, asked.wanted);
	error = region ? answer_query(query->caller, region, &asked) : -ENOENT;
	return error ? error : guest_write(query->caller, argument, &asked, MIN(size, sizeof(asked)));
}

static uint64_t *kind_of(struct memory_use *use, const struct region *region)
{
	if (region->flags & REGION_SHARED)
		return &use->shared;
	return region->file && !(region->protection & PROT_WRITE) ? &use->file : &use->anonymous;
}

/* Takes a region's share out of the resident bytes and the mapped bytes that remain. */
static struct memory_use take_share(const struct region *region, struct memory_use *resident,
                                    struct memory_use *mapped)
{
	struct memory_use share = {0};
	if (region->protection == PROT_NONE)
		return share;
	uint64_t size = region->end - region->start;
	uint64_t *resident_left = kind_of(resident, region), *mapped_left = kind_of(mapped, region);
	INVARIANT(*mapped_left > 0);
	uint64_t bytes = (uint64_t)((unsigned __int128)*resident_left * size / *mapped_left);
	bytes = region->flags & REGION_LOCKED ? size : MIN(align_down(bytes, PAGE_BYTES), size);
	*resident_left -= MIN(bytes, *resident_left);
	*mapped_left -= size;
	*kind_of(&share, region) = bytes;
	return share;
}

static void put_residence(struct buf *out, const struct memory_use *use, uint64_t locked)
{
	put_size_line(out, "Rss:", memory_resident(use));
	put_size_line(out, "Pss:", memory_resident(use));
	put_size_line(out, "Shared_Clean:", use->file);
	put_size_line(out, "Shared_Dirty:", use->shared);
	put_size_line(out, "Private_Clean:", 0);
	put_size_line(out, "Private_Dirty:", use->anonymous);
	put_size_line(out, "Referenced:", memory_resident(use));
	put_size_line(out, "Anonymous:", use->anonymous);
	put_size_line(out, "AnonHugePages:", 0);
	put_size_line(out, "Swap:", use->swapped);
	put_size_line(out, "SwapPss:", use->swapped);
	put_size_line(out, "Locked:", locked);
}

static void put_details(struct buf *out, const struct region *region, const struct memory_use *share)
{
	const struct {
		const char *name;
		bool is_set;
	} flags[] = {
		{"rd", region->protection & PROT_READ},
		{"wr", region->protection & PROT_WRITE},
		{"ex", region->protection & PROT_EXEC},
		{"sh", region->flags & REGION_SHARED},
		{"mr", true},
		{"mw", region->flags & REGION_MAY_WRITE},
		{"me", region->flags & REGION_MAY_EXECUTE},
		{"ms", region->flags & REGION_SHARED},
		{"gd", region->flags & (REGION_GROWS_DOWN | REGION_STACK)},
		{"lo", region->flags & REGION_LOCKED},
		{"dc", region->flags & REGION_DONT_FORK},
		{"wf", region->flags & REGION_WIPE_ON_FORK},
	};
	put_size_line(out, "Size:", region->end - region->start);
	put_size_line(out, "KernelPageSize:", PAGE_BYTES);
	put_size_line(out, "MMUPageSize:", PAGE_BYTES);
	put_residence(out, share, region->flags & REGION_LOCKED ? memory_resident(share) : 0);
	buf_put_text(out, "VmFlags: ");
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		if (flags[i].is_set)
			buf_printf(out, "%s ", flags[i].name);
	buf_put_u8(out, '\n');
}

int show_smaps(const struct query *query, struct buf *out)
{
	struct memory_use resident = task_memory_use(query->target), mapped = {0};
	const struct mm *mm = query_memory(query);
	if (!mm)
		return 0;
	for (const struct region *region = mm_region_from(mm, 0); region;
	     region = mm_region_from(mm, region->end))
		*kind_of(&mapped, region) +=
			region->protection == PROT_NONE ? 0 : region->end - region->start;

	for (const struct region *region = mm_region_from(mm, 0); region && !out->error;
	     region = mm_region_from(mm, region->end)) {
		struct memory_use share = take_share(region, &resident, &mapped);
		put_region(out, region, query->caller);
		put_details(out, region, &share);
	}
	struct region vdso = put_vdso(out);
	put_details(out, &vdso, &(struct memory_use){0});
	return 0;
}

int show_smaps_rollup(const struct query *query, struct buf *out)
{
	struct memory_use resident = task_memory_use(query->target);
	const struct mm *mm = query_memory(query);
	const struct region *first = mm ? mm_region_from(mm, 0) : NULL;
	if (!first)
		return -ESRCH;
	put_range(out, &(struct region){.start = first->start, .end = GUEST_ADDRESS_END}, true);
	buf_put_text(out, "[rollup]\n");
	put_residence(out, &resident, mm->locked_bytes);
	return 0;
}
