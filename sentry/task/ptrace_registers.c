#include "sentry/task/ptrace_registers.h"

#include <elf.h>

#include "sentry/abi/ptrace.h"
#include "sentry/mm/guest.h"

enum { FEATURES_LEGACY = 3 /* x87 and SSE */ };

void ptrace_syscall_arguments(const struct regs *regs, uint64_t args[SYSCALL_ARGS])
{
	const uint64_t in_order[SYSCALL_ARGS] = {regs->rdi, regs->rsi, regs->rdx,
	                                         regs->r10, regs->r8,  regs->r9};
	memcpy(args, in_order, sizeof(in_order));
}

static int set_registers(struct context *context, struct regs wanted)
{
	if (!guest_range_is_valid(uaddr_at(wanted.fs_base), 1) ||
	    !guest_range_is_valid(uaddr_at(wanted.gs_base), 1))
		return -EIO;
	struct regs *regs = context_regs(context);
	wanted.rflags = rflags_merge(regs->rflags, wanted.rflags);
	/* The selectors are the platform's to choose. */
	wanted.cs = regs->cs;
	wanted.ss = regs->ss;
	*regs = wanted;
	return 0;
}

int ptrace_read_user_word(struct context *context, uint64_t offset, uint64_t *word)
{
	if (offset % sizeof(*word) || offset >= USER_AREA_SIZE)
		return -EIO;
	struct regs regs = *context_regs(context);
	*word = 0;
	if (offset < sizeof(regs))
		memcpy(word, (const char *)&regs + offset, sizeof(*word));
	return 0;
}

int ptrace_write_user_word(struct context *context, uint64_t offset, uint64_t word)
{
	if (offset % sizeof(word) || offset >= USER_AREA_SIZE)
		return -EIO;
	/* There are no hardware breakpoints to give, and clearing them is all that can succeed. */
	if (offset >= USER_DEBUG_REGISTERS)
		return word ? -ENOSPC : 0;
	struct regs regs = *context_regs(context);
	if (offset >= sizeof(regs))
		return -EIO;
	memcpy((char *)&regs + offset, &word, sizeof(word));
	return set_registers(context, regs);
}

static int copy_general(struct task *tracer, struct context *context, bool writing, struct uaddr buffer,
                        size_t size)
{
	struct regs regs = *context_regs(context);
	if (!writing)
		return guest_write(tracer, buffer, &regs, size);
	return guest_read(tracer, buffer, &regs, size) ?: set_registers(context, regs);
}

int ptrace_read_vector_state(struct context *context, uint8_t state[FPU_STATE_MAX])
{
	int error = context_get_fpu(context, state);
	uint64_t features = platform_fpu_features();
	memset(state + FPU_DESCRIPTION_OFFSET, 0, sizeof(struct fpu_description));
	memcpy(state + FPU_DESCRIPTION_OFFSET, &features, sizeof(features));
	return error;
}

static int copy_vector(struct task *tracer, struct context *context, bool writing, struct uaddr buffer,
                       size_t size)
{
	_Alignas(FPU_ALIGNMENT) uint8_t state[FPU_STATE_MAX] = {0};
	int error = ptrace_read_vector_state(context, state);
	if (error || !writing)
		return error ?: guest_write(tracer, buffer, state, size);
	/* The header's first word says which components to load, and a legacy image has no header. */
	state[FPU_LEGACY_SIZE] |= FEATURES_LEGACY;
	return guest_read(tracer, buffer, state, size) ?: context_set_fpu(context, state);
}

int ptrace_copy_register_set(struct task *tracer, struct context *context, uint64_t type, bool writing,
                             struct uaddr buffer, uint64_t *size)
{
	if (*size % sizeof(uint64_t))
		return -EINVAL;
	if (type == NT_PRSTATUS) {
		*size = MIN(*size, sizeof(struct regs));
		return copy_general(tracer, context, writing, buffer, *size);
	}
	if (type != NT_FPREGSET && type != NT_X86_XSTATE)
		return -EINVAL;
	size_t whole = type == NT_FPREGSET ? FPU_LEGACY_SIZE : platform_fpu_size();
	if (writing && *size < whole)
		return type == NT_FPREGSET ? -EINVAL : -EFAULT;
	*size = MIN(*size, whole);
	return copy_vector(tracer, context, writing, buffer, *size);
}
