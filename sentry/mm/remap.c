/* mremap: shrinking, growing and moving a mapping. */
#include <sys/mman.h>

#include "sentry/mm/change.h"
#include "sentry/mm/patch.h"
#include "sentry/mm/restored.h"
#include "sentry/task/task.h"

/* The region that the old range will be once it is at `target`, or an errno. */
static int describe_target(struct task *task, const struct remapping *request, struct region **out)
{
	const struct region *source = mm_region_at(task->mm, request->old.start);
	uint64_t old_size = range_size(request->old);
	if (!source || request->old.end > source->end)
		return -EFAULT;
	if (!old_size && !(source->flags & REGION_SHARED))
		return -EINVAL;
	uint64_t growth = request->new_size - (request->flags & MREMAP_DONTUNMAP ? 0 : old_size);
	int result = growth ? check_growth(task, growth, source->protection, source->flags) : 0;
	if (result < 0)
		return result;
	struct region *target = region_copy(source);
	if (!target)
		return -ENOMEM;
	target->offset += request->old.start - source->start;
	*out = target;
	return 0;
}

static int give_order(struct task *task, const struct remapping *request, const struct region *target)
{
	struct order remap = order_on(request->old, ORDER_REMAP);
	remap.new_address = uaddr_at(target->start);
	remap.new_length = request->new_size;
	remap.flags = request->flags & MREMAP_DONTUNMAP;
	if (task->mm->restored.has_seams && !(target->flags & REGION_SHARED))
		return restored_remap(task->mm, task->context, &remap, target);
	return context_order(task->context, &remap, 1);
}

static long move_or_grow(struct task *task, const struct remapping *request, struct region **region,
                         uint64_t start)
{
	struct mm *mm = task->mm;
	struct range target = {start, start + request->new_size};
	(*region)->start = target.start;
	(*region)->end = target.end;

	patch_undo(mm, task->context, request->old.start, request->old.end);
	patch_vacate(task, target.start, target.end);
	int result = regions_isolate(mm, request->old);
	if (result == 0)
		result = regions_isolate(mm, target);
	if (result == 0)
		result = give_order(task, request, *region);
	if (result == 0) {
		struct tree runs = restored_take(mm, request->old);
		if (!(request->flags & MREMAP_DONTUNMAP))
			forget_range(mm, request->old);
		forget_range(mm, target);
		regions_insert(mm, take(*region));
		restored_put_back(mm, &runs, target.start - request->old.start);
	}
	regions_merge(mm, request->old);
	regions_merge(mm, target);
	return result < 0 ? result : (long)start;
}

static bool can_grow_in_place(const struct mm *mm, const struct remapping *request)
{
	struct range added = {request->old.end, request->old.start + request->new_size};
	return range_size(request->old) && added.end <= GUEST_ADDRESS_END && regions_are_free(mm, added);
}

static long choose_target(const struct mm *mm, const struct remapping *request)
{
	if (request->flags & MREMAP_FIXED)
		return request->new_start < GUEST_ADDRESS_MIN ? -EPERM : (long)request->new_start;
	bool must_move = request->flags & MREMAP_DONTUNMAP;
	if (!must_move && can_grow_in_place(mm, request))
		return (long)request->old.start;
	if (!(request->flags & MREMAP_MAYMOVE))
		return -ENOMEM;
	uint64_t start = choose_address(mm, must_move ? request->new_start : 0, request->new_size, 0);
	return start ? (long)start : -ENOMEM;
}

static bool is_valid_target(const struct remapping *request)
{
	uint64_t start = request->new_start;
	if (start % PAGE_BYTES || start > GUEST_ADDRESS_END - request->new_size)
		return false;
	return start >= request->old.end || start + request->new_size <= request->old.start;
}

long mm_remap(struct task *task, const struct remapping *given)
{
	struct remapping request = *given;
	bool must_move = request.flags & (MREMAP_FIXED | MREMAP_DONTUNMAP);
	if (request.new_size > GUEST_ADDRESS_END || (must_move && !is_valid_target(&request)))
		return -EINVAL;
	auto_unlock struct mutex *held = mutex_lock(&task->mm->lock);
	if (!mm_region_at(task->mm, request.old.start))
		return -EFAULT;
	struct range target = {request.new_start, request.new_start + request.new_size};
	if (regions_are_sealed(task->mm, request.old) ||
	    ((request.flags & MREMAP_FIXED) && regions_are_sealed(task->mm, target)))
		return -EPERM;
	if (request.new_size <= range_size(request.old)) {
		request.old.end = request.old.start + request.new_size;
		int result = unmap_locked(task, (struct range){request.old.end, given->old.end});
		if (result < 0 || !must_move)
			return result < 0 ? result : (long)request.old.start;
	}
	auto_region struct region *region = NULL;
	int result = describe_target(task, &request, &region);
	long start = result < 0 ? result : choose_target(task->mm, &request);
	return start < 0 ? start : move_or_grow(task, &request, &region, (uint64_t)start);
}
