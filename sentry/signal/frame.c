#include "sentry/signal/frame.h"

#include "base/checked.h"
#include "sentry/abi/signal_frame.h"
#include "sentry/mm/guest.h"
#include "sentry/mm/mm.h"
#include "sentry/signal/signal.h"

enum { STACK_ALIGNMENT = 16, ALTERNATE_STACK_MIN = 2048 };

/* The general registers have the same names in a frame as in `struct regs`. */
#define COPY_REGISTERS(to, from)                                                                             \
	((to)->r8 = (from)->r8, (to)->r9 = (from)->r9, (to)->r10 = (from)->r10, (to)->r11 = (from)->r11,     \
	 (to)->r12 = (from)->r12, (to)->r13 = (from)->r13, (to)->r14 = (from)->r14, (to)->r15 = (from)->r15, \
	 (to)->rdi = (from)->rdi, (to)->rsi = (from)->rsi, (to)->rbp = (from)->rbp, (to)->rbx = (from)->rbx, \
	 (to)->rdx = (from)->rdx, (to)->rax = (from)->rax, (to)->rcx = (from)->rcx, (to)->rsp = (from)->rsp, \
	 (to)->rip = (from)->rip)

struct placement {
	struct uaddr frame;
	struct uaddr fpu;
};

static bool stack_holds(const struct signal_stack *stack, uint64_t sp)
{
	return sp > stack->base && sp - stack->base <= stack->size;
}

/* A stack that disarms itself is never in use, wherever the stack pointer is. */
static bool stack_is_in_use(const struct signal_stack *stack, uint64_t sp)
{
	return !(stack->flags & STACK_AUTODISARM) && stack_holds(stack, sp);
}

struct signal_stack signal_stack_get(struct task *task)
{
	struct signal_stack stack = task->signals.stack;
	stack.flags &= STACK_AUTODISARM;
	if (!stack.size)
		stack.flags |= SS_DISABLE;
	else if (stack_is_in_use(&stack, context_sp(task->context)))
		stack.flags |= SS_ONSTACK;
	return stack;
}

int signal_stack_set(struct task *task, const struct signal_stack *stack)
{
	if (stack_is_in_use(&task->signals.stack, context_sp(task->context)))
		return -EPERM;
	uint32_t mode = stack->flags & ~STACK_AUTODISARM;
	if (mode == SS_DISABLE) {
		task->signals.stack = (struct signal_stack){.flags = stack->flags};
		return 0;
	}
	if (mode != 0 && mode != SS_ONSTACK)
		return -EINVAL;
	if (stack->size < ALTERNATE_STACK_MIN)
		return -ENOMEM;
	task->signals.stack =
		(struct signal_stack){.base = stack->base, .flags = stack->flags, .size = stack->size};
	return 0;
}

void signal_stack_disable(struct task *task)
{
	task->signals.stack = (struct signal_stack){.flags = SS_DISABLE};
}

/* Addresses may wrap around here: writing to them then fails. */
static int place_frame(const struct signal_stack *alternate, uint64_t sp, bool wants_alternate,
                       struct placement *out)
{
	bool on_alternate = stack_is_in_use(alternate, sp);
	sp -= STACK_RED_ZONE;
	if (wants_alternate && alternate->size && !stack_is_in_use(alternate, sp)) {
		sp = alternate->base + alternate->size;
		on_alternate = true;
	}
	uint64_t fpu = align_down(sp - platform_fpu_size() - sizeof(uint32_t), FPU_ALIGNMENT);
	/* The handler finds the stack as if it had been called. */
	uint64_t frame = align_down(fpu - sizeof(struct signal_frame), STACK_ALIGNMENT) - sizeof(uint64_t);
	if (on_alternate && !stack_holds(alternate, frame))
		return -EFAULT;
	*out = (struct placement){.frame = uaddr_at(frame), .fpu = uaddr_at(fpu)};
	return 0;
}

static struct signal_context describe_context(const struct task *task, const struct regs *regs,
                                              struct uaddr fpu)
{
	const struct task_signals *signals = &task->signals;
	uint64_t mask = signals->restore_mask ? signals->saved_mask : signals->blocked;
	struct signal_context context = {
		.flags = CONTEXT_HAS_XSTATE | CONTEXT_HAS_SS | CONTEXT_RESTORES_SS,
		.stack = signals->stack,
		.machine.rflags = regs->rflags,
		.machine.cs = REGS_USER_CS,
		.machine.ss = REGS_USER_SS,
		.machine.error_code = signals->last_fault.error_code,
		.machine.trap_number = signals->last_fault.trap_number,
		.machine.old_mask = mask,
		.machine.fault_address = signals->last_fault.address,
		.machine.fpu_state = fpu.raw,
		.mask = mask,
	};
	COPY_REGISTERS(&context.machine, regs);
	return context;
}

