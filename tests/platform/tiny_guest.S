/* Guest programs of a few instructions, for running on the bare platform. They are position independent. */
	.section .rodata
	.globl tiny_guest_start, tiny_guest_end, tiny_guest_trap_loop, tiny_guest_fast_loop, tiny_guest_spin
	.globl tiny_guest_keep_vectors

	/* Counts %r12 down, as the guest's own work between calls. */
	.macro work
	mov %r12, %rdx
9:	sub $1, %rdx
	jns 9b
	.endm

tiny_guest_start:

/* Makes syscall 500 for ever, with the last result as its first argument. */
tiny_guest_trap_loop:
	work
	mov %rax, %rdi
	mov $500, %eax
	syscall
	jmp tiny_guest_trap_loop

/* The same through the fast entry, whose address is in %r13. */
tiny_guest_fast_loop:
	work
	mov %rax, %rdi
	mov $500, %eax
	lea 1f(%rip), %r11
	jmp *%r13
	syscall
1:	jmp tiny_guest_fast_loop

tiny_guest_spin:
	inc %rbx
	jmp tiny_guest_spin

/* Makes calls by both entries, and faults if %xmm7, %r15 or the carry flag does not survive one. */
tiny_guest_keep_vectors:
	inc %r15
	movq %r15, %xmm7
	mov $500, %eax
	test $1, %r15b
	jz 1f
	stc
	lea 2f(%rip), %r11
	jmp *%r13
1:	stc
	syscall
2:	jnc 3f
	movq %xmm7, %rdx
	cmp %rdx, %r15
	je tiny_guest_keep_vectors
3:	ud2

tiny_guest_end:

	.section .note.GNU-stack, "", @progbits
