#include "sentry/ipc/futex.h"

#include "base/alloc.h"
#include "base/checked.h"
#include "base/hash.h"
#include "sentry/ipc/futex_host.h"
#include "sentry/mm/guest.h"
#include "sentry/task/task.h"

/* The low bits of the address in replay.items. */
enum { CUT_WAIT = 1, CUT_WAIT_SHARED = 2 };

static struct list *bucket_of(const struct task *task, struct memory_key key)
{
	return &task->container->futexes
	                ->buckets[hash_number(key.offset, (uintptr_t)key.object) % FUTEX_BUCKETS];
}

static struct futex_waiter *find_waiter(struct list_link *from, struct memory_key key)
{
	for (struct list_link *link = from; link; link = link->next) {
		struct futex_waiter *waiter = container_of(link, struct futex_waiter, link);
		if (memory_keys_equal(waiter->key, key))
			return waiter;
	}
	return NULL;
}

struct futex_waiter *futex_first_waiter(const struct task *task, const struct futex *futex)
{
	return find_waiter(bucket_of(task, futex->key)->first, futex->key);
}

struct futex_waiter *futex_next_waiter(struct futex_waiter *waiter)
{
	return find_waiter(waiter->link.next, waiter->key);
}

void futex_enqueue(struct futex_waiter *waiter)
{
	list_append(bucket_of(waiter->task, waiter->key), &waiter->link);
}

void futex_waiter_wake(struct futex_waiter *waiter)
{
	list_remove(&waiter->link);
	list_remove(&waiter->owner_link);
	task_wake(waiter->task);
}

int futex_waiter_block(struct futex_waiter *waiter, int64_t deadline)
{
	int error = 0;
	while (list_is_linked(&waiter->link)) {
		if (error)
			return error;
		error = task_block(waiter->task, deadline);
	}
	return 0;
}

int futex_locate(struct task *task, struct uaddr address, bool shared, struct futex *out)
{
	if (address.raw % sizeof(uint32_t))
		return -EINVAL;
	if (!guest_range_is_valid(address, sizeof(uint32_t)))
		return -EFAULT;
	*out = (struct futex){.address = address, .key = {task->mm, address.raw}};
	return shared ? mm_key_of(task->mm, address, &out->key) : 0;
}

int futex_compare(struct task *task, const struct futex *futex, uint32_t expected)
{
	uint32_t value;
	if (guest_read_now(task, futex->address, &value, sizeof(value)))
		return -EFAULT;
	return value == expected ? 0 : -EAGAIN;
}

int futex_waiter_sleep(struct futex_waiter *waiter, const struct futex *futex, uint32_t expected,
                       int64_t deadline)
{
	int error = futex_compare(waiter->task, futex, expected);
	if (error)
		return error;
	waiter->key = futex->key;
	futex_enqueue(waiter);
	error = futex_waiter_block(waiter, deadline);
	list_remove(&waiter->link);
	return error;
}

/*
 * A replay must wait where the cut one had got to, which a requeue changes, and must not take an earlier
 * change of the word for a wake. So the record keeps that address and its value at the cut. A word that this
 * task does not have at the same address ends the wait, as any futex wait may end.
 */
static int note_cut(const struct futex_waiter *waiter)
{
	struct task *task = waiter->task;
	struct uaddr address = waiter->address;
	struct futex futex;
	bool shared = waiter->key.object != task->mm;
	if (futex_locate(task, address, shared, &futex) || !memory_keys_equal(futex.key, waiter->key) ||
	    guest_read_now(task, address, &task->replay.step, sizeof(uint32_t)))
		return 0;
	task->replay.items = address.raw | CUT_WAIT | (shared ? CUT_WAIT_SHARED : 0);
	return -EINTR;
}

static int wait_in_queue(struct task *task, const struct futex *futex, uint32_t expected, uint32_t bitset,
                         int64_t deadline)
{
	struct futex_waiter waiter = {.task = task, .bitset = bitset, .address = futex->address};
	int error = futex_waiter_sleep(&waiter, futex, expected, deadline);
	return error == -EINTR && task->replay.cut ? note_cut(&waiter) : error;
}

static int wait_again(struct task *task, uint32_t bitset, int64_t deadline)
{
	uint64_t noted = task->replay.items;
	struct futex futex;
	int error = futex_locate(task, uaddr_at(align_down(noted, sizeof(uint32_t))), noted & CUT_WAIT_SHARED,
	                         &futex)
	                    ?: wait_in_queue(task, &futex, task->replay.step, bitset, deadline);
	return error == -EAGAIN ? 0 : error;
}

int futex_wait(struct task *task, const struct futex *futex, uint32_t expected, uint32_t bitset,
               int64_t deadline)
{
	if (unlikely(task->replay.items & CUT_WAIT))
		return wait_again(task, bitset, deadline);
	if (bitset == FUTEX_BITSET_MATCH_ANY && futex_is_on_host(task, futex))
		return futex_host_wait(task, futex, expected, deadline);
	return wait_in_queue(task, futex, expected, bitset, deadline);
}

static int last_woken(const struct futex_waiter *waiters, size_t count)
{
	for (size_t i = count; i-- > 0;)
		if (!list_is_linked(&waiters[i].link))
			return (int)i;
	return -1;
}

