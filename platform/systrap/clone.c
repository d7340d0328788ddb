/* Making and ending host threads and processes. A thread that is released is kept for the next one. */
#include <limits.h>
#include <signal.h>
#include <sys/syscall.h>

#include "platform/systrap/filter.h"
#include "platform/systrap/systrap.h"

enum { PARKED_MAX = 8 };

/* Patience is counted in steps, so that time in the freezer uses up only one. */
#define BIRTH_STEP_NS (200 * NS_PER_MS)
#define BIRTH_STEPS 50

struct birth {
	struct timer patience;
	int steps_left;
	int process, thread; /* by the parent's word, which is good enough for giving up early */
	struct context *child;
};

static void check_birth(struct timer *timer)
{
	struct birth *birth = container_of(timer, struct birth, patience);
	if (--birth->steps_left && tgkill(birth->process, birth->thread, 0) == 0)
		timer_arm(timer, sched_now() + BIRTH_STEP_NS);
	else
		worker_stop_awaiting(&birth->child->awaited);
}

/* Only a ticket presented to the notary proves that there is a child, and says which thread it is. */
static int await_birth(struct context *child, int claimed_id)
{
	struct birth birth = {
		{.fire = check_birth}, BIRTH_STEPS, child->space->pid ?: claimed_id, claimed_id, child};
	struct slot_line post;
	timer_arm(&birth.patience, sched_now() + BIRTH_STEP_NS);
	int result = context_receive(child, &post);
	timer_cancel(&birth.patience);
	child->tid = notary_tid(&child->warrant);
	notary_revoke(&child->warrant);
	if (result < 0)
		return result;
	return child->tid && (post.turn & TURN_POSTED) ? 0 : -EAGAIN;
}

static int clone_into(struct context *parent, struct context *child, uint64_t ticket, bool as_thread)
{
	struct warranted_call clone = {{SYS_clone, {as_thread ? STUB_THREAD_FLAGS : STUB_FORK_FLAGS}}, -1};
	parent->slot->ticket = ticket;
	parent->slot->child_slot = as_thread ? child->slot_address : 0;
	child->awaited.cpu = UINT_MAX;
	long result = context_call(parent, &clone, 1);
	if (result < 0)
		return result == -ESRCH || result == -ENOMEM ? (int)result : -EAGAIN;
	return await_birth(child, (int)result);
}

int space_fork(struct context *parent, struct space **space_out, struct context **child_out)
{
	struct space *space;
	struct context *child;
	/* The child inherits its signal stack, so it keeps the parent's place among the slots. */
	unsigned index = (unsigned)((parent->slot_address - STUB_BASE - STUB_SLOTS_OFFSET) / SLOT_SIZE);
	int result = space_allocate(index, &space, &child);
	if (result < 0)
		return result;
	result = clone_into(parent, child, notary_expect_process(&child->warrant, space->slots->fd), false);
	/* A child that the parent denies is killed: now if it has shown its ticket, else when it does. */
	int pid = result < 0 ? notary_dismiss(&child->warrant) : notary_tid(&child->warrant);
	if (pid)
		space_set_process(space, pid);
	if (result < 0 || !pid) {
		space_destroy(space);
		return result < 0 ? result : -EAGAIN;
	}
	child->regs = *context_regs(parent);
	child->may_stall = true;
	*space_out = space;
	*child_out = child;
	return 0;
}

/* A slot with no thread: one whose thread has been let through to exit, or a new one. */
static int find_vacant(struct space *space, struct context **out)
{
	struct context *oldest = list_first(&space->retired, struct context, unused);
	if (oldest && (!oldest->tid || notary_used(&oldest->warrant))) {
		list_remove(&oldest->unused);
		atomic_store(&oldest->slot->line.turn, 0);
		oldest->time_before = (struct cpu_time){0};
		*out = oldest;
		return 0;
	}
	if (space->contexts.count == SLOT_COUNT)
		return -EAGAIN;
	return context_allocate(space, (unsigned)(space->first_index + space->contexts.count) % SLOT_COUNT,
	                        out);
}

static int start_thread(struct context *sibling, struct context **out)
{
	struct space *space = sibling->space;
	struct context *context;
	int result = find_vacant(space, &context);
	if (result < 0)
		return result;
	result = clone_into(sibling, context, notary_expect_thread(&context->warrant, space->pid), true);
	if (result < 0) {
		if (notary_dismiss(&context->warrant)) /* the thread exists after all */
			space_lose(space);
		context->tid = 0;
		list_prepend(&space->retired, &context->unused);
		return result;
	}
	*out = context;
	return 0;
}

int context_create(struct context *sibling, struct context **out)
{
	uint8_t fpu[FPU_STATE_MAX];
	int result = context_get_fpu(sibling, fpu);
	if (result < 0)
		return result;
	struct context *context = list_pop(&sibling->space->parked, struct context, unused);
	if (context)
		context->time_before_unknown = true;
	else if ((result = start_thread(sibling, &context)) < 0)
		return result;
	context_set_fpu_later(context, fpu);
	*context_regs(context) = *context_regs(sibling);
	context->interrupt_wanted = context->fpu_failed = false;
	*out = context;
	return 0;
}

static void order_exit(struct context *context)
{
	struct warranted_call call = {{SYS_exit, {0}}, -1};
	context->slot->orders[0] = call.call;
	context->slot->order_count = 1;
	notary_permit(&context->warrant, &call, 1, context->awaited.cpu);
	context_send(context, COMMAND_ORDERS);
}

void context_release(struct context *context)
{
	if (!context)
		return;
	struct space *space = context->space;
	context_reprieve(context);
	context_will_block(context);
	window_hand_over(context);
	context->may_stall = false; /* its next thread drives it from the start */
	/* The host's leader thread is kept: without it, the process's memory could not be reached. */
	if (space->lost || context->tid == space->pid || space->parked.count < PARKED_MAX) {
		list_prepend(&space->parked, &context->unused);
	} else {
		order_exit(context);
		list_append(&space->retired, &context->unused);
	}
}
