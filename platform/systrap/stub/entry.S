/* The stub's ways in and out of guest code, and the few instructions that may fault or enter the host. */
#include <asm/unistd.h>

#include "platform/systrap/layout.h"

/* Offsets in a slot of the members of struct regs. */
	.set offset, SLOT_REGS_OFFSET
	.irp name, r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi, orig_rax, rip, cs, rflags, rsp
	.set saved_\name, offset
	.set offset, offset + 8
	.endr

#define TRAP_AND_RESUME_FLAGS 0x10100
#define USER_CS 0x33
#define USER_SS 0x2b
#define SWAPPED_HIGH_HALF ((STUB_HIGH_HALF & 0xff) << 24 | (STUB_HIGH_HALF >> 8) << 16)

	.macro function name
	.globl \name
	.hidden \name
\name:
	.endm

	/* Loads every general register but %rsp and %rdi from the slot at %rdi. */
	.macro load_guest_registers
	.irp name, r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi
	mov saved_\name(%rdi), %\name
	.endr
	.endm

	/* Loads a syscall's registers from the struct host_call at %rdi. */
	.macro load_host_call
	mov 0(%rdi), %rax
	mov 16(%rdi), %rsi
	mov 24(%rdi), %rdx
	mov 32(%rdi), %r10
	mov 40(%rdi), %r8
	mov 48(%rdi), %r9
	mov 8(%rdi), %rdi
	.endm

	.section .text.fixed, "ax"
	.set section_offset, 0x100

/*
 * The filter lets no other instruction clone, and from it a child goes to the notary without touching memory. So
 * whatever registers a hostile guest brings here, no child can stay unknown to the Sentry.
 */
function stub_clone
	push %rbx
	push %r12
	push %r13
	mov %rsi, %rbx
	mov %rdx, %r12
	mov %rcx, %r13
	load_host_call
	.org STUB_CLONED_OFFSET - 2 - section_offset, 0x90
	syscall
stub_cloned:
	test %rax, %rax
	jz 1f
	xor %ecx, %ecx
	pop %r13
	pop %r12
	pop %rbx
	ret

	/* The host ignores sigaltstack's third argument, which carries a new thread's ticket. */
1:	test %r13, %r13
	jz 2f
	mov $__NR_sigaltstack, %eax
	lea SLOT_SIGNAL_STACK_OFFSET(%r13), %rdi
	xor %esi, %esi
	mov %r12, %rdx
	syscall
	mov %r13, %rbx
	jmp 3f

	/* A new process maps its own slots over its parent's, and goes on in the same one. */
2:	mov $STUB_HELLO_CALL, %eax
	mov %r12, %rdi
	syscall
	mov $__NR_mmap, %eax
	movabs $(STUB_BASE + STUB_SLOTS_OFFSET), %rdi
	mov $SLOT_AREA_SIZE, %esi
	mov $3, %edx     /* PROT_READ | PROT_WRITE */
	mov $0x11, %r10d /* MAP_SHARED | MAP_FIXED */
	mov $STUB_FILE_FD, %r8d
	xor %r9d, %r9d
	syscall
	cmp %rax, %rdi
	jne stub_die
3:	lea SLOT_SIZE(%rbx), %rsp
	mov %rbx, %rdi
	call stub_start

	.org STUB_FAST_ENTRY_OFFSET - section_offset, 0xcc

/*
 * As after a real syscall instruction, only %rcx and %r11 are free, and the flags are the guest's.
 * GS points to the slot, unless the guest uses GS itself; the test for that changes no flag.
 */
function stub_fast_entry
	rdgsbase %rcx
	bswap %rcx
	lea -SWAPPED_HIGH_HALF(%rcx), %ecx
	jrcxz 1f
	lea -2(%r11), %r11
	jmp *%r11
1:	rdgsbase %rcx
	.irp name, r15, r14, r13, r12, rbp, rbx, r10, r9, r8, rax, rdx, rsi, rdi, rsp
	mov %\name, saved_\name(%rcx)
	.endr
	mov %r11, saved_rip(%rcx)
	mov %r11, saved_rcx(%rcx)
	lea SLOT_SIZE(%rcx), %rsp
	pushf
	pop %rax
	mov %rax, saved_rflags(%rcx)
	mov %rax, saved_r11(%rcx)
	cld
	mov %rcx, %rbx
	mov %rcx, %rdi
	call stub_on_fast_syscall
	mov %rbx, %rdi

