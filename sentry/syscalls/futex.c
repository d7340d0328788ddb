/* futex, the newer calls that each do one of its jobs, and robust lists. */
#include "sentry/ipc/futex_lock.h"
#include "sentry/mm/guest.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/syscalls/restart.h"
#include "sentry/task/pids.h"
#include "sentry/task/task.h"
#include "sentry/time/clock.h"

/* The arguments of futex. What `value`, `count` and `extra` mean depends on the command. */
struct futex_call {
	int command;
	struct futex first, second;
	uint32_t value;
	int count;
	uint32_t extra;
	int64_t deadline;
};

static long interrupted_as(long result, int restart)
{
	return result == -EINTR ? -restart : result;
}

long resume_futex_wait(struct task *task, const struct restart *restart)
{
	struct futex futex;
	int error = futex_locate(task, uaddr_at(restart->args[0]), restart->args[1], &futex);
	if (!error)
		error = futex_wait(task, &futex, (uint32_t)restart->args[2], (uint32_t)restart->args[3],
		                   restart->deadline);
	if (error != -EINTR)
		return error;
	return restart->deadline == DEADLINE_NEVER ? -ERESTARTSYS : restart_later(task, restart);
}

static long start_wait(struct task *task, struct uaddr word, bool shared, uint32_t expected, uint32_t bitset,
                       int64_t deadline)
{
	struct restart wait = {RESTART_FUTEX, deadline, {word.raw, shared, expected, bitset}};
	return bitset ? resume_futex_wait(task, &wait) : -EINVAL;
}

static long wake(struct task *task, struct uaddr word, bool shared, int count, uint32_t bitset)
{
	struct futex futex;
	int error = bitset ? futex_locate(task, word, shared, &futex) : -EINVAL;
	return error ? error : futex_wake(task, &futex, count, bitset);
}

static long requeue(struct task *task, const struct futex_call *call)
{
	int to_wake = (int)call->value;
	bool to_lock = call->command == FUTEX_CMP_REQUEUE_PI;
	if (to_wake < 0 || call->count < 0 || (to_lock && to_wake != 1))
		return -EINVAL;
	int error = call->command == FUTEX_REQUEUE ? 0 : futex_compare(task, &call->first, call->extra);
	if (error)
		return error;
	if (to_lock)
		return futex_requeue_to_lock(task, &call->first, &call->second, (int64_t)call->count + 1);
	return futex_requeue(task, &call->first, &call->second, to_wake, call->count);
}

static long operate_and_wake(struct task *task, const struct futex_call *call)
{
	int holds = futex_operate(task, &call->second, call->extra);
	if (holds < 0)
		return holds;
	int first = futex_wake(task, &call->first, (int)call->value, FUTEX_BITSET_MATCH_ANY);
	if (first < 0 || !holds)
		return first;
	int second = futex_wake(task, &call->second, call->count, FUTEX_BITSET_MATCH_ANY);
	return second < 0 ? second : first + second;
}

static long run_on_lock(struct task *task, const struct futex_call *call)
{
	if (call->command == FUTEX_UNLOCK_PI)
		return futex_unlock(task, &call->first);
	bool only_try = call->command == FUTEX_TRYLOCK_PI;
	int error = futex_lock(task, &call->first, only_try ? 0 : call->deadline);
	return only_try && error == -ETIMEDOUT ? -EAGAIN : interrupted_as(error, ERESTARTNOINTR);
}

static long run_on_pair(struct task *task, const struct futex_call *call)
{
	if (call->command == FUTEX_WAKE_OP)
		return operate_and_wake(task, call);
	if (call->command != FUTEX_WAIT_REQUEUE_PI)
		return requeue(task, call);
	int error = futex_wait_then_lock(task, &call->first, call->value, &call->second, call->deadline);
	return interrupted_as(error, ERESTARTNOINTR);
}

static int read_futex_deadline(struct task *task, int operation, struct uaddr from, int64_t *deadline)
{
	bool realtime = operation & FUTEX_CLOCK_REALTIME;
	int error = 0;
	switch (operation & FUTEX_CMD_MASK) {
	case FUTEX_WAIT_BITSET:
	case FUTEX_WAIT_REQUEUE_PI:
	case FUTEX_LOCK_PI2:
		return guest_read_deadline(task, from, realtime ? CLOCK_REALTIME : CLOCK_MONOTONIC, deadline);
	case FUTEX_WAIT:
		error = guest_read_timeout(task, from, deadline);
		*deadline = replay_deadline(task, *deadline);
		break;
	case FUTEX_LOCK_PI:
		error = guest_read_deadline(task, from, CLOCK_REALTIME, deadline);
		break;
	default:
		break;
	}
	return !error && realtime ? -ENOSYS : error;
}

long sys_futex(struct task *task, struct uaddr word, int operation, unsigned value, uint64_t timeout_or_count,
               struct uaddr second_word, unsigned extra)
{
	bool shared = !(operation & FUTEX_PRIVATE_FLAG);
	struct futex_call call = {.command = operation & FUTEX_CMD_MASK,
	                          .value = value,
	                          .count = (int)timeout_or_count,
	                          .extra = extra};
	int error = read_futex_deadline(task, operation, uaddr_at(timeout_or_count), &call.deadline);
	if (error)
		return error;
	/* A wait with a timeout, however long, is not restarted after a handler. */
	if (timeout_or_count)
		call.deadline = MIN(call.deadline, DEADLINE_NEVER - 1);

