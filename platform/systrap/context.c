/* Running a context: commands to its stub, the stops that come back, and its registers. */
#include <signal.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "platform/systrap/systrap.h"

/* The grace is counted in steps, so that time in the freezer uses up only one. */
#define GRACE_STEP_NS (200 * NS_PER_MS)
#define EVICTED_GRACE_STEPS 5
#define BORROWED_GRACE_STEPS 50
#define NOT_IN_CALL UINT64_MAX
#define CANONICAL_ADDRESS_END (UINT64_C(1) << 47)

static void use_up_grace(struct timer *timer)
{
	struct context *context = container_of(timer, struct context, deadline);
	if (context->grace_left-- > 0)
		timer_arm(timer, sched_now() + GRACE_STEP_NS);
	else
		space_lose(context->space);
}

static void start_grace(struct context *context, int steps)
{
	context->grace_left = steps;
	use_up_grace(&context->deadline);
}

void context_blank_regs(struct context *context)
{
	context->has_regs = true;
	context->has_result = false;
	context->regs = (struct regs){.orig_rax = NOT_IN_CALL,
	                              .rflags = REGS_INITIAL_FLAGS,
	                              .cs = REGS_USER_CS,
	                              .ss = REGS_USER_SS};
}

int context_allocate(struct space *space, unsigned index, struct context **out)
{
	auto_free struct context *context = alloc_new(struct context);
	if (!context)
		return -ENOMEM;
	off_t offset = (off_t)index * SLOT_SIZE;
	context->slot =
		mmap(NULL, SLOT_STACK_OFFSET, PROT_READ | PROT_WRITE, MAP_SHARED, space->slots->fd, offset);
	if (context->slot == MAP_FAILED)
		return -ENOMEM;
	context->space = space;
	context->slot_address = STUB_BASE + STUB_SLOTS_OFFSET + (uint64_t)offset;
	context->slot->signal_stack.base = context->slot_address + SLOT_STACK_OFFSET;
	context->slot->signal_stack.size = SLOT_SIZE - SLOT_STACK_OFFSET;
	context->awaited.line = &context->slot->line;
	context->deadline.fire = use_up_grace;
	context_blank_regs(context);
	window_open(context);
	list_append(&space->contexts, &context->in_space);
	*out = take(context);
	return 0;
}

void context_free(struct context *context)
{
	timer_cancel(&context->deadline);
	notary_dismiss(&context->warrant);
	host_file_put(context->parting.order.file);
	list_remove(&context->in_space);
	list_remove(&context->unused);
	munmap(context->slot, SLOT_STACK_OFFSET);
	alloc_free(context);
}

void context_send(struct context *context, uint32_t command)
{
	window_hand_over(context);
	worker_command(&context->slot->line, command);
}

int context_receive(struct context *context, struct slot_line *post)
{
	/* A driver can be freed by evicting its context. Nothing else would free another fiber. */
	bool is_borrowed = context->may_stall && context->driver != sched_current();
	if (unlikely(context->evicted || is_borrowed))
		start_grace(context, context->evicted ? EVICTED_GRACE_STEPS : BORROWED_GRACE_STEPS);
	context->awaited.tid = context->tid;
	if (!context->space->lost)
		worker_await(&context->awaited);
	if (unlikely(context->evicted || is_borrowed))
		timer_cancel(&context->deadline);
	if (context->space->lost)
		return -ESRCH;
	memcpy(post, &context->slot->line, sizeof(*post));
	/* The compiler must never read the slot in place of the copy. */
	atomic_signal_fence(memory_order_seq_cst);
	return 0;
}

static int refuse_post(struct context *context)
{
	space_lose(context->space);
	return -ESRCH;
}

int context_ask(struct context *context, uint32_t command, struct slot_line *answer)
{
	context_send(context, command);
	int result = context_receive(context, answer);
	if (result < 0)
		return result;
	if (answer->post.event != EVENT_DONE)
		return refuse_post(context);
	context->fpu_failed |= answer->args[2] != 0;
	return 0;
}

static bool is_fault_signal(uint64_t signal)
{
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
	       signal == SIGTRAP;
}

static int read_stop(struct context *context, const struct slot_line *post, struct stop *stop)
{
	switch (post->post.event) {
	case EVENT_SYSCALL:
	case EVENT_TRAPPED_SYSCALL:
	case EVENT_FOREIGN_SYSCALL:
		stop->reason = STOP_SYSCALL;
		stop->syscall.number = post->number;
		stop->syscall.foreign = post->post.event == EVENT_FOREIGN_SYSCALL;
		stop->syscall.trapped = post->post.event == EVENT_TRAPPED_SYSCALL;
		memcpy(stop->syscall.args, post->args, sizeof(post->args));
		context->stopped_in_call = (uint64_t)(int32_t)post->number;
		window_note_prefetches(context, post);
		return 0;
	case EVENT_FAULT:
		if (!is_fault_signal(post->args[0]) || post->args[1] == 0 || post->args[1] > SI_KERNEL)
			return refuse_post(context);
		*stop = (struct stop){.reason = STOP_FAULT,
		                      .fault = {(int)post->args[0], (int)post->args[1], post->args[2],
		                                post->args[3], post->args[4]}};
		return 0;
	case EVENT_KICKED:
		stop->reason = STOP_INTERRUPT;
		return 0;
	default:
		return refuse_post(context);
	}
}

