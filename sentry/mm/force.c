#include "sentry/mm/force.h"

#include <sys/mman.h>

#include "sentry/mm/change.h"

int force_access(struct mm *mm, struct context *context, const uint64_t *addresses, size_t count, int access)
{
	struct order orders[FORCED_PAGES_MAX];
	INVARIANT(count <= FORCED_PAGES_MAX);
	for (size_t i = 0; i < count; i++) {
		struct region *region = mm_region_at(mm, addresses[i]);
		if (!region || ((access & PROT_WRITE) && (region->flags & REGION_SHARED)))
			return -EFAULT;
		region->was_writable |= (access & PROT_WRITE) != 0;
		uint64_t page = align_down(addresses[i], PAGE_BYTES);
		orders[i] = order_on((struct range){page, page + PAGE_BYTES}, ORDER_PROTECT);
		orders[i].protection = region->protection | access;
	}
	return context_order(context, orders, count);
}

static size_t copy_plainly(struct mm *mm, struct uaddr guest, uint8_t *local, size_t size, int access)
{
	return access & PROT_WRITE ? space_write(mm->space, guest, local, size)
	                           : space_read(mm->space, guest, local, size);
}

static size_t copy_by_force(struct mm *mm, struct context *context, struct uaddr guest, uint8_t *local,
                            size_t size, int access)
{
	if (context)
		context_flush_writes(context);
	size_t done = copy_plainly(mm, guest, local, size, access);
	if (done == size || !context)
		return done;
	auto_unlock struct mutex *held = mutex_lock(&mm->lock);
	while (done < size) {
		struct uaddr at = uaddr_add(guest, done);
		size_t part = MIN(size - done, PAGE_BYTES - at.raw % PAGE_BYTES);
		size_t copied = copy_plainly(mm, at, local + done, part, access);
		if (!copied && force_access(mm, context, &at.raw, 1, access) == 0) {
			copied = copy_plainly(mm, at, local + done, part, access);
			/* This fails only for a lost context. */
			ignore_result(force_access(mm, context, &at.raw, 1, 0));
		}
		if (!copied)
			break;
		done += copied;
	}
	return done;
}

size_t mm_peek(struct mm *mm, struct context *context, struct uaddr from, void *to, size_t size)
{
	return copy_by_force(mm, context, from, to, size, PROT_READ);
}

size_t mm_poke(struct mm *mm, struct context *context, struct uaddr to, const void *from, size_t size)
{
	return copy_by_force(mm, context, to, (uint8_t *)from, size, PROT_READ | PROT_WRITE);
}
