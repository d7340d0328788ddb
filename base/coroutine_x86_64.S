/* void coroutine_swap_stacks(struct coroutine *to, void **save_sp, void *load_sp) */
/* `to` stays in %rdi, where a coroutine that has not run yet finds it as its argument. */
	.text
	.globl coroutine_swap_stacks
	.hidden coroutine_swap_stacks
	.type coroutine_swap_stacks, @function
coroutine_swap_stacks:
	.irp register, rbp, rbx, r12, r13, r14, r15
	push %\register
	.endr
	mov %rsp, (%rsi)
	mov %rdx, %rsp
	.irp register, r15, r14, r13, r12, rbx, rbp
	pop %\register
	.endr
	ret
	.size coroutine_swap_stacks, . - coroutine_swap_stacks

	.section .note.GNU-stack, "", @progbits
