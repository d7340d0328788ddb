/* Changes to mappings that stay where they are: protection, advice, seals, locking and syncing. */
#include <sys/mman.h>

#include "sentry/identity/creds.h"
#include "sentry/mm/change.h"
#include "sentry/mm/patch.h"
#include "sentry/mm/promise.h"
#include "sentry/mm/restored.h"
#include "sentry/system/rlimits.h"
#include "sentry/task/task.h"

enum { KEEP_PROTECTION = -1 };

struct change {
	struct order order;
	int protection;
	unsigned set, clear;
	struct promise promise;
};

static struct range range_of(const struct order *order)
{
	return (struct range){order->address.raw, order->address.raw + order->length};
}

/* The host wipes only anonymous memory, which restored pages are not. See restored_wipe. */
static int give_order(struct task *task, const struct change *change)
{
	if (change->set == REGION_WIPE_ON_FORK && restored_find(task->mm, range_of(&change->order)))
		return 0;
	return promise_order(task, &change->order, change->promise);
}

static int apply(struct task *task, const struct change *change)
{
	struct mm *mm = task->mm;
	struct range range = range_of(&change->order);
	if (!range_size(range))
		return 0;
	int result = regions_isolate(mm, range);
	if (result == 0)
		result = give_order(task, change);
	if (result == 0)
		regions_for_each(region, mm, range)
			region_change(mm, region,
			              change->protection == KEEP_PROTECTION ? region->protection
			                                                    : change->protection,
			              (region->flags & ~change->clear) | change->set);
	regions_merge(mm, range);
	return result;
}

static int apply_around_holes(struct task *task, struct change change)
{
	struct range left = range_of(&change.order);
	int result = 0;
	while (result == 0 && range_size(left) && !regions_are_free(task->mm, left)) {
		left.start = MAX(left.start, mm_region_from(task->mm, left.start)->start);
		change.order.address = uaddr_at(left.start);
		change.order.length = regions_covered_to(task->mm, left) - left.start;
		left.start += change.order.length;
		result = apply(task, &change);
	}
	return result;
}

static int check_protection(const struct task *task, const struct region *region, uint64_t size,
                            int protection)
{
	if (region->flags & REGION_SEALED)
		return -EPERM;
	if (((protection & PROT_WRITE) && !(region->flags & REGION_MAY_WRITE)) ||
	    ((protection & PROT_EXEC) && !(region->flags & REGION_MAY_EXECUTE)))
		return -EACCES;
	bool becomes_data = region_is_data(protection, region->flags) && !(region->protection & PROT_WRITE);
	return becomes_data && task->mm->data_bytes + size > task_rlimit(task, RLIMIT_DATA) ? -ENOMEM : 0;
}

/* As on Linux, the part before the first refusal is changed. */
int mm_protect(struct task *task, struct range range, int protection)
{
	struct mm *mm = task->mm;
	auto_unlock struct mutex *held = mutex_lock(&mm->lock);
	if (protection & (PROT_GROWSDOWN | PROT_GROWSUP)) {
		const struct region *stack = mm_region_from(mm, range.start);
		if (!stack || stack->start >= range.end)
			return -ENOMEM;
		if ((protection & PROT_GROWSUP) || !(stack->flags & REGION_GROWS_DOWN))
			return -EINVAL;
		range.start = stack->start;
	}
	protection &= ANY_ACCESS;
	struct range allowed = {range.start, regions_covered_to(mm, range)};
	int refusal = allowed.end < range.end ? -ENOMEM : 0;
	bool differs = false;
	regions_for_each(region, mm, allowed) {
		uint64_t start = MAX(region->start, allowed.start);
		int result =
			check_protection(task, region, MIN(region->end, allowed.end) - start, protection);
		if (result < 0) {
			refusal = result;
			allowed.end = start;
		}
		differs |= region->protection != protection;
	}
	if (!differs)
		return refusal;
	if (protection & PROT_WRITE)
		patch_undo(mm, task->context, allowed.start, allowed.end);
	struct change change = {.order = order_on(allowed, ORDER_PROTECT), .protection = protection};
	change.order.protection = protection;
	const struct region *first = mm_region_at(mm, allowed.start);
	if (!refusal && first->end >= allowed.end)
		change.promise = (struct promise){PROMISE_PROTECTED, .old_protection = first->protection};
	int result = apply(task, &change);
	return result < 0 ? result : refusal;
}