/* Writes the parts of the vector state's area that the processor leaves to software. */
static int frame_fpu_area(struct task *task, struct uaddr fpu)
{
	uint32_t size = (uint32_t)platform_fpu_size();
	uint32_t last_magic = FPU_MAGIC_LAST;
	struct fpu_description description = {
		.magic = FPU_MAGIC_FIRST,
		.size_with_magic = size + (uint32_t)sizeof(last_magic),
		.features = platform_fpu_features(),
		.size = size,
	};
	return guest_put(task, uaddr_add(fpu, FPU_DESCRIPTION_OFFSET), &description)
	               ?: guest_put(task, uaddr_add(fpu, size), &last_magic);
}

int signal_frame_push(struct task *task, const struct signal_info *info, const struct signal_action *action)
{
	/* The last frame may lie where this one will, with its vector state still to be loaded. */
	context_finish_fpu_work(task->context);
	struct regs *regs = context_regs(task->context);
	struct placement at;
	if (!(action->flags & ACTION_RESTORER) ||
	    place_frame(&task->signals.stack, regs->rsp, action->flags & SA_ONSTACK, &at))
		return -EFAULT;

	if (!mm_region_at(task->mm, at.frame.raw))
		mm_grow_stack(task, at.frame.raw);
	struct signal_frame frame = {
		.return_address = action->restorer,
		.context = describe_context(task, regs, at.fpu),
		.info.info = *info,
	};
	if (guest_put(task, at.frame, &frame) || frame_fpu_area(task, at.fpu))
		return -EFAULT;

	regs->rdi = (uint64_t)info->signal;
	regs->rsi = at.frame.raw + offsetof(struct signal_frame, info);
	regs->rdx = at.frame.raw + offsetof(struct signal_frame, context);
	regs->rax = 0;
	regs->rip = action->handler;
	regs->rsp = at.frame.raw;
	regs->rflags &= ~(uint64_t)(RFLAGS_DIRECTION | RFLAGS_RESUME | REGS_TRAP_FLAG);
	if (task->signals.stack.flags & STACK_AUTODISARM)
		signal_stack_disable(task);

	context_save_fpu_later(task->context, at.fpu);
	context_reset_fpu_later(task->context);
	return 0;
}

/* A program that moved the state may have moved only its first 512 bytes. The two magic words tell. */
static int restore_fpu(struct task *task, struct uaddr fpu)
{
	if (uaddr_is_null(fpu)) {
		context_reset_fpu_later(task->context);
		return 0;
	}
	struct fpu_description description;
	if (guest_get(task, uaddr_add(fpu, FPU_DESCRIPTION_OFFSET), &description))
		return -EFAULT;
	uint32_t last_magic = 0;
	if (description.magic == FPU_MAGIC_FIRST && description.size >= FPU_LEGACY_SIZE + FPU_HEADER_SIZE &&
	    description.size <= MIN(platform_fpu_size(), description.size_with_magic) &&
	    guest_get(task, uaddr_add(fpu, description.size), &last_magic))
		return -EFAULT;
	context_load_fpu_later(task->context, fpu, last_magic != FPU_MAGIC_LAST);
	return 0;
}

int signal_frame_pop(struct task *task)
{
	struct regs *regs = context_regs(task->context);
	struct signal_context context;
	if (guest_get(task, uaddr_at(regs->rsp), &context))
		return -EFAULT;

	signal_set_mask(task, context.mask);
	/* As on Linux, a frame whose stack cannot be set still returns. */
	ignore_result(signal_stack_set(task, &context.stack));
	COPY_REGISTERS(regs, &context.machine);
	regs->rflags = rflags_merge(regs->rflags, context.machine.rflags);
	/* What rax holds now is not this syscall's result, and must not be taken for a restart code. */
	regs->orig_rax = UINT64_MAX;
	task->restart.kind = RESTART_NONE;
	return restore_fpu(task, uaddr_at(context.machine.fpu_state));
}
