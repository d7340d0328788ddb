/* A guest thread's processor state on x86-64. */
#pragma once

#include <stdint.h>

/* Laid out as ptrace's user_regs_struct. The platform ignores changes to the segment selectors. */
struct regs {
	uint64_t r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
	uint64_t orig_rax; /* the syscall's number, or -1 after any other stop */
	uint64_t rip, cs, rflags, rsp, ss;
	uint64_t fs_base, gs_base;
	uint64_t ds, es, fs, gs;
};

enum {
	REGS_USER_CS = 0x33,
	REGS_USER_SS = 0x2b,
	REGS_INITIAL_FLAGS = 0x202,
	REGS_TRAP_FLAG = 0x100,
	SYSCALL_INSTRUCTION_SIZE = 2,
	FPU_ALIGNMENT = 64,
	FPU_STATE_MAX = 3072, /* XSAVE's standard format, up to AVX-512 */
};