static void send_resumption(struct context *context)
{
	struct slot *slot = context->slot;
	if (context->has_regs) {
		struct regs regs = context->regs;
		if (regs.fs_base >= CANONICAL_ADDRESS_END)
			regs.fs_base = 0;
		if (!regs.gs_base || regs.gs_base >= CANONICAL_ADDRESS_END)
			regs.gs_base = context->slot_address;
		slot->regs = regs;
	} else if (context->has_result) {
		slot->line.result = context->result;
	}
	if (context->parting.state == PARTING_QUEUED) {
		parting_order_send(context);
		context_send(context, COMMAND_ORDERS_RETURN);
	} else if (context->has_result) {
		context_send(context, COMMAND_RETURN);
	} else {
		context_send(context, context->must_wipe_stack ? COMMAND_WIPE_RESUME : COMMAND_RESUME);
	}
	context->has_regs = context->has_result = context->must_wipe_stack = false;
	context->stopped_in_call = NOT_IN_CALL;
}

/* A stop that was earned while the guest was not running. */
static bool take_early_stop(struct context *context, struct stop *stop)
{
	if (context->fpu_failed)
		*stop = (struct stop){.reason = STOP_FAULT, .fault = {.signal = SIGSEGV, .code = SI_KERNEL}};
	else if (context->interrupt_wanted)
		stop->reason = STOP_INTERRUPT;
	else
		return false;
	context->fpu_failed = context->interrupt_wanted = false;
	context->stopped_in_call = context->regs.orig_rax = NOT_IN_CALL;
	return true;
}

static bool order_has_failed(int result, struct stop *stop)
{
	if (result < 0)
		*stop = (struct stop){.reason = result == -ESRCH ? STOP_LOST : STOP_ORDER_FAILED,
		                      .order_error = result};
	return result < 0;
}

/* Only a plain return from a syscall can take an order along. */
static bool can_take_order_along(const struct context *context)
{
	return context->has_result && !context->interrupt_wanted && !context->fpu_failed;
}

/* False if the stub had to be given its order again, so that the guest has yet to run. */
static bool resume(struct context *context, struct stop *stop)
{
	struct slot_line post;
	send_resumption(context);
	context->guest = GUEST_RUNNING;
	int result = context_receive(context, &post);
	context->guest = GUEST_STOPPED;
	if (result == 0 && context->parting.state == PARTING_SENT) {
		int error = parting_order_settle(context, &post);
		bool has_returned = post.post.event != EVENT_DONE;
		context->has_result = !has_returned;
		if (order_has_failed(error, stop) || !has_returned)
			return error < 0;
	}
	if (result < 0 || read_stop(context, &post, stop) < 0)
		stop->reason = STOP_LOST;
	return true;
}

void context_run(struct context *context, struct stop *stop)
{
	context->driver = sched_current();
	context->may_stall = true;
	if (unlikely(context->time_before_unknown))
		context_begin_cpu_time(context);
	if (context->parting.state == PARTING_QUEUED && !can_take_order_along(context) &&
	    order_has_failed(context_finish_order(context), stop))
		return;
	while ((context->space->lost || !take_early_stop(context, stop)) && !resume(context, stop))
		continue;
}

void context_interrupt(struct context *context)
{
	if (context->guest == GUEST_STOPPED) {
		context->interrupt_wanted = true;
	} else if (context->guest == GUEST_RUNNING) {
		context->guest = GUEST_KICKED;
		bool has_posted = !list_is_linked(&context->awaited.link);
		if (!has_posted && !context->space->lost)
			tgkill(context->space->pid, context->tid, KICK_SIGNAL);
	}
}

void context_evict(struct context *context)
{
	context_interrupt(context);
	if (!context->evicted && list_is_linked(&context->awaited.link))
		start_grace(context, EVICTED_GRACE_STEPS);
	context->evicted = true;
}

void context_reprieve(struct context *context)
{
	context->evicted = false;
	timer_cancel(&context->deadline);
}

void context_will_block(struct context *context)
{
	context_flush_writes(context);
	memset(context->prefetched, 0, sizeof(context->prefetched));
	atomic_fetch_or(&context->slot->line.turn, TURN_BLOCKED);
}

void context_park(struct context *context)
{
	context->parked_driver = sched_current();
	sched_park();
	context->parked_driver = NULL;
}

bool context_is_lost(const struct context *context)
{
	return context->space->lost;
}

void context_set_result(struct context *context, uint64_t result)
{
	context->result = context->regs.rax = result;
	context->has_result = !context->has_regs;
}

struct regs *context_regs(struct context *context)
{
	struct regs *regs = &context->regs;
	if (context->has_regs)
		return regs;
	*regs = context->slot->regs;
	regs->orig_rax = context->stopped_in_call;
	regs->cs = REGS_USER_CS;
	regs->ss = REGS_USER_SS;
	regs->ds = regs->es = regs->fs = regs->gs = 0;
	if (regs->gs_base == context->slot_address)
		regs->gs_base = 0;
	if (context->has_result)
		regs->rax = context->result;
	context->has_regs = true;
	context->has_result = false;
	return regs;
}

uint64_t context_sp(struct context *context)
{
	return context->has_regs ? context->regs.rsp : *(volatile uint64_t *)&context->slot->regs.rsp;
}

uint64_t context_ip(struct context *context)
{
	return context->has_regs ? context->regs.rip : *(volatile uint64_t *)&context->slot->regs.rip;
}

int context_host_tid(const struct context *context)
{
	return context->tid;
}

unsigned context_host_cpu(const struct context *context)
{
	return context->awaited.cpu;
}