static int change_for_advice(int advice, struct change *change)
{
	switch (advice) {
	case MADV_DONTFORK:
	case MADV_DOFORK:
		*(advice == MADV_DONTFORK ? &change->set : &change->clear) = REGION_DONT_FORK;
		return 1;
	case MADV_WIPEONFORK:
	case MADV_KEEPONFORK:
		*(advice == MADV_WIPEONFORK ? &change->set : &change->clear) = REGION_WIPE_ON_FORK;
		return 1;
	case MADV_HUGEPAGE:
	case MADV_NOHUGEPAGE:
		change->set = advice == MADV_HUGEPAGE ? REGION_HUGE_PAGES : REGION_NO_HUGE_PAGES;
		change->clear = REGION_HUGE_PAGES | REGION_NO_HUGE_PAGES;
		return 1;
	case MADV_NORMAL:
	case MADV_RANDOM:
	case MADV_SEQUENTIAL:
	case MADV_WILLNEED:
	case MADV_DONTNEED:
	case MADV_FREE:
	case MADV_REMOVE:
	case MADV_POPULATE_READ:
	case MADV_POPULATE_WRITE:
		return 1;
	case MADV_DONTDUMP:
	case MADV_DODUMP:
	case MADV_COLD:
	case MADV_PAGEOUT:
		return 0;
	default:
		return -EINVAL;
	}
}

/* A seal protects anonymous memory that the process could not have cleared by writing to it. */
static bool would_break_seal(const struct mm *mm, struct range range, int advice)
{
	bool discards = advice == MADV_DONTNEED || advice == MADV_FREE || advice == MADV_REMOVE ||
	                advice == MADV_DONTFORK || advice == MADV_WIPEONFORK;
	regions_for_each(region, mm, range)
		if (discards && (region->flags & REGION_SEALED) && !region->file &&
		    !(region->protection & PROT_WRITE))
			return true;
	return false;
}

static int advise_host(struct task *task, const struct order *order)
{
	struct range range = range_of(order);
	if (order->flags == MADV_DONTNEED)
		patch_undo(task->mm, task->context, range.start, range.end);
	bool discards = order->flags == MADV_DONTNEED || order->flags == MADV_FREE;
	int result = discards && restored_find(task->mm, range)
	                     ? restored_discard(task->mm, task->context, range, order->flags)
	                     : 0;
	if (result == 0)
		result = context_order(task->context, order, 1);
	if (result != -EACCES || order->flags != MADV_REMOVE)
		return result;
	/* The host stopped at the first private region, and may have taken it for a file's. */
	regions_for_each(region, task->mm, range)
		if (!(region->flags & REGION_SHARED) || !(region->flags & REGION_MAY_WRITE))
			return region_is_anonymous(region) ? -EINVAL : result;
	return result;
}

/* As on Linux, the part before the first region that cannot be wiped is changed. */
static int advise_wiping(struct task *task, struct change change)
{
	struct range range = range_of(&change.order);
	regions_for_each(region, task->mm, range) {
		if (region_is_anonymous(region))
			continue;
		change.order.length = MAX(region->start, range.start) - range.start;
		return apply_around_holes(task, change) ?: -EINVAL;
	}
	return apply_around_holes(task, change);
}

int mm_advise(struct task *task, struct range range, int advice)
{
	struct range inside = {MIN(range.start, GUEST_ADDRESS_END), MIN(range.end, GUEST_ADDRESS_END)};
	struct change change = {.order = order_on(inside, ORDER_ADVISE), .protection = KEEP_PROTECTION};
	change.order.flags = advice;
	int for_host = change_for_advice(advice, &change);
	if (for_host < 0)
		return for_host;
	auto_unlock struct mutex *held = mutex_lock(&task->mm->lock);
	int hole = regions_covered_to(task->mm, range) < range.end ? -ENOMEM : 0;
	if (!for_host || !range_size(inside))
		return hole;
	if (would_break_seal(task->mm, inside, advice))
		return -EPERM;
	int result = advice == MADV_WIPEONFORK    ? advise_wiping(task, change)
	             : change.set || change.clear ? apply_around_holes(task, change)
	                                          : advise_host(task, &change.order);
	return result < 0 ? result : hole;
}

