/* What Linux puts on the stack for a signal handler on x86-64. Runtimes and unwinders read and change it. */
#pragma once

#include "sentry/abi/signal.h"

struct signal_machine_context {
	uint64_t r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip, rflags;
	uint16_t cs, gs, fs, ss;
	uint64_t error_code, trap_number, old_mask, fault_address;
	uint64_t fpu_state;
	uint64_t reserved[8];
};
_Static_assert(sizeof(struct signal_machine_context) == 256, "struct sigcontext");

enum { CONTEXT_HAS_XSTATE = 1, CONTEXT_HAS_SS = 2, CONTEXT_RESTORES_SS = 4 };

struct signal_context {
	uint64_t flags;
	uint64_t link;
	struct signal_stack stack;
	struct signal_machine_context machine;
	uint64_t mask;
};
_Static_assert(sizeof(struct signal_context) == 304, "struct ucontext");

struct signal_frame {
	uint64_t return_address;
	struct signal_context context;
	struct padded_signal_info info;
};
_Static_assert(sizeof(struct signal_frame) == 440, "struct rt_sigframe");

enum {
	FPU_DESCRIPTION_OFFSET = 464,
	FPU_LEGACY_SIZE = 512,
	FPU_HEADER_SIZE = 64,
	FPU_MAGIC_FIRST = 0x46505853,
	FPU_MAGIC_LAST = 0x46505845, /* follows the state */
};

/* Lies in the bytes that FXSAVE leaves to software, and says that extended state follows. */
struct fpu_description {
	uint32_t magic;
	uint32_t size_with_magic;
	uint64_t features;
	uint32_t size;
	uint32_t padding[7];
};
_Static_assert(sizeof(struct fpu_description) == FPU_LEGACY_SIZE - FPU_DESCRIPTION_OFFSET,
               "struct _fpx_sw_bytes");

enum { RFLAGS_DIRECTION = 0x400, RFLAGS_RESUME = 0x10000, RFLAGS_CHANGEABLE = 0x50dd5 };

/* Takes from `wanted` the flags that a signal handler or a tracer may change. */
static inline uint64_t rflags_merge(uint64_t present, uint64_t wanted)
{
	return (present & ~(uint64_t)RFLAGS_CHANGEABLE) | (wanted & RFLAGS_CHANGEABLE);
}
