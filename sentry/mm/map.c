/* Adding and removing mappings: where they go, what backs them, and the limits on them. */
#include <sys/mman.h>

#include "sentry/mm/change.h"
#include "sentry/mm/guest.h"
#include "sentry/mm/order_batch.h"
#include "sentry/mm/patch.h"
#include "sentry/mm/promise.h"
#include "sentry/system/rlimits.h"
#include "sentry/task/task.h"
#include "sentry/vfs/path.h"

#define HUGE_PAGE_BYTES (UINT64_C(2) << 20)

enum { LOAD_BATCH = 16 };

/* A mapping that is ready to be made. */
struct plan {
	struct region *region;
	struct order order; /* owns a reference to its file */
	struct promise promise;
};

static void plan_release(struct plan *plan)
{
	region_free(take(plan->region));
	host_file_put(take(plan->order.file));
}

uint64_t choose_address(const struct mm *mm, uint64_t hint, uint64_t size, int flags)
{
	struct range bounds = {GUEST_ADDRESS_MIN, mm->mapping_top};
	if (flags & MAP_32BIT)
		bounds = (struct range){UINT64_C(1) << 30, UINT64_C(2) << 30};
	uint64_t limit = flags & MAP_32BIT ? bounds.end : GUEST_ADDRESS_END;
	hint = hint < PAGE_BYTES ? 0 : MAX(align_down(hint, PAGE_BYTES), GUEST_ADDRESS_MIN);
	if (hint && size <= limit && hint <= limit - size &&
	    regions_are_free(mm, (struct range){hint, hint + size}))
		return hint;

	/* As Linux does, this places whole huge pages where the host can use them. */
	if ((flags & MAP_ANONYMOUS) && size % HUGE_PAGE_BYTES == 0) {
		uint64_t padded = regions_find_free(mm, size + HUGE_PAGE_BYTES - PAGE_BYTES, bounds);
		if (padded)
			return align_up(padded, HUGE_PAGE_BYTES);
	}
	return regions_find_free(mm, size, bounds);
}

static long place(const struct mm *mm, const struct mapping *mapping, uint64_t size)
{
	uint64_t start = mapping->address.raw;
	if (size == 0 || size > GUEST_ADDRESS_END)
		return -ENOMEM;
	if (!(mapping->flags & (MAP_FIXED | MAP_FIXED_NOREPLACE))) {
		start = choose_address(mm, start, size, mapping->flags);
		return start ? (long)start : -ENOMEM;
	}
	if (start > GUEST_ADDRESS_END - size)
		return -ENOMEM;
	if (start % PAGE_BYTES)
		return -EINVAL;
	if (start < GUEST_ADDRESS_MIN)
		return -EPERM;
	if ((mapping->flags & MAP_FIXED_NOREPLACE) &&
	    !regions_are_free(mm, (struct range){start, start + size}))
		return -EEXIST;
	return regions_are_sealed(mm, (struct range){start, start + size}) ? -EPERM : (long)start;
}

static int back_with_file(struct region *region, struct host_file **backing)
{
	struct file *file = region->file;
	struct map_intent intent = {
		.shared = region->flags & REGION_SHARED,
		.may_write = (region->flags & REGION_SHARED) && (region->flags & REGION_MAY_WRITE) &&
	                     file_is_writable(file),
		.protection = region->protection,
		.offset = region->offset,
		.length = region->end - region->start,
	};
	bool wants_write_through = intent.shared && (region->protection & PROT_WRITE);
	if (intent.offset > INT64_MAX - intent.length)
		return -EOVERFLOW;
	if ((wants_write_through && !intent.may_write) || !file_is_readable(file))
		return -EACCES;
	if (path_has_flag(&file->path, MOUNT_NO_EXEC)) {
		if (region->protection & PROT_EXEC)
			return -EPERM;
		region->flags &= ~(unsigned)REGION_MAY_EXECUTE;
	}
	if (!file->ops->map)
		return -ENODEV;
	if (region->flags & REGION_GROWS_DOWN)
		return -EINVAL;
	int result = file->ops->map(file, &intent, backing);
	if (intent.shared && !intent.may_write)
		region->flags &= ~(unsigned)REGION_MAY_WRITE;
	return result;
}