void mm_populate(struct task *task, struct uaddr start, size_t size)
{
	struct mm *mm = task->mm;
	struct range range = {align_down(start.raw, PAGE_BYTES), align_up(start.raw + size, PAGE_BYTES)};
	bool adjoins = range.start >= mm->populated_start && range.start <= mm->populated_end;
	if (!task->context || mutex_is_held(&mm->lock) || (adjoins && range.end <= mm->populated_end))
		return;
	mm->populated_start = adjoins ? mm->populated_start : range.start;
	mm->populated_end = range.end;
	ignore_result(mm_advise(task, range, MADV_POPULATE_WRITE)); /* the copy meets any fault again */
}

int mm_seal(struct task *task, struct range range)
{
	struct mm *mm = task->mm;
	auto_unlock struct mutex *held = mutex_lock(&mm->lock);
	int result = regions_covered_to(mm, range) < range.end ? -ENOMEM : regions_isolate(mm, range);
	if (result == 0)
		regions_for_each(region, mm, range)
			region_change(mm, region, region->protection, region->flags | REGION_SEALED);
	regions_merge(mm, range);
	return result;
}

int mm_sync(struct task *task, struct range range, int flags)
{
	auto_unlock struct mutex *held = mutex_lock(&task->mm->lock);
	if (regions_covered_to(task->mm, range) < range.end)
		return -ENOMEM;
	struct order sync = order_on(range, ORDER_SYNC);
	sync.flags = flags;
	return range_size(range) ? context_order(task->context, &sync, 1) : 0;
}

int check_lock_limit(const struct task *task, uint64_t size)
{
	uint64_t limit = task_rlimit(task, RLIMIT_MEMLOCK);
	if (creds_capable(task->creds, CAP_IPC_LOCK))
		return 0;
	if (!limit)
		return -EPERM;
	return size > limit || task->mm->locked_bytes > limit - size ? -ENOMEM : 0;
}

struct order lock_order(struct range range, unsigned flags)
{
	struct order order = order_on(range, flags ? ORDER_LOCK : ORDER_UNLOCK);
	order.flags = flags & REGION_LOCK_ON_FAULT ? MLOCK_ONFAULT : 0;
	return order;
}

static int set_lock_flags(struct task *task, struct range range, unsigned flags)
{
	return apply(task, &(struct change){lock_order(range, flags), KEEP_PROTECTION, .set = flags,
	                                    .clear = REGION_LOCK_FLAGS});
}

int mm_lock(struct task *task, struct range range, unsigned flags)
{
	struct mm *mm = task->mm;
	auto_unlock struct mutex *held = mutex_lock(&mm->lock);
	uint64_t added = range_size(range);
	regions_for_each(region, mm, range)
		if (region->flags & REGION_LOCKED)
			added -= MIN(region->end, range.end) - MAX(region->start, range.start);
	int result = flags ? check_lock_limit(task, added) : 0;
	struct range covered = {range.start, regions_covered_to(mm, range)};
	if (result == 0)
		result = set_lock_flags(task, covered, flags);
	return result == 0 && covered.end < range.end ? -ENOMEM : result;
}

/* The main stack is mapped whole, so only the part that is in use counts, as on Linux. */
static struct range lockable_part(struct task *task, const struct region *region, unsigned flags)
{
	struct range range = region_range(region);
	uint64_t sp = context_sp(task->context);
	if ((region->flags & REGION_TRAMPOLINES) || (!flags && !(region->flags & REGION_LOCKED)))
		range.start = range.end;
	else if (flags && (region->flags & REGION_STACK))
		range.start = MIN(MAX(range.start, align_down(sp, PAGE_BYTES)), range.end);
	return range;
}

int mm_lock_all(struct task *task, unsigned flags)
{
	struct mm *mm = task->mm;
	auto_unlock struct mutex *held = mutex_lock(&mm->lock);
	uint64_t added = 0;
	regions_for_each(region, mm, GUEST_RANGE)
		if (!(region->flags & REGION_LOCKED))
			added += range_size(lockable_part(task, region, flags));
	int result = flags ? check_lock_limit(task, added) : 0;
	struct range part = {0};
	for (const struct region *region; result == 0 && (region = mm_region_from(mm, part.end));) {
		uint64_t done = part.end;
		part = lockable_part(task, region, flags);
		part.start = MAX(part.start, done);
		bool can_be_touched = region->protection != PROT_NONE;
		result = set_lock_flags(task, part, flags && !can_be_touched ? REGION_LOCK_FLAGS : flags);
	}
	return result;
}
