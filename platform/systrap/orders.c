/* Host calls that a stub makes for the Sentry. */
#include <linux/membarrier.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "platform/systrap/systrap.h"

enum { FIRST_KERNEL_ONLY_ERRNO = 512, ATTEMPTS = 4 };

#define UNKNOWN_FILE UINT64_MAX

static void issue(struct context *context, const struct warranted_call *calls, size_t count)
{
	for (size_t i = 0; i < count; i++)
		context->slot->orders[i] = calls[i].call;
	context->slot->order_count = (uint16_t)count;
	notary_permit(&context->warrant, calls, count, context->awaited.cpu);
}

/* Only the notary knows which files the stub really took. */
static void withdraw(struct context *context, size_t count)
{
	if (notary_revoke(&context->warrant) < count)
		context->space->held_file = UNKNOWN_FILE;
}

static int error_in(const struct slot_line *answer)
{
	long last = (long)answer->args[0];
	return last < 0 && last > -FIRST_KERNEL_ONLY_ERRNO ? (int)last : -EIO;
}

/* The notary answers -EINTR to a call that the host has started over, and it is then ordered again. */
long context_call(struct context *context, const struct warranted_call *calls, size_t count)
{
	int result = -EINTR;
	for (int left = ATTEMPTS; left && result == -EINTR; left--) {
		struct slot_line answer;
		issue(context, calls, count);
		result = context_ask(context, COMMAND_ORDERS, &answer);
		withdraw(context, count);
		if (result < 0)
			break;
		if (answer.args[1] >= count)
			return MAX((long)answer.args[0], 0);
		result = error_in(&answer);
		calls += answer.args[1];
		count -= answer.args[1];
	}
	return result;
}

static bool is_in_guest(struct uaddr start, uint64_t length)
{
	return start.raw <= GUEST_ADDRESS_END && length <= GUEST_ADDRESS_END - start.raw;
}

static struct host_call as_host_call(const struct order *order)
{
	uint64_t address = order->address.raw;
	/* The processor lets a guest read what it may write, but process_vm_readv goes by the flag. */
	uint64_t protection = (unsigned)order->protection | (order->protection & PROT_WRITE ? PROT_READ : 0);
	uint64_t flags = (unsigned)order->flags;
	INVARIANT(is_in_guest(order->address, order->length) &&
	          is_in_guest(order->new_address, order->new_length));
	switch (order->kind) {
	case ORDER_MAP:
		flags |= MAP_FIXED | (order->file ? 0 : MAP_ANONYMOUS);
		return (struct host_call){
			SYS_mmap, {address, order->length, protection, flags, STUB_FILE_FD, order->offset}};
	case ORDER_UNMAP:
		return (struct host_call){SYS_munmap, {address, order->length}};
	case ORDER_PROTECT:
		return (struct host_call){SYS_mprotect, {address, order->length, protection}};
	case ORDER_REMAP:
		flags |= order->new_address.raw == address ? 0 : MREMAP_MAYMOVE | MREMAP_FIXED;
		return (struct host_call){
			SYS_mremap,
			{address, order->length, order->new_length, flags, order->new_address.raw}};
	case ORDER_ADVISE:
		return (struct host_call){SYS_madvise, {address, order->length, flags}};
	case ORDER_SYNC:
		return (struct host_call){SYS_msync, {address, order->length, flags}};
	case ORDER_LOCK:
		return (struct host_call){SYS_mlock2, {address, order->length, flags}};
	case ORDER_UNLOCK:
		return (struct host_call){SYS_munlock, {address, order->length}};
	case ORDER_INCORE:
		return (struct host_call){SYS_mincore, {address, order->length, order->new_address.raw}};
	case ORDER_BARRIER:
		break;
	}
	return (struct host_call){SYS_membarrier, {MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE}};
}

static bool maps_file(const struct order *order)
{
	return order->kind == ORDER_MAP && order->file;
}

/* The stub keeps the last file that it was given, since a loader maps each file several times in a row. */
static struct warranted_call prepare(struct space *space, const struct order *order)
{
	struct warranted_call call = {as_host_call(order), -1};
	if (maps_file(order) && order->file->serial != space->held_file) {
		call.file = order->file->fd;
		space->held_file = order->file->serial;
	}
	return call;
}

/* After any other order it lets the file go, or the host could not free one that has been unmapped. */
static void end_batch_with(struct context *context, const struct order *last)
{
	if (maps_file(last) || !context->space->held_file)
		return;
	context->slot->drops_file = true;
	context->space->held_file = 0;
}

static int run_batch(struct context *context, const struct order *orders, size_t count)
{
	struct warranted_call calls[SLOT_ORDERS];
	for (size_t i = 0; i < count; i++)
		calls[i] = prepare(context->space, &orders[i]);
	end_batch_with(context, &orders[count - 1]);
	long result = context_call(context, calls, count);
	if (result < 0)
		context->space->held_file = UNKNOWN_FILE;
	return result < 0 ? (int)result : 0;
}

int context_order(struct context *context, const struct order *orders, size_t count)
{
	int result = context_finish_order(context);
	for (size_t done = 0; done < count && result == 0; done += SLOT_ORDERS)
		result = run_batch(context, orders + done, MIN(count - done, SLOT_ORDERS));
	return result;
}

bool context_order_later(struct context *context, const struct order *order)
{
	const struct space *space = context->space;
	if (context->parting.state != PARTING_NONE ||
	    space->contexts.count - space->parked.count - space->retired.count > 1)
		return false;
	context->parting = (struct parting_order){PARTING_QUEUED, *order};
	if (order->file)
		host_file_get(order->file);
	return true;
}

static int end_parting_order(struct context *context, int result)
{
	host_file_put(take(context->parting.order.file));
	context->parting.state = PARTING_NONE;
	return result;
}

int context_finish_order(struct context *context)
{
	if (context->parting.state != PARTING_QUEUED)
		return 0;
	return end_parting_order(context, run_batch(context, &context->parting.order, 1));
}

void parting_order_send(struct context *context)
{
	struct warranted_call call = prepare(context->space, &context->parting.order);
	end_batch_with(context, &context->parting.order);
	issue(context, &call, 1);
	context->parting.state = PARTING_SENT;
}

int parting_order_settle(struct context *context, const struct slot_line *post)
{
	withdraw(context, 1);
	if (post->post.event != EVENT_DONE)
		return end_parting_order(context, 0);
	context->space->held_file = UNKNOWN_FILE;
	int error = error_in(post);
	return end_parting_order(context,
	                         error == -EINTR ? run_batch(context, &context->parting.order, 1) : error);
}

int context_compare_swap(struct context *context, struct uaddr word, uint32_t *value, uint32_t replacement)
{
	struct slot_line answer;
	if (!is_in_guest(word, sizeof(*value)))
		return -EFAULT;
	context->slot->line.args[0] = word.raw;
	context->slot->line.args[1] = *value;
	context->slot->line.args[2] = replacement;
	int result = context_ask(context, COMMAND_COMPARE_SWAP, &answer);
	if (result < 0)
		return result;
	if (answer.args[0] > UINT32_MAX)
		return -EFAULT;
	*value = (uint32_t)answer.args[0];
	return 0;
}