int futex_wait_any(struct task *task, const struct futex *futexes, const uint32_t *expected, size_t count,
                   int64_t deadline)
{
	auto_free struct futex_waiter *waiters = alloc_array(struct futex_waiter, count);
	if (!waiters)
		return -ENOMEM;
	int error = 0;
	for (size_t i = 0; i < count; i++)
		if ((error = futex_compare(task, &futexes[i], expected[i])))
			return error;
	for (size_t i = 0; i < count; i++) {
		waiters[i] = (struct futex_waiter){
			.key = futexes[i].key, .task = task, .bitset = FUTEX_BITSET_MATCH_ANY};
		futex_enqueue(&waiters[i]);
	}

	int woken;
	while ((woken = last_woken(waiters, count)) < 0 && !error)
		error = task_block(task, deadline);
	for (size_t i = 0; i < count; i++)
		list_remove(&waiters[i].link);
	return woken < 0 ? error : woken;
}

static int wake_more_on_host(struct task *task, const struct futex *futex, int woken, int count,
                             uint32_t bitset)
{
	int more = futex_host_wake(task, futex, count, bitset);
	return more < 0 ? woken ?: more : woken + more;
}

int futex_wake(struct task *task, const struct futex *futex, int count, uint32_t bitset)
{
	int woken = 0;
	struct futex_waiter *waiter = futex_first_waiter(task, futex);
	while (waiter) {
		if (waiter->kind != WAITS_FOR_WAKE)
			return -EINVAL;
		bool wanted = waiter->bitset & bitset;
		/* As on Linux, a count of 0 wakes one. */
		bool last = wanted && ++woken >= count;
		struct futex_waiter *next = last ? NULL : futex_next_waiter(waiter);
		if (wanted)
			futex_waiter_wake(waiter);
		waiter = next;
	}
	count = MAX(count, 1);
	return woken < count ? wake_more_on_host(task, futex, woken, count - woken, bitset) : woken;
}

int futex_requeue(struct task *task, const struct futex *from, const struct futex *to, int to_wake,
                  int to_move)
{
	int done = 0;
	struct futex_waiter *next;
	for (struct futex_waiter *waiter = futex_first_waiter(task, from); waiter && done - to_wake < to_move;
	     waiter = next) {
		if (waiter->kind != WAITS_FOR_WAKE)
			return -EINVAL;
		next = futex_next_waiter(waiter);
		if (done++ < to_wake) {
			futex_waiter_wake(waiter);
		} else if (!memory_keys_equal(from->key, to->key)) {
			list_remove(&waiter->link);
			waiter->key = to->key;
			waiter->address = to->address;
			futex_enqueue(waiter);
		}
	}
	/* The host's waiters are woken instead of moved, which any waiter must be ready for. */
	int64_t left = MIN((int64_t)to_wake + to_move - done, INT32_MAX);
	return left > 0 ? wake_more_on_host(task, from, done, (int)left, FUTEX_BITSET_MATCH_ANY) : done;
}

/* The two arguments in FUTEX_WAKE_OP's encoding are signed and twelve bits wide. */
static int32_t twelve_bits(uint32_t encoded, unsigned shift)
{
	return (int32_t)((encoded >> shift & 0xfff) ^ 0x800) - 0x800;
}

static uint32_t apply_operation(uint32_t operation, uint32_t value, uint32_t operand)
{
	switch (operation) {
	case FUTEX_OP_ADD:
		return value + operand;
	case FUTEX_OP_OR:
		return value | operand;
	case FUTEX_OP_ANDN:
		return value & ~operand;
	case FUTEX_OP_XOR:
		return value ^ operand;
	default:
		return operand;
	}
}

static int apply_comparison(uint32_t comparison, int32_t value, int32_t bound)
{
	switch (comparison) {
	case FUTEX_OP_CMP_EQ:
		return value == bound;
	case FUTEX_OP_CMP_NE:
		return value != bound;
	case FUTEX_OP_CMP_LT:
		return value < bound;
	case FUTEX_OP_CMP_LE:
		return value <= bound;
	case FUTEX_OP_CMP_GT:
		return value > bound;
	case FUTEX_OP_CMP_GE:
		return value >= bound;
	default:
		return -ENOSYS;
	}
}

int futex_operate(struct task *task, const struct futex *futex, uint32_t encoded)
{
	uint32_t operation = encoded >> 28 & 7;
	if (operation > FUTEX_OP_XOR)
		return -ENOSYS;
	uint32_t operand = (uint32_t)twelve_bits(encoded, 12);
	if (encoded >> 28 & FUTEX_OP_OPARG_SHIFT)
		operand = 1U << (operand & 31);

	uint32_t found = 0;
	while (true) {
		uint32_t guess = found;
		int error = context_compare_swap(task->context, futex->address, &found,
		                                 apply_operation(operation, guess, operand));
		if (error)
			return error;
		if (found == guess)
			return apply_comparison(encoded >> 24 & 15, (int32_t)found, twelve_bits(encoded, 0));
		if (task_is_interrupted(task))
			return -ERESTARTNOINTR;
	}
}

void futex_clear_and_wake(struct task *task, struct uaddr word)
{
	uint32_t zero = 0;
	/* Linux wakes whether or not the write worked. */
	if (task->context)
		ignore_result(guest_write_now(task, word, &zero, sizeof(zero)));
	else
		ignore_result(space_write(task->mm->space, word, &zero, sizeof(zero)));
	struct futex futex;
	if (futex_locate(task, word, true, &futex) == 0)
		futex_wake(task, &futex, 1, FUTEX_BITSET_MATCH_ANY);
}
