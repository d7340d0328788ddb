/* The mappings that grow: the heap by brk, and stacks by faults. */
#include <signal.h>
#include <sys/mman.h>

#include "sentry/mm/change.h"
#include "sentry/mm/patch.h"
#include "sentry/system/rlimits.h"
#include "sentry/task/task.h"

#define STACK_GUARD_BYTES (256 * PAGE_BYTES)
#define STACK_GROWTH_BYTES (UINT64_C(1) << 20)

/* Trampolines give way to a fixed mapping, unless another thread may be running in one. */
static bool has_room_for_heap(const struct mm *mm, struct range range)
{
	regions_for_each(region, mm, range)
		if (!(region->flags & REGION_TRAMPOLINES) || mm->ref.count > 1)
			return false;
	return true;
}

static long grow_heap(struct task *task, struct range added)
{
	/* Linux keeps a page between the heap and whatever lies above it. */
	if (!has_room_for_heap(task->mm, (struct range){added.start, added.end + PAGE_BYTES}))
		return -ENOMEM;
	return map_locked(task, &(struct mapping){
					.address = uaddr_at(added.start),
					.length = range_size(added),
					.protection = PROT_READ | PROT_WRITE,
					.flags = MAP_PRIVATE | MAP_FIXED,
					.role = REGION_HEAP,
					.is_last_act = true,
				});
}

long mm_brk(struct task *task, uint64_t end)
{
	auto_unlock struct mutex *held = mutex_lock(&task->mm->lock);
	struct mm_layout *layout = &task->mm->layout;
	if (end < layout->heap_start || end >= GUEST_ADDRESS_END)
		return (long)layout->heap_end;
	uint64_t old_top = align_up(layout->heap_end, PAGE_BYTES);
	uint64_t new_top = align_up(end, PAGE_BYTES);
	long result = new_top > old_top ? grow_heap(task, (struct range){old_top, new_top})
	                                : unmap_locked(task, (struct range){new_top, old_top});
	if (result >= 0)
		layout->heap_end = end;
	return (long)layout->heap_end;
}

bool mm_grow_stack(struct task *task, uint64_t address)
{
	struct mm *mm = task->mm;
	auto_unlock struct mutex *held = mutex_lock(&mm->lock);
	const struct region *stack = mm_region_from(mm, address);
	if (!stack || !(stack->flags & REGION_GROWS_DOWN))
		return false;
	if (stack->start <= address) /* another thread has grown it */
		return true;
	uint64_t limit = align_down(task_rlimit(task, RLIMIT_STACK), PAGE_BYTES);
	uint64_t floor =
		MAX(stack->start - stack->gap + STACK_GUARD_BYTES, stack->end - MIN(limit, stack->end));
	if (address < floor)
		return false;
	uint64_t start = MAX(
		floor, align_down(address, stack->flags & REGION_STACK ? STACK_GROWTH_BYTES : PAGE_BYTES));
	return map_locked(task, &(struct mapping){
					.address = uaddr_at(start),
					.length = stack->start - start,
					.protection = stack->protection,
					.flags = MAP_PRIVATE | MAP_FIXED | MAP_GROWSDOWN | MAP_STACK |
	                                         MAP_NORESERVE,
					.role = stack->flags & REGION_STACK,
				}) >= 0;
}

void mm_cover_locals(struct task *task)
{
	/* Most stacks are mapped to their limit, and the stack pointer costs a cache line. */
	if (task->mm->stack_bytes + PAGE_BYTES > task_rlimit(task, RLIMIT_STACK))
		return;
	uint64_t lowest = context_sp(task->context) - STACK_RED_ZONE;
	if (!mm_region_at(task->mm, lowest))
		mm_grow_stack(task, lowest);
}

bool mm_handle_fault(struct task *task, const struct stop *stop)
{
	if (stop->fault.signal == SIGILL)
		return patch_handle_trap(task);
	return stop->fault.signal == SIGSEGV && stop->fault.code == SEGV_MAPERR &&
	       mm_grow_stack(task, stop->fault.address);
}