/* Up to stub_leave_end this only reads the slot, so a kick that lands here starts it over. */
function stub_leave
	lea SLOT_SIZE(%rdi), %rsp
	cmpl $0, SLOT_KICKED_OFFSET(%rdi)
	jne 2f
	mov saved_rip(%rdi), %rcx
	cmp saved_rcx(%rdi), %rcx
	jne 1f
	testl $TRAP_AND_RESUME_FLAGS, saved_rflags(%rdi)
	jnz 1f
	push saved_rflags(%rdi)
	popf
	load_guest_registers
	mov saved_rsp(%rdi), %rsp
	mov saved_rdi(%rdi), %rdi
	jmp *%rcx

	/* No register is free to jump through. iretq sets rip, rsp and the flags at once, if NT is clear. */
1:	push $0
	popf
	push $USER_SS
	push saved_rsp(%rdi)
	push saved_rflags(%rdi)
	push $USER_CS
	push saved_rip(%rdi)
	load_guest_registers
	mov saved_rdi(%rdi), %rdi
	iretq
function stub_leave_end

2:	mov %rdi, %rbx
	call stub_on_kick
	mov %rbx, %rdi
	jmp stub_leave

	.text

function stub_serve_afresh
	lea SLOT_SIZE(%rdi), %rsp
	mov %rdi, %rbx
	call stub_serve
	mov %rbx, %rdi
	jmp stub_leave

/* The stack pointer moves out of the way, since a kick may put a frame below it at any moment. */
function stub_wipe_and_leave
	mov %rdi, %rbx
	lea SLOT_SIZE - SLOT_STACK_TOP_SIZE(%rdi), %rdi
	mov %rdi, %rsp
	mov $SLOT_STACK_TOP_SIZE, %ecx
	xor %eax, %eax
	rep stosb
	mov %rbx, %rdi
	jmp stub_leave

/* Stands in for rt_sigreturn, which would let a guest block the kick. Reads a struct sigcontext. */
function stub_resume
	push $USER_SS
	push 120(%rdi)
	push 136(%rdi)
	push $USER_CS
	push 128(%rdi)
	.set offset, 0
	.irp name, r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx
	.ifnc \name, rdi
	mov offset(%rdi), %\name
	.endif
	.set offset, offset + 8
	.endr
	mov 64(%rdi), %rdi
	iretq

function stub_host_call
	load_host_call
	syscall
	ret

/*
 * Only a new child has stub_cloned in %rcx, unless it is a parent that is being kicked. A signal there, such as
 * the trap of a guest that single-steps, must not let it out before it has presented its ticket.
 */
function stub_signal_entry
	cmp $KICK_SIGNAL, %edi
	je stub_on_signal
	lea stub_cloned(%rip), %rax
	cmp %rax, %rcx
	jne stub_on_signal
stub_die:
	mov $__NR_exit_group, %eax /* never ordered, so the filter ends the process */
	syscall

/* These use no stack, so that a fault can be answered by jumping to stub_guarded_end. */
function stub_guarded_start
function stub_copy
	mov %rdx, %rcx
	rep movsb
	xor %eax, %eax
	ret

function stub_copy_string
	xor %eax, %eax
1:	cmp %rdx, %rax
	je 2f
	movzbl (%rsi, %rax), %ecx
	mov %cl, (%rdi, %rax)
	inc %rax
	test %cl, %cl
	jnz 1b
2:	ret

function stub_compare_swap
	mov %esi, %eax
	lock cmpxchg %edx, (%rdi)
	ret

/* XSAVE leaves most of its header as it finds it, and XRSTOR wants zeroes there. */
function stub_save_fpu
	.irp at, 512, 520, 528, 536, 544, 552, 560, 568
	movq $0, \at(%rdi)
	.endr
	mov %esi, %eax
	xor %edx, %edx
	xsave64 (%rdi)
	orb $3, 512(%rdi) /* as Linux does, so that a handler's changes to unused x87 and SSE state count */
	xor %eax, %eax
	ret

function stub_load_fpu
	mov %esi, %eax
	mov %rsi, %rdx
	shr $32, %rdx
	xrstor64 (%rdi)
	xor %eax, %eax
	ret

function stub_load_legacy_fpu
	fxrstor64 (%rdi)
	xor %eax, %eax
	ret

function stub_guarded_end
	mov $-1, %rax
	ret

	.globl _start
_start:
	mov %rsp, %rdi
	call stub_start_zygote

	.section .vdso, "ax"
	.incbin "vdso.so"

	.section .note.GNU-stack, "", @progbits