/* `wanted` borrows its file or memory. `host_flags` are MAP_ flags that the host should see. */
static int plan_order(struct region *wanted, int host_flags, struct order *order)
{
	bool shared = wanted->flags & REGION_SHARED;
	*order = order_on(region_range(wanted), ORDER_MAP);
	int result = wanted->file ? back_with_file(wanted, &order->file) : 0;
	if (result < 0)
		return result;
	if (wanted->memory && order->file) /* only /dev/zero is a file that needs memory beside it */
		return -EINVAL;
	if (wanted->memory)
		order->file = host_file_get(wanted->memory);
	if (!order->file)
		wanted->offset = 0;
	if (!order->file && shared) {
		if (wanted->flags & REGION_GROWS_DOWN)
			return -EINVAL;
		if (host_file_create_memory(order->length, &order->file) < 0)
			return -ENOMEM;
		wanted->memory = order->file;
	}
	order->protection = wanted->protection;
	order->flags = (shared ? MAP_SHARED : MAP_PRIVATE) | host_flags;
	order->flags |= wanted->flags & REGION_NO_HUGE_PAGES ? MAP_STACK : 0;
	order->offset = wanted->offset;
	return 0;
}

static int plan_region(struct region *wanted, int host_flags, struct plan *plan)
{
	int result = plan_order(wanted, host_flags, &plan->order);
	if (result < 0)
		return result;
	plan->region = region_copy(wanted);
	return plan->region ? 0 : -ENOMEM;
}

/* One region can be many merged mappings, and larger than the host would reserve for at once. */
int region_plan_again(struct region *region, struct order *order)
{
	return plan_order(region, MAP_NORESERVE, order);
}

int map_afresh(struct context *context, struct region region)
{
	struct order_batch batch = {.context = context};
	struct order map;
	batch.error = region_plan_again(&region, &map);
	order_batch_add(&batch, map);
	order_batch_add_attributes(&batch, &region);
	return order_batch_flush(&batch);
}

static int plan_mapping(const struct mapping *mapping, struct range range, unsigned extra_flags,
                        struct plan *plan)
{
	struct region region = {
		.start = range.start,
		.end = range.end,
		.protection = mapping->protection & ANY_ACCESS,
		.flags = REGION_MAY_WRITE | REGION_MAY_EXECUTE | mapping->role | extra_flags,
		.file = mapping->file,
		.offset = mapping->offset,
	};
	if ((mapping->flags & MAP_TYPE) != MAP_PRIVATE)
		region.flags |= REGION_SHARED;
	if (mapping->flags & MAP_GROWSDOWN)
		region.flags |= REGION_GROWS_DOWN;
	if (mapping->flags & MAP_STACK)
		region.flags |= REGION_NO_HUGE_PAGES;
	int host_flags = MAP_NORESERVE | (mapping->flags & MAP_NONBLOCK ? 0 : MAP_POPULATE);
	return plan_region(&region, mapping->flags & host_flags, plan);
}

void forget_range(struct mm *mm, struct range range)
{
	patch_forget(mm, range.start, range.end);
	regions_remove(mm, range);
}

static void record(struct mm *mm, struct plan *plan)
{
	struct range range = region_range(plan->region);
	forget_range(mm, range);
	regions_insert(mm, take(plan->region));
	regions_merge(mm, range);
}

static int carry_out(struct task *task, struct plan *plan)
{
	struct range range = region_range(plan->region);
	unsigned lock_flags = plan->region->flags & REGION_LOCK_FLAGS;
	if (!(plan->region->flags & REGION_TRAMPOLINES))
		patch_vacate(task, range.start, range.end);
	int result = regions_isolate(task->mm, range);
	if (result == 0)
		result = promise_order(task, &plan->order, plan->promise);
	if (result < 0)
		return result;
	record(task->mm, plan);
	if (lock_flags) {
		struct order lock = lock_order(range, lock_flags);
		/* Linux's mmap hides this failure too. */
		ignore_result(context_order(task->context, &lock, 1));
	}
	return 0;
}

static bool exceeds(uint64_t used, uint64_t more, uint64_t limit)
{
	return used > limit || more > limit - used;
}

int check_growth(const struct task *task, uint64_t size, int protection, unsigned flags)
{
	const struct mm *mm = task->mm;
	if ((flags & REGION_LOCKED) && check_lock_limit(task, size) < 0)
		return -EAGAIN;
	if (!mm_may_add_region(mm) || exceeds(mm->mapped_bytes, size, task_rlimit(task, RLIMIT_AS)))
		return -ENOMEM;
	bool is_data = region_is_data(protection, flags);
	return is_data && exceeds(mm->data_bytes, size, task_rlimit(task, RLIMIT_DATA)) ? -ENOMEM : 0;
}

static uint64_t unmapped_bytes_in(const struct mm *mm, struct range range)
{
	uint64_t unmapped = range_size(range);
	regions_for_each(region, mm, range)
		unmapped -= MIN(region->end, range.end) - MAX(region->start, range.start);
	return unmapped;
}