	switch (call.command) {
	case FUTEX_WAIT:
		return start_wait(task, word, shared, value, FUTEX_BITSET_MATCH_ANY, call.deadline);
	case FUTEX_WAIT_BITSET:
		return start_wait(task, word, shared, value, extra, call.deadline);
	case FUTEX_WAKE:
		return wake(task, word, shared, (int)value, FUTEX_BITSET_MATCH_ANY);
	case FUTEX_WAKE_BITSET:
		return wake(task, word, shared, (int)value, extra);
	case FUTEX_LOCK_PI:
	case FUTEX_LOCK_PI2:
	case FUTEX_TRYLOCK_PI:
	case FUTEX_UNLOCK_PI:
		error = futex_locate(task, word, shared, &call.first);
		return error ? error : run_on_lock(task, &call);
	case FUTEX_REQUEUE:
	case FUTEX_CMP_REQUEUE:
	case FUTEX_CMP_REQUEUE_PI:
	case FUTEX_WAIT_REQUEUE_PI:
	case FUTEX_WAKE_OP:
		error = futex_locate(task, word, shared, &call.first);
		if (!error)
			error = futex_locate(task, second_word, shared, &call.second);
		return error ? error : run_on_pair(task, &call);
	default:
		return -ENOSYS;
	}
}

/* The newer calls name a word's size in their flags, and Linux has only 32-bit words so far. */
static bool is_valid_futex2(unsigned flags, uint64_t value)
{
	return (flags & ~(unsigned)ABI_FUTEX2_PRIVATE) == ABI_FUTEX2_SIZE_U32 && value <= UINT32_MAX;
}

static int read_futex2_deadline(struct task *task, struct uaddr from, int clock, int64_t *deadline)
{
	if (!uaddr_is_null(from) && clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC)
		return -EINVAL;
	return guest_read_deadline(task, from, clock, deadline);
}

static int read_futex_vector(struct task *task, struct uaddr from, size_t count, struct futex *futexes,
                             uint32_t *values)
{
	for (size_t i = 0; i < count; i++) {
		struct abi_futex_waitv entry;
		if (guest_get(task, uaddr_add(from, i * sizeof(entry)), &entry))
			return -EFAULT;
		if (!is_valid_futex2(entry.flags, entry.value) || entry.reserved)
			return -EINVAL;
		int error =
			futex_locate(task, entry.address, !(entry.flags & ABI_FUTEX2_PRIVATE), &futexes[i]);
		if (error)
			return error;
		values[i] = (uint32_t)entry.value;
	}
	return 0;
}

long sys_futex_waitv(struct task *task, struct uaddr vector, unsigned count, unsigned flags,
                     struct uaddr timeout, int clock)
{
	if (flags || count == 0 || count > ABI_FUTEX_VECTOR_MAX || uaddr_is_null(vector))
		return -EINVAL;
	int64_t deadline;
	struct futex futexes[ABI_FUTEX_VECTOR_MAX];
	uint32_t expected[ABI_FUTEX_VECTOR_MAX];
	int error = read_futex2_deadline(task, timeout, clock, &deadline);
	if (!error)
		error = read_futex_vector(task, vector, count, futexes, expected);
	return error ? error
	             : interrupted_as(futex_wait_any(task, futexes, expected, count, deadline), ERESTARTSYS);
}

long sys_futex_wake(struct task *task, struct uaddr word, uint64_t bitset, int count, unsigned flags)
{
	if (!is_valid_futex2(flags, bitset) || !bitset)
		return -EINVAL;
	return count ? wake(task, word, !(flags & ABI_FUTEX2_PRIVATE), count, (uint32_t)bitset) : 0;
}

long sys_futex_wait(struct task *task, struct uaddr word, uint64_t expected, uint64_t bitset, unsigned flags,
                    struct uaddr timeout, int clock)
{
	if (!is_valid_futex2(flags, expected | bitset) || !bitset)
		return -EINVAL;
	int64_t deadline;
	struct futex futex;
	int error = read_futex2_deadline(task, timeout, clock, &deadline);
	if (!error)
		error = futex_locate(task, word, !(flags & ABI_FUTEX2_PRIVATE), &futex);
	if (!error)
		error = futex_wait(task, &futex, (uint32_t)expected, (uint32_t)bitset, deadline);
	return interrupted_as(error, ERESTARTSYS);
}

long sys_futex_requeue(struct task *task, struct uaddr vector, unsigned flags, int to_wake, int to_move)
{
	if (flags || uaddr_is_null(vector) || to_wake < 0 || to_move < 0)
		return -EINVAL;
	struct futex futexes[2];
	uint32_t expected[2];
	int error = read_futex_vector(task, vector, ARRAY_SIZE(futexes), futexes, expected);
	if (!error)
		error = futex_compare(task, &futexes[0], expected[0]);
	return error ? error : futex_requeue(task, &futexes[0], &futexes[1], to_wake, to_move);
}

long sys_set_robust_list(struct task *task, struct uaddr head, size_t size)
{
	if (size != sizeof(struct abi_robust_list_head))
		return -EINVAL;
	task->system.robust_list = head;
	return 0;
}

long sys_get_robust_list(struct task *task, int tid, struct uaddr head_at, struct uaddr size_at)
{
	const struct task *target = pids_find_or_self(task, tid);
	if (!target)
		return -ESRCH;
	if (!task_may_inspect(task, target, false))
		return -EPERM;
	uint64_t size = sizeof(struct abi_robust_list_head);
	if (guest_put(task, size_at, &size))
		return -EFAULT;
	return guest_put(task, head_at, &target->system.robust_list);
}