long map_locked(struct task *task, const struct mapping *mapping)
{
	struct mm *mm = task->mm;
	uint64_t size = align_up(mapping->length, PAGE_BYTES);
	long start = place(mm, mapping, size);
	if (start < 0)
		return start;
	struct range range = {(uint64_t)start, (uint64_t)start + size};
	if ((mapping->flags & MAP_LOCKED) && check_lock_limit(task, 0) == -EPERM)
		return -EPERM;
	bool is_ours = mapping->role == REGION_TRAMPOLINES;
	unsigned lock_flags =
		is_ours ? 0 : mm->future_flags | (mapping->flags & MAP_LOCKED ? REGION_LOCKED : 0);

	__attribute__((cleanup(plan_release))) struct plan plan = {0};
	int result = plan_mapping(mapping, range, lock_flags, &plan);
	if (result == 0 && !is_ours)
		result = check_growth(task, unmapped_bytes_in(mm, range), plan.region->protection,
		                      plan.region->flags);
	if (mapping->is_last_act && !lock_flags && (mapping->flags & MAP_TYPE) == MAP_PRIVATE)
		plan.promise =
			(struct promise){mapping->role == REGION_HEAP ? PROMISE_HEAP_GROWN : PROMISE_MAPPED,
		                         .old_heap_end = mm->layout.heap_end};
	if (result == 0)
		result = carry_out(task, &plan);
	return result < 0 ? result : start;
}

long mm_map(struct task *task, const struct mapping *mapping)
{
	auto_unlock struct mutex *held = mutex_lock(&task->mm->lock);
	return map_locked(task, mapping);
}

static int map_batch(struct mm *mm, struct context *context, const struct mapping *mappings, size_t count)
{
	struct plan plans[LOAD_BATCH] = {0};
	struct order orders[LOAD_BATCH];
	int result = 0;
	for (size_t i = 0; i < count && result == 0; i++) {
		uint64_t size = align_up(mappings[i].length, PAGE_BYTES);
		long start = place(mm, &mappings[i], size);
		struct range range = {(uint64_t)start, (uint64_t)start + size};
		result = start < 0 ? (int)start : plan_mapping(&mappings[i], range, 0, &plans[i]);
		if (result == 0 && (result = regions_isolate(mm, range)) == 0)
			record(mm, &plans[i]);
		orders[i] = plans[i].order;
	}
	if (result == 0)
		result = context_order(context, orders, count);
	for (size_t i = 0; i < count; i++)
		plan_release(&plans[i]);
	return result;
}

int mm_map_all(struct mm *mm, struct context *context, const struct mapping *mappings, size_t count)
{
	int result = 0;
	for (size_t done = 0; done < count && result == 0; done += LOAD_BATCH)
		result = map_batch(mm, context, mappings + done, MIN(count - done, LOAD_BATCH));
	return result;
}

int unmap_locked(struct task *task, struct range range)
{
	range.end = MIN(range.end, GUEST_ADDRESS_END);
	if (range.start >= range.end || regions_are_free(task->mm, range))
		return 0;
	if (regions_are_sealed(task->mm, range))
		return -EPERM;
	patch_vacate(task, range.start, range.end);
	struct order unmap = order_on(range, ORDER_UNMAP);
	int result = regions_isolate(task->mm, range);
	if (result == 0)
		result = promise_order(task, &unmap, (struct promise){.kind = PROMISE_UNMAPPED});
	if (result == 0)
		forget_range(task->mm, range);
	return result;
}

int mm_unmap(struct task *task, struct uaddr start, uint64_t length)
{
	if (start.raw % PAGE_BYTES || !length || !guest_range_is_valid(start, length))
		return -EINVAL;
	auto_unlock struct mutex *held = mutex_lock(&task->mm->lock);
	return unmap_locked(task, (struct range){start.raw, start.raw + align_up(length, PAGE_BYTES)});
}

int map_again(struct task *task, struct region region)
{
	__attribute__((cleanup(plan_release))) struct plan plan = {0};
	int result = plan_region(&region, 0, &plan);
	return result < 0 ? result : carry_out(task, &plan);
}

int mm_remap_file_pages(struct task *task, struct range range, uint64_t offset)
{
	auto_unlock struct mutex *held = mutex_lock(&task->mm->lock);
	const struct region *first = mm_region_at(task->mm, range.start);
	if (!first || !(first->flags & REGION_SHARED) || regions_covered_to(task->mm, range) < range.end)
		return -EINVAL;
	regions_for_each(region, task->mm, range)
		if (region->file != first->file || region->memory != first->memory ||
		    region->flags != first->flags)
			return -EINVAL;
	if (first->flags & REGION_SEALED)
		return -EPERM;

	struct region moved = *first;
	moved.start = range.start;
	moved.end = range.end;
	moved.offset = offset;
	return map_again(task, moved);
}
